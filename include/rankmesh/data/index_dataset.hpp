// index_dataset: rank 0 counts the rows of every file, and all ranks get the result.
//
// Counting can take minutes, so rank 0 does not leave the others in one long broadcast. While files are being finished
// it broadcasts "not yet", and a timeout then measures a stall rather than the dataset's size. How many broadcasts that
// takes depends on timing, so they run on a communicator of their own, and the caller's sees one collective.
#pragma once

#include <sys/eventfd.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/collective/broadcast.hpp>
#include <rankmesh/collective/split.hpp>
#include <rankmesh/data/dataset.hpp>
#include <rankmesh/data/detail/counting_pool.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/progress_bar.hpp>
#include <rankmesh/util/detail/stored_argument.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

struct IndexOptions {
  /// Lists the files that cannot be counted in `DatasetIndex::skipped`, instead of throwing.
  bool skip_bad_files = false;
  /// How many files are counted at once. The threads mostly wait for the file system, so they may outnumber the cores.
  int threads = 16;
};

/// Gives the sizes of a file's row groups, or its rows as one integer, and throws if it cannot.
template <class Counter>
concept RowCounter = std::invocable<Counter&, const std::string&> &&
                     detail::data::RowCounts<std::remove_cvref_t<std::invoke_result_t<Counter&, const std::string&>>>;

namespace detail::data {

inline std::string describe_bad_files(const std::vector<SkippedFile>& files, std::size_t total) {
  constexpr std::size_t most_listed = 20;
  std::string text = concat(files.size(), " of ", total, " files cannot be counted:");
  for (std::size_t file = 0; file < std::min(files.size(), most_listed); ++file) {
    text += concat("\n  ", files[file].path, ": ", files[file].reason);
  }
  if (files.size() > most_listed) {
    text += concat("\n  and ", files.size() - most_listed, " more; skip_bad_files lists them all in the index");
  }
  return text;
}

/// Waits for the pool's next announcement. Cancelling stops the pool there and then, since its counter is borrowed.
inline asio::awaitable<void> await_announcement(asio::posix::stream_descriptor& bell, CountingPool& pool) {
  const auto start = [&bell, &pool](auto handler) {
    if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
      slot.assign([&bell, &pool](asio::cancellation_type /*type*/) {
        pool.stop();
        bell.cancel();
      });
    }
    bell.async_wait(asio::posix::stream_descriptor::wait_read,
                    [&bell, &pool, resume = std::move(handler)](std::error_code error) mutable {
                      eventfd_t rings = 0;
                      ::eventfd_read(bell.native_handle(), &rings);
                      std::move(resume)(pool.stopped() ? make_error_code(asio::error::operation_aborted) : error);
                    });
  };
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(std::error_code)>(start, asio::use_awaitable);
}

/// Rank 0's part, up to its last "not yet".
inline asio::awaitable<DatasetIndex> count_files(Communicator team, std::vector<std::string> paths, CountFile count,
                                                 int threads, Site site) {
  if (threads < 1) {
    throw Error(Errc::invalid_argument, concat("IndexOptions::threads is ", threads, "; it must be at least 1"));
  }
  ProgressBar bar("indexing files", paths.size());
  asio::posix::stream_descriptor bell(team.get_executor());
  bell.assign(Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd").release());
  CountingPool pool(std::move(paths), std::move(count), threads,
                    [descriptor = bell.native_handle()] { ::eventfd_write(descriptor, 1); });

  bool finished = false;
  Request<> not_yet;
  const Collectives& collectives = *Access::group(team)->collectives;
  while (pool.done() < pool.total() && !collectives.have_failed()) {
    co_await await_announcement(bell, pool);
    const std::size_t failures = pool.failures();
    bar.update(pool.done(), failures);
    if (pool.done() < pool.total() && not_yet.done()) {
      not_yet = team.start(broadcast(team, finished, 0, site));
    }
  }
  pool.stop();
  bar.update(pool.done(), pool.failures());
  if (not_yet.valid()) {
    co_await not_yet.wait();
  }
  // After a failure, this throws its cause.
  finished = true;
  co_await broadcast(team, finished, 0, site);
  co_return pool.take_index();
}

inline asio::awaitable<DatasetIndex> index_files(Communicator comm, std::vector<std::string> paths, CountFile count,
                                                 IndexOptions options, Site site) {
  const WithSite<int> one_color(0, site);
  const Communicator team = co_await comm.split(one_color);
  std::pair<DatasetIndex, std::string> outcome;
  auto& [index, refusal] = outcome;
  if (team.rank() == 0) {
    const std::size_t total = paths.size();
    try {
      index = co_await count_files(team, std::move(paths), std::move(count), options.threads, site);
    } catch (const std::exception& error) {
      // The others would otherwise wait for a rank 0 that has left.
      Access::group(team)->collectives->cancel_all(concat("gave up index_dataset: ", error.what()));
      throw;
    }
    if (!index.skipped.empty() && options.skip_bad_files) {
      log_message(LogLevel::warning, "index_dataset goes on, though " + describe_bad_files(index.skipped, total));
    } else if (!index.skipped.empty()) {
      refusal = describe_bad_files(index.skipped, total);
      index = {};
    }
  } else {
    for (bool finished = false; !finished;) {
      co_await broadcast(team, finished, 0, site);
    }
  }
  co_await broadcast(team, outcome, 0, site);
  if (!refusal.empty()) {
    Access::group(comm)->reject_at(site, "index_dataset", refusal);
  }
  co_return std::move(index);
}

}  // namespace detail::data

/// A collective. Rank 0 calls `counter(path)` for each of `files`, from several threads at once, and every rank gets
/// the index. Only rank 0's arguments are used. If a file cannot be counted, every rank throws
/// `Errc::invalid_argument` with its path and the reason, unless `options` says to skip it.
template <Transport T, std::ranges::input_range Files = std::vector<std::string>, RowCounter Counter>
  requires std::constructible_from<std::string, std::ranges::range_reference_t<Files>>
asio::awaitable<DatasetIndex> index_dataset(const BasicCommunicator<T>& comm, Files&& files, Counter&& counter,
                                            IndexOptions options = {}, detail::Site site = detail::Site::current()) {
  std::vector<std::string> paths;
  if (comm.rank() == 0) {
    for (auto&& file : files) {
      paths.emplace_back(file);
    }
  }
  // The tuple holds a reference or a value; the pointer lets std::function hold a value that cannot be copied.
  const auto held = std::make_shared<std::tuple<detail::StoredArgument<Counter>>>(std::forward<Counter>(counter));
  const auto count = [held](const std::string& path) {
    return detail::data::to_row_groups(std::invoke(std::get<0>(*held), path));
  };
  return detail::data::index_files(comm, std::move(paths), count, options, site);
}

}  // namespace rankmesh
