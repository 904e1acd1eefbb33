// The network interfaces of this host, and which of their addresses a rank may offer to its peers.
#pragma once

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

struct InterfaceAddress {
  std::string name;
  std::string address;
};

/// For an address in numbers.
inline bool is_loopback(std::string_view address) noexcept {
  return address.starts_with("127.") || address == "::1";
}

/// The addresses of the interfaces that are up, IPv4 first. Link-local IPv6 is left out: it means nothing to a peer
/// without the peer's own name for the link.
inline std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    throw_system_error("list the network interfaces");
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<InterfaceAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      std::array<char, NI_MAXHOST> text{};
      if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == family && (entry->ifa_flags & IFF_UP) != 0 &&
          ::getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0 &&
          !std::string_view(text.data()).starts_with("fe80:")) {
        found.push_back({entry->ifa_name, text.data()});
      }
    }
  }
  return found;
}

/// The address of the interface that RANKMESH_IFNAME names; empty if it is not set.
inline std::string chosen_interface_address() {
  const auto wanted = environment_variable("RANKMESH_IFNAME");
  if (!wanted) {
    return {};
  }
  std::vector<std::string> known;
  for (const auto& [name, address] : interface_addresses()) {
    if (name == trim_blanks(*wanted)) {
      return address;
    }
    if (std::ranges::find(known, name) == known.end()) {
      known.push_back(name);
    }
  }
  throw_bad_setting("RANKMESH_IFNAME", *wanted, concat("an interface that is up and has an address: ", known));
}

/// The addresses by which another host might reach this one: `chosen` alone, unless it is empty.
inline std::vector<std::string> outward_addresses(const std::string& chosen) {
  if (!chosen.empty()) {
    return {chosen};
  }
  std::vector<std::string> addresses;
  for (const auto& [name, address] : interface_addresses()) {
    if (!is_loopback(address) && std::ranges::find(addresses, address) == addresses.end()) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

inline std::string loopback_address() {
  try {
    for (const auto& [name, address] : interface_addresses()) {
      if (is_loopback(address)) {
        return address;
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a sandbox may hide the list, and the default is still good
  }
  return "127.0.0.1";
}

}  // namespace rankmesh::detail
