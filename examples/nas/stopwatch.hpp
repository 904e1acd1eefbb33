// Measures how long a rank works, and how much of that time it spends inside communication calls.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <numeric>
#include <span>
#include <vector>

namespace nas {

/// In seconds.
struct Times {
  double whole;
  std::vector<double> exchanges;  // each stretch of communication; all ranks have the same ones
};

class Stopwatch {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

 public:
  /// Counts its own lifetime as communication, which includes any wait for a slower rank.
  class Communicating {
   public:
    explicit Communicating(Stopwatch& stopwatch) : exchanges_(stopwatch.exchanges_) {}
    Communicating(const Communicating&) = delete;
    Communicating& operator=(const Communicating&) = delete;
    ~Communicating() { exchanges_.push_back(Seconds(Clock::now() - start_).count()); }

   private:
    std::vector<double>& exchanges_;
    Clock::time_point start_ = Clock::now();
  };

  void restart() { *this = {}; }
  Times read() const { return {Seconds(Clock::now() - start_).count(), exchanges_}; }

 private:
  Clock::time_point start_ = Clock::now();
  std::vector<double> exchanges_;
};

/// Prints the slowest rank's whole time, and the mean of the ranks' times in communication. The rank that comes last to
/// an exchange waits for nobody, so the least time that any rank spends in each is what communication itself costs.
inline void print_times(std::span<const Times> ranks) {
  double whole = 0;
  double total = 0;
  std::vector<double> least = ranks.front().exchanges;
  for (const Times& rank : ranks) {
    whole = std::max(whole, rank.whole);
    for (std::size_t index = 0; index < least.size(); ++index) {
      total += rank.exchanges[index];
      least[index] = std::min(least[index], rank.exchanges[index]);
    }
  }
  std::printf("Whole time: %.6f s\nIn communication: %.6f s\nWithout waits for slower ranks: %.6f s\n", whole,
              total / static_cast<double>(ranks.size()), std::reduce(least.begin(), least.end()));
}

}  // namespace nas
