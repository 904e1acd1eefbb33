// What a collective that has one value for each rank sends from, and receives into.
#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// The bytes of one value for each rank.
class Parts {
 public:
  Parts() = default;

  /// Throws unless `values` has one element for each rank.
  template <std::ranges::forward_range Values>
  Parts(const Group& group, std::string_view call, const Values& values) {
    if (const auto count = std::ranges::distance(values); count != group.size) {
      group.reject(call, concat("there are ", count, " values for ", group.size, " ranks; one for each is needed"));
    }
    payloads_.reserve(static_cast<std::size_t>(group.size));
    for (const std::ranges::range_value_t<const Values>& value : values) {
      Payload& payload = payloads_.emplace_back(value);
      if constexpr (!std::is_lvalue_reference_v<std::ranges::range_reference_t<const Values>>) {
        payload.detach_from(payload.bytes());  // the range made the value on the fly
      }
    }
  }

  /// Cuts `whole` into equal parts.
  Parts(ConstBytes whole, int ranks) noexcept : first_(whole.first(whole.size() / static_cast<std::size_t>(ranks))) {}

  ConstBytes operator[](int rank) const noexcept {
    const auto index = static_cast<std::size_t>(rank);
    return payloads_.empty() ? ConstBytes(first_.data() + index * first_.size(), first_.size())
                             : payloads_[index].bytes();
  }

 private:
  ConstBytes first_;
  std::vector<Payload> payloads_;
};

/// One for each rank.
using Sinks = std::span<Sink* const>;

inline Sink& sink_of(Sinks sinks, int rank) noexcept {
  return *sinks[static_cast<std::size_t>(rank)];
}

}  // namespace rankmesh::detail
