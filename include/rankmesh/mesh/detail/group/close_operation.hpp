// Closes a rank's mesh so that nothing it has sent is lost.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

/// Finishes the sends, says goodbye on each link, then waits for the transport. It does not wait for the peers' own
/// goodbyes. It fails in the end if the final audit has found a mismatch.
class CloseOperation final : public EngineOperation {
 public:
  [[gnu::cold]] CloseOperation(Engine& engine, Clock::duration timeout)
      : EngineOperation(engine, timeout), engine_(engine) {
    set_site({});
    engine.shutdown().pass_blame_on();
    engine.protocol().stop(make_failure(Errc::closed, -1, "the communicator is closed"));
    engine.protocol().contexts().leave_all();
    engine.loop().drive(*this);
  }

  ~CloseOperation() override { engine_.events().detach(); }

  bool poll() override { return advance(); }

 private:
  [[gnu::cold]] bool advance() override {
    if (!said_goodbye_) {
      busy_peer_ = engine_.protocol().say_goodbye();
      said_goodbye_ = busy_peer_ < 0;
    }
    if (said_goodbye_) {
      engine_.protocol().read_summaries();
      if (engine_.protocol().close_transport()) {
        finish(engine_.protocol().contexts().final_audit().mismatch());
      }
    }
    return done();
  }

  std::string describe() const override { return "close"; }
  int awaited_peer() const noexcept override { return busy_peer_; }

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

}  // namespace rankmesh::detail
