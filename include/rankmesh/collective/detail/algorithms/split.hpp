// The ranks of a split tell each other their choices, and each finds the members of its new group.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/own_buffers.hpp>

namespace rankmesh::detail {

struct SplitChoice {
  int color;
  int key;
  int rank;
  Member member;
  AreaId area;
};

/// In the order of the new group.
inline std::vector<SplitChoice> choices_of(int color, ConstBytes all_choices) {
  std::vector<SplitChoice> choices(all_choices.size() / sizeof(SplitChoice));
  std::memcpy(choices.data(), all_choices.data(), all_choices.size());
  std::erase_if(choices, [&](const SplitChoice& choice) { return choice.color != color; });
  std::ranges::sort(choices, {}, [](const SplitChoice& choice) { return std::pair(choice.key, choice.rank); });
  return choices;
}

/// Leaves every rank's choice in the workspace.
inline Task exchange_choices(Call& call, const SplitChoice& choice) {
  const auto ranks = static_cast<std::size_t>(call.size());
  const Bytes choices = call.workspace().split_choices.reset(ranks * sizeof(SplitChoice));
  const Bytes mine = choices.subspan(static_cast<std::size_t>(call.rank()) * sizeof(SplitChoice), sizeof(SplitChoice));
  copy_bytes(mine.data(), bytes_of(choice));
  return allgather_into_steps(call, {mine, choices, sizeof(SplitChoice)});
}

}  // namespace rankmesh::detail
