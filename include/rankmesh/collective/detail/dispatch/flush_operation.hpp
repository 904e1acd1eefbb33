// A dispatcher's flush: serves it at least once, and then until its queues are within their budget.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <rankmesh/collective/detail/dispatch/engine_dispatch.hpp>

namespace rankmesh::detail {

/// It loses nothing if it is cancelled or times out. Any other failure fails the group's collectives, on every rank.
class FlushOperation final : public EngineOperation {
 public:
  explicit FlushOperation(EngineDispatch& dispatch)
      : EngineOperation(dispatch.group().engine, dispatch.group().timeout),
        dispatch_(dispatch),
        group_(dispatch.group()),
        trace_(group_.engine.events()) {
    dispatch.begin(EngineDispatch::Activity::flushing, name);
    try {
      group_.engine.loop().poll_all();
      advance();
    } catch (...) {
      dispatch.stop(false);
      throw;
    }
    if (!done()) {
      group_.engine.loop().drive(*this);
    }
  }

  ~FlushOperation() override { release(); }

 private:
  static constexpr std::string_view name = "Dispatcher::flush";

  Protocol& protocol() const noexcept { return group_.engine.protocol(); }

  bool poll() override {
    const bool moved = protocol().poll_all();
    return advance() || moved;
  }

  bool advance() override {
    if (done()) {
      return false;
    }
    if (const FailurePtr cause = obstacle()) {
      fail(cause);
      return true;
    }
    const bool moved = dispatch_.advance();
    if (dispatch_.failure) {
      thrown_ = dispatch_.thrown;
      fail(dispatch_.failure);
    } else if (!dispatch_.is_congested()) {
      end(nullptr);
    }
    return moved || done();
  }

  /// Why the round can never be finished, or null.
  FailurePtr obstacle() const noexcept {
    const FailurePtr& earlier = protocol().closed() ? protocol().closed() : group_.context.collective_log.failure();
    return earlier ? earlier : protocol().links().death_among(group_.context);
  }

  [[gnu::cold]] void fail(const FailurePtr& cause) {
    protocol().contexts().fail_collectives(group_.context, group_.context.collective_log.latest_number() + 1, cause);
    end(cause);
  }

  void end(const FailurePtr& failure) noexcept {
    if (!done()) {
      dispatch_.stop(!failure);
      finish(failure);
    }
  }

  void expire(const FailurePtr& cause) override { end(cause); }

  void release() override {
    if (!done()) {
      end(cancellation());
    }
  }

  [[gnu::cold]] void throw_failure() const override {
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    EngineOperation::throw_failure();
  }

  std::string describe() const override { return std::string(name); }
  int awaited_peer() const noexcept override { return dispatch_.awaited_peer(); }
  Dependence dependence() const noexcept override { return {.context = &group_.context, .is_collective = true}; }

  EngineDispatch& dispatch_;
  EngineGroup& group_;
  WaitTrace trace_;
  std::exception_ptr thrown_;
};

}  // namespace rankmesh::detail
