// Runs the user's worker as one rank: connects, calls it, and says goodbye or tells the peers what went wrong.
#pragma once

#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rankmesh/launch/detail/rank_failure.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/detail/exceptions.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

/// A coroutine or a plain function that takes the communicator of all ranks.
template <class Function, class T = AnyTransport>
concept Worker = std::invocable<Function&, BasicCommunicator<T>&>;

namespace detail {

template <class Function, class T = AnyTransport>
using WorkerResult = typename Awaited<std::invoke_result_t<Function&, BasicCommunicator<T>&>>::Type;

/// One rank's life in a job, from its event loop to its goodbye.
class RankSession {
 public:
  RANKMESH_DECL RankSession();
  RankSession(const RankSession&) = delete;

  RANKMESH_DECL ~RankSession();

  asio::io_context& io() noexcept { return io_; }

  RANKMESH_DECL void connect(AnyTransport transport, const MeshSettings& settings);

  template <Transport T, Worker<T> Function>
  Storable<WorkerResult<Function, T>> call(Function& worker) {
    BasicCommunicator<T> comm = Access::make<T>(world_);
    const auto run = [&]() -> WorkerResult<Function, T> {
      if constexpr (is_instance_of<std::invoke_result_t<Function&, BasicCommunicator<T>&>, asio::awaitable>) {
        return block_on(*world_->mesh, std::invoke(worker, comm));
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

  RANKMESH_DECL void close();
  RANKMESH_DECL void abort(std::string_view reason);
  /// To be called while an exception is being handled.
  RANKMESH_DECL RankFailure current_failure() const;

 private:
  asio::io_context io_;
  GroupPtr world_;
};

}  // namespace detail
}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/session.ipp>
#endif
