// A local copy of a remote file: where it lies, and how one of many processes makes it.
// Users' caches outlive a release, so nothing here may change a path. docs/reference/file-cache.md is the
// specification.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include <rankmesh/data/detail/drafts.hpp>
#include <rankmesh/data/detail/hex.hpp>
#include <rankmesh/data/file_lock.hpp>
#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {
namespace detail::data {

inline std::filesystem::path cache_folder() {
  if (const std::optional<std::string> folder = environment_variable("RANKMESH_CACHE_DIR")) {
    return std::filesystem::absolute(*folder);
  }
  if (const std::optional<std::string> caches = environment_variable("XDG_CACHE_HOME")) {
    return std::filesystem::absolute(*caches) / "rankmesh";
  }
  if (const std::optional<std::string> home = environment_variable("HOME")) {
    return std::filesystem::absolute(*home) / ".cache" / "rankmesh";
  }
  throw Error(Errc::invalid_argument, "there is no folder for the cache: set RANKMESH_CACHE_DIR, or HOME");
}

/// The end of a URL's file name, for people and for programs that go by the extension. It leaves out the query and the
/// user's part, which may hold secrets.
inline std::string readable_name(std::string_view url) {
  constexpr std::size_t longest = 64;
  url = url.substr(0, url.find_first_of("?#"));
  url.remove_prefix(url.find_last_of("/@") + 1);
  std::string name(url.substr(url.size() - std::min(url.size(), longest)));
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
  std::ranges::replace_if(name, [&](char letter) { return safe.find(letter) == std::string_view::npos; }, '_');
  return name;
}

/// Only the hash tells URLs apart, and what follows it tells an entry's three paths apart.
struct CacheEntry {
  explicit CacheEntry(std::string_view url) {
    if (url.empty()) {
      throw Error(Errc::invalid_argument, "an empty URL has no place in the cache");
    }
    const XXH128_hash_t bits = XXH3_128bits(url.data(), url.size());
    const std::string hash = to_hex(bits.high64) + to_hex(bits.low64);
    const std::filesystem::path folder = cache_folder() / "v1" / hash.substr(0, 2);
    file = folder / concat(hash, "-", readable_name(url));
    lock = folder / concat(hash, ".lock");
    drafts = folder / concat(hash, ".partial");
  }

  std::filesystem::path file;
  std::filesystem::path lock;
  std::filesystem::path drafts;
};

inline void check_step(const std::error_code& error, std::string_view action, const std::filesystem::path& path) {
  if (error) {
    throw_system_error(concat(action, " ", path.native()), error.value());
  }
}

inline void make_folders(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  check_step(error, "make the cache's folder", folder);
}

inline bool is_cached(const CacheEntry& entry) {
  std::error_code error;
  const bool found = std::filesystem::exists(entry.file, error);
  check_step(error, "look for", entry.file);
  return found;
}

/// Flushes first: after a power cut, the name must not stand for bytes that were never written.
inline void publish_draft(const std::filesystem::path& draft, const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(draft, error))) {
    throw Error(Errc::invalid_argument,
                concat("fetch_once: the fetch returned without making the file ", draft.native()));
  }
  const std::string action = concat("flush ", draft.native());
  const Descriptor written(::open(draft.c_str(), O_RDONLY | O_CLOEXEC), action);
  if (retry_interrupted([&] { return ::fsync(written.get()); }) != 0) {
    throw_system_error(action);
  }
  std::filesystem::rename(draft, file, error);
  check_step(error, "move the fetched file to", file);
}

/// Nothing if the file system has no locks.
inline std::optional<FileLock> wait_for_turn(const CacheEntry& entry) {
  try {
    if (std::optional<FileLock> lock = FileLock::try_lock_for(entry.lock, std::chrono::minutes(1))) {
      return lock;
    }
    log_message(LogLevel::warning, concat("fetch_once has waited a minute for the holder of ", entry.lock.native()));
    return FileLock(entry.lock);
  } catch (const NoLocksError& error) {
    log_message(LogLevel::warning, concat("fetch_once: ", error.what(), "; other processes may fetch this file too"));
    return std::nullopt;
  }
}

/// Where the lock does not keep them out, others may be fetching too. The first file to be whole serves them all, even
/// one whose own fetch then fails, perhaps because its draft was taken for abandoned.
template <std::invocable<const std::filesystem::path&> Fetch>
void fetch_into_cache(const CacheEntry& entry, Fetch&& fetch) {
  constexpr std::chrono::minutes idle_time_once_needless(1);
  const DraftFolder folder(entry.drafts);
  const std::filesystem::path draft = folder.path() / entry.file.filename();
  try {
    std::invoke(std::forward<Fetch>(fetch), draft);
    if (!is_cached(entry)) {
      publish_draft(draft, entry.file);
    }
  } catch (const std::exception&) {
    if (!is_cached(entry)) {
      throw;
    }
  }
  folder.remove_abandoned(idle_time_once_needless);
}

}  // namespace detail::data

/// Where the copy of `url` belongs, under `RANKMESH_CACHE_DIR`. It is the same in every release. Touches no file.
[[nodiscard]] inline std::filesystem::path cache_path(std::string_view url) {
  return detail::data::CacheEntry(url).file;
}

/// Gives `cache_path(url)`, once the whole file is there. If it is missing, one caller runs `fetch(draft)`, which must
/// make the file `draft` or throw, and the others block. If that caller throws or dies, the next one fetches.
/// Where `flock` is absent or reaches only one host, several may fetch, and all get the file.
template <std::invocable<const std::filesystem::path&> Fetch>
std::filesystem::path fetch_once(std::string_view url, Fetch&& fetch) {
  static_assert(std::is_void_v<std::invoke_result_t<Fetch, const std::filesystem::path&>>,
                "rankmesh: a fetch reports failure by throwing. A status that it returned would be ignored, and a "
                "partial file kept.");
  const detail::data::CacheEntry entry(url);
  if (detail::data::is_cached(entry)) {
    return entry.file;
  }
  detail::data::make_folders(entry.file.parent_path());
  const std::optional<FileLock> lock = detail::data::wait_for_turn(entry);
  if (!detail::data::is_cached(entry)) {
    detail::data::fetch_into_cache(entry, std::forward<Fetch>(fetch));
  }
  return entry.file;
}

}  // namespace rankmesh
