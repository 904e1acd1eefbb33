// Makes a rank's plan from its options and the environment.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <rankmesh/launch/detail/environment/environment.hpp>
#include <rankmesh/launch/detail/environment/interfaces.hpp>
#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/launch/detail/job_plan.hpp>
#include <rankmesh/launch/job_config.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

namespace detail {

/// How long ranks wait at a place that was guessed before the log says what to set.
inline constexpr Clock::duration patience_with_a_guess = std::chrono::seconds(1);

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
  plan.transport_name = choice.name();
  SelfStart self_start{plan.settings.startup_timeout, std::nullopt};
  const bool may_span_hosts = launch.spread == Spread::several_hosts || !launch.missing_size.empty();
  if (plan.transport_name == "auto" && is_mpirun(launch.launcher) && may_span_hosts &&
      find_transport("mpi") != nullptr) {
    plan.transport_name = "mpi";
    self_start.shared_memory = plan.transport_options;
  }
  const NamedTransport* named = find_transport(plan.transport_name);
  if (named != nullptr && named->start_by_itself != nullptr) {
    plan.self_start = std::bind_front(named->start_by_itself, self_start);
  } else {
    plan.factory = choice.factory();
    plan.ticket.encryption = named != nullptr ? named->encryption : nullptr;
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
    plan.reporter.hear_of_aborts(plan.settings);
  }
  choose_transport(plan, options.transport, launch);
  if (plan.self_start != nullptr) {
    return plan;
  }
  if (launch.size > largest_meeting) {
    throw Error(Errc::invalid_argument, concat("the job has ", launch.size, " ranks, and at most ", largest_meeting,
                                               " can meet at a rendezvous; use the transport \"mpi\""));
  }
  plan.ticket.token = read_token();
  plan.ticket.chosen_address = chosen_interface_address();
  plan.ticket.place = options.rendezvous.empty()
                          ? choose_meeting_place("RANKMESH_RENDEZVOUS",
                                                 environment_variable("RANKMESH_RENDEZVOUS").value_or("env://"), launch)
                          : choose_meeting_place("RunOptions::rendezvous", options.rendezvous, launch);
  plan.ticket.wait_warning = plan.ticket.place.is_guess ? std::min(plan.settings.wait_warning, patience_with_a_guess)
                                                        : plan.settings.wait_warning;
  const bool asks_launcher = plan.ticket.place.exchange != nullptr;
  if (plan.ticket.encryption != nullptr && !(asks_launcher && plan.ticket.token.empty())) {
    plan.ticket.encryption->check_token(plan.ticket.token);
  }
  if (asks_launcher && !launch.missing_size.empty()) {
    plan.ticket.size = unknown_size;
  } else if (!launch.doubt.empty()) {
    log_message(LogLevel::warning, launch.doubt);
  }
  return plan;
}

}  // namespace detail

RANKMESH_DECL JobConfig::JobConfig(const RunOptions& options)
    : plan_(std::make_shared<const detail::JobPlan>(detail::plan_job(options))) {}

RANKMESH_DECL int JobConfig::rank() const noexcept {
  return plan_->ticket.rank;
}

RANKMESH_DECL std::optional<int> JobConfig::size() const noexcept {
  return plan_->ticket.size == detail::unknown_size ? std::nullopt : std::optional(plan_->ticket.size);
}

}  // namespace rankmesh
