// Where each rank stands in one call of a farm, as far as the root knows.
#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/layout.hpp>

namespace rankmesh::detail {

enum class RankState {
  expected,  ///< has yet to enter the call
  absent,    ///< has been expected for too long; only tasks that have no other group wait for it
  ready,
  busy,
  overdue,  ///< stuck in a task of this call or an earlier one; nobody waits for it
  gone,     ///< has died, or left the call
};

/// Ranks are those of the farm's communicator. Every answer takes the same time, however many there are.
class Roster {
 public:
  explicit Roster(const FarmLayout& layout)
      : layout_(layout),
        states_(static_cast<std::size_t>(layout.ranks()), RankState::expected),
        tallies_(layout.groups().size()),
        awaited_(layout.ranks()),
        groups_left_(static_cast<int>(layout.groups().size())),
        sound_groups_(groups_left_) {
    for (const RankGroup& group : layout.groups()) {
      members(group, RankState::expected) = group.ranks.size();
    }
    if (!layout.is_serial()) {
      set(0, RankState::gone);
    }
  }

  RankState state(int rank) const noexcept { return states_[static_cast<std::size_t>(rank)]; }
  /// Whether the call must still hear from some rank before it ends.
  bool awaits_anyone() const noexcept { return awaited_ > 0; }
  /// How many groups have no member that is gone.
  int groups_left() const noexcept { return groups_left_; }
  /// Whether some group has no member that is gone or overdue.
  bool has_sound_group() const noexcept { return sound_groups_ > 0; }

  bool all_are(const RankGroup& group, RankState wanted) const noexcept {
    return members(group, wanted) == group.ranks.size();
  }

  bool any_is(const RankGroup& group, RankState wanted) const noexcept { return members(group, wanted) > 0; }

  /// A rank that is gone never comes back.
  void set(int rank, RankState next) noexcept {
    if (state(rank) == RankState::gone) {
      return;
    }
    const RankState last = std::exchange(states_[static_cast<std::size_t>(rank)], next);
    awaited_ += (is_awaited(next) ? 1 : 0) - (is_awaited(last) ? 1 : 0);
    if (const int index = layout_.group_of(rank); index != FarmLayout::no_group) {
      const RankGroup& group = layout_.group(index);
      count_group(group, -1);
      --members(group, last);
      ++members(group, next);
      count_group(group, 1);
    }
  }

 private:
  /// How many members of a group are in each state.
  using Tally = std::array<std::size_t, static_cast<std::size_t>(RankState::gone) + 1>;

  static bool is_awaited(RankState state) noexcept { return state == RankState::expected || state == RankState::busy; }

  std::size_t& members(const RankGroup& group, RankState state) noexcept {
    return tallies_[static_cast<std::size_t>(group.index)][static_cast<std::size_t>(state)];
  }

  std::size_t members(const RankGroup& group, RankState state) const noexcept {
    return tallies_[static_cast<std::size_t>(group.index)][static_cast<std::size_t>(state)];
  }

  void count_group(const RankGroup& group, int change) noexcept {
    if (!any_is(group, RankState::gone)) {
      groups_left_ += change;
      sound_groups_ += any_is(group, RankState::overdue) ? 0 : change;
    }
  }

  const FarmLayout& layout_;
  std::vector<RankState> states_;
  std::vector<Tally> tallies_;
  int awaited_;
  int groups_left_;
  int sound_groups_;
};

}  // namespace rankmesh::detail
