// Turns what each rank has sent into a vector of values.
#pragma once

#include <cstddef>
#include <ranges>
#include <type_traits>
#include <vector>

#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Receives one `T` from each rank.
template <class T>
class ResultCollector {
 public:
  explicit ResultCollector(int ranks) : sinks_(static_cast<std::size_t>(ranks)) {
    pointers_.reserve(sinks_.size());
    for (ValueSink<T>& sink : sinks_) {
      pointers_.push_back(&sink);
    }
  }

  Sinks sinks() const noexcept { return pointers_; }

  std::vector<T> take() {
    std::vector<T> values;
    values.reserve(sinks_.size());
    for (ValueSink<T>& sink : sinks_) {
      values.push_back(sink.take());
    }
    return values;
  }

 private:
  std::vector<ValueSink<T>> sinks_;
  std::vector<Sink*> pointers_;
};

/// The type in which one element of `Values` comes back.
template <class Values>
using PartOf = Owned<std::ranges::range_value_t<const std::remove_cvref_t<Values>>>;

template <class Values>
concept RangeOfParts = std::ranges::forward_range<const std::remove_cvref_t<Values>>;

}  // namespace rankmesh::detail
