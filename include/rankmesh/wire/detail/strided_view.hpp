// The range that `strided` and `subarray` give, and its layout.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <vector>

#include <rankmesh/wire/detail/body.hpp>
#include <rankmesh/wire/detail/shape.hpp>

namespace rankmesh::detail {

/// Elements at a regular distance along each of `N` axes. The last axis runs fastest.
template <class Element, std::size_t N>
class StridedView : public std::ranges::view_base {
 public:
  class Iterator;

  StridedView() = default;
  StridedView(Element* first, const std::array<BoxAxis, N>& axes) noexcept : first_(first), axes_(axes) {}

  Iterator begin() const noexcept { return Iterator(*this, 0); }
  Iterator end() const noexcept { return Iterator(*this, size()); }

  std::size_t size() const noexcept {
    std::size_t size = 1;
    for (const BoxAxis& axis : axes_) {
      size *= axis.count;
    }
    return size;
  }

 private:
  template <std::size_t>
  friend class ViewLayout;

  Element* first_ = nullptr;
  std::array<BoxAxis, N> axes_{};
};

template <class Element, std::size_t N>
class StridedView<Element, N>::Iterator {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard library fixes the names
  using value_type = std::remove_cv_t<Element>;
  using difference_type = std::ptrdiff_t;
  // NOLINTEND(readability-identifier-naming)

  Iterator() = default;

  Element& operator*() const noexcept { return view_.first_[offset_]; }
  bool operator==(const Iterator& other) const noexcept { return position_ == other.position_; }

  Iterator& operator++() noexcept {
    ++position_;
    for (std::size_t axis = N; axis-- > 0;) {
      offset_ += view_.axes_[axis].stride;
      if (++index_[axis] < view_.axes_[axis].count) {
        break;
      }
      offset_ -= view_.axes_[axis].stride * static_cast<std::ptrdiff_t>(index_[axis]);
      index_[axis] = 0;
    }
    return *this;
  }

  Iterator operator++(int) noexcept {
    const Iterator before = *this;
    ++*this;
    return before;
  }

 private:
  friend StridedView;

  Iterator(const StridedView& view, std::size_t position) noexcept : view_(view), position_(position) {}

  StridedView view_;
  std::array<std::size_t, N> index_{};
  std::ptrdiff_t offset_ = 0;
  std::size_t position_ = 0;
};

template <class Element, std::size_t N>
struct OwnedType<StridedView<Element, N>> {
  using Type = std::vector<Owned<Element>>;
};

template <class T>
inline constexpr bool is_strided_view = false;
template <class Element, std::size_t N>
inline constexpr bool is_strided_view<StridedView<Element, N>> = true;

/// A view that is sent by copying its elements' memory.
template <class T>
concept FlatView = is_strided_view<T> && Flat<ElementOf<T>>;

/// What the engine sees of a view of flat elements. A body or a destination made of it borrows it.
template <std::size_t N>
class ViewLayout {
 public:
  template <class Element>
  explicit ViewLayout(const StridedView<Element, N>& view) noexcept
      : axes_(view.axes_),
        box_(Box::of(0, axes_)),
        layout_{const_cast<std::byte*>(reinterpret_cast<const std::byte*>(view.first_)),
                sizeof(Element),
                {&box_, 1},
                box_.size * sizeof(Element)} {}

  ViewLayout(const ViewLayout&) = delete;

  /// Null if the elements lie together after all. They are then `run()`, and travel as those of a span do.
  const Layout* scattered() const noexcept { return box_.axes.empty() ? nullptr : &layout_; }
  Bytes run() const noexcept { return {layout_.array, layout_.size}; }
  Body body() const noexcept { return scattered() != nullptr ? Body(layout_) : Body(run()); }
  void fill(ConstBytes elements) const noexcept { unpack(layout_, 0, elements); }

 private:
  std::array<BoxAxis, N> axes_;
  Box box_;
  Layout layout_;
};

/// A type with the strided interface of `std::mdspan`, whose elements are plain objects in memory.
template <class T>
concept Mdspan = !Customized<T> && !std::ranges::range<T> && requires(const T& view) {
  typename std::integral_constant<std::size_t, T::rank()>;
  requires std::is_pointer_v<std::remove_cvref_t<decltype(view.data_handle())>>;
  { view.extent(0) } -> std::integral;
  { view.stride(0) } -> std::integral;
} && (!requires { typename T::reference; } || std::is_lvalue_reference_v<typename T::reference>);

template <Mdspan T>
auto view_of(const T& span) {
  std::array<BoxAxis, T::rank()> axes;
  if constexpr (T::rank() > 0) {
    for (decltype(T::rank()) axis = 0; axis < T::rank(); ++axis) {
      axes[static_cast<std::size_t>(axis)] = {static_cast<std::size_t>(span.extent(axis)),
                                              static_cast<std::ptrdiff_t>(span.stride(axis))};
    }
  }
  return StridedView(span.data_handle(), axes);
}

template <class Element, std::size_t N>
StridedView<Element, N> view_of(const StridedView<Element, N>& view) noexcept {
  return view;
}

/// What `view_of` takes.
template <class T>
concept Strided = is_strided_view<std::remove_cvref_t<T>> || Mdspan<std::remove_cvref_t<T>>;

template <Strided T>
using ViewOf = decltype(view_of(std::declval<const T&>()));

template <class T>
concept WritableView = Strided<T> && std::ranges::output_range<ViewOf<T>, ElementOf<ViewOf<T>>>;

}  // namespace rankmesh::detail

template <class Element, std::size_t N>
inline constexpr bool std::ranges::enable_borrowed_range<rankmesh::detail::StridedView<Element, N>> = true;
