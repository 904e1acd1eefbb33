// Runs a worker as one rank of a job that something else has started.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <rankmesh/launch/join.hpp>
#include <rankmesh/launch/worker.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {
namespace detail {

/// A worker gets the typed communicator if it can take one.
template <class Function, class T>
using TransportSeenBy = std::conditional_t<Worker<Function, T>, T, AnyTransport>;

/// Calls the worker in a session that is connected, and keeps its result.
using RankWork = std::function<void(RankSession&)>;

RANKMESH_DECL void run_rank(AnyTransport transport, const MeshOptions& options, const RankWork& work);
RANKMESH_DECL void run_rank(const JobConfig& config, const RankWork& work);

/// `place` is what one of the functions above takes before its work.
template <Transport T, Worker<T> Function, class... Place>
WorkerResult<Function, T> run_worker(Function& worker, Place&&... place) {
  if constexpr (std::is_void_v<WorkerResult<Function, T>>) {
    run_rank(std::forward<Place>(place)..., [&](RankSession& session) { session.call<T>(worker); });
  } else {
    std::optional<WorkerResult<Function, T>> result;
    run_rank(std::forward<Place>(place)..., [&](RankSession& session) { result.emplace(session.call<T>(worker)); });
    return std::move(*result);
  }
}

}  // namespace detail

/// Runs `worker` over a connected transport, and gives this rank's result. If the worker throws, the peers are told
/// why, and the exception comes through.
template <Transport T, class Function>
  requires Worker<Function, T> || Worker<Function>
detail::WorkerResult<Function, detail::TransportSeenBy<Function, T>> run(T transport, Function&& worker,
                                                                         const MeshOptions& options = {}) {
  return detail::run_worker<detail::TransportSeenBy<Function, T>>(worker, std::move(transport), options);
}

/// Joins the job that `config` describes, runs `worker`, and gives this rank's result.
// `Config` is deduced so that braces always mean `RunOptions`.
template <Worker Function, std::same_as<JobConfig> Config>
detail::WorkerResult<Function> run(Function&& worker, const Config& config) {
  return detail::run_worker<AnyTransport>(worker, config);
}

/// Joins the job that mpirun, srun, torchrun or `rankmesh run` started, or runs alone as a job of one rank. Gives this
/// rank's result. If the worker throws, the peers are told why, and the exception comes through.
template <Worker Function>
detail::WorkerResult<Function> run(Function&& worker, const RunOptions& options = {}) {
  return rankmesh::run(worker, JobConfig(options));
}

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/run.ipp>
#endif
