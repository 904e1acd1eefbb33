// Shard: the rows of a dataset that one reader gets.
//
// The row groups are put in a line, shuffled or not. The line's rows are cut into one stretch for each rank, and each
// of those into one for each worker. Saved positions depend on every detail of this, so nothing here may change a
// result. docs/reference/datasets.md is the specification.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/data/dataset.hpp>
#include <rankmesh/data/shard_position.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/hash64bits.hpp>

namespace rankmesh {
namespace detail::data {

/// Rows of the line.
struct Stretch {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t rows() const noexcept { return end - begin; }

  /// The first parts are one row longer. Cutting each part again keeps all within one row of each other.
  Stretch part(int index, int parts) const noexcept {
    const auto start_of = [&](std::int64_t part) {
      return begin + rows() / parts * part + std::min(part, rows() % parts);
    };
    return {start_of(index), start_of(index + 1)};
  }
};

struct PlacedGroup {
  std::uint32_t file = 0;
  int row_group = 0;
  Stretch place;
};

/// Every row group that has rows, in the order in which they are read.
inline std::vector<PlacedGroup> line_up(const DatasetIndex& index, const ShardOptions& options) {
  std::vector<PlacedGroup> line;
  std::int64_t rows = 0;
  for (std::uint32_t file = 0; file < index.files.size(); ++file) {
    rows = add_rows(rows, index.files[file]);
    const std::vector<std::int64_t>& sizes = index.files[file].row_groups;
    for (std::size_t group = 0; group < sizes.size(); ++group) {
      if (sizes[group] > 0) {
        line.push_back({file, static_cast<int>(group), {0, sizes[group]}});
      }
    }
  }
  // Fisher and Yates's shuffle, since std::shuffle and the distributions differ between standard libraries.
  for (std::size_t count = line.size(); options.seed && count > 1; --count) {
    std::swap(line[count - 1], line[hash64bits(*options.seed, options.epoch, count) % count]);
  }
  std::int64_t start = 0;
  for (PlacedGroup& group : line) {
    group.place = {start, start + group.place.rows()};
    start = group.place.end;
  }
  return line;
}

inline std::uint64_t identify(const DatasetIndex& index) {
  std::uint64_t hash = 0;
  for (const DatasetFile& file : index.files) {
    hash = hash64bits(hash, file.path, file.row_groups);
  }
  return hash;
}

inline void check_place(std::string_view role, int place, int count) {
  if (place < 0 || place >= count) {
    throw Error(Errc::invalid_argument,
                concat("Shard: there is no ", role, " ", place, " among ", count, " ", role, "s"));
  }
}

/// What keeps `saved` from being a position in `own`'s share.
inline std::vector<std::string> differences(const ShardPosition& saved, const ShardPosition& own) {
  std::vector<std::string> found;
  if (saved.dataset != own.dataset) {
    found.emplace_back("the dataset has other paths or row groups");
  }
  note_change(found, "ranks", saved.ranks, own.ranks);
  note_change(found, "workers", saved.options.workers, own.options.workers);
  note_change(found, "rank", saved.rank, own.rank);
  note_change(found, "worker", saved.options.worker, own.options.worker);
  note_change(found, "drop_last", saved.options.drop_last, own.options.drop_last);
  note_change(found, "seed", describe_seed(saved.options.seed), describe_seed(own.options.seed));
  note_change(found, "epoch", saved.options.epoch, own.options.epoch);
  return found;
}

}  // namespace detail::data

/// A view of one reader's `Piece`s, which are made as it is iterated. None is empty. Every row of the dataset goes to
/// exactly one reader, and the shares of readers, and of ranks, differ by at most one row. It does not refer to the
/// index, needs no communication, and is cheap to copy.
class Shard : public std::ranges::view_interface<Shard> {
 public:
  class Iterator {
   public:
    using value_type = Piece;
    using difference_type = std::ptrdiff_t;
    using iterator_concept = std::forward_iterator_tag;

    Iterator() = default;

    Piece operator*() const noexcept {
      const auto [begin, end] = group_->place;
      return {group_->file, group_->row_group, std::max(begin, rest_.begin) - begin, std::min(end, rest_.end) - begin};
    }

    Iterator& operator++() noexcept {
      ++group_;
      return *this;
    }
    Iterator operator++(int) noexcept { return {group_++, rest_}; }
    bool operator==(const Iterator& other) const noexcept { return group_ == other.group_; }

   private:
    friend class Shard;

    Iterator(const detail::data::PlacedGroup* group, detail::data::Stretch rest) noexcept
        : group_(group), rest_(rest) {}

    const detail::data::PlacedGroup* group_ = nullptr;
    detail::data::Stretch rest_;
  };

  /// The share of a worker on rank `rank` of `ranks`. Throws `Errc::invalid_argument` if there is no such reader.
  Shard(const DatasetIndex& index, int rank, int ranks, const ShardOptions& options = {})
      : start_{detail::data::identify(index), rank, ranks, options} {
    detail::data::check_place("rank", rank, ranks);
    detail::data::check_place("worker", options.worker, options.workers);
    const Groups line = detail::data::line_up(index, options);
    std::int64_t rows = line.empty() ? 0 : line.back().place.end;
    if (options.drop_last) {
      rows -= rows % (std::int64_t{ranks} * options.workers);
    }
    share_ = detail::data::Stretch{0, rows}.part(rank, ranks).part(options.worker, options.workers);
    const std::span<const detail::data::PlacedGroup> own = unread_among(line);
    groups_ = std::make_shared<const Groups>(own.begin(), own.end());
  }

  Iterator begin() const noexcept { return {unread_among(*groups_).data(), rest()}; }
  Iterator end() const noexcept { return {groups_->data() + groups_->size(), rest()}; }
  /// The number of pieces.
  std::size_t size() const noexcept { return unread_among(*groups_).size(); }
  /// The number of rows in them.
  std::int64_t rows() const noexcept { return rest().rows(); }

  /// The position after the first `rows_read` rows of this view, which may be inside a piece.
  ShardPosition position(std::int64_t rows_read) const {
    check_rows("position", rows_read, rows());
    ShardPosition position = start_;
    position.row += rows_read;
    return position;
  }

  /// The rest of the share after `saved`. Throws `Errc::mismatch` if that is a position in any other share.
  [[nodiscard]] Shard resumed_from(const ShardPosition& saved) const {
    if (const std::vector<std::string> found = detail::data::differences(saved, start_); !found.empty()) {
      throw Error(Errc::mismatch, detail::concat("Shard: the position is from another shard: ", found));
    }
    check_rows("resumed_from", saved.row, share_.rows());
    Shard resumed = *this;
    resumed.start_.row = saved.row;
    return resumed;
  }

 private:
  using Groups = std::vector<detail::data::PlacedGroup>;

  static void check_rows(std::string_view call, std::int64_t read, std::int64_t rows) {
    if (read < 0 || read > rows) {
      throw Error(Errc::invalid_argument,
                  detail::concat("Shard::", call, ": ", read, " rows cannot have been read, since there are ", rows));
    }
  }

  detail::data::Stretch rest() const noexcept { return {share_.begin + start_.row, share_.end}; }

  std::span<const detail::data::PlacedGroup> unread_among(const Groups& groups) const noexcept {
    if (rows() == 0) {
      return std::span(groups).last(0);
    }
    return {std::ranges::partition_point(groups, [&](const auto& group) { return group.place.end <= rest().begin; }),
            std::ranges::partition_point(groups, [&](const auto& group) { return group.place.begin < rest().end; })};
  }

  ShardPosition start_;
  detail::data::Stretch share_;
  std::shared_ptr<const Groups> groups_;  // those that overlap the share
};

}  // namespace rankmesh
