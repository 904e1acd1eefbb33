// Asio's promise with frames from the recycler. Asio itself keeps only two frames a thread, inside the event loop.
#pragma once

#include <coroutine>
#include <cstddef>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

template <class T>
using AsioPromise = typename std::coroutine_traits<asio::awaitable<T>>::promise_type;

/// The operators are not taken from `Recycled`, since Clang 22 crashes on a promise that names them with `using`.
template <class T>
struct RecycledPromise : AsioPromise<T> {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its pair
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return Recycler::allocate(size); }
  [[gnu::always_inline]] static void operator delete(void* memory, std::size_t size) noexcept {
    Recycler::deallocate(memory, size);
  }
};

}  // namespace rankmesh::detail
