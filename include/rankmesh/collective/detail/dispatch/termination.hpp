// A dispatcher's finish: finds out that no value is left on any rank, or on its way to one.
//
// The ranks add up their counts of batches in waves, and each joins a wave only while it is idle. One wave can mislead,
// since its counts are from different times. But if all that had been sent by one wave had been handled by the wave
// before, then between the two every rank was idle and nothing was on its way. This is Mattern's four-counter method.
#pragma once

#include <cstdint>

#include <rankmesh/collective/detail/algorithms/reduction.hpp>
#include <rankmesh/collective/detail/dispatch/engine_dispatch.hpp>

namespace rankmesh::detail {

/// Its bytes are in the call's workspace, where they outlast a task that fails.
class CountSum final : public Accumulator {
 public:
  explicit CountSum(ByteBuffer& storage) noexcept : storage_(storage) {}

  BatchCounts total() const { return decode_whole<BatchCounts>(storage_.bytes()); }
  ConstBytes bytes() override { return storage_.bytes(); }
  bool commutes() const noexcept override { return true; }
  void replace(ConstBytes other) override { copy_bytes(storage_.reset(other.size()).data(), other); }

  void absorb(ConstBytes other, bool /*other_is_left*/) override {
    const BatchCounts ours = total();
    const auto theirs = decode_whole<BatchCounts>(other);
    replace(bytes_of(BatchCounts{ours.sent + theirs.sent, ours.handled + theirs.handled}));
  }

 private:
  ByteBuffer& storage_;
};

inline Task count_until_quiet(Call& call, const EngineDispatch& dispatch) {
  CountSum wave(call.workspace().scratch);
  for (std::uint64_t handled_before = 0;; handled_before = wave.total().handled) {
    co_await call.until(dispatch.idleness());
    wave.replace(bytes_of(dispatch.counts()));
    co_await allreduce_by_doubling(call, wave);
    if (wave.total().sent == handled_before) {
      co_return;
    }
  }
}

inline Task termination_steps(Call& call, EngineDispatch& dispatch) {
  call.do_meanwhile(dispatch);
  return count_until_quiet(call, dispatch);
}

}  // namespace rankmesh::detail
