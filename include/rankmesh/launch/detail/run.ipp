// A rank's life under a launcher that is another process.
#pragma once

#include <utility>

#include <rankmesh/launch/detail/job_plan.hpp>
#include <rankmesh/launch/detail/rank_failure.hpp>
#include <rankmesh/launch/detail/rank_report.hpp>
#include <rankmesh/launch/run.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

inline void run_session(AnyTransport transport, const MeshSettings& settings, const RankReporter& reporter,
                        const RankWork& work) {
  const LogRankScope log_rank(transport.rank());
  RankSession session;
  try {
    session.connect(std::move(transport), settings);
    work(session);
    session.close();
  } catch (...) {
    const RankFailure failure = session.current_failure();
    reporter.send_failure(failure);
    session.abort(failure.summary);
    throw;
  }
}

RANKMESH_DECL void run_rank(AnyTransport transport, const MeshOptions& options, const RankWork& work) {
  MeshSettings settings = resolve_settings(options);
  RankReporter::from_environment().hear_of_aborts(settings);
  run_session(std::move(transport), settings, {}, work);
}

RANKMESH_DECL void run_rank(const JobConfig& config, const RankWork& work) {
  const JobPlan& plan = plan_of(config);
  run_session(join_job(config), plan.settings, plan.reporter, work);
}

}  // namespace rankmesh::detail
