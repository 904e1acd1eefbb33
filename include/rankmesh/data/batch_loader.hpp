// BatchLoader: a rank's rows of a Parquet dataset, in as many batches as every other rank has.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/data/detail/batch_queue.hpp>
#include <rankmesh/data/index_parquet.hpp>
#include <rankmesh/data/parquet.hpp>

namespace rankmesh {

/// All ranks of a job must agree on these, but for `columns`, `threads` and `cache_bytes`.
struct BatchOptions {
  std::int64_t batch_size = 1024;       ///< rows for each rank in a step
  std::vector<std::string> columns{};   ///< top-level or partition columns; with none, all
  std::optional<std::uint64_t> seed{};  ///< shuffles the rows
  std::uint64_t epoch = 0;              ///< gives another shuffle with the same seed
  bool drop_last = false;               ///< leaves out a last step in which some rank's batch would be short
  int mixed_groups = 4;                 ///< with a seed, how many row groups are shuffled together
  int threads = 2;                      ///< how many read ahead
  std::uint64_t cache_bytes = 0;        ///< the most that local copies of remote files may take
};

/// A range of `steps()` tables. Over all ranks, they hold each row once. It does not refer to the index, needs no
/// communication, and is cheap to copy. Each pass over it starts afresh, with threads of its own.
class BatchLoader {
 public:
  class Iterator {
   public:
    using value_type = std::shared_ptr<arrow::Table>;
    using difference_type = std::ptrdiff_t;

    const value_type& operator*() const noexcept { return batch_; }

    /// Blocks until the batch has been read.
    Iterator& operator++() {
      batch_ = nullptr;
      if (steps_left_ > 0) {
        batch_ = queue_->next();
        --steps_left_;
      }
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return batch_ == nullptr; }

   private:
    friend class BatchLoader;

    Iterator(std::unique_ptr<detail::data::BatchQueue> queue, std::int64_t steps)
        : queue_(std::move(queue)), steps_left_(steps) {}

    std::unique_ptr<detail::data::BatchQueue> queue_;
    std::int64_t steps_left_;
    value_type batch_;
  };

  /// Reads one footer, for the schema. Throws `Errc::invalid_argument` for a wrong rank, option or column.
  BatchLoader(const DatasetIndex& index, int rank, int ranks, const BatchOptions& options = {})
      : options_(checked(options, rank, ranks)),
        rank_(rank),
        ranks_(ranks),
        start_{.seed = options.seed, .epoch = options.epoch, .mixed_groups = options.seed ? options.mixed_groups : 1},
        epoch_(std::make_shared<detail::data::Epoch>(index, options.columns, options.cache_bytes, start_)) {
    start_.dataset = epoch_->source.identity();
    divide_rows();
  }

  Iterator begin() const {
    Iterator first(std::make_unique<detail::data::BatchQueue>(epoch_, share_, options_.batch_size, options_.threads),
                   steps_);
    ++first;
    return first;
  }
  static std::default_sentinel_t end() noexcept { return {}; }

  /// The number of batches, which is the same on every rank.
  std::int64_t steps() const noexcept { return steps_; }
  /// That of every batch.
  const std::shared_ptr<arrow::Schema>& schema() const noexcept { return epoch_->source.schema(); }

  /// One line of ASCII, the same on every rank, for when all have used that many of their batches.
  std::string position(std::int64_t steps_done) const {
    if (steps_done < 0 || steps_done > steps_) {
      throw Error(Errc::invalid_argument, detail::concat("BatchLoader::position: ", steps_done,
                                                         " steps cannot have been done, since there are ", steps_));
    }
    detail::data::BatchPosition position = start_;
    position.add({ranks_, std::min(steps_done * options_.batch_size, longest_share_)});
    return position.to_string();
  }

  /// Leaves only the rows that were unread at `position`, which any number of ranks may have saved. Steps then count
  /// from there. Throws `Errc::mismatch` if it is of another dataset, seed or epoch.
  BatchLoader& resume(std::string_view position) {
    detail::data::BatchPosition saved = detail::data::BatchPosition::from_string(position);
    if (const std::vector<std::string> found = saved.differences_from(start_); !found.empty()) {
      throw Error(Errc::mismatch, detail::concat("BatchLoader: the position is from another loader: ", found));
    }
    start_ = std::move(saved);
    divide_rows();
    return *this;
  }

 private:
  static BatchOptions checked(BatchOptions options, int rank, int ranks) {
    if (rank < 0 || rank >= ranks) {
      throw Error(Errc::invalid_argument,
                  detail::concat("BatchLoader: there is no rank ", rank, " among ", ranks, " ranks"));
    }
    const auto check = [](std::string_view name, std::int64_t value) {
      if (value < 1) {
        throw Error(Errc::invalid_argument,
                    detail::concat("BatchOptions::", name, " is ", value, "; it must be at least 1"));
      }
    };
    check("batch_size", options.batch_size);
    check("mixed_groups", options.mixed_groups);
    check("threads", options.threads);
    return options;
  }

  void divide_rows() {
    const detail::data::UnreadRows unread(epoch_->order.rows(), start_.jobs);
    const std::int64_t size = options_.batch_size;
    detail::data::Stretch own = unread.share_of(rank_, ranks_);
    longest_share_ = unread.share_of(0, ranks_).rows();
    if (options_.drop_last) {
      steps_ = unread.rows() / ranks_ / size;
      own.end = own.begin + steps_ * size;
    } else {
      steps_ = longest_share_ / size + (longest_share_ % size > 0 ? 1 : 0);
    }
    share_ = unread.in_order(own);
  }

  BatchOptions options_;
  int rank_;
  int ranks_;
  detail::data::BatchPosition start_;
  std::shared_ptr<detail::data::Epoch> epoch_;
  std::vector<detail::data::Stretch> share_;
  std::int64_t longest_share_ = 0;
  std::int64_t steps_ = 0;
};

}  // namespace rankmesh
