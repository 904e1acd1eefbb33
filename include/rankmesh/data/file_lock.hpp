// FileLock: mutual exclusion between processes and threads, which the kernel ends when its holder dies.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {
namespace detail {

/// The file system has no `flock`.
struct NoLocksError : Error {
  using Error::Error;
};

}  // namespace detail

/// An exclusive `flock` on a file, which is made if it is missing and is never changed or removed. Holding the object
/// is holding the lock. A lock that someone else holds gives no object; any other failure throws `Errc::system`.
class [[nodiscard]] FileLock {
 public:
  /// Waits for as long as it takes.
  explicit FileLock(const std::filesystem::path& path) : FileLock(acquire(path, LOCK_EX)) {}

  /// Gives nothing if the lock is held.
  [[nodiscard]] static std::optional<FileLock> try_lock(const std::filesystem::path& path) {
    detail::Descriptor file = acquire(path, LOCK_EX | LOCK_NB);
    return file ? std::optional(FileLock(std::move(file))) : std::nullopt;
  }

  /// Gives nothing if the lock is still held after `patience`.
  template <class Rep, class Period>
  [[nodiscard]] static std::optional<FileLock> try_lock_for(const std::filesystem::path& path,
                                                            std::chrono::duration<Rep, Period> patience) {
    // The kernel's wait has no time limit, and only a signal could end it.
    using detail::Clock;
    constexpr Clock::duration longest_pause = std::chrono::milliseconds(50);
    const Clock::time_point deadline = detail::deadline_after(detail::to_time_limit(patience));
    for (Clock::duration pause = std::chrono::milliseconds(1);; pause = std::min(2 * pause, longest_pause)) {
      const Clock::duration left = deadline - Clock::now();
      if (std::optional<FileLock> lock = try_lock(path); lock || left <= Clock::duration::zero()) {
        return lock;
      }
      std::this_thread::sleep_for(std::min(pause, left));
    }
  }

  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&& other) noexcept {
    FileLock taken(std::move(other));
    std::swap(file_, taken.file_);
    std::swap(holder_, taken.holder_);
    return *this;
  }

  // A forked child shares the lock. Closing alone would leave it held by the child, and the child must not unlock it.
  ~FileLock() {
    if (file_ && holder_ == ::getpid()) {
      ::flock(file_.get(), LOCK_UN);
    }
  }

 private:
  explicit FileLock(detail::Descriptor file) noexcept : file_(std::move(file)) {}

  [[noreturn]] static void fail(std::string_view action, const std::filesystem::path& path, int number = errno) {
    detail::throw_system_error(detail::concat(action, " ", path.native()), number);
  }

  static detail::Descriptor open(const std::filesystem::path& path) {
    constexpr mode_t as_umask_allows = 0666;
    const auto open_with = [&](int flags) {
      return detail::Descriptor(
          detail::retry_interrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, as_umask_allows); }));
    };
    // NFS locks only what is open for writing. Elsewhere reading is enough, which serves for another user's file.
    if (detail::Descriptor file = open_with(O_RDWR | O_CREAT)) {
      return file;
    }
    const int cause = errno;
    detail::Descriptor file = cause == EACCES ? open_with(O_RDONLY) : detail::Descriptor();
    if (!file) {
      fail("open the lock file", path, cause);
    }
    return file;
  }

  static bool still_has_name(const detail::Descriptor& file, const std::filesystem::path& path) {
    struct stat opened{};
    struct stat named{};
    if (::fstat(file.get(), &opened) == 0 && ::stat(path.c_str(), &named) == 0) {
      return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
    }
    if (errno != ENOENT && errno != ESTALE) {
      fail("examine the lock file", path);
    }
    return false;
  }

  /// Gives no descriptor if the lock is held.
  static detail::Descriptor acquire(const std::filesystem::path& path, int operation) {
    while (true) {
      detail::Descriptor file = open(path);
      if (detail::retry_interrupted([&] { return ::flock(file.get(), operation); }) != 0) {
        if (errno == EWOULDBLOCK) {
          return {};
        }
        if (const int cause = errno; cause == ENOSYS || cause == ENOLCK || cause == EOPNOTSUPP) {
          throw detail::NoLocksError(Errc::system, detail::concat("cannot lock ", path.native(), ": ",
                                                                  std::generic_category().message(cause)));
        }
        fail("lock", path);
      }
      // A lock on a file that was removed during the wait would keep nobody out.
      if (still_has_name(file, path)) {
        return file;
      }
    }
  }

  detail::Descriptor file_;
  pid_t holder_ = ::getpid();
};

}  // namespace rankmesh
