// Measures how long a rank works, and how much of that time it spends inside communication calls.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <span>

namespace nas {

/// In seconds.
struct Times {
  double whole;
  double communication;
};

class Stopwatch {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

 public:
  /// Counts its own lifetime as communication, which includes any wait for a slower rank.
  class Communicating {
   public:
    explicit Communicating(Stopwatch& stopwatch) : total_(stopwatch.communication_) {}
    Communicating(const Communicating&) = delete;
    Communicating& operator=(const Communicating&) = delete;
    ~Communicating() { total_ += Clock::now() - start_; }

   private:
    Clock::duration& total_;
    Clock::time_point start_ = Clock::now();
  };

  void restart() { *this = {}; }
  Times read() const { return {Seconds(Clock::now() - start_).count(), Seconds(communication_).count()}; }

 private:
  Clock::time_point start_ = Clock::now();
  Clock::duration communication_{};
};

/// Prints the slowest rank's whole time, and the mean of the ranks' times in communication.
inline void print_times(std::span<const Times> ranks) {
  Times job{};
  for (const Times& rank : ranks) {
    job.whole = std::max(job.whole, rank.whole);
    job.communication += rank.communication / static_cast<double>(ranks.size());
  }
  std::printf("Whole time: %.6f s\nIn communication: %.6f s\n", job.whole, job.communication);
}

}  // namespace nas
