// Asio's promise with frames from the recycler. Asio itself keeps only two frames a thread, inside the event loop.
#pragma once

#include <coroutine>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

template <class T>
using AsioPromise = typename std::coroutine_traits<asio::awaitable<T>>::promise_type;

template <class T>
struct RecycledPromise : AsioPromise<T>, Recycled {
  using Recycled::operator new;
  using Recycled::operator delete;
};

}  // namespace rankmesh::detail
