// agreement_model exhaustive|random|cost: checks the agreement's state machine against every order of events in small
// jobs, against random orders in large ones, and for the number of its steps.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <string_view>
#include <tuple>
#include <unordered_set>

#include <rankmesh/wire/detail/payload.hpp>

#include "agreement_world.hpp"
#include "support/seeds.hpp"

namespace {

using model::World;
using Action = World::Action;

struct Faults {
  int deaths = 0;
  int cuts = 0;
};

/// Goes through every order of events, in which a death or a cut may come at any point.
class Search {
 public:
  explicit Search(Faults most) : most_(most) {}

  std::size_t states() const { return seen_.size(); }

  void visit(const World& world, Faults used = {}) {
    if (!seen_.insert(digest_of(world, used)).second) {
      return;
    }
    const std::vector<World::Event> due = world.due_events();
    if (due.empty()) {
      return world.check_end(used.deaths + used.cuts > 0, used.cuts > 0);
    }
    for (const World::Event& event : due) {
      visit_after(world, event, used);
    }
    for (int rank = 0; rank < world.size(); ++rank) {
      if (used.deaths < most_.deaths && !world.at(rank).is_gone) {
        visit_after(world, {Action::die, rank}, {used.deaths + 1, used.cuts});
      }
      for (int peer = 0; peer < rank && used.cuts < most_.cuts; ++peer) {
        visit_after(world, {Action::cut, rank, peer}, {used.deaths, used.cuts + 1});
      }
    }
  }

 private:
  void visit_after(World world, const World::Event& event, Faults used) {
    world.apply(event);
    visit(world, used);
  }

  std::size_t digest_of(const World& world, Faults used) {
    using rm::detail::encode;
    bytes_.reset();
    for (const World::Rank& rank : world.ranks) {
      encode(bytes_, std::tie(rank.decision, rank.ended_links, rank.has_joined, rank.is_gone));
      encode(bytes_, rank.agreement.has_value());
      if (rank.agreement) {
        encode(bytes_, rank.agreement->state());
      }
    }
    encode(bytes_, std::tie(world.links, world.unnoticed_ends, world.first_decision, used));
    return std::hash<std::string_view>()(rm::detail::text_of(bytes_.bytes()));
  }

  Faults most_;
  std::unordered_set<std::size_t> seen_;
  rm::detail::ByteBuffer bytes_;
};

void search(int size, int fan_out, int naysayer, Faults most) {
  Search orders(most);
  orders.visit(World(size, fan_out, naysayer));
  std::printf("%d ranks, fan-out %d, %d deaths, %d cuts: %zu states\n", size, fan_out, most.deaths, most.cuts,
              orders.states());
  std::fflush(stdout);
}

void check_exhaustively() {
  for (int size = 1; size <= 3; ++size) {
    for (const int fan_out : {1, 2}) {
      search(size, fan_out, size - 1, {.deaths = 2});
      search(size, fan_out, -1, {.deaths = 1, .cuts = 1});
    }
  }
  for (const int fan_out : {2, 3}) {
    search(4, fan_out, -1, {.deaths = 2});
  }
}

/// Takes the events in waves, each in a random order, and leaves some of each for later. Gives the number of waves.
int run_in_waves(World& world, std::mt19937_64& random, Faults faults, unsigned percent_delayed) {
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  Faults used;
  int waves = 0;
  for (std::vector<World::Event> due; !(due = world.due_events()).empty(); ++waves) {
    std::ranges::shuffle(due, random);
    for (const World::Event& event : due) {
      const World::Pair link{event.peer, event.rank};
      const bool is_due = event.action == Action::join      ? !world.at(event.rank).is_gone
                          : event.action == Action::deliver ? world.links.contains(link)
                                                            : world.unnoticed_ends.contains(link);
      if (is_due && random() % 100 >= percent_delayed) {
        world.apply(event);
      }
    }
    const int victim = below(2) == 0 ? below(std::min(world.size(), 4)) : below(world.size());
    if (used.deaths < faults.deaths && below(8) == 0 && !world.at(victim).is_gone) {
      world.apply({Action::die, victim});
      ++used.deaths;
    } else if (used.cuts < faults.cuts && below(8) == 0) {
      world.apply({Action::cut, victim, below(world.size())});
      ++used.cuts;
    }
  }
  world.check_end(used.deaths + used.cuts > 0, used.cuts > 0);
  return waves;
}

/// Each seed has many small jobs and one large one. Every twentieth has 1,024 ranks, and no cut, after which a rank
/// that is left out takes a round for each link that it finds ended.
void check_at_random() {
  constexpr int jobs_per_seed = 100;
  constexpr unsigned percent_delayed = 30;
  for (const std::uint32_t seed : seeds()) {
    std::mt19937_64 random(seed);
    for (int job = 0; job < jobs_per_seed; ++job) {
      const auto size = static_cast<int>(job == 0 && seed % 20 == 0 ? 1024 : 2 + random() % (job == 0 ? 100 : 10));
      World world(size, job % 2 == 0 ? 8 : 2, job % 3 == 1 ? size / 2 : -1);
      const Faults faults{static_cast<int>(1 + random() % 4), size < 1024 ? static_cast<int>(random() % 3) : 0};
      try {
        run_in_waves(world, random, faults, percent_delayed);
      } catch (const std::exception& error) {
        fail_check(concat("seed ", seed, ", job ", job, ": ", error.what()));
      }
    }
  }
}

/// Each level of the tree takes four steps, and each rank but the root four notes.
void check_cost() {
  std::mt19937_64 random;
  for (const auto& [size, levels] : {std::pair(1, 0), {9, 1}, {73, 2}, {585, 3}, {1024, 4}}) {
    World world(size, 8, -1);
    expect(run_in_waves(world, random, {}, 0) <= 1 + 4 * levels, "the steps grow as the logarithm");
    expect_equal(world.notes_sent, 4 * static_cast<std::size_t>(size - 1));
  }
}

}  // namespace

int main(int argc, char** argv) {
  constexpr unsigned deadline_seconds = 500;
  ::alarm(deadline_seconds);
  const std::string_view check = argc == 2 ? argv[1] : "";
  try {
    expect(check == "exhaustive" || check == "random" || check == "cost", "the argument names a check");
    (check == "exhaustive" ? check_exhaustively : check == "random" ? check_at_random : check_cost)();
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
