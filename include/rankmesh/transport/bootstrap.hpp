// What a transport is given to find its peers with.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// One rank's settings for its transport, by name.
using TransportOptions = std::map<std::string, std::string, std::less<>>;

/// Given to a transport factory inside each rank.
struct Bootstrap {
  int rank = 0;
  int size = 1;
  /// Gives every rank's string, in rank order. It blocks, and all ranks must call it equally often.
  std::function<std::vector<std::string>(const std::string& mine)> exchange{};
  /// The address of this host on which peers can reach this rank.
  std::string address = "127.0.0.1";
  TransportOptions options{};
  /// When start-up must give up.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  /// A secret that all ranks share. It is empty unless it has been kept from the network.
  std::string token{};
};

}  // namespace rankmesh
