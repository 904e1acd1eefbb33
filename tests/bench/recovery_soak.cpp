// Kills one to three ranks at random moments in each of many jobs, which must all recover and get the right answer:
// recovery_soak [JOBS [SEED]]. Each job has the seed after that of the one before, so one can be repeated alone.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <rankmesh/farm/detail/core/kill_timer.hpp>
#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/rankmesh.hpp>

#include "leftovers.hpp"
#include "support/shared_page.hpp"

namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::uint32_t>;
using Store = rm::Checkpoint<Words>;

constexpr std::size_t most_ranks = 8;
constexpr std::size_t most_kills = 3;
constexpr std::uint64_t block_count = 15;
constexpr std::uint64_t step_count = 12;

/// When a rank sets the timer that kills it, which then runs for `delay`.
struct Fate {
  enum class Cue { never, step, shrink, restore };

  Cue cue = Cue::never;
  std::uint64_t step = 0;
  std::chrono::microseconds delay{};
};

struct Plan {
  explicit Plan(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    kills = 1 + random() % most_kills;
    fates.resize(kills + 1 + random() % (most_ranks - kills));
    transport = std::array{"shm", "tcp", "auto"}.at(random() % 3);
    for (std::size_t kill = 0; kill < kills; ++kill) {
      const auto cue = kill == 0 ? Fate::Cue::step : static_cast<Fate::Cue>(1 + random() % 3);
      const std::uint64_t step = random() % step_count;
      const std::uint64_t longest_delay = std::uint64_t{8} << random() % 9;
      fates[kill] = {cue, step, std::chrono::microseconds(1 + random() % longest_delay)};
    }
    std::ranges::shuffle(fates, random);
  }

  std::size_t kills;
  std::vector<Fate> fates;  // by rank
  std::string transport;
};

/// The first rank to get an outcome writes it here, and the others compare theirs.
class Outcome {
 public:
  bool matches(std::uint32_t value) {
    std::uint32_t first = 0;
    return value_.compare_exchange_strong(first, value + 1) || first == value + 1;
  }

 private:
  std::atomic<std::uint32_t> value_;
};

/// What the ranks of one job leave for the soak to see.
struct Scoreboard {
  /// Of one communicator, and the one that it was shrunk to.
  struct Generation {
    Outcome restore;
    std::array<Outcome, step_count> splits, dissents, saves;
    Outcome survivors;
  };

  std::array<Generation, most_kills + 1> generations;
  std::array<std::atomic<bool>, most_ranks> is_recovering;
  std::atomic<int> disagreements;
  std::atomic<int> wrong_results;
  std::atomic<int> deaths;
  std::atomic<int> deaths_in_recovery;
  std::atomic<bool> rank_0_died;
};

Words block_of(std::uint64_t key, std::uint32_t value) {
  return Words(std::size_t{1} << key, value);
}

std::uint32_t next_value(std::uint32_t value, std::uint32_t total) {
  constexpr std::uint32_t factor = 31;
  return value * factor + total + 1;
}

/// The sum of the blocks' values before each step, and after the last.
std::vector<std::uint32_t> right_totals() {
  Words values(block_count);
  std::iota(values.begin(), values.end(), 0U);
  std::vector<std::uint32_t> totals;
  while (totals.size() <= step_count) {
    totals.push_back(std::accumulate(values.begin(), values.end(), 0U));
    std::ranges::transform(values, values.begin(), [&](auto value) { return next_value(value, totals.back()); });
  }
  return totals;
}

/// One rank of a job whose steps use messages, collectives, a subgroup, votes and a checkpoint.
class Rank {
 public:
  Rank(const rm::Communicator& world, const Plan& plan, Scoreboard& board)
      : comm_(world),
        index_(static_cast<std::size_t>(world.rank())),
        fate_(plan.fates[index_]),
        board_(board),
        store_({.copies = static_cast<int>(plan.kills) + 1}) {}

  void run() {
    while (true) {
      try {
        Store::Restored state = store_.empty() ? first_state() : restore();
        board_.is_recovering[index_] = false;
        for (; state.version < step_count; ++state.version) {
          take_step(state.version, state.blocks);
        }
        return;
      } catch (const rm::Error&) {
        if (!shrink()) {
          throw;
        }
      }
    }
  }

 private:
  Store::Restored first_state() {
    comm_.wait(rm::barrier(comm_));  // no rank is killed before all have started
    Store::Restored state;
    for (std::uint32_t key = 0; key < block_count; ++key) {
      if (static_cast<int>(key) % comm_.size() == comm_.rank()) {
        state.blocks[key] = block_of(key, key);
      }
    }
    return state;
  }

  Store::Restored restore() {
    reach(Fate::Cue::restore);
    Store::Restored state;
    on_all_or_none(generation().restore, [&] { state = comm_.wait(store_.restore(comm_)); });
    check(state.version == saved_version_);
    return state;
  }

  void take_step(std::uint64_t step, Store::Blocks& blocks) {
    if (step == fate_.step) {
      reach(Fate::Cue::step);
    }
    std::uint32_t total = 0;
    for (const auto& [key, block] : blocks) {
      check(block == block_of(key, block.at(0)));
      total += block.front();
    }
    total = comm_.wait(rm::allreduce(comm_, total, rm::sum));
    check(total == totals_[step]);
    for (auto& [key, block] : blocks) {
      block = block_of(key, next_value(block.front(), total));
    }
    pass_on(block_of(step + 5, static_cast<std::uint32_t>(generation_)));
    if (step % 3 == 1) {
      use_a_subgroup(step);
    } else if (step % 3 == 2) {
      check(!vote(generation().dissents.at(step), comm_.rank() > 0));
    }
    if (step % 2 == 1) {  // as the last step is, so all survivors end together
      on_all_or_none(generation().saves.at(step), [&] { comm_.wait(store_.save(comm_, step + 1, blocks)); });
      saved_version_ = step + 1;
    }
  }

  /// The words differ from those of an older communicator.
  void pass_on(const Words& words) {
    const int size = comm_.size();
    check(comm_.wait(comm_.sendrecv<Words>((comm_.rank() + 1) % size, words, (comm_.rank() + size - 1) % size)) ==
          words);
  }

  /// The vote shows that every member has the subgroup.
  void use_a_subgroup(std::uint64_t step) {
    const rm::Communicator half = comm_.wait(comm_.split(comm_.rank() % 2));
    if (!vote(generation().splits.at(step), true)) {
      throw rm::Error(Errc::cancelled, "not every rank has split");
    }
    check(half.wait(rm::allreduce(half, 1, rm::sum)) == half.size());
  }

  bool vote(Outcome& outcome, bool flag) {
    const bool answer = comm_.wait(rm::agree(comm_, flag));
    compare(outcome, answer ? 1 : 0);
    return answer;
  }

  template <std::invocable Call>
  void on_all_or_none(Outcome& outcome, Call call) {
    try {
      call();
    } catch (const rm::Error&) {
      compare(outcome, 0);
      throw;
    }
    compare(outcome, 1);
  }

  /// False if no rank has been lost.
  bool shrink() {
    board_.is_recovering[index_] = true;
    reach(Fate::Cue::shrink);
    const int size_before = comm_.size();
    comm_ = comm_.wait(rm::shrink(comm_));
    std::uint32_t members = 0;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      check(members >> comm_.world_rank(rank) == 0);  // they are in their old order
      members |= 1U << comm_.world_rank(rank);
    }
    compare(generation().survivors, members);
    ++generation_;
    return comm_.size() < size_before;
  }

  void reach(Fate::Cue cue) {
    if (cue == fate_.cue) {
      fate_.cue = Fate::Cue::never;
      static const rm::detail::KillTimer timer;  // which may also go off while the rank closes
      timer.set(fate_.delay);
    }
  }

  Scoreboard::Generation& generation() const { return board_.generations.at(generation_); }
  void compare(Outcome& outcome, std::uint32_t value) const { board_.disagreements += outcome.matches(value) ? 0 : 1; }
  void check(bool holds) const { board_.wrong_results += holds ? 0 : 1; }

  rm::Communicator comm_;
  std::size_t index_;
  Fate fate_;
  Scoreboard& board_;
  Store store_;
  std::vector<std::uint32_t> totals_ = right_totals();
  std::size_t generation_ = 0;
  std::uint64_t saved_version_ = 0;
};

/// Gives the status to exit with. With "auto", some ranks share memory and some do not.
int launch(const Plan& plan, Scoreboard& board) try {
  const auto factory = [&](rm::Bootstrap& bootstrap) {
    bootstrap.options["shared_memory"] = bootstrap.rank % 3 == 1 && plan.transport == "auto" ? "off" : "on";
    return rm::TransportChoice(plan.transport).factory()(bootstrap);
  };
  const auto worker = [&](rm::Communicator& world) {
    try {
      Rank(world, plan, board).run();
    } catch (const std::exception& error) {
      std::cerr << concat(error.what(), "\n");
      ++board.wrong_results;
    }
    return 1;
  };
  const auto ranks = static_cast<int>(plan.fates.size());
  const std::vector<int> ends = rm::run_on_local_network(
      ranks, worker, {.transport = factory, .min_ranks = ranks - static_cast<int>(plan.kills)});
  for (std::size_t rank = 0; rank < ends.size(); ++rank) {
    if (ends[rank] == 0) {
      board.wrong_results += plan.fates[rank].cue == Fate::Cue::never ? 1 : 0;
      ++board.deaths;
      board.deaths_in_recovery += board.is_recovering.at(rank) ? 1 : 0;
    }
  }
  board.rank_0_died = ends.front() == 0;
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

struct Tally {
  int faults() const { return hangs + wrong_results + disagreements + leftovers; }

  int hangs = 0;
  int wrong_results = 0;
  int disagreements = 0;
  int leftovers = 0;
  int deaths = 0;
  int deaths_in_recovery = 0;
  int deaths_of_rank_0 = 0;
};

void soak_once(const Plan& plan, Tally& tally) {
  const SharedPage<Scoreboard> board;
  rm::detail::ChildProcess launcher([&] { return launch(plan, *board); });
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  block_until([&] { return launcher.status() != nullptr || std::chrono::steady_clock::now() > deadline; });
  const rm::detail::ExitStatus* status = launcher.status();
  tally.hangs += status == nullptr ? 1 : 0;
  tally.wrong_results += board->wrong_results + (status != nullptr && status->code + status->signal != 0 ? 1 : 0);
  tally.disagreements += board->disagreements;
  tally.deaths += board->deaths;
  tally.deaths_in_recovery += board->deaths_in_recovery;
  tally.deaths_of_rank_0 += board->rank_0_died ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::uint64_t jobs = argc > 1 ? std::stoul(argv[1]) : 500;
  const std::uint64_t first_seed = argc > 2 ? std::stoul(argv[2]) : std::random_device()();
  ::setenv("RANKMESH_LOG_LEVEL", "ERROR", 0);  // or every kill would be reported
  const bench::LeftoverWatch watch;
  Tally tally;
  for (std::uint64_t seed = first_seed; seed < first_seed + jobs; ++seed) {
    const Plan plan(seed);
    const int faults_before = tally.faults();
    tally.leftovers += watch.count_after([&] { soak_once(plan, tally); });
    if (tally.faults() > faults_before) {
      std::cout << "a fault with seed " << seed << ": " << plan.fates.size() << " ranks on " << plan.transport << '\n';
    }
  }
  std::cout << jobs << " jobs from seed " << first_seed << ": " << tally.hangs << " hangs, " << tally.wrong_results
            << " wrong results, " << tally.disagreements << " disagreements, " << tally.leftovers << " leftovers\n"
            << tally.deaths << " ranks were killed, " << tally.deaths_in_recovery << " of them while recovering; "
            << "rank 0 in " << tally.deaths_of_rank_0 << " jobs\n";
  return tally.faults() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
