// Says where a rank listens, for others that get it through a file, the launcher or the rendezvous.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/environment/host.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail {

inline std::string identity_of_this_host() {
  const HostFacts facts = HostFacts::here();
  return concat(facts.kernel, facts.network);
}

struct ListenerCard {
  /// Listens for the ranks of this host.
  static ListenerCard open(std::vector<Descriptor>& listeners) {
    ListenerCard card{"rankmesh-" + random_text(), random_text(), identity_of_this_host(), {}};
    listeners.push_back(card.listen_on_this_host());
    return card;
  }

  Descriptor listen_on_this_host() const { return listen_on({abstract_address(name)}, "a Unix socket"); }

  void add(std::vector<Descriptor> on_the_network, std::vector<Descriptor>& listeners) {
    for (Descriptor& listener : on_the_network) {
      endpoints.push_back(local_endpoint(listener));
      listeners.push_back(std::move(listener));
    }
  }

  std::string name;
  std::string secret;  // added to the token, so that only those who get the card may join
  std::string host;
  std::vector<Endpoint> endpoints;
};

/// The others try them in turn, so those that the host's name stands for come first.
inline std::vector<std::string> addresses_to_announce(const std::string& chosen) {
  std::vector<std::string> addresses = outward_addresses(chosen);
  std::array<char, HOST_NAME_MAX + 1> name{};
  try {
    if (addresses.size() > 1 && ::gethostname(name.data(), HOST_NAME_MAX) == 0) {
      const std::vector<SocketAddress> named = resolve({name.data(), "0"});
      const auto first = std::ranges::find_first_of(addresses, named, {}, {}, numeric_host);
      std::rotate(addresses.begin(), first, addresses.end());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any order will do
  }
  return addresses;
}

}  // namespace rankmesh::detail
