// Views of elements that do not lie together, such as a column of a matrix, to send from and to receive into.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <string>
#include <utility>

#include <rankmesh/util/detail/call_site.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/wire/detail/extents.hpp>
#include <rankmesh/wire/detail/strided_view.hpp>

namespace rankmesh {
namespace detail {

/// Contiguous memory that outlives the expression naming it.
template <class Range>
concept BorrowedSpan =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> && std::ranges::borrowed_range<Range>;

/// Exactly `N` numbers in braces. A built-in array would count them, but GCC 12 cannot make one inside co_await.
template <std::size_t N>
struct Braced {
  template <std::integral... Numbers>
    requires(sizeof...(Numbers) == N)
  Braced(Numbers... given) noexcept : numbers{static_cast<std::size_t>(given)...} {}

  std::array<std::size_t, N> numbers;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void reject_view(const std::string& text, Site site) {
  throw Error(Errc::invalid_argument, with_site(text, site));
}

inline void check_subarray(std::size_t length, Extents extents, Extents begin, Extents size, Site site) {
  if (!holds_exactly(extents, length)) {
    reject_view(concat("subarray: the range has ", length, " elements, which is not ", describe_extents(extents)),
                site);
  }
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (begin[axis] > extents[axis] || size[axis] > extents[axis] - begin[axis]) {
      reject_view(concat("subarray: the box is outside its array of ", describe_extents(extents), ": along axis ", axis,
                         " it begins at ", begin[axis], " and has the size ", size[axis]),
                  site);
    }
  }
}

}  // namespace detail

/// `count` elements from `first` on, each `stride` elements after the one before. A negative stride goes backwards.
template <class Element, std::integral Count, std::integral Stride>
detail::StridedView<Element, 1> strided(Element* first, Count count, Stride stride,
                                        detail::Site site = detail::Site::current()) {
  std::ptrdiff_t reach = 0;
  if (std::cmp_less(count, 0) || __builtin_mul_overflow(count, stride, &reach) ||
      __builtin_mul_overflow(reach, sizeof(Element), &reach)) {
    detail::reject_view(detail::concat("strided: no array has ", count, " elements at a stride of ", stride), site);
  }
  if (count > 1 && stride == 0) {
    detail::reject_view("strided: the stride is 0, so all elements would be the same one", site);
  }
  if (count > 0 && first == nullptr) {
    detail::reject_view("strided: the pointer is null", site);
  }
  return {first, {detail::BoxAxis{static_cast<std::size_t>(count), static_cast<std::ptrdiff_t>(stride)}}};
}

/// The box of `size` elements from `begin` on, in `range` as a row-major array of `extents`.
template <std::size_t N, detail::BorrowedSpan Range>
auto subarray(Range&& range, const std::array<std::size_t, N>& extents, const std::array<std::size_t, N>& begin,
              const std::array<std::size_t, N>& size, detail::Site site = detail::Site::current()) {
  detail::check_subarray(std::ranges::size(range), extents, begin, size, site);
  std::array<detail::BoxAxis, N> axes;
  const std::ptrdiff_t start = detail::lay_out_box(extents, begin, size, axes);
  return detail::StridedView(std::ranges::data(range) + start, axes);
}

/// The same for up to three axes, where all three are in braces and so do not say what `N` is.
template <detail::BorrowedSpan Range>
auto subarray(Range&& range, detail::Braced<1> extents, detail::Braced<1> begin, detail::Braced<1> size,
              detail::Site site = detail::Site::current()) {
  return subarray(range, extents.numbers, begin.numbers, size.numbers, site);
}

template <detail::BorrowedSpan Range>
auto subarray(Range&& range, detail::Braced<2> extents, detail::Braced<2> begin, detail::Braced<2> size,
              detail::Site site = detail::Site::current()) {
  return subarray(range, extents.numbers, begin.numbers, size.numbers, site);
}

template <detail::BorrowedSpan Range>
auto subarray(Range&& range, detail::Braced<3> extents, detail::Braced<3> begin, detail::Braced<3> size,
              detail::Site site = detail::Site::current()) {
  return subarray(range, extents.numbers, begin.numbers, size.numbers, site);
}

}  // namespace rankmesh
