// A communicator on the engine's side: its tag space and members, and the operations that it makes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/group/close_operation.hpp>
#include <rankmesh/mesh/detail/group/probe.hpp>
#include <rankmesh/mesh/detail/group/short_receive.hpp>
#include <rankmesh/mesh/detail/group/transfer.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

class EngineGroup final : public Group {
 public:
  /// Every group is one.
  static EngineGroup& of(Group& group) noexcept { return static_cast<EngineGroup&>(group); }

  /// Opens the tag space at once, since messages may come before the members are known.
  EngineGroup(std::shared_ptr<Mesh> shared_mesh, Clock::duration first_timeout)
      : Group(std::move(shared_mesh), first_timeout), engine(Engine::of(*mesh)) {
    engine.protocol().contexts().open(context);
  }

  ~EngineGroup() override {
    last_pause.emplace(engine);
    engine.protocol().contexts().drop(context);
    if (is_world) {
      engine.shutdown().on_world_destroyed();
    }
  }

  /// A group without members yet, which has this one's timeout and ends with the same farm tasks.
  std::shared_ptr<EngineGroup> open_child() const {
    auto child = std::make_shared<EngineGroup>(mesh, timeout);
    child->context.attempts = context.attempts;
    child->context.has_time_limit = context.has_time_limit;
    return child;
  }

  /// The placement is null while the ranks have yet to tell each other where they are.
  void set_members(std::vector<Member> members, std::shared_ptr<const Placement> shared_placement) {
    context.members = std::move(members);
    rank = context.rank_of(own_world_rank);
    size = static_cast<int>(context.members.size());
    placement = std::move(shared_placement);
    if (placement != nullptr) {
      const auto is_local = [&](const Member& member) {
        return placement->hosts[static_cast<std::size_t>(member.world_rank)] ==
               placement->hosts[static_cast<std::size_t>(own_world_rank)];
      };
      local_rank = static_cast<int>(std::count_if(context.members.begin(), context.members.begin() + rank, is_local));
      local_size = static_cast<int>(std::ranges::count_if(context.members, is_local));
    }
  }

  int world_rank(int member) const noexcept override { return context.member(member).world_rank; }

  void expect_send(int peer) const override {
    if (peer >= 0 && peer < size && peer != rank && !engine.protocol().closed()) {
      engine.protocol().links()[world_rank(peer)].outbox.expect_message();
    }
  }

  /// Most messages are short, and leave at once. They then need no operation.
  [[gnu::flatten]] OperationPtr send(int peer, Source& source, Tag tag) override {
    const std::size_t written = engine.allows_short_way() ? write_at_once(peer, source.payload, tag) : 0;
    if (written < frame_size(source.payload.body())) {
      return send_by_transfer(peer, source, tag, written);
    }
    if (engine.is_starting_request()) {
      source.free_value();
    }
    return nullptr;
  }

  [[gnu::flatten]] OperationPtr receive(Reception& reception) override {
    check_peer(reception.peer.value_or(no_peer), reception.call);
    if (can_end_at_once(reception) && short_receiver_.receive(reception)) {
      return nullptr;
    }
    return receive_by_transfer(reception);
  }

  [[gnu::flatten]] OperationPtr exchange(int to, Source& source, Reception& reception) override {
    check_peer(reception.peer.value_or(no_peer), reception.call);
    check_peer(to, reception.call);
    const std::size_t written = can_end_at_once(reception) ? write_at_once(to, source.payload, reception.tag) : 0;
    if (written == frame_size(source.payload.body()) && short_receiver_.receive(reception)) {
      return nullptr;
    }
    return exchange_by_transfer(to, source, written, reception);
  }

  OperationPtr probe(const ProbeOptions& wanted, bool waits, std::optional<MessageInfo>& found) override {
    check_peer(wanted.source.value_or(no_peer), waits ? "probe" : "try_probe");
    return std::make_unique<Probe>(engine, context, timeout, wanted, waits, found);
  }

  [[gnu::cold]] void revoke(Site site) override {
    check_recoverable("revoke", site);
    revoke_for_all(true);
  }

  /// Unless it `tells_all` itself, the members pass the news on, which takes fewer frames.
  [[gnu::cold]] void revoke_for_all(bool tells_all) {
    if (!engine.protocol().closed()) {
      engine.recovery().revocations().revoke(context, own_world_rank, tells_all);
      engine.wakeup().rouse();
    }
  }

  [[gnu::cold]] void check_recoverable(std::string_view call, Site site) const {
    if (!context.attempts.empty()) {
      reject_at(site, call, "the communicator is a farm task's, and the farm runs a task again that has lost a rank");
    }
  }

  [[gnu::cold]] std::vector<int> lost_ranks() override {
    if (!engine.protocol().closed()) {
      engine.transport().arm();  // which is when a transport looks for deaths
      engine.loop().poll_all();
      engine.wakeup().rouse();
    }
    std::vector<int> lost;
    for (int member = 0; member < size; ++member) {
      if (engine.protocol().links().is_lost(world_rank(member))) {
        lost.push_back(member);
      }
    }
    return lost;
  }

  [[gnu::cold]] OperationPtr close() override {
    calls.check_unguarded("close");
    engine.shutdown().finish_failing();
    return is_world && !engine.protocol().closed() ? std::make_unique<CloseOperation>(engine, timeout) : nullptr;
  }

  Engine& engine;
  Context context;
  bool is_world = false;

 private:
  /// Gives how much of the frame has left.
  std::size_t write_at_once(int peer, const Payload& payload, Tag tag) {
    if (peer < 0 || peer >= size || context.revoked) {
      return 0;
    }
    const Member& to = context.member(peer);
    FrameHeader header{.context = to.context, .tag = tag.value(), .signature = Transfer::signature_of(payload)};
    return engine.protocol().write_at_once(to.world_rank, header, payload.body());
  }

  /// A request that is dropped must be able to put its message back, so it needs an operation. So does a time limit.
  bool can_end_at_once(const Reception& reception) const noexcept {
    return !reception.needs_decoding && !reception.patience && !engine.is_starting_request() &&
           engine.allows_short_way();
  }

  [[gnu::noinline]] OperationPtr send_by_transfer(int peer, Source& source, Tag tag, std::size_t written) {
    check_peer(peer, "send");
    auto transfer = make_transfer("send", tag, peer, written);
    transfer->send(peer, source, written, true);
    transfer->all_started();
    return transfer;
  }

  [[gnu::flatten, gnu::noinline]] OperationPtr receive_by_transfer(Reception& reception) {
    auto transfer = std::make_unique<Transfer>(engine, context, timeout, reception.call, reception.tag);
    transfer->receive(reception);
    transfer->all_started();
    return transfer;
  }

  [[gnu::noinline]] OperationPtr exchange_by_transfer(int to, Source& source, std::size_t written,
                                                      Reception& reception) {
    auto transfer = make_transfer(reception.call, reception.tag, to, written);
    if (to == rank) {
      transfer->receive(reception);  // first, so that the message goes straight to it
      transfer->send(to, source, written, false);
    } else {
      transfer->send(to, source, written, false);
      transfer->receive(reception);
    }
    transfer->all_started();
    return transfer;
  }

  /// For a send of which `written` bytes have left. Nothing can follow half a frame, so without memory its link fails.
  std::unique_ptr<Transfer> make_transfer(const char* call, Tag tag, int peer, std::size_t written) {
    try {
      return std::make_unique<Transfer>(engine, context, timeout, call, tag);
    } catch (const std::bad_alloc&) {
      if (written > 0) {
        engine.protocol().sever(world_rank(peer), "there was no memory to finish a send");
      }
      throw;
    }
  }

  void check_peer(int peer, const char* call) const {
    if ((peer < 0 || peer >= size) && peer != no_peer) [[unlikely]] {
      check_rank(peer, call, "rank");
    }
  }

  ShortReceiver short_receiver_{engine, context};
};

}  // namespace rankmesh::detail
