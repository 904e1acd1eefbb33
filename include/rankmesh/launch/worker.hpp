// Runs the user's worker as one rank: connects, calls it, and says goodbye or tells the peers what went wrong.
#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include <rankmesh/launch/connect.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/mesh/detail/runtime/job.hpp>
#include <rankmesh/util/detail/exceptions.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

/// A coroutine or a plain function that takes the communicator of all ranks.
template <class Function, class T = AnyTransport>
concept Worker = std::invocable<Function&, BasicCommunicator<T>&>;

namespace detail {

template <class Returned>
struct Awaited {
  using Type = std::remove_cvref_t<Returned>;
};
template <class Value>
struct Awaited<asio::awaitable<Value>> {
  using Type = Value;
};

template <class Function, class T = AnyTransport>
using WorkerResult = typename Awaited<std::invoke_result_t<Function&, BasicCommunicator<T>&>>::Type;

/// One rank's life in a job, from its event loop to its goodbye.
class RankSession {
 public:
  RankSession() = default;
  RankSession(const RankSession&) = delete;

  /// The worker may have kept a copy of its communicator.
  ~RankSession() {
    if (world_ != nullptr) {
      world_->engine->leave_executor();
    }
  }

  asio::io_context& io() noexcept { return io_; }

  void connect(AnyTransport transport, const MeshSettings& settings) {
    world_ = block_on(io_, nullptr, connect_world(io_.get_executor(), std::move(transport), settings));
  }

  template <Transport T, Worker<T> Function>
  Storable<WorkerResult<Function, T>> call(Function& worker) {
    BasicCommunicator<T> comm = Access::make<T>(world_);
    const auto run = [&]() -> WorkerResult<Function, T> {
      if constexpr (is_instance_of<std::invoke_result_t<Function&, BasicCommunicator<T>&>, asio::awaitable>) {
        return block_on(io_, world_->engine, std::invoke(worker, comm));
      } else {
        return std::invoke(worker, comm);
      }
    };
    if constexpr (std::is_void_v<WorkerResult<Function, T>>) {
      run();
      return {};
    } else {
      return run();
    }
  }

  void close() { block_on(io_, world_->engine, close_mesh(world_)); }

  void abort(std::string_view reason) {
    if (world_ != nullptr) {
      world_->engine->abort(reason);
    }
  }

  /// Whether a failure of this rank may only be the echo of another's.
  bool has_seen_a_death() const noexcept {
    return world_ != nullptr && world_->engine->protocol().links().any_peer_died();
  }

 private:
  asio::io_context io_{1};
  GroupPtr world_;
};

}  // namespace detail
}  // namespace rankmesh
