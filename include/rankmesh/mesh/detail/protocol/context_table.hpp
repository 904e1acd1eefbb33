// One rank's open communicators. It decides which messages are wanted, and spreads failures to the other members.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/protocol/final_audit.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/mesh/detail/protocol/mailbox.hpp>

namespace rankmesh::detail {

class ContextTable {
 public:
  ContextTable(Links& links, Mailbox& mailbox) noexcept : links_(links), mailbox_(mailbox) {}

  /// Numbers `context`, counting from 0.
  void open(Context& context) {
    do {
      context.id = next_id_++;
    } while (!contexts_.emplace(context.id, &context).second);
  }

  void drop(Context& context) {
    contexts_.erase(context.id);
    latest_ = nullptr;
    mailbox_.discard_unmatched(context.id);
    final_audit_.leave(context);
  }

  /// Null if it has been dropped.
  Context* find(std::uint32_t id) noexcept {
    if (latest_ == nullptr || latest_->id != id) {
      const auto found = contexts_.find(id);
      latest_ = found == contexts_.end() ? nullptr : found->second;
    }
    return latest_;
  }

  /// The rank is closing.
  void leave_all() {
    final_audit_.begin_closing();
    for (const auto& [id, context] : contexts_) {
      final_audit_.leave(*context);
    }
  }

  const FinalAudit& final_audit() const noexcept { return final_audit_; }

  /// A context without members, in which no death or revocation ends a receive from any source.
  Context& nowhere() noexcept { return nowhere_; }

  /// Whether anyone can ever receive the message that `header` starts.
  bool wants(int source, const FrameHeader& header) {
    Context* context = find(header.context);
    if (context == nullptr || !header.is_collective()) {
      return context != nullptr && !context->revoked;
    }
    if (context->collective_log.has_started(header.tag)) {
      audit(*context, {source, header.tag, header.signature});
    }
    return !context->collective_log.has_failed(header.tag);
  }

  /// Enters a collective in the log, and checks it against what peers have already said and sent.
  void begin_collective(Context& context, CollectiveLog::Entry& entry) {
    context.collective_log.begin(entry);
    const auto differs = [&](const Arrival& arrival) { return arrival.header.signature != entry.signature; };
    if (const Arrival* odd =
            mailbox_.matcher().find_arrival_if({entry.number, context.id, Lane::collectives}, differs)) {
      audit(context, {odd->source, entry.number, odd->header.signature});
    } else if (const FailurePtr mismatch = context.collective_log.audit_deferred(links_.rank())) {
      fail_collectives(context, entry.number, mismatch);
    } else if (const FailurePtr death = links_.death_among(context)) {
      fail_collectives(context, entry.number, death);
    }
  }

  /// Fails collectives from `number` on, and tells the other members, so that none waits for this rank.
  [[gnu::cold, gnu::noinline]] void fail_collectives(Context& context, std::uint64_t number, const FailurePtr& cause) {
    record_failure(context, number, cause);
    if (!context.collective_log.take_announcement()) {
      return;
    }
    const Failure& first = *context.collective_log.failure();
    for (const Member& member : context.members) {
      if (member.world_rank != links_.rank()) {
        const int peer = first.blamed() < 0 || first.blamed() == member.world_rank ? links_.rank() : first.blamed();
        const FrameHeader notice{.kind = FrameKind::notice,
                                 .context = member.context,
                                 .tag = context.collective_log.failed_from(),
                                 .signature = {.type = peer == first.culprit ? 1U : 0U,
                                               .count = static_cast<std::uint64_t>(first.code),
                                               .root = peer}};
        links_[member.world_rank].outbox.send_control(
            notice, first.text_for_others.empty() ? first.text : first.text_for_others);
      }
    }
  }

  /// Has these members fail every operation on their communicator. This rank need not be one of them.
  [[gnu::cold, gnu::noinline]] void revoke(std::span<const Member> members, int culprit, std::string_view reason) {
    tell(members, {.kind = FrameKind::revocation, .signature = {.root = culprit}}, reason);
  }

  /// Fails every operation on a communicator of the program's, on this rank, now and later.
  [[gnu::cold]] void revoke_here(Context& context, const FailurePtr& cause) {
    fail_everything(context, cause);
    mailbox_.fail_matched_receives(context);
    links_.note_setback();
    fail_obstructed_receives();
  }

  /// Tells these members not to wait for anything more from this rank. What it has sent still arrives.
  [[gnu::cold, gnu::noinline]] void depart(std::span<const Member> members, std::string_view reason) {
    tell(members, {.kind = FrameKind::departure, .signature = {.root = links_.rank()}}, reason);
  }

  /// Acts on a revocation or a departure, which hold for every context of the attempt that they name.
  [[gnu::cold, gnu::noinline]] void on_withdrawal(const FrameHeader& header, std::string_view reason) {
    const FailurePtr cause = make_failure(Errc::cancelled, header.signature.root, std::string(reason));
    for (const auto& [id, context] : contexts_) {
      if (context->revoked || std::ranges::count(context->attempts, header.context) == 0) {
        continue;
      }
      if (header.kind == FrameKind::revocation) {
        fail_everything(*context, cause);
      } else if (std::ranges::count(context->members, cause->peer, &Member::world_rank) > 0 ||
                 context->members.empty()) {
        context->departures.push_back(cause);
      }
    }
    links_.note_setback();
    fail_obstructed_receives();
  }

  /// Ends each waiting receive that no message can satisfy any more.
  void fail_obstructed_receives() {
    mailbox_.matcher().for_each_receive([&](Receive& receive) {
      if (const FailurePtr obstacle = links_.obstacle_to(*receive.context, receive.source)) {
        receive.complete(obstacle);
      }
    });
  }

  void on_probe(int source, const FrameHeader& header) {
    Context* context = find(header.context);
    if (context == nullptr) {
      return;
    }
    const Claim claim{source, header.tag, header.signature};
    if (!context->collective_log.has_started(claim.number)) {
      context->collective_log.defer(claim);
    } else if (context->collective_log.find(claim.number) != nullptr) {
      audit(*context, claim);
    }
  }

  void on_notice(const FrameHeader& header, std::string_view reason) {
    if (Context* context = find(header.context)) {
      const auto code = static_cast<Errc>(header.signature.count);
      const int peer = header.signature.root;
      const bool is_culprit = header.signature.type == 1 && peer < links_.size();
      record_failure(*context, header.tag,
                     with_culprit(make_failure(code, peer, std::string(reason)), is_culprit ? peer : -1));
    }
  }

  void on_summary(int source, const FrameHeader& header, const LogSummary& summary) {
    final_audit_.on_summary(source, header.context, find(header.context), summary);
  }

 private:
  void tell(std::span<const Member> members, FrameHeader header, std::string_view reason) {
    for (const Member& member : members) {
      header.context = member.context;
      if (member.world_rank == links_.rank()) {
        on_withdrawal(header, reason);
      } else {
        links_[member.world_rank].outbox.send_control(header, reason);
      }
    }
  }

  void fail_everything(Context& context, const FailurePtr& cause) {
    context.revoked = cause;
    context.collective_log.fail(0, cause);
    mailbox_.discard_unmatched(context.id);
    for (const Member& member : context.members) {
      if (Link* link = links_.find(member.world_rank)) {
        link->outbox.fail_sends_of(context);
      }
    }
  }

  [[gnu::noinline]] void audit(Context& context, const Claim& claim) {
    if (const FailurePtr mismatch = context.collective_log.audit(links_.rank(), claim)) {
      fail_collectives(context, claim.number, mismatch);
    }
  }

  void record_failure(Context& context, std::uint64_t number, const FailurePtr& cause) {
    if (context.collective_log.has_failed(number)) {
      return;
    }
    context.collective_log.fail(number, cause);
    links_.note_setback();
    mailbox_.discard_unmatched(context.id, Lane::collectives, [&](std::uint64_t tag) { return tag >= number; });
  }

  Links& links_;
  Mailbox& mailbox_;
  FinalAudit final_audit_{links_};
  std::unordered_map<std::uint32_t, Context*> contexts_;
  Context nowhere_;
  Context* latest_ = nullptr;
  std::uint32_t next_id_ = 0;
};

}  // namespace rankmesh::detail
