// The order in which an epoch gives a dataset's rows, and which of them a rank has left.
//
// The row groups stand in Shard's line. That is cut into windows of a few groups, and each window's rows are shuffled.
// This order does not depend on the ranks, who each take a stretch of what is unread. Saved positions depend on every
// detail of it, so nothing here may change a result. docs/reference/batch-loader.md is the specification.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/data/detail/batch_position.hpp>
#include <rankmesh/data/shard.hpp>

namespace rankmesh::detail::data {

/// Some stretches of the order, counted as if nothing lay between them.
class UnreadRows {
 public:
  UnreadRows(std::int64_t rows, const std::vector<JobProgress>& jobs) {
    add({0, rows});
    for (const JobProgress& job : jobs) {
      const UnreadRows before = std::exchange(*this, UnreadRows());
      for (int rank = 0; rank < job.ranks; ++rank) {
        Stretch share = before.share_of(rank, job.ranks);
        share.begin += std::min(job.rows_each, share.rows());
        for (const Stretch stretch : before.in_order(share)) {
          add(stretch);
        }
      }
    }
  }

  std::int64_t rows() const noexcept { return starts_.back(); }
  Stretch share_of(int rank, int ranks) const noexcept { return Stretch{0, rows()}.part(rank, ranks); }

  /// Where those of the unread rows are in the order.
  std::vector<Stretch> in_order(Stretch wanted) const {
    std::vector<Stretch> found;
    auto index = static_cast<std::size_t>(std::ranges::upper_bound(starts_, wanted.begin) - starts_.begin() - 1);
    for (; wanted.rows() > 0; ++index) {
      const std::int64_t begin = stretches_[index].begin + wanted.begin - starts_[index];
      found.push_back({begin, std::min(begin + wanted.rows(), stretches_[index].end)});
      wanted.begin += found.back().rows();
    }
    return found;
  }

 private:
  UnreadRows() = default;

  void add(Stretch stretch) {
    stretches_.push_back(stretch);
    starts_.push_back(rows() + stretch.rows());
  }

  std::vector<Stretch> stretches_;
  std::vector<std::int64_t> starts_{0};  // of each, and then the end
};

/// What one rank reads of one window.
struct Portion {
  std::size_t window = 0;
  std::vector<Stretch> stretches;  // counted from the window's start
  std::int64_t rows = 0;
};

class EpochOrder {
 public:
  EpochOrder(const DatasetIndex& index, const BatchPosition& epoch)
      : line_(line_up(index, {.seed = epoch.seed, .epoch = epoch.epoch})),
        seed_(hash64bits(epoch.seed.value_or(0), epoch.epoch)) {
    const Stretch groups{0, std::ssize(line_)};
    const auto count = static_cast<int>((groups.rows() + epoch.mixed_groups - 1) / epoch.mixed_groups);
    for (int window = 0; window < count; ++window) {
      const Stretch part = groups.part(window, count);
      windows_.push_back(
          std::span(line_).subspan(static_cast<std::size_t>(part.begin), static_cast<std::size_t>(part.rows())));
      if (epoch.seed && place_of(windows_.back()).rows() > std::numeric_limits<std::int32_t>::max()) {
        throw Error(Errc::invalid_argument,
                    concat("BatchLoader: ", part.rows(), " row groups of ", place_of(windows_.back()).rows(),
                           " rows are too many to mix; the limit is 2^31 rows"));
      }
    }
  }

  EpochOrder(const EpochOrder&) = delete;

  std::int64_t rows() const noexcept { return line_.empty() ? 0 : line_.back().place.end; }
  std::span<const PlacedGroup> groups_of(const Portion& portion) const noexcept { return windows_[portion.window]; }

  std::vector<Portion> portions_of(const std::vector<Stretch>& stretches) const {
    std::vector<Portion> portions;
    std::size_t window = 0;
    for (Stretch rest : stretches) {
      while (rest.rows() > 0) {
        const Stretch place = place_of(windows_[window]);
        if (place.end <= rest.begin) {
          ++window;
          continue;
        }
        if (portions.empty() || portions.back().window != window) {
          portions.push_back({window, {}});
        }
        const std::int64_t end = std::min(rest.end, place.end);
        portions.back().stretches.push_back({rest.begin - place.begin, end - place.begin});
        portions.back().rows += end - std::exchange(rest.begin, end);
      }
    }
    return portions;
  }

  /// The places of the portion's rows among those of its groups. It is Fisher and Yates's shuffle, on SplitMix64.
  std::vector<std::uint32_t> shuffled_rows_of(const Portion& portion) const {
    std::vector<std::uint32_t> all(static_cast<std::size_t>(place_of(groups_of(portion)).rows()));
    std::iota(all.begin(), all.end(), 0U);
    std::uint64_t state = hash64bits(seed_, std::uint64_t{portion.window});
    for (std::size_t count = all.size(); count > 1; --count) {
      std::swap(all[count - 1], all[split_mix(state) % count]);
    }
    if (portion.rows == std::ssize(all)) {
      return all;
    }
    std::vector<std::uint32_t> chosen;
    chosen.reserve(static_cast<std::size_t>(portion.rows));
    for (const Stretch stretch : portion.stretches) {
      chosen.insert(chosen.end(), all.begin() + stretch.begin, all.begin() + stretch.end);
    }
    return chosen;
  }

 private:
  static Stretch place_of(std::span<const PlacedGroup> window) noexcept {
    return {window.front().place.begin, window.back().place.end};
  }

  static std::uint64_t split_mix(std::uint64_t& state) noexcept {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  std::vector<PlacedGroup> line_;
  std::vector<std::span<const PlacedGroup>> windows_;
  std::uint64_t seed_;
};

}  // namespace rankmesh::detail::data
