// exact_sum: every rank gets the correctly rounded sum of all ranks' numbers.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/combine.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Float>
concept ExactlySummable = std::same_as<Float, float> || std::same_as<Float, double>;

template <std::ranges::input_range Range>
void add_range(const Arithmetic& arithmetic, ExactTotal& total, Range& terms) {
  using Float = std::ranges::range_value_t<Range>;
  if constexpr (std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range>) {
    arithmetic.add_exactly(total, std::span<const Float>(std::ranges::data(terms), std::ranges::size(terms)));
  } else {
    std::array<Float, 1024> batch;
    std::size_t count = 0;
    for (const Float term : terms) {
      if (count == batch.size()) {
        arithmetic.add_exactly(total, std::span<const Float>(batch.data(), std::exchange(count, 0)));
      }
      batch[count++] = term;
    }
    arithmetic.add_exactly(total, std::span<const Float>(batch.data(), count));
  }
}

template <class Float, class Range>
asio::awaitable<Float> sum_exactly(Startable start, GroupPtr group, Range terms) {
  group->calls.note(name_of(CallKind::exact_sum), start.site);
  const Arithmetic& arithmetic = group->collectives->arithmetic();
  ExactTotal total;
  add_range(arithmetic, total, terms);
  if (const OperationPtr call =
          group->collectives->reduce({.type = fingerprint<Float>, .call = CallKind::exact_sum}, bytes_of(total),
                                     writable_bytes_of(total), make_kernel<std::int64_t>(sum))) {
    co_await *call;
  }
  Float result{};
  arithmetic.round(total, result);
  co_return result;
}

}  // namespace detail

/// Adds up the floats or doubles of all ranks exactly, and rounds once, to nearest. So the result has the same bits
/// however the numbers are ordered, and spread over however many ranks.
template <Transport T, std::ranges::input_range Range>
asio::awaitable<std::ranges::range_value_t<Range>> exact_sum(const BasicCommunicator<T>& comm, Range&& terms,
                                                             detail::Site site = detail::Site::current()) {
  using Float = std::ranges::range_value_t<Range>;
  static_assert(detail::ExactlySummable<Float>, "rankmesh: exact_sum needs a range of floats or of doubles.");
  return detail::sum_exactly<Float, detail::StoredArgument<Range>>({site}, detail::Access::group(comm),
                                                                   std::forward<Range>(terms));
}

}  // namespace rankmesh
