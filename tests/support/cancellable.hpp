// Cancels an operation as a program would, through Asio.
#pragma once

#include <exception>
#include <system_error>
#include <utility>

#include "support/job.hpp"

/// Runs an operation as a coroutine of its own, with a cancellation signal.
class Cancellable {
 public:
  Cancellable(const Communicator& comm, Steps operation) {
    asio::co_spawn(comm.get_executor(), std::move(operation),
                   asio::bind_cancellation_slot(signal_.slot(), [this](const std::exception_ptr& error) {
                     error_ = error;
                     done_ = true;
                   }));
  }

  /// Lets the operation start, cancels it, and lets that take effect.
  Steps cancel() {
    co_await pause_for(1ms);
    signal_.emit(asio::cancellation_type::terminal);
    co_await pause_for(1ms);
  }

  Steps outcome() const {
    while (!done_) {
      co_await pause_for(1ms);
    }
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  asio::cancellation_signal signal_;
  std::exception_ptr error_;
  bool done_ = false;
};

inline const std::error_code& aborted() {
  static const std::error_code code = asio::error::operation_aborted;
  return code;
}
