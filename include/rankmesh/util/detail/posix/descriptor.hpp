// Owns file descriptors, and turns failed system calls into errors that name the cause.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// The most that this process has asked `make_room_for_descriptors` for.
inline constinit std::atomic<rlim_t> descriptors_wanted{0};

[[noreturn]] inline void throw_system_error(std::string_view action, int number = errno) {
  std::string text = concat("cannot ", action, ": ", std::generic_category().message(number));
  rlimit limit{};
  if (number == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    const rlim_t wanted = descriptors_wanted;
    const std::string advice = wanted > limit.rlim_cur ? concat("raise it to ", wanted, " for a job of this size")
                                                       : "each rank needs one descriptor a peer, and about ten more";
    text += concat(" (ulimit -n is ", limit.rlim_cur, "; ", advice, ")");
  }
  throw Error(Errc::system, text);
}

/// Repeats a system call that a signal interrupted.
template <std::invocable Call>
auto retry_interrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) noexcept : number_(number) {}

  /// Takes the result of the system call that was meant to `action`, and throws if that failed.
  Descriptor(int number, std::string_view action) : number_(number) {
    if (number < 0) {
      throw_system_error(action);
    }
  }

  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    Descriptor taken(std::move(other));
    std::swap(number_, taken.number_);
    return *this;
  }

  ~Descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  int get() const noexcept { return number_; }
  int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

using KernelText = std::array<char, 4096>;

/// The start of a file that the kernel makes up; empty if there is none.
inline std::string_view read_kernel_file(const char* path, KernelText& text) noexcept {
  const Descriptor file(::open(path, O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

inline std::string read_kernel_file(const char* path) {
  KernelText text{};
  return std::string(read_kernel_file(path, text));
}

/// Waits for any of `watched`; false if `deadline` passes first. Signals do not move the deadline.
inline bool poll_until(std::span<pollfd> watched, Clock::time_point deadline) {
  while (true) {
    const int ready =
        retry_interrupted([&] { return ::poll(watched.data(), watched.size(), milliseconds_until(deadline)); });
    if (ready < 0) {
      throw_system_error("wait for descriptors");
    }
    if (ready > 0 || Clock::now() >= deadline) {
      return ready > 0;
    }
  }
}

inline bool poll_until(int descriptor, short events, Clock::time_point deadline) {
  pollfd watched{descriptor, events, 0};
  return poll_until(std::span(&watched, 1), deadline);
}

/// Raises this process's soft limit on descriptors to `needed`, as far as the hard limit allows.
inline void make_room_for_descriptors(rlim_t needed) noexcept {
  descriptors_wanted = std::max(needed, descriptors_wanted.load());
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed) {
    limit.rlim_cur = std::min(needed, limit.rlim_max);
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace rankmesh::detail
