// Random programs, half of them spoilt, must throw `deadlock` exactly where a model says that they stop.
#include <doctest/doctest.h>

#include <atomic>
#include <future>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/seeds.hpp"
#include "support/unruly_transport.hpp"
#include "util/captured_log.hpp"

namespace {

constexpr auto random_period = 8ms;

/// `either` takes the first of two messages, sends one to `third`, and then takes the other.
enum class Deed { send, receive, receive_any, both, either, barrier, compute, doze };

struct Move {
  Deed deed;
  int tag = 0;  // each has its own; two messages use the next too, and `either` sends with the one after
  int peer = 0;
  int second = 0;
  int third = 0;
  bool in_half = false;  // a barrier is among the ranks of the same parity
};

struct Scripts {
  /// The moves are dealt out in an order in which they can all be made. Then a few may be swapped or left out.
  explicit Scripts(std::uint32_t seed) : random(seed), moves(at(1 + below(6))) {
    for (int tag = 0; tag < 36; tag += 3) {
      add({static_cast<Deed>(1 + below(7)), tag, below(ranks()), below(ranks()), below(ranks()), below(2) == 0});
    }
    for (int faults = below(2) * (1 + below(3)); faults > 0; --faults) {
      spoil(moves[at(below(ranks()))]);
    }
    for (std::vector<Move>& script : moves) {
      script.push_back({Deed::barrier});
    }
  }

  int ranks() const { return static_cast<int>(moves.size()); }
  int below(int limit) { return static_cast<int>(random() % at(limit)); }

  void add(const Move& move) {
    const int rank = below(ranks());
    for (int member = 0; move.deed == Deed::barrier && member < ranks(); ++member) {
      if (member != rank && (!move.in_half || member % 2 == rank % 2)) {
        moves[at(member)].push_back(move);
      }
    }
    if (move.deed < Deed::barrier) {
      moves[at(move.peer)].push_back({Deed::send, move.tag, rank});
    }
    if (move.deed == Deed::both || move.deed == Deed::either) {
      moves[at(move.second)].push_back({Deed::send, move.tag + 1, rank});
    }
    moves[at(rank)].push_back(move);
    if (move.deed == Deed::either) {
      moves[at(move.third)].push_back({Deed::receive, move.tag + 2, rank});
    }
  }

  void spoil(std::vector<Move>& script) {
    const int length = static_cast<int>(script.size());
    if (length > 0) {
      Move& move = script[at(below(length))];
      move.deed == Deed::send&& below(2) == 0 ? void(move.deed = Deed::compute)
                                              : std::swap(move, script[at(below(length))]);
    }
  }

  std::mt19937 random;
  std::vector<std::vector<Move>> moves;
};

/// Runs the scripts as far as they go.
class StopModel {
 public:
  explicit StopModel(const Scripts& scripts) : moves_(scripts.moves), made_(moves_.size()) {
    constexpr int more_rounds_than_moves = 200;
    for (int round = 0; round < more_rounds_than_moves * scripts.ranks(); ++round) {
      const int rank = round % scripts.ranks();
      if (std::size_t& made = made_[at(rank)];
          made < moves_[at(rank)].size() && attempt(rank, moves_[at(rank)][made])) {
        ++made;
      }
    }
  }

  /// How many of its moves each rank completes.
  const std::vector<std::size_t>& made() const { return made_; }

 private:
  bool attempt(int rank, const Move& move) {
    const bool has_first = sent_.contains(move.tag);
    const bool has_second = sent_.contains(move.tag + 1);
    switch (move.deed) {
      case Deed::send:
        sent_.insert(move.tag);
        return true;
      case Deed::receive:
      case Deed::receive_any:
        return has_first;
      case Deed::either:
        if (has_first || has_second) {
          sent_.insert(move.tag + 2);
        }
        [[fallthrough]];
      case Deed::both:
        return has_first && has_second;
      case Deed::barrier:
        return have_all_entered(rank, move.in_half);
      default:
        return true;
    }
  }

  bool have_all_entered(int rank, bool in_half) const {
    const auto entered = [&](std::size_t member) {
      return std::ranges::count_if(moves_[member] | std::views::take(made_[member] + 1), [&](const Move& move) {
        return move.deed == Deed::barrier && move.in_half == in_half;
      });
    };
    return std::ranges::all_of(std::views::iota(std::size_t{0}, moves_.size()), [&](std::size_t member) {
      return (in_half && member % 2 != at(rank) % 2) || entered(member) >= entered(at(rank));
    });
  }

  const std::vector<std::vector<Move>>& moves_;
  std::vector<std::size_t> made_;
  std::set<int> sent_;
};

Steps take_two(const Move& move, Communicator& comm) {
  std::vector<rm::Request<int>> receives;
  receives.push_back(comm.start(comm.recv<int>(move.peer, move.tag)));
  receives.push_back(comm.start(comm.recv<int>(move.second, move.tag + 1)));
  if (move.deed == Deed::either) {
    co_await rm::wait_any(receives);
    co_await comm.send(move.third, 0, move.tag + 2);
  }
  co_await rm::wait_all(receives);
}

Steps make(const Move& move, Communicator& comm, Communicator& half) {
  switch (move.deed) {
    case Deed::send:
      return comm.send(move.peer, 0, move.tag);
    case Deed::receive:
      return without_result(comm.recv<int>(move.peer, move.tag));
    case Deed::receive_any:
      return without_result(comm.recv_any<int>(move.tag));
    case Deed::barrier:
      return rm::barrier(move.in_half ? half : comm);
    case Deed::compute:
      std::this_thread::sleep_for(3 * random_period);
      return comm.progress();
    case Deed::doze:
      return pause_for(3 * random_period);
    default:
      return take_two(move, comm);
  }
}

/// Gives how many moves it has completed. A rank that has thrown stays stuck, so that the others end as in the model.
std::size_t play(const std::vector<Move>& script, Communicator& comm, std::atomic<int>& playing) {
  shorten_long_waits(comm, random_period);
  Communicator half = comm.wait(comm.split(comm.rank() % 2));
  std::size_t made = 0;
  try {
    for (; made < script.size(); ++made) {
      comm.wait(make(script[made], comm, half));
    }
  } catch (const rm::Error& error) {
    check_error(error, Errc::deadlock, "deadlock: rank ", whichever_peer);
  }
  for (--playing; made < script.size() && playing > 0;) {
    expect_error([&] { comm.wait(comm.recv<int>(comm.rank(), -1)); }, Errc::deadlock, "deadlock");
  }
  return made;
}

std::vector<std::size_t> play_all(Scripts& scripts, std::uint32_t seed) {
  using Membership = rm::detail::LibraryThreads::Membership;
  const Membership launcher;
  const std::vector<int> hosts(scripts.below(2) == 0 ? 0 : at(scripts.ranks()));
  UnrulyNetwork network(scripts.ranks(), std::nullopt, hosts);
  std::atomic<int> playing = scripts.ranks();
  const auto worker = [&](Communicator& comm) { return play(scripts.moves[at(comm.rank())], comm, playing); };
  std::vector<std::future<std::size_t>> ranks(at(scripts.ranks()));
  for (int rank = 0; rank < scripts.ranks(); ++rank) {
    ranks[at(rank)] = std::async(std::launch::async, [&, rank] {
      const Membership member;
      return rm::run(UnrulyTransport(network, rank, 8 * seed + static_cast<std::uint32_t>(rank)), worker);
    });
  }
  std::vector<std::size_t> made(ranks.size());
  std::ranges::transform(ranks, made.begin(), [](std::future<std::size_t>& rank) { return rank.get(); });
  return made;
}

}  // namespace

TEST_CASE("each rank throws deadlock where the model stops, and no program that ends is failed or warned of") {
  int deadlocks = 0;
  for (const std::uint32_t seed : seeds()) {
    INFO("RANKMESH_TEST_SEED=", seed);
    const CapturedLog log;
    Scripts scripts(seed);
    const StopModel model(scripts);
    REQUIRE(play_all(scripts, seed) == model.made());
    const bool ends = model.made()[0] == scripts.moves[0].size();
    REQUIRE((!ends || log.lines.empty()));
    deadlocks += ends ? 0 : 1;
  }
  CHECK(((deadlocks > 0 && std::cmp_less(deadlocks, seeds().size())) || seeds().size() < 20));
}
