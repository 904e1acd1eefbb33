// One rank's buffers in one case, and the checks of its results.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "case_name.hpp"
#include "layout.hpp"

namespace bench {

inline void expect(bool correct) {
  if (!correct) {
    throw std::runtime_error("the benchmark got a wrong result");
  }
}

/// The first element of each part of the input is a stamp, which changes at every iteration. The first result is
/// checked in full, and each later one by the stamps of its first and last parts.
class Data : public Case, public Place {
 public:
  Data(const Case& which, Place place)
      : Case(which),
        Place(place),
        layout(which, place),
        in(static_cast<std::size_t>(layout.in.total)),
        out(static_cast<std::size_t>(layout.out.total), -1.0F),
        in_place_(is<"allreduce_in_place", "broadcast">()),
        from_root_(is<"broadcast", "scatter">()),
        to_root_(is<"reduce", "gather">()),
        fills_out_(is<"message_rate">() ? rank != 0 : !is<"barrier", "split", "recv_any">()) {
    for (int index = 0; float& element : in) {
      element = pattern(index++, {.first_rank = rank});
    }
    if (in_place_) {
      out = in;
    }
  }

  int root(int iteration) const { return iteration % size; }
  bool has_result(int iteration) const { return to_root_ ? rank == root(iteration) : fills_out_; }

  std::span<float> in_part(std::size_t part) { return cut(in, layout.in, part); }
  std::span<float> out_part(std::size_t part) { return cut(out, layout.out, part); }

  void stamp(int iteration) {
    float* const input = in_place_ ? out.data() : in.data();
    for (const int start : layout.in.starts) {
      input[start] = pattern(iteration, {.first_rank = rank});
    }
  }

  /// Checks the result in `out`.
  void check(int iteration) const { check(iteration, out); }

  /// These check a result that came by value.
  void check(int iteration, const std::vector<float>& result) const {
    if (has_result(iteration)) {
      expect(result.size() == out.size());
      check_parts(iteration, [&](std::size_t part) { return cut(result, layout.out, part); });
    }
  }

  void check(int iteration, const std::vector<std::vector<float>>& result) const {
    expect(result.size() == layout.out.size());
    check_parts(iteration, [&](std::size_t part) { return std::span(result[part]); });
  }

  template <class Result>
  void check(int iteration, const std::optional<Result>& result) const {
    expect(result.has_value() == has_result(iteration));
    if (result) {
      check(iteration, *result);
    }
  }

  /// Checks the input that `source` sent at that iteration.
  void check_message(int iteration, int source, std::span<const float> message) const {
    expect(message.size() == in.size());
    check_part(iteration, {.first_rank = source}, message);
  }

  /// From now on only stamps are checked.
  void begin_timing() { timing_ = true; }

  Layout layout;
  std::vector<float> in;
  std::vector<float> out;

 private:
  // Small enough that every sum is exact.
  static constexpr int period = 1021;

  // Rank r's element at an index is index % period + r. This is the sum of those of the origin's ranks.
  static float pattern(int index, Origin origin) {
    const int sum = origin.ranks * (index % period + origin.first_rank) + origin.ranks * (origin.ranks - 1) / 2;
    return static_cast<float>(sum);
  }

  template <class Buffer>
  static auto cut(Buffer& buffer, const Parts& parts, std::size_t part) -> decltype(std::span(buffer)) {
    return {buffer.data() + parts.starts[part], static_cast<std::size_t>(parts.counts[part])};
  }

  template <class PartOf>
  void check_parts(int iteration, PartOf part_of) const {
    const std::size_t parts = layout.out.size();
    const std::size_t step = timing_ && parts > 1 ? parts - 1 : 1;
    for (std::size_t part = 0; part < parts; part += step) {
      Origin origin = layout.origins[part];
      origin.first_rank += from_root_ ? root(iteration) : 0;
      expect(std::ssize(part_of(part)) == layout.out.counts[part]);
      check_part(iteration, origin, part_of(part));
    }
  }

  void check_part(int iteration, Origin origin, std::span<const float> values) const {
    expect(values.front() == pattern(iteration, origin));
    if (!timing_) {
      for (int index = origin.start + 1; const float value : values.subspan(1)) {
        expect(value == pattern(index++, origin));
      }
    }
  }

  bool in_place_;
  bool from_root_;
  bool to_root_;
  bool fills_out_;
  bool timing_ = false;
};

}  // namespace bench
