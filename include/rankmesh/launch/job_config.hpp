// Reads this rank's place in a job from options and the environment, without waiting for anyone.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <rankmesh/mesh/options.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {

/// What is left unset comes from the environment variable named beside it.
struct RunOptions {
  /// A name such as "shm" or "tcp", or a factory. `RANKMESH_TRANSPORT`; "auto" by default.
  TransportChoice transport{};
  /// "env://", "tcp://host:port" or "file://path". `RANKMESH_RENDEZVOUS`; "env://" by default.
  std::string rendezvous{};
  /// `RANK`, or the launcher's own variable.
  std::optional<int> rank{};
  /// `WORLD_SIZE`, or the launcher's own variable.
  std::optional<int> size{};
  /// This rank's options for its transport.
  TransportOptions transport_options{};
  MeshOptions mesh{};
};

class JobConfig;

namespace detail {

struct JobPlan;

inline const JobPlan& plan_of(const JobConfig& config) noexcept;

}  // namespace detail

/// One rank's settings, read and checked. The environment may change afterwards without effect.
class JobConfig {
 public:
  /// Never blocks. Throws `Errc::invalid_argument`, naming the variable or option that is wrong or missing.
  RANKMESH_DECL explicit JobConfig(const RunOptions& options = {});

  // Declared so that moving copies, and no configuration is ever left empty.
  JobConfig(const JobConfig&) = default;
  JobConfig& operator=(const JobConfig&) = default;

  RANKMESH_DECL int rank() const noexcept;

  /// Nothing if only rank 0 was told.
  RANKMESH_DECL std::optional<int> size() const noexcept;

 private:
  friend const detail::JobPlan& detail::plan_of(const JobConfig& config) noexcept;

  std::shared_ptr<const detail::JobPlan> plan_;
};

inline const detail::JobPlan& detail::plan_of(const JobConfig& config) noexcept {
  return *config.plan_;
}

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/job_config.ipp>
#endif
