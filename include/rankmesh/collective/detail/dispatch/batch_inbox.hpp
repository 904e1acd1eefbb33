// Receives batches from whichever ranks have sent some.
//
// It posts a receive only for a batch that the mailbox has seen. So what the program has no time for stays within the
// mesh's own budget, and holds up its sender.
#pragma once

#include <concepts>

#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

/// Each rank's batches are given in the order in which it sent them. One that is slow to come holds up no other rank's.
class BatchInbox {
 public:
  BatchInbox(EngineGroup& group, Messenger& messenger) noexcept : group_(group), messenger_(messenger) {}
  BatchInbox(const BatchInbox&) = delete;

  ~BatchInbox() {
    for (Slot& slot : filling_) {
      messenger_.withdraw(slot.receive);
    }
  }

  bool empty() const noexcept { return filling_.empty(); }
  /// A world rank whose batch is on its way, or -1.
  int awaited_peer() const noexcept { return empty() ? -1 : filling_.front()->receive.source; }

  /// Calls `visit(source, batch)` for the next batch that is whole, among the messages with `key` that `admits` lets
  /// in. False if there is none.
  template <std::predicate<const Arrival&> Admits, std::invocable<int, ConstBytes> Visit>
  bool take(const MatchKey& key, Admits admits, Visit visit) {
    const auto can_begin = [&](const Arrival& arrival) { return !is_filling_from(arrival.source) && admits(arrival); };
    Slot* slot = first_over();
    while (slot == nullptr) {
      const Arrival* const arrival = messenger_.protocol().mailbox().matcher().find_arrival_if(key, can_begin);
      if (arrival == nullptr) {
        return false;
      }
      Slot& begun = slots_.take();
      filling_.push_back(begun);
      messenger_.start(begun.receive, group_.context, key, arrival->source, begun.sink);
      slot = begun.receive.in_progress() ? nullptr : &begun;
    }
    slot->hook.unlink();
    if (slot->receive.match.sequence != 0) {  // otherwise the messenger's listener has heard why not
      visit(group_.context.rank_of(slot->receive.source), slot->sink.buffer.bytes());
    }
    slot->sink.buffer.trim(mebibyte);
    slots_.give_back(*slot);
    return true;
  }

 private:
  struct Slot {
    BufferSink sink;
    Receive receive;
    ListHook<Slot> hook;
  };

  bool is_filling_from(int source) noexcept {
    for (const Slot& slot : filling_) {
      if (slot.receive.source == source) {
        return true;
      }
    }
    return false;
  }

  Slot* first_over() noexcept {
    for (Slot& slot : filling_) {
      if (!slot.receive.in_progress()) {
        return &slot;
      }
    }
    return nullptr;
  }

  EngineGroup& group_;
  Messenger& messenger_;
  Pool<Slot> slots_;
  IntrusiveList<Slot, &Slot::hook> filling_;
};

}  // namespace rankmesh::detail
