// Takes a rank through the rendezvous that its plan names.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include <rankmesh/launch/detail/job_plan.hpp>
#include <rankmesh/launch/detail/rendezvous/client.hpp>
#include <rankmesh/launch/detail/rendezvous/server.hpp>
#include <rankmesh/launch/join.hpp>
#include <rankmesh/util/detail/exceptions.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

namespace detail {

/// The rendezvous of a job with one rank.
struct SingleRankRendezvous {
  static Welcome meet() { return {1, loopback_address()}; }
  static std::string token() { return random_text(); }
  static std::vector<std::string> exchange(const std::string& mine) { return {mine}; }
  static void abandon(const Verdict& /*verdict*/) noexcept {}
};

template <class Rendezvous>
AnyTransport connect_through(Rendezvous rendezvous, const JobPlan& plan, Clock::time_point deadline) {
  constexpr rlim_t per_rank = 3;
  constexpr rlim_t for_the_program = 512;
  const Ticket& ticket = plan.ticket;
  try {
    make_room_for_descriptors(per_rank * static_cast<rlim_t>(ticket.size) + for_the_program);
    const Welcome welcome = rendezvous.meet();
    make_room_for_descriptors(per_rank * static_cast<rlim_t>(welcome.size) + for_the_program);
    Bootstrap bootstrap{.rank = ticket.rank,
                        .size = welcome.size,
                        .exchange = [&](const std::string& mine) { return rendezvous.exchange(mine); },
                        .address = ticket.chosen_address.empty() ? welcome.address : ticket.chosen_address,
                        .options = plan.transport_options,
                        .deadline = deadline,
                        .token = ticket.encryption != nullptr ? rendezvous.token() : ""};
    return make_transport(plan.factory, bootstrap);
  } catch (...) {
    const std::string reason = describe_exception(std::current_exception());
    rendezvous.abandon({Errc::peer_lost, ticket.rank, concat("rank ", ticket.rank, " failed to start: ", reason)});
    throw;
  }
}

/// Under a launcher that is not its own, such a transport would make each process a job of one rank, in silence.
inline AnyTransport start_by_itself(const JobPlan& plan) {
  AnyTransport transport = plan.self_start();
  if (transport.size() == 1 && plan.ticket.size != 1) {
    throw Error(Errc::mismatch,
                concat("the transport \"", plan.transport_name,
                       "\" finds no other rank, though the job has more; start it with that transport's own launcher"));
  }
  return transport;
}

inline AnyTransport start_transport(JobPlan plan) {
  if (plan.self_start != nullptr) {
    return start_by_itself(plan);
  }
  const Clock::time_point deadline = deadline_after(plan.settings.startup_timeout);
  if (plan.ticket.size == unknown_size && plan.ticket.place.exchange != nullptr) {
    plan.ticket.size = plan.ticket.place.exchange->job_size();
  }
  if (plan.ticket.size == 1) {
    return connect_through(SingleRankRendezvous{}, plan, deadline);
  }
  return plan.ticket.rank == 0 ? connect_through(RendezvousServer(plan.ticket, deadline), plan, deadline)
                               : connect_through(RendezvousClient(plan.ticket, deadline), plan, deadline);
}

}  // namespace detail

RANKMESH_DECL AnyTransport join_job(const JobConfig& config) {
  const detail::JobPlan& plan = detail::plan_of(config);
  const detail::LogRankScope log_rank(config.rank());
  plan.reporter.send_joining();
  try {
    return detail::start_transport(plan);
  } catch (...) {
    plan.reporter.send_failure(detail::current_failure());
    throw;
  }
}

}  // namespace rankmesh
