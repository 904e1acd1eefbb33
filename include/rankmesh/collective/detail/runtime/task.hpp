// The coroutine type that collective algorithms are written in.
//
// The engine resumes a task directly, so its steps cost no trip through the executor, and it advances whichever
// coroutine of the rank happens to be waiting. A task's first parameter is its `Call`, whose workspace holds its frame.
// Its locals are gone by the time a failed call withdraws its messages, so buffers live in the workspace or the caller.
#pragma once

#include <coroutine>
#include <cstddef>
#include <cstring>
#include <exception>
#include <new>
#include <utility>

#include <rankmesh/collective/detail/runtime/workspace.hpp>

namespace rankmesh::detail {

/// Where a task's frame comes from.
class FrameSource {
 public:
  virtual Workspace& workspace() noexcept = 0;

 protected:
  ~FrameSource() = default;
};

class [[nodiscard]] Task {
 public:
  // NOLINTNEXTLINE(readability-identifier-naming): the language fixes the name
  struct promise_type {
    struct Ignored {
      Ignored() = default;
      template <class T>
      Ignored(const T& /*argument*/) noexcept {}
    };

    struct Return : std::suspend_always {
      static std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> task) noexcept {
        return task.promise().parent;
      }
    };

    // Not a template, because GCC would then report a mismatched delete.
    static void* operator new(std::size_t size, FrameSource& source, Ignored = {}, Ignored = {}, Ignored = {},
                              Ignored = {}, Ignored = {}, Ignored = {}) {
      if (!fits_block(size)) {
        return ::operator new(size);
      }
      Workspace::FrameBlock& block = source.workspace().frames.take();
      block.pool = &source.workspace().frames;
      return &block;
    }

    static void operator delete(void* frame, std::size_t size) noexcept {
      if (fits_block(size)) {
        auto* block = static_cast<Workspace::FrameBlock*>(frame);
        block->pool->give_back(*block);
      } else {
        ::operator delete(frame);
      }
    }

    static bool fits_block(std::size_t size) noexcept { return size <= sizeof(Workspace::FrameBlock::bytes); }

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
