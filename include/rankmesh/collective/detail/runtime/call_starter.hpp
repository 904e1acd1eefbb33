// Starts a group's collectives. One that is short often ends there and then, and otherwise it becomes a `Call`.
#pragma once

#include <algorithm>
#include <concepts>
#include <exception>
#include <memory>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/window/one_step.hpp>

namespace rankmesh::detail {

/// `steps(call, arguments...)` gives the task of a collective's algorithm. A null result means that it is done already.
class CallStarter {
 public:
  explicit CallStarter(CollectiveResources& resources) noexcept : resources_(resources) {}

  /// The window, if all members share it.
  Window* whole_window() const noexcept { return resources_.hosts ? nullptr : resources_.window.get(); }

  template <class... Arguments, std::invocable<Call&, Arguments&...> Steps>
  [[gnu::noinline]] OperationPtr begin(const Signature& signature, Steps steps, Arguments&&... arguments) {
    CollectiveLog::Entry entry{.signature = signature};
    enter_in_log(entry);
    return run(entry, steps, arguments...);
  }

  /// Tries `step` at once, in the whole window. Unless that ends the collective, `steps` go on from there.
  template <OneStep Step, class... Arguments, std::invocable<Call&, Arguments&...> Steps>
  [[gnu::flatten]] OperationPtr begin_with(const Step& step, const Signature& signature, Steps steps,
                                           Arguments&&... arguments) {
    Window& window = *resources_.window;
    Engine& engine = resources_.group.engine;
    window.expect_post();
    CollectiveLog::Entry entry{.signature = signature};
    enter_in_log(entry);
    if (window.is_unclaimed() && !resources_.group.context.collective_log.failure() && !engine.protocol().closed() &&
        engine.allows_short_way()) {
      try {
        if (try_one_step(window, engine.loop(), entry, step)) {
          return nullptr;
        }
      } catch (...) {
        return run(entry, fail_with, std::current_exception());
      }
    }
    return run(entry, steps, arguments...);
  }

  /// These two try a step first if there is a whole window, and what this rank has to post is short.
  template <class... Arguments>
  OperationPtr begin_if_short(const ShareStep& step, const Signature& signature, Arguments&&... steps) {
    const bool is_short = whole_window() != nullptr && step.plan.post_size <= Window::slot_bytes;
    return is_short ? begin_with(step, signature, steps...) : begin(signature, steps...);
  }

  template <class... Arguments>
  OperationPtr begin_dealing(Sharing sharing, Parts parts, Sinks sinks, const Signature& signature,
                             Arguments&&... steps) {
    if (const Window* window = whole_window()) {
      const DealtParts dealt(*window);
      if (std::ranges::none_of(parts, [&](ConstBytes part) { return dealt.is_sent(part); })) {
        const DealStep step{plan_for(sharing, resources_.group.rank, dealt.size_of_post(parts)), dealt, parts, sinks};
        return begin_with(step, signature, steps...);
      }
    }
    return begin(signature, steps...);
  }

 private:
  void enter_in_log(CollectiveLog::Entry& entry) const {
    EngineGroup& group = resources_.group;
    group.engine.protocol().contexts().begin_collective(group.context, entry);
  }

  template <class... Arguments, std::invocable<Call&, Arguments&...> Steps>
  [[gnu::noinline]] OperationPtr run(const CollectiveLog::Entry& entry, Steps steps, Arguments&&... arguments) {
    auto call = std::make_unique<Call>(resources_, entry);
    call->run(steps(*call, arguments...));
    return call;
  }

  static Task fail_with(Call& /*call*/, std::exception_ptr error) {
    std::rethrow_exception(error);
    co_return;
  }

  CollectiveResources& resources_;
};

}  // namespace rankmesh::detail
