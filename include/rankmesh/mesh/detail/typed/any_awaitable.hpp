// Starts, or blocks on, any awaitable: one of the library's calls directly, and any other coroutine through Asio.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rankmesh/mesh/detail/typed/startable.hpp>

namespace rankmesh::detail {

/// A `T`, or something storable in place of void.
template <class T>
using Storable = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// What a function that returns `Returned` gives in the end.
template <class Returned>
struct Awaited {
  using Type = std::remove_cvref_t<Returned>;
};
template <class Value>
struct Awaited<asio::awaitable<Value>> {
  using Type = Value;
};

/// The result is shared because a coroutine that is cancelled may still end after its request.
template <class T>
asio::awaitable<void> store_result(asio::awaitable<T> coroutine, std::shared_ptr<std::optional<T>> result) {
  T value = co_await std::move(coroutine);
  result->emplace(std::move(value));
}

template <class T>
asio::awaitable<T> spawn_on(Startable /*kind*/, Mesh& mesh, asio::awaitable<T> coroutine) {
  if constexpr (std::is_void_v<T>) {
    const OperationPtr spawned = mesh.spawn(std::move(coroutine));
    co_await *spawned;
  } else {
    const auto result = std::make_shared<std::optional<T>>();
    const OperationPtr spawned = mesh.spawn(store_result(std::move(coroutine), result));
    co_await *spawned;
    co_return std::move(**result);
  }
}

template <class T>
[[gnu::noinline]] FramePtr frame_that_spawns(Mesh& mesh, asio::awaitable<T>& coroutine) {
  if (!coroutine.valid()) {
    throw Error(Errc::invalid_argument, "the operation has already been started or moved from");
  }
  asio::awaitable<T> spawning = spawn_on({}, mesh, std::move(coroutine));
  return StartablePromise<T>::take_from(spawning);
}

template <class T>
[[gnu::always_inline]] inline FramePtr frame_of(Mesh& mesh, asio::awaitable<T>& operation) {
  FramePtr frame = StartablePromise<T>::take_from(operation);
  return frame != nullptr ? std::move(frame) : frame_that_spawns(mesh, operation);
}

template <class T>
RequestRef start_on(const std::shared_ptr<Mesh>& mesh, asio::awaitable<T>&& operation) {
  RequestRef request(new RequestState(mesh, frame_of(*mesh, operation)));
  mesh->start(*request->frame);
  return request;
}

template <class T>
T block_on(Mesh& mesh, asio::awaitable<T> operation) {
  FramePtr frame = frame_of(mesh, operation);
  mesh.block_on(*frame);
  return take_result<T>(std::move(frame));
}

/// Lets an ordinary coroutine await an operation.
inline asio::awaitable<void> completion_of(Startable /*kind*/, Operation& operation) {
  co_await operation;
}

}  // namespace rankmesh::detail
