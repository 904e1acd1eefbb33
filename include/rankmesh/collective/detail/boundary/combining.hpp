// A reduction's operator as the algorithms see it, without the type of its values.
#pragma once

#include <concepts>
#include <cstddef>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

/// Combines arrays of one type, element by element.
struct Kernel {
  std::size_t element_size;
  void* op;
  void (*function)(void* op, void* out, const void* left, const void* right, std::size_t count);
  bool commutes;

  /// `out` may be `left` or `right`, but must not otherwise overlap them.
  void operator()(Bytes out, const std::byte* left, const std::byte* right) const {
    function(op, out.data(), left, right, out.size() / element_size);
  }

  /// Combines `source(0)` to `source(count - 1)` in that order. `count` is at least 2, and only the first two may be
  /// `out`.
  template <std::invocable<int> Source>
  void fold(Bytes out, int count, Source source) const {
    const std::size_t length = out.size() / element_size;
    function(op, out.data(), source(0), source(1), length);
    for (int index = 2; index < count; ++index) {
      function(op, out.data(), out.data(), source(index), length);
    }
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
