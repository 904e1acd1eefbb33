// Finds the traces in a folder, and reads each.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/read/cycles.hpp>
#include <rankmesh/profile/detail/read/read_trace.hpp>

namespace rankmesh::detail::profiling {

namespace fs = std::filesystem;

/// In the order of their names, without hidden ones.
inline std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) {
      entries.push_back(entry->path());
    }
  }
  if (error) {
    refuse("cannot read the folder ", folder.string(), ": ", error.message());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// What one file gave. Its names are its own, so that files can be read side by side.
struct Reading {
  fs::path path;
  Names names{};
  std::optional<RankTrace> trace{};
  std::string reason{};  // why it is no trace
  std::exception_ptr error{};
};

/// Uses a thread for each core. After an error, the files that come later may be left unread.
inline void read_side_by_side(std::vector<Reading>& readings) {
  constexpr std::size_t most_threads = 16;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < readings.size(); index = next++) {
      Reading& reading = readings[index];
      try {
        reading.trace = read_trace(reading.path, reading.names, reading.reason);
      } catch (...) {
        reading.error = std::current_exception();
        next = readings.size();
      }
    }
  };
  const std::size_t threads =
      std::min<std::size_t>({std::thread::hardware_concurrency(), readings.size(), most_threads});
  std::vector<std::future<void>> helpers;  // each waits for its thread as it is destroyed
  while (helpers.size() + 1 < threads) {
    helpers.push_back(std::async(work));
  }
  work();
}

/// Moves a trace's names from `own` to `shared`.
inline void share_names(RankTrace& trace, const Names& own, Names& shared) {
  std::vector<NameId> renamed(own.size());
  for (NameId id = 0; id < renamed.size(); ++id) {
    renamed[id] = shared.intern(own[id]);
  }
  for (Span& span : trace.spans) {
    span.name = renamed[span.name];
  }
  for (Exchange& exchange : trace.exchanges) {
    exchange.group = renamed[exchange.group];
    exchange.members = renamed[exchange.members];
    exchange.name = renamed[exchange.name];
    exchange.site = renamed[exchange.site];
  }
  for (WindowRead& read : trace.window_reads) {
    read.group = renamed[read.group];
  }
  for (LongWait& wait : trace.long_waits) {
    for (Awaited& operation : wait.operations) {
      operation.call = renamed[operation.call];
      operation.site = renamed[operation.site];
      operation.queued = renamed[operation.queued];
    }
  }
  for (RaisedError& error : trace.errors) {
    error.call = renamed[error.call];
    error.site = renamed[error.site];
  }
  trace.failure = renamed[trace.failure];
}

struct FolderContents {
  Traces traces;                     // in the order of their names, with the cycles of a rank as one
  std::vector<std::string> ignored;  // the other JSON files, each with the reason
};

/// `path` may also be one trace. Throws if there is none.
inline FolderContents read_folder(const fs::path& path) {
  std::error_code unknown;
  const bool is_one_file = fs::is_regular_file(path, unknown);
  std::vector<Reading> readings;
  for (const fs::path& entry : is_one_file ? std::vector{path} : entries_of(path)) {
    const std::string name = lower_case(entry.filename().string());
    const bool is_json = name.ends_with(".json") || name.ends_with(".json.gz");
    if (is_one_file || (is_json && !fs::is_other(entry, unknown) && !fs::is_directory(entry, unknown))) {
      readings.push_back({entry});
    }
  }
  read_side_by_side(readings);

  FolderContents contents;
  for (Reading& reading : readings) {
    if (reading.error) {
      std::rethrow_exception(reading.error);
    }
    if (reading.trace) {
      share_names(*reading.trace, reading.names, contents.traces.names);
      contents.traces.ranks.push_back(std::move(*reading.trace));
    } else {
      contents.ignored.push_back(concat(reading.path.filename().string(), " (", reading.reason, ")"));
    }
  }
  if (contents.traces.ranks.empty()) {
    refuse("no traces in ", path.string(), ": ",
           contents.ignored.empty() ? "it has no .json or .json.gz file" : concat("ignored ", contents.ignored));
  }
  join_cycles(contents.traces.ranks);
  return contents;
}

}  // namespace rankmesh::detail::profiling
