// What a message says about the call that sent it, so that ranks which disagree find out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>

namespace rankmesh::detail {

// The order of both enumerations is part of the wire format.
enum class CallKind : std::uint16_t {
  point_to_point,
  farm,
  barrier,
  broadcast,
  allreduce,
  reduce,
  scan,
  gather,
  allgather,
  scatter,
  alltoall,
  reduce_scatter,
  split,
  connect,
  allgather_into,
  alltoall_into,
  allgather_with_counts,
  alltoall_with_counts,
  gather_into,
  scatter_into,
  reduce_scatter_into,
  exclusive_scan,
  exact_sum,
  sparse_alltoall,
  dispatcher_finish,
  halo_exchange,
};

enum class ReductionKind : std::uint16_t {
  none,
  sum,
  prod,
  min,
  max,
  elementwise,
  whole_value,
  mean,
  bit_and,
  bit_or,
  bit_xor,
};

struct Signature {
  /// The count of a call in which ranks may pass different sizes.
  static constexpr std::uint64_t any_count = ~std::uint64_t{0};

  std::uint64_t type = 0;
  std::uint64_t count = any_count;
  std::int32_t root = -1;
  CallKind call = CallKind::point_to_point;
  ReductionKind reduction = ReductionKind::none;

  bool operator==(const Signature&) const = default;
};

inline std::string_view name_of(CallKind call) noexcept {
  static constexpr auto names = std::to_array<std::string_view>({"send",
                                                                 "farm",
                                                                 "barrier",
                                                                 "broadcast",
                                                                 "allreduce",
                                                                 "reduce",
                                                                 "scan",
                                                                 "gather",
                                                                 "allgather",
                                                                 "scatter",
                                                                 "alltoall",
                                                                 "reduce_scatter",
                                                                 "split",
                                                                 "connect",
                                                                 "allgather_into",
                                                                 "alltoall_into",
                                                                 "allgather_into with counts",
                                                                 "alltoall_into with counts",
                                                                 "gather_into",
                                                                 "scatter_into",
                                                                 "reduce_scatter_into",
                                                                 "exclusive_scan",
                                                                 "exact_sum",
                                                                 "sparse_alltoall",
                                                                 "Dispatcher::finish",
                                                                 "Halo::exchange"});
  const auto index = static_cast<std::size_t>(call);
  return index < names.size() ? names[index] : "an unknown collective";
}

inline std::string_view name_of(ReductionKind reduction) noexcept {
  static constexpr auto names =
      std::to_array<std::string_view>({"no reduction", "sum", "prod", "min", "max", "elementwise(f)",
                                       "a function of whole values", "mean", "bit_and", "bit_or", "bit_xor"});
  const auto index = static_cast<std::size_t>(reduction);
  return index < names.size() ? names[index] : "an unknown reduction";
}

}  // namespace rankmesh::detail
