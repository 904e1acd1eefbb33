// Says what this rank's program waits for, and whether anything but another rank could end that.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/hangs/near_misses.hpp>
#include <rankmesh/mesh/detail/hangs/own_waits.hpp>
#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/runtime/alarms.hpp>
#include <rankmesh/mesh/detail/runtime/driven_operations.hpp>
#include <rankmesh/mesh/detail/runtime/spin_policy.hpp>
#include <rankmesh/mesh/detail/runtime/waiters.hpp>
#include <rankmesh/util/detail/override.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>

namespace rankmesh::detail {

class WaitingRank final : public OwnWaits {
 public:
  /// The parts of the progress loop that it looks at.
  struct Parts {
    Protocol& protocol;
    Wakeup& wakeup;
    Alarms& alarms;
    Waiters& waiters;
    const DrivenOperations& driven;
    const SpinPolicy& spin_policy;
  };

  explicit WaitingRank(const Parts& parts) noexcept : rank_(parts) {}

  /// While the result lives, a plain function waits for `operation`, and the library runs the event loop.
  Override<EngineOperation*> blocked_on(EngineOperation& operation) noexcept { return {blocked_on_, &operation}; }

  std::uint64_t program_steps() const noexcept override {
    return rank_.spin_policy.operations() + rank_.waiters.resumptions();
  }

  std::uint64_t steps() const noexcept override {
    return program_steps() + rank_.driven.steps() + rank_.protocol.mailbox().answers() +
           rank_.protocol.links().setbacks();
  }

  /// One of the operations that the program waits for, or null.
  const EngineOperation* any_awaited() const noexcept {
    const bool is_direct = blocked_on_ != nullptr && blocked_on_->traits().needs_polling;
    return is_direct ? blocked_on_ : rank_.waiters.first_awaited();
  }

  /// Calls `visit(whole, part)` for each operation that the program awaits, by itself or as one of some requests.
  template <std::invocable<const EngineOperation&, const EngineOperation&> Visit>
  void for_each_awaited(Visit visit) const {
    for (const EngineOperation* whole : awaited()) {
      for (const EngineOperation* part : parts_of(*whole)) {
        if (part->traits().needs_polling) {
          visit(*whole, *part);
        }
      }
    }
  }

  [[gnu::cold]] WaitState state() override {
    WaitState state;
    state.steps = steps();
    std::set<Wait> waits;
    for (EngineOperation* operation : awaited()) {
      waits.insert(wait_of(*operation));
    }
    waits.erase(Wait());
    state.waits.assign(waits.begin(), waits.end());
    add_entanglements(state);
    return state;
  }

  [[gnu::cold]] std::optional<WaitReport> detailed_report() override {
    const std::optional<Doubt> doubt = find_doubt();
    if (!doubt) {
      return std::nullopt;
    }
    WaitReport report = describe_operations();
    report.state = state();
    report.doubt = *doubt;
    return report;
  }

  /// A report that has only the operations.
  [[gnu::cold]] WaitReport describe_operations() const {
    constexpr std::size_t most_shown = 4;
    WaitReport report;
    for (EngineOperation* whole : awaited()) {
      for (const EngineOperation* operation : parts_of(*whole)) {
        if (report.operations.size() < most_shown && !need_of(*operation).empty()) {
          report.operations.push_back(describe(*operation));
        } else if (report.operations.size() == most_shown) {
          ++report.operations_left_out;
        }
      }
    }
    return report;
  }

  /// Requests that were awaited go on running.
  [[gnu::cold]] void fail_with_deadlock(const std::string& text) override {
    const std::string first_line = text.substr(0, text.find('\n'));
    for (EngineOperation* operation : awaited()) {
      const std::vector<const EngineOperation*> parts = parts_of(*operation);
      const auto first =
          std::ranges::find_if(parts, [&](const EngineOperation* part) { return !need_of(*part).empty(); });
      if (!operation->done() && first != parts.end()) {
        operation->set_site((*first)->site());
        operation->expire(make_failure(Errc::deadlock, (*first)->awaited_peer(), text, first_line));
      }
    }
  }

 private:
  std::vector<EngineOperation*> awaited() const {
    std::vector<EngineOperation*> operations = rank_.waiters.awaited();
    if (blocked_on_ != nullptr && !blocked_on_->done()) {
      operations.push_back(blocked_on_);
    }
    return operations;
  }

  /// The requests that it still waits for, or else itself.
  static std::vector<const EngineOperation*> parts_of(const EngineOperation& operation) {
    AwaitedRequests* const requests = operation.dependence().requests;
    if (requests == nullptr) {
      return {&operation};
    }
    std::vector<const EngineOperation*> parts;
    for (const RequestState& request : requests->list) {
      if (Operation* running = request.running(); running != nullptr && &running->mesh() == &operation.mesh()) {
        parts.push_back(&EngineOperation::of(*running));
      }
    }
    return parts;
  }

  Need need_of(const EngineOperation& operation) const {
    return ranks_awaited(operation.awaited_peer(), operation.dependence().context, rank_.protocol.links());
  }

  /// Empty if it cannot be the first to end, as when it waits for a coroutine, which has waits of its own.
  Wait wait_of(const EngineOperation& operation) const {
    std::set<Need> needs;
    for (const EngineOperation* part : parts_of(operation)) {
      needs.insert(need_of(*part));
    }
    const AwaitedRequests* const requests = operation.dependence().requests;
    if (requests != nullptr && requests->until == AwaitedRequests::Until::any_done) {
      std::set<int> any;
      std::ranges::for_each(needs, [&](const Need& need) { any.insert(need.begin(), need.end()); });
      needs = {Need(any.begin(), any.end())};
    }
    return needs.contains(Need()) ? Wait() : Wait(needs.begin(), needs.end());
  }

  /// Even a request that nobody awaits counts here, since its progress may let another rank go on.
  void add_entanglements(WaitState& state) const {
    Links& links = rank_.protocol.links();
    std::set<const Context*> collectives;
    std::set<int> entangled;
    std::set<int> busy_with;
    rank_.alarms.for_each([&](const EngineOperation& operation) {
      const Dependence dependence = operation.dependence();
      if (dependence.is_collective && collectives.insert(dependence.context).second) {
        std::ranges::copy(ranks_awaited(-1, dependence.context, links), std::inserter(entangled, entangled.end()));
      }
      entangled.insert(dependence.other_peer);
      busy_with.insert(dependence.is_unaudited ? operation.awaited_peer() : -1);
    });
    for (int peer = 0; peer < links.size(); ++peer) {
      const Link* const link = links.find(peer);
      if (rank_.protocol.mailbox().is_filling_from(peer) || (link != nullptr && link->outbox.has_bulk())) {
        busy_with.insert(peer);
      }
    }
    state.entangled.assign(entangled.upper_bound(-1), entangled.end());
    state.busy_with.assign(busy_with.upper_bound(-1), busy_with.end());
  }

  AwaitedOperation describe(const EngineOperation& operation) const {
    AwaitedOperation described{operation.describe() + at_site(operation.site()), operation.awaited_peer(), {}};
    if (const std::optional<MatchKey> key = operation.dependence().wanted) {
      described.near_misses = near_misses(rank_.protocol.mailbox().matcher(), *key, described.peer);
    }
    return described;
  }

  /// Nothing if it cannot tell in this turn.
  std::optional<Doubt> find_doubt() const {
    bool has_timeout = false;
    rank_.alarms.for_each([&](const EngineOperation& operation) {
      const Context* const context = operation.dependence().context;
      has_timeout = has_timeout || operation.traits().has_time_limit || (context != nullptr && context->has_time_limit);
    });
    if (has_timeout) {
      return Doubt::timeout;
    }
    if (blocked_on_ == nullptr) {
      return Doubt::own_event_loop;
    }
    if (!LibraryThreads::are_all_others()) {
      return Doubt::thread;
    }
    const std::optional<bool> has_other_work = rank_.wakeup.finds_other_work();
    return has_other_work ? std::optional(*has_other_work ? Doubt::asio_work : Doubt::none) : std::nullopt;
  }

  Parts rank_;
  EngineOperation* blocked_on_ = nullptr;
};

}  // namespace rankmesh::detail
