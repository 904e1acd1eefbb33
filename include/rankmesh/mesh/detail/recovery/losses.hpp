// The members that an agreement goes on without, and the tree that the others form.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace rankmesh::detail {

/// From the least certain on. Only a member that is unreachable could go on as a second job.
enum class Fate : std::uint8_t { unreachable, dead, finished };

struct Loss {
  int rank;
  Fate fate;

  bool operator==(const Loss&) const = default;
};

/// Ranks are those of one communicator.
class Losses {
 public:
  explicit Losses(int members) noexcept : members_(members) {}

  /// In the order of their ranks.
  const std::vector<Loss>& list() const noexcept { return list_; }
  bool contains(int rank) const noexcept { return std::ranges::binary_search(list_, rank, {}, &Loss::rank); }

  /// True if the rank is new here.
  bool add(const Loss& loss) {
    const auto place = std::ranges::lower_bound(list_, loss.rank, {}, &Loss::rank);
    if (place != list_.end() && place->rank == loss.rank) {
      place->fate = std::max(place->fate, loss.fate);
      return false;
    }
    list_.insert(place, loss);
    return true;
  }

  /// Whether the others may go on: they outnumber the unreachable, or are as many and have the lowest rank of both. Of
  /// two sides that cannot reach each other, at most one finds that.
  bool leave_a_quorum() const noexcept {
    const auto unreachable = std::ranges::count(list_, Fate::unreachable, &Loss::fate);
    if (unreachable != survivors()) {
      return unreachable < survivors();
    }
    return survivor_at(0) < std::ranges::find(list_, Fate::unreachable, &Loss::fate)->rank;
  }

  int survivors() const noexcept { return members_ - static_cast<int>(list_.size()); }

  /// -1 for the lowest survivor, which is the root.
  int parent_of(int rank, int fan_out) const noexcept {
    const int place = place_of(rank);
    return place == 0 ? -1 : survivor_at((place - 1) / fan_out);
  }

  std::vector<int> children_of(int rank, int fan_out) const {
    std::vector<int> children;
    const int first = place_of(rank) * fan_out + 1;
    for (int place = first; place < std::min(first + fan_out, survivors()); ++place) {
      children.push_back(survivor_at(place));
    }
    return children;
  }

 private:
  int place_of(int rank) const noexcept {
    return rank - static_cast<int>(std::ranges::lower_bound(list_, rank, {}, &Loss::rank) - list_.begin());
  }

  int survivor_at(int place) const noexcept {
    int rank = place;
    for (const Loss& loss : list_) {
      rank += loss.rank <= rank ? 1 : 0;
    }
    return rank;
  }

  int members_;
  std::vector<Loss> list_;
};

}  // namespace rankmesh::detail
