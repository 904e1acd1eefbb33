// One pass over a rank's rows: threads read its windows ahead, and batches are cut from them in order.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/data/detail/epoch_order.hpp>
#include <rankmesh/data/detail/row_picker.hpp>
#include <rankmesh/data/detail/table_source.hpp>
#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/trace/marks.hpp>

#include <asio/thread_pool.hpp>

namespace rankmesh::detail::data {

/// What the copies and the passes of a loader share.
struct Epoch {
  Epoch(DatasetIndex index, const std::vector<std::string>& columns, std::uint64_t cache_bytes,
        const BatchPosition& position)
      : source(std::move(index), columns, cache_bytes),
        order(source.index(), position),
        is_shuffled(position.seed.has_value()) {}

  TableSource source;
  EpochOrder order;
  bool is_shuffled;
};

class BatchQueue {
 public:
  BatchQueue(std::shared_ptr<Epoch> epoch, const std::vector<Stretch>& share, std::int64_t batch_size, int threads)
      : epoch_(std::move(epoch)),
        portions_(epoch_->order.portions_of(share)),
        batch_size_(batch_size),
        threads_(static_cast<std::size_t>(threads)),
        pool_(threads_) {
    read_ahead();
  }

  BatchQueue(const BatchQueue&) = delete;

  ~BatchQueue() { is_abandoned_ = true; }

  /// It is short, and then empty, once the rows have run out. After an error, it throws that again.
  TablePtr next() {
    const trace::Mark waiting = trace::data_loading(ready_batches());
    std::vector<TablePtr> parts;
    for (std::int64_t wanted = batch_size_; wanted > 0 && !ahead_.empty();) {
      const TablePtr& rows = ahead_.front().get();
      parts.push_back(rows->Slice(used_, wanted));
      wanted -= parts.back()->num_rows();
      used_ += parts.back()->num_rows();
      rows_ahead_ -= parts.back()->num_rows();
      if (used_ == rows->num_rows()) {
        ahead_.pop_front();
        used_ = 0;
      }
      read_ahead();
    }
    return parts.size() == 1 ? parts.front()
                             : loaded(parts.empty() ? arrow::Table::MakeEmpty(epoch_->source.schema()) : joined(parts));
  }

 private:
  /// With each column in one piece.
  static arrow::Result<TablePtr> joined(const std::vector<TablePtr>& tables) {
    return loaded(arrow::ConcatenateTables(tables))->CombineChunks();
  }

  std::size_t ready_batches() const {
    std::int64_t rows = -used_;
    for (std::size_t index = 0; index < ahead_.size(); ++index) {
      if (ahead_[index].wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        return static_cast<std::size_t>(rows / batch_size_);
      }
      rows += portions_[started_ - ahead_.size() + index].rows;
    }
    return static_cast<std::size_t>(rows / batch_size_ +
                                    (rows % batch_size_ > 0 && started_ == portions_.size() ? 1 : 0));
  }

  /// A window for each thread besides the one in use, and more if they hold less than two batches.
  void read_ahead() {
    while (started_ < portions_.size() && (ahead_.size() <= threads_ || rows_ahead_ / 2 < batch_size_)) {
      const Portion& portion = portions_[started_++];
      std::packaged_task<TablePtr()> task([this, &portion] { return read(portion); });
      ahead_.push_back(task.get_future().share());
      rows_ahead_ += portion.rows;
      asio::post(pool_, [task = std::move(task)]() mutable { task(); });
    }
  }

  TablePtr read(const Portion& portion) const {
    if (epoch_->is_shuffled) {
      RowPicker picker(epoch_->order.shuffled_rows_of(portion));
      return read_window(portion, [&](const RowPicker::Column& column) { return picker.pick_from(column); });
    }
    const TablePtr group = read_window(portion, std::identity());
    if (group == nullptr) {
      return nullptr;
    }
    std::vector<TablePtr> parts;
    parts.reserve(portion.stretches.size());
    for (const Stretch stretch : portion.stretches) {
      parts.push_back(group->Slice(stretch.begin, stretch.rows()));
    }
    return loaded(joined(parts));
  }

  /// Column by column, so that little more than the result is in memory. It gives null once the pass is abandoned.
  template <std::invocable<RowPicker::Column> Choose>
  TablePtr read_window(const Portion& portion, Choose choose_rows) const {
    constexpr std::size_t most_open_files = 16;
    std::vector<GroupColumns> groups;
    for (const PlacedGroup& group : epoch_->order.groups_of(portion)) {
      if (is_abandoned_) {
        return nullptr;
      }
      groups.push_back(epoch_->source.columns_of(group, groups.size() < most_open_files));
    }
    arrow::ChunkedArrayVector columns;
    for (const std::shared_ptr<arrow::Field>& field : epoch_->source.schema()->fields()) {
      arrow::ArrayVector chunks;
      for (GroupColumns& group : groups) {
        if (is_abandoned_) {
          return nullptr;
        }
        std::ranges::move(group.take(field->name()), std::back_inserter(chunks));
      }
      columns.push_back(choose_rows(std::make_shared<arrow::ChunkedArray>(std::move(chunks), field->type())));
    }
    return arrow::Table::Make(epoch_->source.schema(), std::move(columns));
  }

  std::shared_ptr<Epoch> epoch_;
  std::vector<Portion> portions_;
  std::int64_t batch_size_;
  std::size_t threads_;
  std::size_t started_ = 0;
  std::deque<std::shared_future<TablePtr>> ahead_;
  std::int64_t used_ = 0;  // of the first of them
  std::int64_t rows_ahead_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  asio::thread_pool pool_;  // last, so that its threads end first
};

}  // namespace rankmesh::detail::data
