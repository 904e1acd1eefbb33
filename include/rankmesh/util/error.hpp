// The library's one error enumeration, and the exception that carries it.
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>

namespace rankmesh {

/// Why a call failed. The numbers travel between ranks and never change.
enum class Errc {
  peer_lost = 1,         ///< a rank that the operation depends on died, failed or finished
  timeout = 2,           ///< the communicator's or the start-up's time limit passed
  mismatch = 3,          ///< ranks disagree on a type, count, root, reduction or collective
  truncated = 4,         ///< a message does not fit its buffer, or a value ends early
  invalid_argument = 5,  ///< an argument, option or environment variable is wrong
  protocol = 6,          ///< a peer sent bytes that no rankmesh program would
  worker_failed = 7,     ///< a launched rank threw, crashed or exited
  task_failed = 8,       ///< a task given to a farm threw
  cancelled = 9,         ///< a rank gave up an operation that this one needs
  closed = 10,           ///< the communicator was closed
  system = 11,           ///< the operating system refused a resource
  deadlock = 12,         ///< ranks wait for each other, and none of them can ever go on
  revoked = 13,          ///< a member has revoked the communicator
  data_lost = 14,        ///< every copy of some blocks of a checkpoint is gone
};

namespace detail {

class ErrorCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "rankmesh"; }

  std::string message(int value) const override {
    switch (static_cast<Errc>(value)) {
      case Errc::peer_lost:
        return "peer lost";
      case Errc::timeout:
        return "timed out";
      case Errc::mismatch:
        return "ranks disagree";
      case Errc::truncated:
        return "truncated";
      case Errc::invalid_argument:
        return "invalid argument";
      case Errc::protocol:
        return "protocol violation";
      case Errc::worker_failed:
        return "worker failed";
      case Errc::task_failed:
        return "task failed";
      case Errc::cancelled:
        return "cancelled";
      case Errc::closed:
        return "communicator closed";
      case Errc::system:
        return "system resource refused";
      case Errc::deadlock:
        return "deadlock";
      case Errc::revoked:
        return "communicator revoked";
      case Errc::data_lost:
        return "data lost";
    }
    return "unknown error";
  }
};

}  // namespace detail

/// Lets `Error::code()` compare with an `Errc`.
[[gnu::noinline]] inline std::error_code make_error_code(Errc code) noexcept {
  static const detail::ErrorCategory category;
  return {static_cast<int>(code), category};
}

}  // namespace rankmesh

template <>
struct std::is_error_code_enum<rankmesh::Errc> : std::true_type {};

namespace rankmesh {

/// What every failing call throws.
class Error : public std::system_error {
 public:
  [[gnu::noinline]] Error(std::error_code code, const std::string& text, int peer = -1)
      : std::system_error(code), text_(text), peer_(peer) {}

  /// The world rank that the failure is about, or -1.
  int peer() const noexcept { return peer_; }

  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // a string that copies without throwing
  int peer_;
};

}  // namespace rankmesh
