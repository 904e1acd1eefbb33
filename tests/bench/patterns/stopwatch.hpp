// Times the cases of one program, and prints them as patterns.py reads them.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>

namespace bench {

/// Ends the job, so that no figure is printed for a wrong result.
inline void require(bool holds, const char* claim) {
  if (!holds) {
    std::fprintf(stderr, "wrong result: %s\n", claim);
    std::abort();
  }
}

class Stopwatch {
 public:
  /// `longest` is a barrier of all ranks, which gives the highest of their values.
  Stopwatch(int rank, std::function<double(double)> longest) : rank_(rank), longest_(std::move(longest)) {}

  /// Microseconds a call. The loop grows until it is long enough, which also warms it up; the better of two counts.
  template <std::invocable Iteration>
  double measure(Iteration iteration) const {
    double best = 0;
    for (int calls = 1, loops = 0; loops < 2;) {
      longest_(0);
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) {
        iteration();
      }
      const double took = longest_(Microseconds(std::chrono::steady_clock::now() - start).count());
      if (took >= shortest_loop.count()) {
        best = loops++ == 0 ? took / calls : std::min(best, took / calls);
      } else {
        calls = static_cast<int>(std::min(1.2 * shortest_loop.count() / took, 30.0) * calls) + 1;
      }
    }
    return best;
  }

  /// `way` is empty for the feature that the case is about, and otherwise names what that is compared with.
  void print(const std::string& name, const std::string& way, double microseconds) const {
    if (rank_ == 0) {
      std::printf("%s\t%s\t%.4f\n", name.c_str(), way.c_str(), microseconds);
    }
  }

  template <std::invocable Iteration>
  void time(const std::string& name, const std::string& way, Iteration iteration) const {
    print(name, way, measure(std::move(iteration)));
  }

 private:
  using Microseconds = std::chrono::duration<double, std::micro>;
  static constexpr Microseconds shortest_loop{20'000};

  int rank_;
  std::function<double(double)> longest_;
};

}  // namespace bench
