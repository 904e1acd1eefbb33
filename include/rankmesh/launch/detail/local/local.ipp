// Checks the options of a local job, and runs it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/local/job.hpp>
#include <rankmesh/launch/run_on_local_network.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail {

inline LocalPlan plan_local_job(int ranks, const LocalOptions& options, const LocalWork& work) {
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
  if (options.min_ranks && (*options.min_ranks < 1 || *options.min_ranks > ranks)) {
    throw Error(Errc::invalid_argument, concat("run_on_local_network: min_ranks is ", *options.min_ranks,
                                               "; it must be from 1 to the number of ranks, which is ", ranks));
  }
  return {.size = ranks,
          .threads = options.threads,
          .factory = options.transport.factory(),
          .address = options.address,
          .token = environment_variable("RANKMESH_TOKEN").value_or(random_text()),
          .rank_options = options.rank_options,
          .settings = resolve_settings(options.mesh),
          .grace = to_time_limit(options.grace),
          .tolerance = Tolerance(ranks, options.tolerate_failures, options.min_ranks),
          .work = work};
}

RANKMESH_DECL std::vector<std::string> run_local_job(int ranks, const LocalOptions& options, const LocalWork& work) {
  const LocalPlan plan = plan_local_job(ranks, options, work);
  return LocalJob(plan).run();
}

}  // namespace rankmesh::detail
