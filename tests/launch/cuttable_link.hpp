// A path between the two hosts of the script two_hosts that can be cut and healed, whatever happens to the others.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "support/hosts.hpp"

class CuttableLink {
 public:
  /// Each number from 1 up has a pair of addresses to itself.
  explicit CuttableLink(int number) : number_(number) {
    for (const int host : {0, 1}) {
      ip(host, concat("address add ", address(host), "/24"));
    }
  }

  std::string address(int host) const { return concat("10.77.", number_, ".", host + 1); }

  /// Packets then go to a hardware address that nobody has, so they vanish and neither kernel is told.
  void cut() const {
    for (const int host : {0, 1}) {
      ip(host, concat("neighbour replace ", address(1 - host), " lladdr 02:00:00:00:00:01 nud permanent"));
    }
  }

  void heal() const {
    for (const int host : {0, 1}) {
      ip(host, concat("neighbour delete ", address(1 - host)));
    }
  }

  /// For a job whose hosts are joined by this wire. `keepalive` is by host.
  rm::LocalOptions options(const std::vector<int>& host_of_rank, const std::vector<std::string>& keepalive,
                           const std::string& transport = "auto") const {
    rm::LocalOptions options = on_hosts(host_of_rank, transport);
    for (const int host : host_of_rank) {
      options.rank_options.push_back(
          {{"address", address(host)}, {"keepalive", keepalive.at(static_cast<std::size_t>(host))}});
    }
    return options;
  }

 private:
  static void ip(int host, const std::string& words) {
    const std::filesystem::path path =
        rm::detail::environment_variable(concat("RANKMESH_TEST_HOST_", host).c_str()).value_or("");
    const std::string command = concat("ip -n ", path.filename().string(), " ", words, " dev wire");
    expect(std::system(command.c_str()) == 0, command);
  }

  int number_;
};
