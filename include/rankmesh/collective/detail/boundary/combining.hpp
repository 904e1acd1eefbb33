// A reduction's operator as the algorithms see it, without the type of its values.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

/// One array from each rank, in rank order.
using FoldInputs = std::span<const std::byte* const>;
/// Combines all of them in one pass. `out` may be any one of them.
using FoldFunction = void (*)(std::byte* out, FoldInputs inputs, std::size_t length) noexcept;

/// Combines arrays of one type, element by element: in pairs, or if it has no `function`, all at once.
struct Kernel {
  std::size_t element_size;
  void* op = nullptr;
  void (*function)(void* op, void* out, const void* left, const void* right, std::size_t count) = nullptr;
  bool commutes = false;
  FoldFunction fold_at_once = nullptr;

  /// If not, `fold` is all that it can do, and no rank can pass on a partial result.
  bool works_in_pairs() const noexcept { return function != nullptr; }

  /// `out` may be `left` or `right`, but must not otherwise overlap them.
  void operator()(Bytes out, const std::byte* left, const std::byte* right) const {
    function(op, out.data(), left, right, out.size() / element_size);
  }

  /// Combines `source(0)` to `source(count - 1)` in that order. If it works in pairs, `count` is at least 2, and only
  /// the first two may be `out`.
  template <std::invocable<int> Source>
  void fold(Bytes out, int count, Source source) const {
    const std::size_t length = out.size() / element_size;
    if (!works_in_pairs()) {
      return fold_all(out.data(), length, count, source);
    }
    function(op, out.data(), source(0), source(1), length);
    for (int index = 2; index < count; ++index) {
      function(op, out.data(), out.data(), source(index), length);
    }
  }

 private:
  template <std::invocable<int> Source>
  [[gnu::noinline]] void fold_all(std::byte* out, std::size_t length, int count, Source source) const {
    RecycledVector<const std::byte*> inputs(static_cast<std::size_t>(count));
    for (int index = 0; const std::byte*& input : inputs) {
      input = source(index++);
    }
    fold_at_once(out, inputs, length);
  }
};

/// `in` and `out` are the same or apart. A rank that gets no result has an empty `out`.
struct ArrayReduction {
  ConstBytes in;
  Bytes out;
  Kernel kernel;
};

/// A partial result, as the algorithms for short reductions see it.
class Accumulator {
 public:
  /// Valid until the next call.
  virtual ConstBytes bytes() = 0;
  virtual void absorb(ConstBytes other, bool other_is_left) = 0;
  virtual void replace(ConstBytes other) = 0;
  virtual bool commutes() const noexcept = 0;

 protected:
  ~Accumulator() = default;
};

/// Makes a result of the parts that a collective has received.
class Combiner {
 public:
  virtual void combine_parts() = 0;

 protected:
  ~Combiner() = default;
};

}  // namespace rankmesh::detail
