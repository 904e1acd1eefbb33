// Reads this rank's place in a job from options and the environment, without waiting for anyone.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/launch/detail/environment/environment.hpp>
#include <rankmesh/launch/detail/environment/interfaces.hpp>
#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/launch/detail/rank_report.hpp>
#include <rankmesh/launch/detail/rendezvous/notes.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/transport/factory.hpp>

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

struct JobPlan {
  Launcher launcher = Launcher::none;
  Ticket ticket;
  /// Empty if the program gave a factory.
  std::string transport_name;
  /// If this is set, there is no rendezvous and no `factory`.
  std::function<AnyTransport()> self_start;
  AnyFactory factory;
  TransportOptions transport_options;
  MeshSettings settings;
  RankReporter reporter;
};

inline Launch read_launch(const RunOptions& options) {
  if (options.rank) {
    parse_integer("RunOptions::rank", concat(*options.rank), 0, largest_job - 1);
  }
  if (options.size) {
    parse_integer("RunOptions::size", concat(*options.size), 1, largest_job);
  }
  return options.rank || options.size ? read_plain_variables(options.rank, options.size) : detect_launch();
}

inline void choose_transport(JobPlan& plan, const TransportChoice& choice, const Launch& launch) {
  const auto& self_starting = self_starting_transports();
  plan.transport_name = choice.name();
  if (plan.transport_name == "auto" && launch.is_mpi() && launch.spread == Spread::several_hosts &&
      self_starting.contains("mpi")) {
    plan.transport_name = "mpi";
  }
  if (const auto found = self_starting.find(plan.transport_name); found != self_starting.end()) {
    plan.self_start = found->second;
  } else {
    plan.factory = choice.factory();
  }
}

inline std::string read_token() {
  const std::string token = environment_variable("RANKMESH_TOKEN").value_or("");
  if (token.size() > max_token_bytes) {
    throw Error(Errc::invalid_argument,
                concat("RANKMESH_TOKEN has ", token.size(), " bytes; the most is ", max_token_bytes));
  }
  return std::string(trim_blanks(token));
}

inline JobPlan plan_job(const RunOptions& options) {
  const Launch launch = read_launch(options);
  JobPlan plan;
  plan.launcher = launch.launcher;
  plan.ticket = {.rank = launch.rank, .size = launch.size, .spread = launch.spread};
  plan.transport_options = options.transport_options;
  plan.settings = resolve_settings(options.mesh);
  if (launch.launcher == Launcher::rankmesh) {
    plan.reporter = {launch.identity, launch.rank};
  }
  choose_transport(plan, options.transport, launch);
  if (plan.self_start) {
    return plan;
  }
  if (launch.size > largest_meeting) {
    throw Error(Errc::invalid_argument, concat("the job has ", launch.size, " ranks, and at most ", largest_meeting,
                                               " can meet at a rendezvous; use the transport \"mpi\""));
  }
  plan.ticket.wait_warning = plan.settings.wait_warning;
  plan.ticket.token = read_token();
  plan.ticket.chosen_address = chosen_interface_address();
  plan.ticket.place = options.rendezvous.empty()
                          ? choose_meeting_place("RANKMESH_RENDEZVOUS",
                                                 environment_variable("RANKMESH_RENDEZVOUS").value_or("env://"), launch)
                          : choose_meeting_place("RunOptions::rendezvous", options.rendezvous, launch);
  return plan;
}

inline const JobPlan& plan_of(const JobConfig& config) noexcept;

}  // namespace detail

/// One rank's settings, read and checked. The environment may change afterwards without effect.
class JobConfig {
 public:
  /// Never blocks. Throws `Errc::invalid_argument`, naming the variable or option that is wrong or missing.
  explicit JobConfig(const RunOptions& options = {}) : plan_(detail::plan_job(options)) {}

  int rank() const noexcept { return plan_.ticket.rank; }

  /// Nothing if only rank 0 was told.
  std::optional<int> size() const noexcept {
    return plan_.ticket.size == detail::unknown_size ? std::nullopt : std::optional(plan_.ticket.size);
  }

 private:
  friend const detail::JobPlan& detail::plan_of(const JobConfig& config) noexcept;

  detail::JobPlan plan_;
};

inline const detail::JobPlan& detail::plan_of(const JobConfig& config) noexcept {
  return config.plan_;
}

}  // namespace rankmesh
