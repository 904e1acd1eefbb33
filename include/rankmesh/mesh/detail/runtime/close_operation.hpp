// Closes a rank's mesh so that nothing it has sent is lost.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/group/group.hpp>
#include <rankmesh/mesh/detail/runtime/operation.hpp>

namespace rankmesh::detail {

/// Finishes the sends, says goodbye on each link, then waits for the transport. It does not wait for the peers' own
/// goodbyes.
class CloseOperation final : public Operation, private Driven {
 public:
  explicit CloseOperation(Group& world) : Operation(world.own_world_rank(), world.timeout), engine_(*world.engine) {
    engine_.protocol().stop(make_failure(Errc::closed, -1, "the communicator is closed"));
    engine_.drive(*this);
  }

 private:
  friend class Engine;

  bool advance() override {
    if (!said_goodbye_) {
      busy_peer_ = engine_.protocol().say_goodbye();
      said_goodbye_ = busy_peer_ < 0;
    }
    if (said_goodbye_ && engine_.protocol().close_transport()) {
      end(nullptr);
    }
    return done();
  }

  void end(const FailurePtr& failure) noexcept {
    drive_hook.unlink();
    finish(failure);
  }

  bool poll() { return advance(); }
  std::string describe() const override { return "close"; }
  int awaited_peer() const noexcept override { return busy_peer_; }
  void cancel() override { end(cancellation()); }
  void release() override { drive_hook.unlink(); }
  void expire(const FailurePtr& timeout) override { end(timeout); }

  // A transport need not wake the mesh when it has finished closing, so each reminder is a turn in which to ask.
  Clock::duration reminder() const noexcept override { return next_try_; }
  void remind(Clock::duration waited) override {
    next_try_ = waited + std::min<Clock::duration>(waited / 2, std::chrono::milliseconds(50));
  }

  Engine& engine_;
  int busy_peer_ = -1;
  bool said_goodbye_ = false;
  Clock::duration next_try_ = std::chrono::milliseconds(1);
};

inline asio::awaitable<void> close_mesh(GroupPtr group) {
  group->engine->finish_aborting();
  if (group->is_world && !group->engine->protocol().closed()) {
    CloseOperation closing(*group);
    if (!group->engine->complete_inline(closing)) {
      co_await group->engine->suspend(closing);
    }
    group->engine->events().detach();
    closing.check();
  }
}

}  // namespace rankmesh::detail
