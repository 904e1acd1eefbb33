// Starts a whole job on this machine, with no launcher and no set-up.
#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <rankmesh/launch/worker.hpp>
#include <rankmesh/mesh/options.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>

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
  /// Lets the job go on while this many ranks have not failed, whichever they are. Failed ranks are treated as under
  /// `tolerate_failures`; with that set too, rank 0 must be among those that are left.
  std::optional<int> min_ranks{};
};

namespace detail {

template <class Result>
using ResultsByRank = std::conditional_t<std::is_void_v<Result>, void, std::vector<Storable<Result>>>;

/// Calls the worker in a session that is connected, and gives its encoded result.
using LocalWork = std::function<ByteBuffer(RankSession&)>;

/// Gives each rank's encoded result, which is empty if its failure was tolerated.
RANKMESH_DECL std::vector<std::string> run_local_job(int ranks, const LocalOptions& options, const LocalWork& work);

}  // namespace detail

/// Runs `worker` on `ranks` connected ranks, and gives their results in rank order; nothing if it returns void.
///
/// If a worker throws, crashes or exits, this throws `Errc::worker_failed` with the rank that failed first and why,
/// after every rank has ended; likewise if one aborts the job. Threads call one and the same `worker` object.
template <Worker Function>
detail::ResultsByRank<detail::WorkerResult<Function>> run_on_local_network(int ranks, Function&& worker,
                                                                           const LocalOptions& options = {}) {
  using Result = detail::Storable<detail::WorkerResult<Function>>;
  static_assert(detail::fingerprint<Result> != 0);  // explains itself if the result is not serializable
  if ((options.tolerate_failures || options.min_ranks) && !std::default_initializable<Result>) {
    const std::string option = options.tolerate_failures ? "tolerate_failures" : "min_ranks";
    throw Error(Errc::invalid_argument,
                "run_on_local_network: with " + option + ", the worker's result needs a default value");
  }
  const auto work = [&worker](detail::RankSession& session) {
    detail::ByteBuffer encoded;
    detail::encode(encoded, session.call<AnyTransport>(worker));
    return encoded;
  };
  const std::vector<std::string> encoded = detail::run_local_job(ranks, options, work);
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

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/local/local.ipp>
#endif
