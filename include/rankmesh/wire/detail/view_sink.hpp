// Receives a sequence into the front of a view.
#pragma once

#include <cstddef>
#include <span>

#include <rankmesh/wire/detail/payload.hpp>
#include <rankmesh/wire/detail/strided_view.hpp>

namespace rankmesh::detail {

/// Flat elements go to their places piece by piece, as they come.
template <Flat Element, std::size_t N>
class ViewSink final : public Sink {
 public:
  explicit ViewSink(const StridedView<Element, N>& target) noexcept : places_(target) { layout = places_.scattered(); }

  std::size_t capacity() const noexcept { return memory().size() / sizeof(Element); }
  Body memory() const noexcept { return places_.body(); }

  Bytes prepare(std::size_t size) override {
    if (size % sizeof(Element) != 0 || size > memory().size()) {
      throw_wrong_size(size, fingerprint<std::span<Element>>);
    }
    count_ = size / sizeof(Element);
    return layout != nullptr ? Bytes() : places_.run().first(size);
  }

  /// The number of elements.
  std::size_t take() const noexcept { return count_; }

 private:
  ViewLayout<N> places_;
  std::size_t count_ = 0;
};

/// The sink for a span or a view of the caller's.
template <std::ranges::view Target>
auto sink_into(const Target& target) noexcept {
  if constexpr (FlatView<Target>) {
    return ViewSink(target);
  } else if constexpr (Flat<ElementOf<Target>>) {
    return SpanSink<ElementOf<Target>>(target);
  } else {
    return DecodingSink(target);
  }
}

}  // namespace rankmesh::detail
