// What the benchmarks of irregular exchange send, whichever library carries it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace bench {

using Values = std::vector<std::uint64_t>;

/// How many values of 8 bytes a rank has for each of its neighbours.
inline constexpr std::array<std::size_t, 4> sparse_lengths{1, 128, 2048, 32'768};

inline std::string sparse_case(std::size_t length) {
  return "sparse_alltoall, " + std::to_string(length * sizeof(std::uint64_t)) + " bytes";
}

/// For up to three other ranks, near and far. Each value is the sender's rank.
inline std::map<int, Values> sparse_parts(int rank, int ranks, std::size_t length) {
  std::map<int, Values> parts;
  for (const int distance : {1, ranks / 3 + 1, ranks - 1}) {
    if (distance % ranks != 0) {
      parts[(rank + distance) % ranks] = Values(length, static_cast<std::uint64_t>(rank));
    }
  }
  return parts;
}

/// Every rank sends these to the other ranks, in a scattered order, and the receivers add them up.
class Flood {
 public:
  static constexpr std::uint64_t length = 1 << 18;
  static constexpr std::uint64_t sum = length * (length - 1) / 2;
  static constexpr const char* name = "Dispatcher, 262144 values of 8 bytes";

  Flood(int rank, int ranks) noexcept : rank_(rank), ranks_(ranks) {}

  int peer_for(std::uint64_t value) const noexcept {
    constexpr std::uint32_t scatter = 2'654'435'761;
    const std::uint64_t hash = static_cast<std::uint32_t>(static_cast<std::uint32_t>(value) * scatter);
    const int peer = rank_ + 1 + static_cast<int>(hash * static_cast<std::uint64_t>(ranks_ - 1) >> 32);
    return peer < ranks_ ? peer : peer - ranks_;
  }

 private:
  int rank_;
  int ranks_;
};

}  // namespace bench
