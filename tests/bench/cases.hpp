// What the benchmark programs of all libraries share: their arguments, their data, the timing, and the checks.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <rankmesh/util/tagged_enum.hpp>

namespace bench {

using Kind = rankmesh::TaggedEnum<"round_trip", "message_rate", "barrier", "broadcast", "allreduce",
                                  "allreduce_in_place", "allgather", "alltoall", "four_requests", "many_requests",
                                  "plain_allreduce", "plain_requests">;

/// In the case message_rate, the receiver answers once for this many messages.
inline constexpr int messages_per_answer = 64;

/// The tag of the receive that stays posted during the case plain_requests.
inline constexpr int unrelated_tag = 1000;

inline void expect(bool correct) {
  if (!correct) {
    throw std::runtime_error("the benchmark got a wrong result");
  }
}

/// One rank's buffers in one case. The first element changes at each iteration, and is checked at each.
class Data {
 public:
  /// `name` is KIND:BYTES. For allgather and alltoall, the bytes are those of the whole result.
  Data(const std::string& name, int own_rank, int ranks)
      : kind(Kind::parse(name.substr(0, name.find(':'))).value()), rank(own_rank), size(ranks) {
    const std::size_t floats = std::max<std::size_t>(std::stoul(name.substr(name.find(':') + 1)) / sizeof(float), 1);
    const auto count = static_cast<std::size_t>(size);
    part = std::max<std::size_t>(floats / count, 1);
    pieces = is<"four_requests">() ? 2 : is<"many_requests">() ? 32 : is<"plain_requests">() ? 1 : 0;
    part = pieces > 0 ? floats : part;
    out.resize(is<"allgather">() || is<"alltoall">() ? part * count : floats * std::max<std::size_t>(pieces, 1));
    in.resize(is<"allgather">() ? part : out.size());
    reset();
  }

  template <rankmesh::Enumerator Name>
  bool is() const {
    return kind == Kind::of<Name>;
  }

  /// Makes every element of the result wrong, unless it is also the input.
  void reset() {
    for (std::size_t index = 0; index < in.size(); ++index) {
      in[index] = pattern(index, rank);
    }
    std::ranges::fill(out, -1.0F);
    if (is<"allreduce_in_place">() || (is<"broadcast">() && rank == 0)) {
      out = in;
    }
  }

  void stamp(int iteration) {
    const float value = pattern(static_cast<std::size_t>(iteration), rank);
    (is<"allreduce_in_place">() || is<"broadcast">() ? out : in)[0] = value;
    if (is<"alltoall">()) {
      for (std::size_t start = part; start < in.size(); start += part) {
        in[start] = value;
      }
    }
  }

  void check_stamp(int iteration) const {
    const auto index = static_cast<std::size_t>(iteration);
    if (is<"allgather">() || is<"alltoall">()) {
      expect(out[0] == pattern(index, 0) && out[out.size() - part] == pattern(index, size - 1));
    } else if (pieces > 0) {
      expect(out[0] == pattern(index, 1 - rank));
    } else {
      expect(out[0] == (sums() ? sum(index) : pattern(index, is<"broadcast">() ? root(iteration) : 0)));
    }
  }

  /// For after `reset` and one iteration.
  void check_all() const {
    if (!has_result()) {
      return;
    }
    for (std::size_t index = 0; index < out.size(); ++index) {
      expect(out[index] == expected(index));
    }
  }

  bool has_result() const { return is<"message_rate">() ? rank != 0 : !is<"barrier">(); }
  std::span<float> piece_of(std::vector<float>& whole, std::size_t piece) const {
    return std::span(whole).subspan(piece * part, part);
  }
  int root(int iteration) const { return iteration % size; }

  Kind kind;
  int rank;
  int size;
  std::size_t part = 0;
  std::size_t pieces = 0;  // in the cases of requests, how many parts each of two ranks sends and receives
  std::vector<float> in;
  std::vector<float> out;

 private:
  static float pattern(std::size_t index, int owner) {
    return static_cast<float>(static_cast<int>(index % 1021) + owner);
  }
  bool sums() const { return is<"allreduce">() || is<"allreduce_in_place">() || is<"plain_allreduce">(); }
  float sum(std::size_t index) const {
    return static_cast<float>(size) * (pattern(index, 0) + pattern(index, size - 1)) / 2;
  }

  float expected(std::size_t index) const {
    if (is<"allgather">() || is<"alltoall">()) {
      const std::size_t within = index % part;
      const std::size_t start = is<"alltoall">() && within > 0 ? part * static_cast<std::size_t>(rank) : 0;
      return pattern(start + within, static_cast<int>(index / part));
    }
    return sums() ? sum(index) : pattern(index, pieces > 0 ? 1 - rank : 0);
  }
};

/// `repeat` runs the case of `data`, stamped and checked; `longest` is a barrier that gives the highest of its values.
template <class T>
concept Library = requires(T& library, Data& data) {
  library.repeat(data, 1);
  { library.longest(1.0) } -> std::same_as<double>;
};

/// The loop of a library whose calls block.
template <std::invocable<int> Operation>
void repeat_blocking(Data& data, int iterations, Operation operation) {
  const bool has_result = data.has_result();
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    operation(iteration);
    if (has_result) {
      data.check_stamp(iteration);
    }
  }
}

/// Microseconds an iteration. The loop grows until it lasts `wanted`, which also warms it up. The better of two such
/// loops counts, unless one iteration alone is much longer than that.
template <Library T>
double time_case(T& library, Data& data, double wanted) {
  std::vector<double> times;
  for (int iterations = 1; times.size() < 2 && (times.empty() || times[0] < 5 * wanted);) {
    library.longest(0);
    const auto start = std::chrono::steady_clock::now();
    library.repeat(data, iterations);
    const double took =
        library.longest(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    if (took >= wanted) {
      times.push_back(took / iterations);
    } else {
      iterations = static_cast<int>(std::min(1.2 * wanted / took, 30.0) * iterations) + 1;
    }
  }
  return std::ranges::min(times);
}

/// The arguments are MILLISECONDS CASE... Rank 0 prints a line for each case.
template <Library T>
void time_cases(T& library, int rank, int ranks, std::span<char*> arguments) {
  for (const char* name : arguments.subspan(1)) {
    Data data(name, rank, ranks);
    library.repeat(data, 1);
    data.check_all();
    if (const double time = time_case(library, data, 1000 * std::stod(arguments.front())); rank == 0) {
      std::printf("%.4f\n", time);
    }
  }
}

}  // namespace bench
