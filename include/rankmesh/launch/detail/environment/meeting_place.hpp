// Decides where the ranks of a job first meet, from a URL or from what the launcher says.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/environment/environment.hpp>
#include <rankmesh/launch/detail/environment/slurm.hpp>
#include <rankmesh/launch/detail/exchange/choice.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/hash64bits.hpp>

namespace rankmesh::detail {

inline constexpr int highest_port = 65535;

struct MeetingPlace {
  enum class Kind { nowhere, this_host, tcp, file, launcher };

  Kind kind = Kind::nowhere;
  /// Rank 0 shows this to all who come, so that they can tell it from another job's. It also names the Unix socket.
  std::string name{};
  std::string host{};
  /// Rank 0 takes the first that is free, and the others try them all.
  std::vector<int> ports{};
  std::string path{};
  /// The settings that it came from, for errors.
  std::string origin{};
  /// The launcher has not said that the job is on one host, and nothing else was there to go by.
  bool is_guess = false;
  /// Through which rank 0 says where it listens.
  LauncherExchange* exchange = nullptr;

  std::string describe() const {
    switch (kind) {
      case Kind::this_host:
        return concat("the Unix socket @", name,
                      is_guess ? " (if the job spans hosts, give every rank MASTER_ADDR=host:port of rank 0)" : "");
      case Kind::tcp:
        return concat(host, " port ", ports, " (", origin, ")");
      case Kind::file:
        return concat("the file ", path, " (", origin, ")");
      case Kind::launcher:
        return concat("the addresses that rank 0 gives the launcher's ", exchange->name(), " server");
      case Kind::nowhere:
        break;
    }
    return "none";
  }
};

struct HostAndPort {
  std::string host;
  std::optional<int> port;
};

/// Reads "host", "host:port", "[ipv6]:port" or a bare IPv6 address.
inline HostAndPort parse_host_and_port(std::string_view name, std::string_view text) {
  std::string_view host = trim_blanks(text);
  std::string_view rest;
  if (const std::size_t close = host.find(']'); host.starts_with('[') && close != std::string_view::npos) {
    rest = host.substr(close + 1);
    host = host.substr(1, close - 1);
  } else if (std::ranges::count(host, ':') == 1) {
    rest = host.substr(host.find(':'));
    host.remove_suffix(rest.size());
  }
  if (host.empty() || host.find_first_of("[]/ \t,") != std::string_view::npos ||
      !(rest.empty() || rest.starts_with(':'))) {
    throw_bad_setting(name, text, "an address such as node1, 10.0.0.1:29500 or [::1]:29500");
  }
  if (rest.empty()) {
    return {std::string(host), std::nullopt};
  }
  return {std::string(host), parse_integer(concat("the port in ", name), rest.substr(1), 1, highest_port)};
}

inline MeetingPlace place_on_this_host(const Launch& launch) {
  const std::uint64_t job = hash64bits(name_of(launch.launcher), launch.identity);
  return {.kind = MeetingPlace::Kind::this_host, .name = concat("rankmesh-", ::geteuid(), "-", job)};
}

/// For launchers that name rank 0's host, but no port that is free there.
inline MeetingPlace place_with_derived_ports(const Launch& launch, std::string host, std::string origin) {
  constexpr int candidates = 8;
  constexpr int lowest_port = 20000;  // the range ends below the ports of torchrun and of outgoing connections
  constexpr std::uint64_t port_count = 9000;
  MeetingPlace place{.kind = MeetingPlace::Kind::tcp,
                     .name = concat("rankmesh-", hash64bits(launch.identity)),
                     .host = std::move(host),
                     .origin = std::move(origin)};
  for (int index = 0; index < candidates; ++index) {
    place.ports.push_back(lowest_port + static_cast<int>(hash64bits(launch.identity, index) % port_count));
  }
  return place;
}

inline MeetingPlace place_at_master(const Launch& launch) {
  auto [host, port] = parse_host_and_port(
      "MASTER_ADDR", required_variable("MASTER_ADDR", "set it and MASTER_PORT to where rank 0 is to listen"));
  std::string origin = "MASTER_ADDR";
  if (const auto text = environment_variable("MASTER_PORT")) {
    const int separate = parse_integer("MASTER_PORT", *text, 1, highest_port);
    if (port && *port != separate) {
      throw_bad_setting("MASTER_PORT", *text, concat("it to be unset or ", *port, ", the port in MASTER_ADDR"));
    }
    port = separate;
    origin += " and MASTER_PORT";
  }
  const bool agent_holds_port =
      launch.launcher == Launcher::torchrun && environment_variable("TORCHELASTIC_USE_AGENT_STORE") != "False";
  if (agent_holds_port || (!port && launch.launcher == Launcher::slurm)) {
    return place_with_derived_ports(launch, host, "MASTER_ADDR");
  }
  if (!port) {
    throw Error(Errc::invalid_argument, "MASTER_PORT is not set; set it, or give MASTER_ADDR as host:port");
  }
  return {.kind = MeetingPlace::Kind::tcp, .host = host, .ports = {*port}, .origin = origin};
}

inline MeetingPlace place_on_first_node(const Launch& launch) {
  if (is_task_0_elsewhere(launch.first_host)) {
    throw Error(Errc::invalid_argument, concat("rank 0 is not on ", launch.first_host,
                                               ", the first node of SLURM_STEP_NODELIST; set MASTER_ADDR to its node"));
  }
  MeetingPlace place = place_with_derived_ports(launch, launch.first_host, "SLURM_STEP_NODELIST");
  if (const auto text = environment_variable("MASTER_PORT")) {
    place.ports = {parse_integer("MASTER_PORT", *text, 1, highest_port)};
    place.origin += " and MASTER_PORT";
  }
  return place;
}

/// For a job that is not known to be on one host, and whose rank 0 has no address.
inline MeetingPlace place_without_master(const Launch& launch) {
  const bool mostly_has_one_host = is_mpirun(launch.launcher) || launch.launcher == Launcher::pmi;
  if (launch.spread == Spread::unknown && mostly_has_one_host && !launch.identity.empty()) {
    MeetingPlace place = place_on_this_host(launch);
    place.is_guess = true;
    return place;
  }
  const std::string_view cause = launch.spread == Spread::several_hosts ? "this job spans hosts"
                                 : launch.spread == Spread::unknown     ? "this job may span hosts"
                                                                        : "this rank has a PID namespace of its own";
  throw Error(
      Errc::invalid_argument,
      concat(cause, ", and ", name_of(launch.launcher), " does not tell where rank 0 is. ",
             is_set("PMIX_NAMESPACE") && pmix_exchange == nullptr
                 ? "To ask its PMIx server, include <rankmesh/launch/pmix.hpp> and link rankmesh::pmix. Otherwise "
                 : "Either ",
             "use the MPI transport (build with rankmesh::mpi, and set "
             "RANKMESH_TRANSPORT=mpi), or give every rank MASTER_ADDR=host:port, with rank 0's host and a free "
             "port",
             launch.launcher == Launcher::open_mpi ? "; mpirun passes it on with -x" : ""));
}

inline MeetingPlace place_from_launcher(const Launch& launch) {
  if (launch.size == 1) {
    return {};
  }
  const bool has_master = is_set("MASTER_ADDR");
  if (launch.launcher == Launcher::rankmesh) {
    return has_master ? place_at_master(launch) : place_on_this_host(launch);
  }
  // A MASTER_ADDR that lingers in the shell must not bring two launchers' jobs together. `rankmesh run` clears it.
  if (launch.spread == Spread::one_host && !launch.identity.empty()) {
    return place_on_this_host(launch);
  }
  if (has_master || launch.launcher == Launcher::by_hand || launch.launcher == Launcher::torchrun) {
    return place_at_master(launch);
  }
  return launch.launcher == Launcher::slurm ? place_on_first_node(launch) : place_without_master(launch);
}

inline std::string absolute_path(std::string_view path) {
  if (path.starts_with('/')) {
    return std::string(path);
  }
  std::array<char, PATH_MAX> folder{};
  if (::getcwd(folder.data(), folder.size()) == nullptr) {
    throw_system_error("find the current folder");
  }
  const std::string_view start = folder.data();
  return concat(start, start.ends_with('/') ? "" : "/", path);
}

/// `origin` is the option or variable that holds `url`.
inline MeetingPlace choose_meeting_place(std::string_view origin, std::string_view url, const Launch& launch) {
  constexpr std::string_view tcp = "tcp://";
  constexpr std::string_view file = "file://";
  url = trim_blanks(url);
  const bool needs_help = !launch.missing_size.empty() ||
                          (launch.size != 1 && (launch.spread != Spread::one_host || launch.identity.empty()));
  if (LauncherExchange* exchange = url == "env://" && needs_help ? find_exchange(launch) : nullptr) {
    return {.kind = MeetingPlace::Kind::launcher, .exchange = exchange};
  }
  if (!launch.missing_size.empty() && launch.size == unknown_size) {
    throw Error(Errc::invalid_argument, launch.missing_size);
  }
  if (url == "env://") {
    return place_from_launcher(launch);
  }
  MeetingPlace place{.origin = std::string(origin)};
  if (url.starts_with(tcp) && url.size() > tcp.size()) {
    const auto [host, port] = parse_host_and_port(origin, url.substr(tcp.size()));
    if (!port) {
      throw_bad_setting(origin, url, "a port, as in tcp://host:29500");
    }
    place.kind = MeetingPlace::Kind::tcp;
    place.host = host;
    place.ports = {*port};
  } else if (url.starts_with(file) && !url.ends_with('/')) {
    place.kind = MeetingPlace::Kind::file;
    place.path = absolute_path(url.substr(file.size()));
  } else {
    throw_bad_setting(origin, url, "env://, tcp://host:port or file://path");
  }
  if (launch.launcher == Launcher::none && !is_set("WORLD_SIZE")) {
    throw Error(Errc::invalid_argument, concat("RANK and WORLD_SIZE are not set; ", origin, " needs them"));
  }
  return launch.size == 1 ? MeetingPlace{} : place;
}

}  // namespace rankmesh::detail
