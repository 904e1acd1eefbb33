// The coroutine type that collective algorithms are written in.
//
// The engine resumes a task directly, so its steps cost no trip through the executor, and it advances whichever
// coroutine of the rank happens to be waiting. Its locals are gone by the time a failed call withdraws its messages, so
// buffers live in the workspace or the caller.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

class [[nodiscard]] Task {
 public:
  // NOLINTNEXTLINE(readability-identifier-naming): the language fixes the name
  struct promise_type : Recycled {
    struct Return : std::suspend_always {
      static std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> task) noexcept {
        return task.promise().parent;
      }
    };

    Task get_return_object() noexcept { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    Return final_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    void unhandled_exception() noexcept { error = std::current_exception(); }

    std::coroutine_handle<> parent = std::noop_coroutine();
    std::exception_ptr error;
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    Task taken(std::move(other));
    std::swap(handle_, taken.handle_);
    return *this;
  }

  ~Task() {
    if (handle_) {
      handle_.destroy();
    }
  }

  std::coroutine_handle<promise_type> handle() const noexcept { return handle_; }

  // Awaiting runs the task as a plain call, and links it to its parent only if it has to wait.
  bool await_ready() const {
    handle_.resume();
    return handle_.done();
  }
  void await_suspend(std::coroutine_handle<> parent) const noexcept { handle_.promise().parent = parent; }
  void await_resume() const {
    if (handle_.promise().error) {
      std::rethrow_exception(handle_.promise().error);
    }
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) noexcept : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace rankmesh::detail
