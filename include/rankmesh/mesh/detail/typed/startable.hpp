// Makes the library's calls coroutines that either Asio or the library can run.
//
// A call gives exactly an `asio::awaitable<T>`, so it mixes with a program's own coroutines. Its promise extends
// Asio's. Awaited, it is an Asio coroutine like any other, with a recycled frame. Given to `start` or `wait`, it is
// recognized, and resumed directly, with none of the cost of `co_spawn`.
//
// It relies on two facts of Asio's internals: an awaitable is just a pointer to its
// promise, and a promise does not read its `caller_` before it is awaited.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/detail/recycled_promise.hpp>

namespace rankmesh::detail {

/// As a coroutine's first parameter, it selects the promise below. Such a coroutine awaits at most one `Operation`.
struct Startable {
  Site site{};  // of the program's call
};

/// Awaiting it gives the mesh that the coroutine runs on, or null.
struct ThisMesh {};

template <class T>
class StartablePromise final : public RecycledPromise<T>, public StartedFrame {
 public:
  /// Takes the coroutine out of `operation` if it is a startable one. Otherwise gives null.
  static FramePtr take_from(asio::awaitable<T>& operation) noexcept {
    static_assert(std::is_standard_layout_v<asio::awaitable<T>> && sizeof(operation) == sizeof(void*));
    auto*& promise = *reinterpret_cast<AsioPromise<T>**>(&operation);
    if (promise == nullptr || promise->*(&StartablePromise::caller_) != promise) {
      return nullptr;
    }
    return FramePtr(static_cast<StartablePromise*>(std::exchange(promise, nullptr)));
  }

  asio::awaitable<T> get_return_object() noexcept {
    asio::awaitable<T> operation = AsioPromise<T>::get_return_object();
    handle = this->coro_ = Handle::from_promise(*this);
    this->caller_ = this;  // which no other coroutine is
    return operation;
  }

  auto final_suspend() noexcept { return Return(); }

  void unhandled_exception() {
    if (starter != nullptr) {
      error = std::current_exception();
    } else {
      AsioPromise<T>::unhandled_exception();
    }
  }

  auto await_transform(Operation& operation) noexcept { return Completion(*this, operation); }
  auto await_transform(ThisMesh /*query*/) noexcept { return MeshQuery(*this); }

 private:
  using Handle = std::coroutine_handle<StartablePromise>;

  struct Return : std::suspend_always {
    static void await_suspend(Handle coroutine) noexcept {
      if (StartablePromise& promise = coroutine.promise(); promise.starter == nullptr) {
        promise.AsioPromise<T>::final_suspend().await_suspend(coroutine);
      }
    }
  };

  class Completion {
   public:
    Completion(StartablePromise& promise, Operation& operation) noexcept : promise_(promise), operation_(operation) {}

    bool await_ready() const { return promise_.starter == nullptr && operation_.mesh().try_inline(operation_); }

    void await_suspend(std::coroutine_handle<> /*coroutine*/) {
      if (promise_.starter != nullptr) {
        promise_.awaited = &operation_;
      } else {
        suspend_in_asio();
      }
    }

    void await_resume() {
      if (suspension_.valid()) {
        suspension_.await_resume();
      }
      operation_.collect();
    }

   private:
    [[gnu::noinline]] void suspend_in_asio() {
      AsioPromise<T>& promise = promise_;
      suspension_ = promise.await_transform(operation_.mesh().suspend(operation_));
      suspension_.await_suspend(std::coroutine_handle<AsioPromise<T>>::from_promise(promise));
    }

    StartablePromise& promise_;
    Operation& operation_;
    asio::awaitable<void> suspension_;
  };

  class MeshQuery : public std::suspend_never {
   public:
    explicit MeshQuery(StartablePromise& promise) noexcept : promise_(promise) {}

    std::shared_ptr<Mesh> await_resume() const {
      if (promise_.starter != nullptr) {
        return promise_.starter->shared_from_this();
      }
      AsioPromise<T>& promise = promise_;
      return MeshRegistry::mesh_on(promise.await_transform(asio::this_coro::executor).await_resume()).lock();
    }

   private:
    StartablePromise& promise_;
  };
};

/// The result of a frame whose operation is done. `T` is the coroutine's own type, or void to drop the result.
template <class T>
T take_result(FramePtr frame) {
  frame->check();
  if constexpr (!std::is_void_v<T>) {
    return static_cast<StartablePromise<T>&>(*frame).get();
  }
}

}  // namespace rankmesh::detail

template <class T, class... Parameters>
struct std::coroutine_traits<asio::awaitable<T>, rankmesh::detail::Startable, Parameters...> {
  // NOLINTNEXTLINE(readability-identifier-naming): the language fixes the name
  using promise_type = rankmesh::detail::StartablePromise<T>;
};
