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
#include <string_view>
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

inline std::string describe_bad_files(const std::vector<SkippedFile>& files, std::size_t total,
                                      std::string_view hint = "") {
  constexpr std::size_t most_listed = 20;
  std::string text = concat(files.size(), " of ", total, " files cannot be counted:");
  for (std::size_t file = 0; file < std::min(files.size(), most_listed); ++file) {
    text += concat("\n  ", without_secrets(files[file].path), ": ", files[file].reason);
  }
  if (files.size() > most_listed) {
    text += concat("\n  and ", files.size() - most_listed, " more", hint);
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

/// What rank 0 does for a call. If `list` or `review` throws an `Error`, every rank does.
struct Indexing {
  std::string_view call;
  std::function<std::vector<std::string>()> list;
  CountFile count;
  std::function<void(DatasetIndex&)> review;
  int threads;
};

struct IndexOutcome {
  DatasetIndex index;
  std::string refusal;
  Errc code = Errc::invalid_argument;

  template <std::invocable Step>
  void attempt(Step step) {
    try {
      if (refusal.empty()) {
        step();
      }
    } catch (const Error& error) {
      *this = {{}, error.what(), error.code() == Errc::system ? Errc::system : code};
    }
  }
};

inline asio::awaitable<DatasetIndex> index_files(Communicator comm, std::shared_ptr<const Indexing> indexing,
                                                 Site site) {
  const WithSite<int> one_color(0, site);
  const Communicator team = co_await comm.split(one_color);
  IndexOutcome outcome;
  if (team.rank() == 0) {
    try {
      std::vector<std::string> paths;
      outcome.attempt([&] { paths = indexing->list(); });
      outcome.index = co_await count_files(team, std::move(paths), indexing->count, indexing->threads, site);
      outcome.attempt([&] { indexing->review(outcome.index); });
    } catch (const std::exception& error) {
      // The others would otherwise wait for a rank 0 that has left.
      Access::group(team)->collectives->cancel_all(concat("gave up ", indexing->call, ": ", error.what()));
      throw;
    }
  } else {
    for (bool finished = false; !finished;) {
      co_await broadcast(team, finished, 0, site);
    }
  }
  co_await broadcast(team, outcome, 0, site);
  if (!outcome.refusal.empty()) {
    Access::group(comm)->reject_at(site, indexing->call, outcome.refusal, outcome.code);
  }
  co_return std::move(outcome.index);
}

inline void review_bad_files(const DatasetIndex& index, bool may_skip) {
  if (index.skipped.empty()) {
    return;
  }
  const std::string text = describe_bad_files(index.skipped, index.skipped.size() + index.files.size(),
                                              "; skip_bad_files lists them all in the index");
  if (!may_skip) {
    throw Error(Errc::invalid_argument, text);
  }
  log_message(LogLevel::warning, "index_dataset goes on, though " + text);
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
  const auto review = [options](const DatasetIndex& index) {
    detail::data::review_bad_files(index, options.skip_bad_files);
  };
  detail::data::Indexing indexing{"index_dataset", [paths = std::move(paths)]() mutable { return std::move(paths); },
                                  count, review, options.threads};
  return detail::data::index_files(comm, std::make_shared<const detail::data::Indexing>(std::move(indexing)), site);
}

}  // namespace rankmesh
