// The ranks of a split tell each other their choices, and each finds the members of its new group.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/equal_parts.hpp>

namespace rankmesh::detail {

struct SplitChoice {
  int color;
  int key;
  int rank;
  Member member;
};

inline std::vector<Member> members_who_chose(int color, ConstBytes all_choices) {
  std::vector<SplitChoice> choices(all_choices.size() / sizeof(SplitChoice));
  std::memcpy(choices.data(), all_choices.data(), all_choices.size());
  std::erase_if(choices, [&](const SplitChoice& choice) { return choice.color != color; });
  std::ranges::sort(choices, {}, [](const SplitChoice& choice) { return std::pair(choice.key, choice.rank); });
  std::vector<Member> members;
  members.reserve(choices.size());
  for (const SplitChoice& choice : choices) {
    members.push_back(choice.member);
  }
  return members;
}

/// Gives `child`, which is open already, its members.
inline Task split_steps(Call& call, int color, int key, EngineGroup& child) {
  const auto ranks = static_cast<std::size_t>(call.size());
  const Bytes choices = call.workspace().split_choices.reset(ranks * sizeof(SplitChoice));
  const Bytes mine = choices.subspan(static_cast<std::size_t>(call.rank()) * sizeof(SplitChoice), sizeof(SplitChoice));
  copy_bytes(mine.data(), bytes_of(SplitChoice{color, key, call.rank(), {child.own_world_rank, child.context.id}}));
  co_await allgather_equal_parts(call, mine, choices);
  child.set_members(members_who_chose(color, choices), call.group().placement);
}

}  // namespace rankmesh::detail
