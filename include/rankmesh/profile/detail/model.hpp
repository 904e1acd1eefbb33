// What is kept of a job's traces, whichever program wrote them. Each record is well under the size of its JSON.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/intervals.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::profiling {

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  throw Error(Errc::invalid_argument, concat(pieces...));
}

/// Like "rank 3" or "ranks 0-2, 5", for ranks in order.
inline std::string describe_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    runs.push_back(first == last ? concat(ranks[first]) : concat(ranks[first], "-", ranks[last]));
  }
  return concat(ranks.size() == 1 ? "rank " : "ranks ", runs);
}

using NameId = std::uint32_t;

/// Holds each distinct text once.
class Names {
 public:
  static constexpr NameId empty = 0;
  static constexpr NameId send = 1;
  static constexpr NameId recv = 2;

  Names() {
    for (const std::string_view text : {"", "send", "recv"}) {
      intern(text);
    }
  }

  Names(Names&&) = default;

  NameId intern(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) {
      return found->second;
    }
    const auto id = static_cast<NameId>(texts_.size());
    ids_.emplace(texts_.emplace_back(text), id);
    return id;
  }

  std::size_t size() const noexcept { return texts_.size(); }
  const std::string& operator[](NameId id) const noexcept { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> ids_;
};

enum class Work : std::uint8_t { region, forward, backward, loading, wait, kernel, device_copy };

/// Something that a rank did by itself.
struct Span : Interval {
  double amount = -1;  // floating-point operations or a queue's size, if declared
  NameId name = 0;
  Work work = Work::region;
};

enum class Role : std::uint8_t { collective, send, receive };

/// What stands for the group of a collective of Gloo's, which PyTorch does not name.
inline constexpr std::string_view unnamed_host_group = "gloo";

/// One rank's part in a collective, or one end of a message.
struct Exchange : Interval {
  static constexpr std::uint64_t unknown_bytes = ~std::uint64_t{0};

  std::uint64_t bytes = unknown_bytes;
  std::uint64_t number = 0;  // a tag, or the number of a collective or of a farm's call
  Nanos arrival = 0;         // once matched: of the rank that it awaited, or else its own start
  NameId group = 0;
  NameId members = 0;  // of a group of PyTorch's, as it lists them
  NameId name = 0;     // of a collective, or of a message's transport
  NameId site = 0;
  int step_number = -1;  // of PyTorch's step that launched it
  int rank = 0;
  int peer = -1;  // for a collective, the rank that it awaited, once matched
  Role role = Role::collective;
  bool in_collective : 1 = false;
  bool in_farm : 1 = false;
  bool background : 1 = false;
  bool failed : 1 = false;
  bool on_host : 1 = false;  // Gloo's, which is no work of a device
  bool matched : 1 = false;
  bool unattended : 1 = false;  // one end was in the background, so its time may include that rank's computing

  NameId call() const noexcept {
    return role == Role::collective ? name : role == Role::send ? Names::send : Names::recv;
  }
  Nanos wait() const noexcept { return matched ? arrival - start : 0; }
};

/// Bytes that a collective read from the shared memory of each of some ranks.
struct WindowRead {
  Nanos time = 0;
  std::uint64_t sequence = 0;
  std::uint64_t bytes = 0;
  NameId group = 0;
  int first_peer = 0;
  int last_peer = 0;
};

/// An operation that the program waited for.
struct Awaited {
  NameId call = 0;  // like "recv from rank 1, tag 5"
  NameId site = 0;
  NameId queued = 0;  // a message that nearly matches
  int peer = -1;
  std::vector<std::pair<int, int>> any_of{};  // if there is no peer, the first and last of each run of ranks
  bool is_collective = false;
  bool may_end = false;  // without another call by any rank

  /// At least one. A wait for anyone is for the ranks after `waiter` first, and for itself only if there is no other.
  std::vector<int> ranks_awaited_by(int waiter) const {
    std::vector<int> ranks;
    for (const auto& [first, last] : any_of) {
      for (int rank = first; rank <= last; ++rank) {
        ranks.push_back(rank);
      }
    }
    std::erase(ranks, waiter);
    std::ranges::rotate(ranks, std::ranges::upper_bound(ranks, waiter));
    return ranks.empty() ? std::vector{peer >= 0 ? peer : waiter} : ranks;
  }
};

/// A wait that was recorded while it lasted.
struct LongWait : Interval {
  std::vector<Awaited> operations{};  // at least one
  bool is_over = false;
};

/// Why a wait failed. A `loss` is that of a rank which has died, failed, finished or given up.
enum class Cause : std::uint8_t { none, timeout, deadlock, loss };

/// An error with which a wait has failed.
struct RaisedError {
  Nanos time = 0;
  Cause cause = Cause::none;
  NameId call = 0;
  NameId site = 0;
  int peer = -1;
};

/// The wait that a rank never got past. It has no cause if it lasts to the end of the trace.
struct UnfinishedWait : LongWait {
  Cause cause = Cause::none;
  int blamed = -1;
};

struct Step : Interval {
  Interval on_device = Interval::none();  // the work that it launched
  int model = 0;
  std::int64_t number = 0;     // PyTorch's, or else the iteration
  std::int64_t iteration = 0;  // from 1, once the job is loaded
  Interval whole{};            // on host and device together, less what belongs to the step before
};

/// One file of a rank's trace. PyTorch writes one for each cycle of its schedule, and records nothing between them.
struct Cycle {
  std::string path;
  Nanos shift = 0;  // what was added to its times, to put all files on one axis
  bool has_bad_strings = false;
  Interval life;
  Interval extent;  // of its device's work, if it has any
  Interval whole;   // that, with its steps and its waits for data
};

/// Covers the time since the sample before.
struct Sample : Interval {
  std::optional<double> process_cpu{};
  std::optional<double> system_cpu{};
  std::optional<double> without_core{};  // in percent of the time
  std::optional<double> process_memory{};
  std::optional<double> system_memory{};
  std::optional<double> total_memory{};
};

/// Once the job is loaded, each list is in the order of time.
struct RankTrace {
  std::string path;
  bool is_ours = false;
  bool ends_early = false;
  int rank = -1;
  int job_size = 0;  // 0 if it does not say
  std::string job;
  std::string host;
  std::string parallel_mode;
  bool has_subgroups = false;  // as far as it says
  Nanos base = 0;              // what the file's times count from
  Nanos clock_uncertainty = 0;
  Interval life = Interval::none();
  Interval on_device = Interval::none();
  std::vector<Cycle> cycles;
  std::vector<std::string> devices;
  std::deque<Span> spans;
  std::deque<Exchange> exchanges;
  std::deque<WindowRead> window_reads;
  std::vector<Step> steps;
  std::vector<Sample> samples;
  std::vector<LongWait> long_waits;
  std::vector<RaisedError> errors;
  std::optional<UnfinishedWait> unfinished;  // once the job is loaded
  std::optional<Nanos> failed_at;
  NameId failure = 0;  // its reason
  std::vector<std::string> warnings;

  IntervalSet in_cycles(Interval Cycle::* part) const {
    std::vector<Interval> parts;
    parts.reserve(cycles.size());
    for (const Cycle& cycle : cycles) {
      parts.push_back(cycle.*part);
    }
    return IntervalSet(std::move(parts));
  }

  /// The time that the report accounts for.
  IntervalSet whole() const { return in_cycles(&Cycle::whole); }
};

struct Traces {
  Names names;
  std::vector<RankTrace> ranks;  // in order, perhaps with gaps
  std::vector<std::string> warnings;

  /// The place in `ranks`, or its size if that rank has no trace.
  std::size_t index_of(int rank) const noexcept {
    const auto found = std::ranges::lower_bound(ranks, rank, {}, &RankTrace::rank);
    return found != ranks.end() && found->rank == rank ? static_cast<std::size_t>(found - ranks.begin()) : ranks.size();
  }

  /// The nanoseconds of all ranks together.
  double total_time() const noexcept {
    double total = 0;
    for (const RankTrace& trace : ranks) {
      total += static_cast<double>(trace.whole().length());
    }
    return total;
  }

  bool lacks_ranks() const noexcept { return ranks.front().job_size > std::ssize(ranks); }

  bool has(int rank) const noexcept { return index_of(rank) < ranks.size(); }

  /// The rank must have a trace.
  const RankTrace& of(int rank) const noexcept { return ranks[index_of(rank)]; }

  std::string_view name_of(const Exchange& exchange) const noexcept { return names[exchange.call()]; }
};

}  // namespace rankmesh::detail::profiling
