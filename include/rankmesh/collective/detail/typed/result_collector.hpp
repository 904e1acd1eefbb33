// Turns what each rank has sent into a vector of values.
#pragma once

#include <cstddef>
#include <vector>

#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Receives one `T` from each rank.
template <class T>
class ResultCollector {
 public:
  explicit ResultCollector(int ranks) : sinks_(static_cast<std::size_t>(ranks)), pointers_(sinks_.size()) {
    for (std::size_t rank = 0; rank < sinks_.size(); ++rank) {
      pointers_[rank] = &sinks_[rank];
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
  RecycledVector<ValueSink<T>> sinks_;
  RecycledVector<Sink*> pointers_;
};

}  // namespace rankmesh::detail
