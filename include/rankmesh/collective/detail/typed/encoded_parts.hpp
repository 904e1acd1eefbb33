// Turns a range of one value for each rank into the bytes of each.
#pragma once

#include <cstddef>
#include <ranges>
#include <string_view>
#include <type_traits>

#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

template <class Values>
concept RangeOfParts = std::ranges::forward_range<const std::remove_cvref_t<Values>>;

/// The type in which one element of `Values` comes back.
template <class Values>
using PartOf = Owned<std::ranges::range_value_t<const std::remove_cvref_t<Values>>>;

/// It may borrow the values.
class EncodedParts {
 public:
  EncodedParts() = default;

  /// Throws unless `values` has one element for each rank.
  template <RangeOfParts Values>
  EncodedParts(const Group& group, std::string_view call, const Values& values) {
    if (const auto count = std::ranges::distance(values); count != group.size) {
      group.reject(call, concat("there are ", count, " values for ", group.size, " ranks; one for each is needed"));
    }
    payloads_.reserve(static_cast<std::size_t>(group.size));
    parts_.reserve(static_cast<std::size_t>(group.size));
    for (const std::ranges::range_value_t<const Values>& value : values) {
      Payload& payload = payloads_.emplace_back(value);
      if constexpr (!std::is_lvalue_reference_v<std::ranges::range_reference_t<const Values>>) {
        payload.detach_from(payload.bytes());  // the range made the value on the fly
      }
      parts_.push_back(payload.bytes());
    }
  }

  Parts parts() const noexcept { return parts_; }

 private:
  RecycledVector<Payload> payloads_;
  RecycledVector<ConstBytes> parts_;
};

}  // namespace rankmesh::detail
