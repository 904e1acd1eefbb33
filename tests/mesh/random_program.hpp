// A random program for a whole job, and a sequential model of what each of its steps gives each rank.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include <rankmesh/util/tagged_enum.hpp>

#include "support/samples.hpp"

using Action = rankmesh::TaggedEnum<"messages", "fan_in", "shift", "split", "barrier", "broadcast", "allreduce", "join",
                                    "reduce", "scan", "gather", "allgather", "scatter", "alltoall", "reduce_scatter",
                                    "compose", "compose_at_root">;
using Values = std::vector<Words>;

/// A map x -> a * x + b, packed in one word. Its product, which is composition, does not commute.
struct Map {
  Map operator*(const Map& next) const {
    const std::uint32_t factor = (next.word >> 16) | 1;
    return {((word >> 16) | 1) * factor << 16 | ((word * factor + next.word) & 0xFFFF)};
  }

  std::uint32_t word;
};

/// Ranks are those of the step's group.
struct Step {
  /// What a rank puts in. Its length is the same for all ranks unless `uneven`.
  Words input(int rank, int part, bool uneven) const {
    return sample_words(uneven ? length * at((rank + 2 * part + number) % 4) / 3 : length,
                        number * 1000 + rank * 30 + part);
  }

  Values inputs(int rank, bool uneven) const {
    Values parts;
    for (int part = 0; part < size(); ++part) {
      parts.push_back(input(rank, part, uneven));
    }
    return parts;
  }

  int size() const { return static_cast<int>(members.size()); }

  int number = 0;
  Action action;
  std::size_t group = 0;
  std::vector<int> members;  // by their numbers in the job
  int root = 0;
  int other = 0;
  std::size_t length = 0;
  std::vector<int> tags;           // of the messages, as they are sent
  std::vector<int> receive_order;  // the same tags, as they are asked for
  std::vector<int> colors;
  std::vector<int> keys;
  std::size_t first_new_group = 0;  // that of color 0; the next is that of color 1
};

struct RandomProgram {
  explicit RandomProgram(std::uint32_t seed) : random(seed), ranks(1 + below(6)), groups{std::vector<int>(at(ranks))} {
    std::iota(groups[0].begin(), groups[0].end(), 0);
    while (steps.size() < 40) {
      if (const std::size_t group = below(2) == 0 ? 0 : random() % groups.size(); !groups[group].empty()) {
        add_step(group);
      }
    }
    for (int rank = 0, host_count = below(4); host_count > 0 && rank < ranks; ++rank) {
      hosts.push_back(below(host_count));
    }
  }

  int below(int limit) { return static_cast<int>(random() % at(limit)); }

  std::mt19937 random;
  int ranks;
  std::vector<std::vector<int>> groups;
  std::vector<Step> steps;
  std::vector<int> hosts;  // of each rank, in any order; empty if none shares memory

 private:
  void add_step(std::size_t group) {
    Step& step = steps.emplace_back();
    step.number = static_cast<int>(steps.size());
    step.action = Action::values().at(random() % Action::values().size());
    step.group = group;
    step.members = groups[group];
    step.root = below(step.size());
    step.other = below(step.size());
    step.length = at(below(below(12) == 0 ? 50'000 : below(3) == 0 ? 2000 : 20));
    for (int count = 1 + below(5); count > 0; --count) {
      step.tags.push_back(below(3));
      step.receive_order.insert(step.receive_order.begin() + below(static_cast<int>(step.tags.size())),
                                step.tags.back());
    }
    if (step.action == Action::of<"split">) {
      add_groups(step);
    }
  }

  void add_groups(Step& step) {
    for (int rank = 0; rank < step.size(); ++rank) {
      step.colors.push_back(below(2));
      step.keys.push_back(below(3));
    }
    step.first_new_group = groups.size();
    groups.resize(groups.size() + 2);
    for (int key = 0; key < 3; ++key) {
      for (std::size_t rank = 0; rank < step.members.size(); ++rank) {
        if (step.keys[rank] == key) {
          groups[step.first_new_group + at(step.colors[rank])].push_back(step.members[rank]);
        }
      }
    }
  }
};

inline Words joined(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline Words sum_of_inputs(const Step& step, int ranks, int part) {
  Words sum(step.length);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(sum, step.input(rank, part, false), sum.begin(), std::plus());
  }
  return sum;
}

inline Words product_of_inputs(const Step& step) {
  Words product = step.input(0, 0, false);
  for (int rank = 1; rank < step.size(); ++rank) {
    std::ranges::transform(product, step.input(rank, 0, false), product.begin(),
                           [](std::uint32_t left, std::uint32_t right) { return (Map{left} * Map{right}).word; });
  }
  return product;
}

inline Values expected_messages(const Step& step) {
  Values values;
  std::vector<int> unreceived = step.tags;
  for (const int tag : step.receive_order) {
    const auto oldest = std::ranges::find(unreceived, tag);
    values.push_back(step.input(step.root, static_cast<int>(oldest - unreceived.begin()), true));
    *oldest = -1;
  }
  return values;
}

inline Values expected_of(const RandomProgram& program, const Step& step, int rank) {
  const auto from_each = [&](int part) {
    Values values;
    for (int source = 0; source < step.size(); ++source) {
      values.push_back(step.input(source, part, true));
    }
    return values;
  };
  switch (step.action) {
    case Action::of<"messages">:
      return rank == step.other ? expected_messages(step) : Values();
    case Action::of<"fan_in">:
    case Action::of<"gather">:
      return rank == step.root ? from_each(0) : Values();
    case Action::of<"shift">:
      return {step.input((rank + step.size() - step.other) % step.size(), 0, true)};
    case Action::of<"split">: {
      const std::vector<int>& members = program.groups[step.first_new_group + at(step.colors[at(rank)])];
      return {Words(members.begin(), members.end())};
    }
    case Action::of<"broadcast">:
      return {step.input(step.root, 0, true)};
    case Action::of<"allreduce">:
      return {sum_of_inputs(step, step.size(), 0)};
    case Action::of<"join">: {
      const Values all = from_each(0);
      return {std::accumulate(all.begin(), all.end(), Words(), joined)};
    }
    case Action::of<"reduce">:
      return rank == step.root ? Values{sum_of_inputs(step, step.size(), 0)} : Values();
    case Action::of<"compose">:
      return {product_of_inputs(step)};
    case Action::of<"compose_at_root">:
      return rank == step.root ? Values{product_of_inputs(step)} : Values();
    case Action::of<"scan">:
      return {sum_of_inputs(step, rank + 1, 0)};
    case Action::of<"allgather">:
      return from_each(0);
    case Action::of<"scatter">:
      return {step.input(step.root, rank, true)};
    case Action::of<"alltoall">:
      return from_each(rank);
    case Action::of<"reduce_scatter">:
      return {sum_of_inputs(step, step.size(), rank)};
    default:
      return {};
  }
}
