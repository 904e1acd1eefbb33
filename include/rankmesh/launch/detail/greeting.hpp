// Has the ranks of a new job greet each other: where each is, and what it will buffer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/allgather.hpp>
#include <rankmesh/collective/detail/engine_collectives.hpp>
#include <rankmesh/launch/detail/environment/host.hpp>
#include <rankmesh/trace/detail/start.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/util/hash64bits.hpp>

namespace rankmesh::detail {

/// What the ranks tell each other before anything else.
struct Greeting {
  std::uint32_t version;
  std::uint64_t buffer_bytes;
  HostFacts host;
  int first_in_shared_memory;  // the lowest rank with which this one shares a window, or -1
  AreaId area;                 // of its window, for the communicator of all ranks
  bool reads_neighbours;
  bool traced;
  std::uint64_t job;  // rank 0's tells the ranks of this job from others on a host
};

[[gnu::cold]] inline int first_in_shared_memory(AnyTransport& transport) {
  for (int peer = 0; peer < transport.size(); ++peer) {
    if (!transport.window(peer).empty()) {
      return peer;
    }
  }
  return -1;
}

[[gnu::cold]] inline bool reads_neighbours(AnyTransport& transport) {
  const PeerMemory* memory = transport.peer_memory();
  for (int peer = 0; memory != nullptr && peer < transport.size(); ++peer) {
    if (peer != transport.rank() && !transport.window(peer).empty() && !memory->can_read(peer)) {
      return false;
    }
  }
  return memory != nullptr;
}

[[gnu::cold]] inline int count_rivals(const HostFacts& host, std::span<const Greeting> greetings) {
  const auto is_rival = [&](const Greeting& greeting) { return host.competes_with(greeting.host); };
  return static_cast<int>(std::ranges::count_if(greetings, is_rival));
}

[[gnu::cold]] inline bool is_short_of_quota(const HostFacts& host, const std::vector<Greeting>& greetings) {
  const auto shares_quota = [&](const Greeting& greeting) { return host.shares_quota_with(greeting.host); };
  const auto sharers = static_cast<std::size_t>(std::ranges::count_if(greetings, shares_quota));
  return host.quota.cores < static_cast<double>(std::min(sharers, host.cores.size()));
}

[[gnu::cold]] inline bool has_own_core(const HostFacts& host, const std::vector<Greeting>& greetings) {
  return std::cmp_less_equal(count_rivals(host, greetings), host.cores.size()) && !is_short_of_quota(host, greetings);
}

[[gnu::cold]] inline Placement place_ranks(const std::vector<Greeting>& greetings) {
  Placement placement;
  placement.cores = greetings.front().host.usable_cores();
  placement.crowded = !has_own_core(greetings.front().host, greetings);
  placement.single_copy = std::ranges::all_of(greetings, &Greeting::reads_neighbours);
  std::map<std::pair<std::string_view, std::uint64_t>, int> hosts;
  for (const Greeting& greeting : greetings) {
    const auto rank = static_cast<int>(placement.hosts.size());
    const int host = hosts.try_emplace({greeting.host.kernel, greeting.host.network}, rank).first->second;
    placement.hosts.push_back(host);
    placement.host_groups.push_back(greeting.first_in_shared_memory >= 0 ? greeting.first_in_shared_memory : host);
  }
  return placement;
}

/// A group of all ranks. Every rank opens the first ones in the same order, so all give it the same number.
[[gnu::cold]] inline std::shared_ptr<EngineGroup> open_whole_group(const std::shared_ptr<Engine>& engine,
                                                                   Clock::duration timeout) {
  auto group = std::make_shared<EngineGroup>(engine, timeout);
  std::vector<Member> members(static_cast<std::size_t>(engine->protocol().links().size()));
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    members[rank] = {static_cast<int>(rank), group->context.id};
  }
  group->set_members(std::move(members), nullptr);
  return group;
}

[[gnu::cold]] inline void apply_greetings(EngineGroup& world, AreaPool::Lease lease,
                                          const std::vector<Greeting>& greetings) {
  Links& links = world.engine.protocol().links();
  const HostFacts& here = greetings[static_cast<std::size_t>(world.rank)].host;
  std::vector<AreaId> areas;
  for (const Greeting& greeting : greetings) {
    const auto peer = static_cast<int>(areas.size());
    if (greeting.version != wire_version) {
      world.reject("connect", concat("rank ", peer, " has wire version ", greeting.version, ", not ", wire_version),
                   Errc::protocol);
    }
    links.raise_credit_limit(peer, credit_per_peer(greeting.buffer_bytes, world.size));
    areas.push_back(greeting.area);
  }
  if (has_own_core(here, greetings)) {
    world.engine.loop().spin_policy().assign_core(
        count_rivals(here, std::span(greetings).first(static_cast<std::size_t>(world.rank))));
  } else {
    links.outboxes().least_lent = least_crowded_loan_bytes;
  }
  if (is_short_of_quota(here, greetings)) {
    world.engine.loop().spin_policy().ration_polling();
  }
  world.engine.status().job = greetings.front().job;
  world.set_members(world.context.members, std::make_shared<const Placement>(place_ranks(greetings)));
  EngineCollectives::attach_to(world, std::move(lease), areas);
}

/// Gives the group of all ranks.
inline asio::awaitable<GroupPtr> greet_world(std::shared_ptr<Engine> engine, MeshSettings settings, HostFacts host) {
  const std::shared_ptr<EngineGroup> world = open_whole_group(engine, settings.timeout);
  world->is_world = true;
  // The greeting has a group to itself, so that the user's collectives count from 1.
  const std::shared_ptr<EngineGroup> lobby = open_whole_group(engine, settings.startup_timeout);
  const auto areas = std::make_shared<AreaPool>(engine->protocol().links());
  EngineCollectives::attach_to(*lobby, AreaPool::Lease(*areas, false), {});
  AreaPool::Lease lease(*areas);
  const Greeting mine{wire_version,
                      settings.buffer_bytes,
                      std::move(host),
                      first_in_shared_memory(engine->transport()),
                      lease.id(),
                      reads_neighbours(engine->transport()),
                      trace_folder_setting().has_value(),
                      hash64bits(random_text())};
  const std::vector<Greeting> greetings = co_await allgather_value<const Greeting&>({}, lobby, mine, CallKind::connect);
  apply_greetings(*world, std::move(lease), greetings);
  if (std::ranges::any_of(greetings, &Greeting::traced)) {
    co_await start_tracing(lobby);
  }
  co_return world;
}

}  // namespace rankmesh::detail
