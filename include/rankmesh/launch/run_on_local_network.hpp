// Starts a whole job on this machine, with no launcher and no set-up.
#pragma once

#include <chrono>
#include <concepts>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/local/job.hpp>
#include <rankmesh/launch/worker.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {

struct LocalOptions {
  /// "auto", "shm", "tcp", or a function that makes a transport from a `Bootstrap`. If it is left unset,
  /// `RANKMESH_TRANSPORT`, or else "auto".
  TransportChoice transport{};
  /// Runs the ranks as threads of this process instead of forking.
  bool threads = false;
  /// The address of this host that the ranks listen on, if their transport needs one.
  std::string address = "127.0.0.1";
  /// Empty, or the transport's options for each rank.
  std::vector<TransportOptions> rank_options{};
  /// After a rank has failed, how long the others get to end by themselves.
  std::chrono::milliseconds grace = std::chrono::seconds(2);
  /// Lets the job outlive any rank but rank 0. A rank that failed is logged, and has a default value for its result.
  bool tolerate_failures = false;
  MeshOptions mesh{};
};

namespace detail {

template <class Result>
using ResultsByRank = std::conditional_t<std::is_void_v<Result>, void, std::vector<Storable<Result>>>;

inline LocalPlan plan_local_job(int ranks, const LocalOptions& options) {
  if (ranks < 1) {
    throw Error(Errc::invalid_argument, concat("run_on_local_network: n is ", ranks, "; a job needs at least 1 rank"));
  }
  if (constexpr int most = 4096; ranks > most) {
    throw Error(Errc::invalid_argument, concat("run_on_local_network: n is ", ranks, "; the most is ", most));
  }
  if (!options.rank_options.empty() && std::cmp_not_equal(options.rank_options.size(), ranks)) {
    throw Error(Errc::invalid_argument, concat("run_on_local_network: rank_options has ", options.rank_options.size(),
                                               " entries for ", ranks, " ranks"));
  }
  return {.size = ranks,
          .threads = options.threads,
          .factory = options.transport.factory(),
          .address = options.address,
          .rank_options = options.rank_options,
          .settings = resolve_settings(options.mesh),
          .grace = to_time_limit(options.grace),
          .tolerate_failures = options.tolerate_failures,
          .work = nullptr};
}

}  // namespace detail

/// Runs `worker` on `ranks` connected ranks, and gives their results in rank order; nothing if it returns void.
///
/// If a worker throws, crashes or exits, this throws `Errc::worker_failed` with the rank that failed first and why,
/// after every rank has ended. Threads call one and the same `worker` object.
template <Worker Function>
detail::ResultsByRank<detail::WorkerResult<Function>> run_on_local_network(int ranks, Function&& worker,
                                                                           const LocalOptions& options = {}) {
  using Result = detail::Storable<detail::WorkerResult<Function>>;
  static_assert(detail::fingerprint<Result> != 0);  // explains itself if the result is not serializable
  detail::LocalPlan plan = detail::plan_local_job(ranks, options);
  if (options.tolerate_failures && !std::default_initializable<Result>) {
    throw Error(Errc::invalid_argument,
                "run_on_local_network: with tolerate_failures, the worker's result needs a default value");
  }
  plan.work = [&worker](detail::RankSession& session) {
    detail::ByteBuffer encoded;
    detail::encode(encoded, session.call<AnyTransport>(worker));
    return encoded;
  };
  const std::vector<std::string> encoded = detail::LocalJob(plan).run();
  if constexpr (!std::is_void_v<detail::WorkerResult<Function>>) {
    std::vector<Result> results;
    results.reserve(encoded.size());
    for (const std::string& bytes : encoded) {
      if constexpr (std::default_initializable<Result>) {
        if (bytes.empty()) {
          results.emplace_back();
          continue;
        }
      }
      detail::ByteReader in(detail::bytes_of_text(bytes));
      results.push_back(detail::decode<Result>(in));
    }
    return results;
  }
}

}  // namespace rankmesh
