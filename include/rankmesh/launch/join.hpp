// Meets the other ranks of a job, and connects this rank's transport to theirs.
#pragma once

#include <rankmesh/launch/job_config.hpp>
#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {

/// Blocks until the job's ranks have met, and gives this rank's transport, for `connect`.
RANKMESH_DECL AnyTransport join_job(const JobConfig& config = JobConfig());

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/join.ipp>
#endif
