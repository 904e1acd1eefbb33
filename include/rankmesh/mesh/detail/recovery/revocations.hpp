// Spreads the news that a communicator is revoked, so that it reaches every member even if the first one dies.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <set>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>

namespace rankmesh::detail {

/// Each rank passes it on to the members that are 1, 2, 4 and so on places after it, among those that it can reach.
class Revocations {
 public:
  explicit Revocations(Protocol& protocol) noexcept : protocol_(protocol) {}

  /// `origin` is a world rank. `tells_all` is for one that must not depend on ranks which are computing.
  void revoke(Context& context, int origin, bool tells_all) {
    if (!context.revoked) {
      tell_waiting_senders(context, origin);
      protocol_.contexts().revoke_here(
          context, make_failure(Errc::revoked, origin, concat("rank ", origin, " has revoked the communicator")));
    }
    std::erase_if(passed_on_, [&](std::uint32_t id) { return protocol_.contexts().find(id) == nullptr; });
    // It has no members while the call that makes it has yet to end here.
    if (!context.members.empty() && (passed_on_.insert(context.id).second || tells_all)) {
      pass_on(context, tells_all);
    }
  }

  /// For when a link has ended, since the rank at its end may not have done its share.
  void pass_all_on_again() {
    for (const std::uint32_t id : passed_on_) {
      if (const Context* context = protocol_.contexts().find(id)) {
        pass_on(*context, false);
      }
    }
  }

 private:
  void pass_on(const Context& context, bool tells_all) {
    Links& links = protocol_.links();
    const auto own = static_cast<std::size_t>(context.rank_of(links.rank()));
    std::size_t places = 0;
    for (std::size_t distance = 1; distance < context.members.size(); ++distance) {
      const Member& member = context.members[(own + distance) % context.members.size()];
      if (links.ending_of(member.world_rank) == Ending::none && (std::has_single_bit(++places) || tells_all)) {
        tell(member, context.revoked->peer);
      }
    }
  }

  /// Their offers are about to be declined, which would otherwise end those sends as if all were well.
  void tell_waiting_senders(const Context& context, int origin) {
    std::set<int> senders;
    protocol_.mailbox().matcher().for_each_arrival(context.id, Lane::messages, [&](const Arrival& arrival) {
      if (arrival.stage == Arrival::Stage::offered) {
        senders.insert(arrival.source);
      }
    });
    for (const Member& member : context.members) {
      if (senders.contains(member.world_rank)) {
        tell(member, origin);
      }
    }
  }

  void tell(const Member& member, int origin) {
    protocol_.links()[member.world_rank].outbox.send_control(
        {.kind = FrameKind::group_revocation, .context = member.context, .signature = {.root = origin}});
  }

  Protocol& protocol_;
  std::set<std::uint32_t> passed_on_;
};

}  // namespace rankmesh::detail
