// The engine's side of a dispatcher: its life among the group's others, and the work that its operations do.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/dispatch/batch_exchange.hpp>
#include <rankmesh/collective/detail/runtime/side_work.hpp>
#include <rankmesh/collective/detail/window/window.hpp>
#include <rankmesh/util/detail/exceptions.hpp>
#include <rankmesh/util/detail/override.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class EngineDispatch final : public Dispatch, public SideWork, public std::enable_shared_from_this<EngineDispatch> {
 public:
  enum class Activity { none, flushing, finishing };

  /// Every dispatch is one.
  static EngineDispatch& of(Dispatch& dispatch) noexcept { return static_cast<EngineDispatch&>(dispatch); }

  [[gnu::cold]] EngineDispatch(GroupPtr group, std::uint64_t type, std::unique_ptr<BatchHandler> handler, Site site)
      : owner_(std::move(group)),
        group_(EngineGroup::of(*owner_)),
        family_(group_.attachments.get<Family>()),
        signature_{.type = type, .root = ++family_.made, .call = CallKind::dispatcher_finish},
        site_(site),
        handler_(std::move(handler)),
        exchange_(group_, signature_.root, type, *handler_, failure) {
    family_.living.push_back(this);
    post_into(current_outbox().rooms());
    discard_orphans();
  }

  EngineGroup& group() const noexcept { return group_; }
  /// That of its `finish`, with its number for a root.
  const Signature& signature() const noexcept { return signature_; }
  const BatchCounts& counts() const noexcept { return exchange_.counts(); }
  bool is_congested() noexcept { return exchange_.is_congested(); }

  /// Met while this rank has nothing to send or handle, until another batch comes.
  Watch idleness() const noexcept { return {&is_idle_, 1, group_.own_world_rank}; }

  /// An operation begins, and will call `stop`.
  void begin(Activity activity, std::string_view call) {
    if (activity_ != Activity::none || family_.is_serving) {
      group_.reject(call, family_.is_serving ? "a handler cannot call it"
                                             : "another flush or finish of this Dispatcher is still under way");
    }
    activity_ = activity;
    is_idle_.store(0, std::memory_order_relaxed);
    exchange_.trace().set_site(group_.calls.latest_site());
    post_into(current_outbox().rooms());
  }

  /// It also serves the group's other dispatchers, or a rank that floods one of them could wait for this rank for ever.
  bool advance() override {
    is_idle_.store(0, std::memory_order_relaxed);
    if (family_.is_serving || group_.calls.is_guarded()) {
      return false;  // a handler runs neither within another, nor in the background
    }
    const Override serving(family_.is_serving, true);
    bool moved = serve();
    for (std::size_t index = 0; index < family_.living.size() && !failure; ++index) {
      if (family_.living[index]->activity_ == Activity::none) {
        const std::shared_ptr<EngineDispatch> other = family_.living[index]->shared_from_this();
        moved = other->serve() || moved;
        failure = other->failure;
        thrown = std::exchange(other->thrown, nullptr);
      }
    }
    is_idle_.store(exchange_.is_idle() ? 1 : 0, std::memory_order_relaxed);
    return moved;
  }

  int awaited_peer() noexcept override { return exchange_.awaited_peer(); }

  void stop(bool succeeded) noexcept override {
    if (std::exchange(activity_, Activity::none) == Activity::finishing && succeeded) {
      exchange_.end_round();
      ++family_.epoch;
    }
    thrown = nullptr;
    post_into(current_outbox().rooms());
  }

  [[gnu::cold]] void drop() noexcept override {
    std::erase(family_.living, this);
    const bool had_batches = discard_orphans();
    const bool is_in_round = had_batches || activity_ != Activity::none || !exchange_.is_idle() || counts().sent > 0;
    const std::string text = concat("rank ", group_.own_world_rank, " destroyed the Dispatcher", at_site(site_));
    if (is_in_round && std::uncaught_exceptions() == 0 && !group_.context.collective_log.failure()) {
      log_message(LogLevel::warning, concat(text, " before a finish() had ended, so values may be lost"));
    }
    failure = make_failure(Errc::cancelled, group_.own_world_rank, concat(text, " while it was needed"));
  }

 private:
  /// The dispatchers of one group.
  struct Family {
    std::vector<EngineDispatch*> living;
    int made = 0;
    std::uint64_t epoch = 0;
    bool is_serving = false;
  };

  /// Where a value goes that is posted now.
  BatchOutbox& current_outbox() noexcept {
    return is_handling_ ? exchange_.handler_outbox() : exchange_.program_outbox(activity_ == Activity::finishing);
  }

  BatchRoom* make_room(int peer, std::size_t size, Site site) override {
    if (peer == no_peer) {
      return nullptr;
    }
    if (peer < 0 || peer >= group_.size) {
      group_.reject_at(site, "Dispatcher::post", group_.out_of_range(peer, "rank"));
    }
    return &current_outbox().open_batch(peer, size);
  }

  void set_handling(bool is_handling) noexcept {
    is_handling_ = is_handling;
    post_into(current_outbox().rooms());
  }

  /// What the program has posted sets out only in the dispatcher's own operations.
  bool serve() {
    const bool is_own = activity_ != Activity::none;
    bool moved = is_own && !failure && exchange_.send(Poster::program, family_.epoch);
    set_handling(true);
    try {
      moved = handle_batches(is_own) || moved;
    } catch (...) {
      thrown = std::current_exception();
      failure = make_failure(Errc::cancelled, group_.own_world_rank,
                             concat("rank ", group_.own_world_rank, " threw in the handler of its Dispatcher",
                                    at_site(site_), ": ", describe_exception(thrown)));
    }
    set_handling(false);
    return (!failure && exchange_.send(Poster::handler, family_.epoch)) || moved;
  }

  /// Nothing new comes meanwhile, except what the handler posts to this rank. The rest of that is for the next step.
  bool handle_batches(bool is_own) {
    bool moved = false;
    while (exchange_.handle_next(Poster::handler, family_.epoch) ||
           exchange_.handle_next(Poster::program, family_.epoch) || (is_own && exchange_.handle_own(Poster::program))) {
      moved = true;
    }
    return exchange_.handle_own(Poster::handler) || moved;
  }

  /// Drops the batches that have come for dispatchers that are gone; true if any was for this one.
  bool discard_orphans() {
    bool any_was_own = false;
    group_.engine.protocol().mailbox().discard_unmatched(group_.context.id, Lane::farm, [&](std::uint64_t tag) {
      const int number = BatchTag::dispatcher_in(tag);
      const auto has_number = [&](const EngineDispatch* living) { return living->signature_.root == number; };
      any_was_own = any_was_own || number == signature_.root;
      return number > 0 && number <= family_.made && std::ranges::none_of(family_.living, has_number);
    });
    return any_was_own;
  }

  GroupPtr owner_;
  EngineGroup& group_;
  Family& family_;
  Signature signature_;
  Site site_;
  std::unique_ptr<BatchHandler> handler_;
  BatchExchange exchange_;
  Activity activity_ = Activity::none;
  bool is_handling_ = false;
  std::atomic<std::uint64_t> is_idle_ = 0;
};

}  // namespace rankmesh::detail
