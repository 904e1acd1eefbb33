// Decides, while a rank polls for news, whether it keeps its core or gives it up.
#pragma once

#include <sched.h>
#include <time.h>

#include <chrono>

#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

class Spinner {
 public:
  /// How long a rank with a core to itself polls before it starts to yield.
  static constexpr auto spin_time = std::chrono::microseconds(40);

  /// Says whether every rank on this host can have a core to itself.
  void set_has_own_core(bool has_own_core) noexcept { has_own_core_ = has_own_core; }

  /// Whether the next wait should begin by spinning.
  bool keeps_core() noexcept {
    if (shared_waits_ > 0) [[unlikely]] {
      --shared_waits_;
      return false;
    }
    return has_own_core_;
  }

  /// The first rounds do not pause, which would delay the answer that is about to come.
  static void spin([[maybe_unused]] unsigned round) noexcept {
    constexpr unsigned eager_rounds = 64;
    if (round > eager_rounds) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  }

  /// To be called when a wait that had begun by spinning ends. If the news came with the very first yield, time and
  /// again, then the kernel has put the peer on this same core. A short sleep lets it find this rank an idle one.
  void note_wait(int yields) noexcept {
    constexpr int waits_without_spinning = 256;
    suspicions_ = yields == 1 ? suspicions_ + 1 : 0;
    if (suspicions_ > 1) [[unlikely]] {
      shared_waits_ = waits_without_spinning;
      const timespec moment{.tv_sec = 0, .tv_nsec = 1};
      ::nanosleep(&moment, nullptr);
    }
  }

 private:
  bool has_own_core_ = false;
  int suspicions_ = 0;
  int shared_waits_ = 0;
};

}  // namespace rankmesh::detail
