// What a `JobConfig` holds: all that one rank needs to join its job.
#pragma once

#include <functional>
#include <string>

#include <rankmesh/launch/detail/rank_report.hpp>
#include <rankmesh/launch/detail/rendezvous/ticket.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh::detail {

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

}  // namespace rankmesh::detail
