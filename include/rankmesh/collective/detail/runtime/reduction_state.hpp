// One rank's partial result in a reduction.
#pragma once

#include <optional>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

class ArrayAccumulator final : public Accumulator {
 public:
  ArrayAccumulator(Bytes array, const Kernel& kernel) noexcept : array_(array), kernel_(kernel) {}

  const Kernel& kernel() const noexcept { return kernel_; }
  ConstBytes bytes() override { return array_; }

  void absorb(ConstBytes other, bool other_is_left) override {
    check_size(other);
    kernel_(array_, other_is_left ? other.data() : array_.data(), other_is_left ? array_.data() : other.data());
  }

  void replace(ConstBytes other) override {
    check_size(other);
    copy_bytes(array_.data(), other);
  }

 private:
  void check_size(ConstBytes other) const {
    if (other.size() != array_.size()) {
      throw Error(Errc::mismatch, concat(other.size(), " bytes came where ", array_.size(), " were expected"));
    }
  }

  Bytes array_;
  Kernel kernel_;
};

struct Reduction {
  Accumulator* value = nullptr;
  // These are for an array, whose accumulator is `value`, and lies in `out`.
  std::optional<ArrayAccumulator> array;
  ConstBytes in;
  ExactSink out;
};

}  // namespace rankmesh::detail
