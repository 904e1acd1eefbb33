// How a task can end: with a result, or with a failure that says where and why.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// Why a task has no result.
struct TaskFailure {
  std::size_t index = 0;
  /// The world rank that threw, died or is stuck; -1 if the task never ran.
  int rank = -1;
  /// `task_failed` if it threw, `timeout` if it is stuck, and `peer_lost` if its workers died or none was left.
  Errc code = Errc::task_failed;
  std::string message;
};

namespace detail {

inline std::string describe_failure(const TaskFailure& failure) {
  return concat("task ", failure.index, " failed", failure.rank < 0 ? "" : concat(" on rank ", failure.rank), ": ",
                failure.message);
}

}  // namespace detail

/// An `Error` with the code `task_failed`. Its `peer()` is the failure's rank.
class TaskError : public Error {
 public:
  TaskError(TaskFailure failure, const std::string& text)
      : Error(Errc::task_failed, text, failure.rank), failure_(std::move(failure)) {}

  const TaskFailure& failure() const noexcept { return failure_; }

 private:
  TaskFailure failure_;
};

/// A task's result, or why it has none.
template <class T>
class TaskResult {
  using Stored = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

 public:
  TaskResult(std::in_place_t /*tag*/, Stored value) : state_(std::in_place_index<0>, std::move(value)) {}
  explicit TaskResult(TaskFailure failure) : state_(std::in_place_index<1>, std::move(failure)) {}

  bool has_value() const noexcept { return state_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  /// Throws the `TaskError` if the task failed.
  const Stored& value() const {
    check();
    return std::get<0>(state_);
  }

  Stored& value() {
    check();
    return std::get<0>(state_);
  }

  /// Throws `invalid_argument` if the task succeeded.
  const TaskFailure& error() const {
    if (has_value()) {
      throw Error(Errc::invalid_argument, "TaskResult::error: the task succeeded");
    }
    return std::get<1>(state_);
  }

 private:
  void check() const {
    if (!has_value()) {
      throw TaskError(error(), detail::describe_failure(error()));
    }
  }

  std::variant<Stored, TaskFailure> state_;
};

}  // namespace rankmesh
