// Threads that count the rows of many files, each taking the next file when it is free.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/data/dataset.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail::data {

template <class T>
concept RowCount = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

/// What a counter gives: the sizes of a file's row groups, or the rows of a file that is one group.
template <class T>
concept RowCounts = RowCount<T> || (std::ranges::input_range<T> && RowCount<std::ranges::range_value_t<T>>);

template <class Counts>
  requires RowCounts<std::remove_cvref_t<Counts>>
std::vector<std::int64_t> to_row_groups(Counts&& counts) {
  if constexpr (RowCount<std::remove_cvref_t<Counts>>) {
    return {static_cast<std::int64_t>(counts)};
  } else {
    std::vector<std::int64_t> row_groups;
    std::ranges::transform(counts, std::back_inserter(row_groups),
                           [](auto rows) { return static_cast<std::int64_t>(rows); });
    return row_groups;
  }
}

using CountFile = std::function<std::vector<std::int64_t>(const std::string&)>;

class CountingPool {
 public:
  /// Starts counting. The threads call `announce` after the last file, and every so often after another.
  CountingPool(std::vector<std::string> paths, CountFile count, int threads, std::function<void()> announce)
      : count_(std::move(count)), announce_(std::move(announce)), outcomes_(paths.size()) {
    for (std::size_t file = 0; file < paths.size(); ++file) {
      outcomes_[file].file.path = std::move(paths[file]);
    }
    while (threads_.size() < std::min(static_cast<std::size_t>(threads), total())) {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  CountingPool(const CountingPool&) = delete;
  CountingPool& operator=(const CountingPool&) = delete;
  ~CountingPool() { stop(); }

  std::size_t total() const noexcept { return outcomes_.size(); }
  /// Includes the failures.
  std::size_t done() const noexcept { return done_; }
  std::size_t failures() const noexcept { return failures_; }
  bool stopped() const noexcept { return threads_.empty(); }

  /// Waits for the files that are being counted, and starts no more.
  void stop() noexcept {
    next_ = total();
    threads_.clear();
  }

  /// Once every file is done.
  DatasetIndex take_index() {
    stop();
    DatasetIndex index;
    index.files.reserve(total() - failures());
    for (Outcome& outcome : outcomes_) {
      if (outcome.failure) {
        index.skipped.push_back({std::move(outcome.file.path), std::move(*outcome.failure)});
      } else {
        index.files.push_back(std::move(outcome.file));
      }
    }
    return index;
  }

 private:
  static constexpr auto announcement_interval = std::chrono::milliseconds(100);

  struct Outcome {
    DatasetFile file;
    std::optional<std::string> failure;
  };

  void work(const std::stop_token& stop) {
    for (std::size_t file = next_++; file < total() && !stop.stop_requested(); file = next_++) {
      Outcome& outcome = outcomes_[file];
      outcome.failure = try_to_count(outcome.file);
      failures_ += outcome.failure ? 1 : 0;
      const Clock::time_point now = Clock::now();
      if (++done_ == total() || now >= next_announcement_.load()) {
        next_announcement_ = now + announcement_interval;
        announce_();
      }
    }
  }

  /// Gives the reason for a failure, without the path in front, since that is reported beside it.
  std::optional<std::string> try_to_count(DatasetFile& file) const {
    try {
      file.row_groups = count_(file.path);
      add_rows(0, file);
      return std::nullopt;
    } catch (const std::exception& error) {
      const std::string reason = without_secrets(error.what());
      const std::string prefix = without_secrets(file.path + ": ");
      return reason.starts_with(prefix) ? reason.substr(prefix.size()) : reason;
    } catch (...) {
      return "the counter threw an exception of unknown type";
    }
  }

  CountFile count_;
  std::function<void()> announce_;
  std::vector<Outcome> outcomes_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<std::size_t> failures_ = 0;
  std::atomic<Clock::time_point> next_announcement_ = Clock::now() + announcement_interval;
  std::vector<std::jthread> threads_;  // last, so that they end first if the constructor throws
};

}  // namespace rankmesh::detail::data
