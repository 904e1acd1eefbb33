// Waits until all, or any, of some requests are done. It has no timeout, since they have their own.
#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>

namespace rankmesh::detail {

class RequestWait final : public EngineOperation, private Watcher {
 public:
  RequestWait(Mesh& owner, ProgressLoop& loop, MeshEvents& events, AwaitedRequests& requests) noexcept
      : EngineOperation(owner, forever),
        loop_(loop),
        requests_(requests),
        next_(requests.list.begin()),
        trace_(events) {
    mutable_traits().runs_coroutines = true;
    mutable_traits().logs_long_waits = false;
    set_site({});  // the requests have their own
    bool any_is_done = false;
    for (const RequestState& request : requests.list) {
      if (Operation* operation = request.running()) {
        of(*operation).set_watcher(this);
        ++watched_;
      } else {
        any_is_done = true;
      }
    }
    if (watched_ == 0 || (any_is_done && !needs_all())) {
      release();
      finish(nullptr);
    }
  }

  ~RequestWait() override { release(); }

  /// Polling the first request that is left is cheapest, but it may depend on the others, as a peer's answer does on
  /// this rank's send.
  bool poll() override {
    constexpr unsigned idle_polls_per_sweep = 8;
    while (next_ != requests_.list.end() && (*next_).running() == nullptr) {
      ++next_;
    }
    Operation* first = needs_all() && !done() ? (*next_).running() : nullptr;
    if (first == nullptr || &first->mesh() != &mesh() || !of(*first).traits().needs_polling) {
      return loop_.poll_all();
    }
    return of(*first).poll() || (++idle_polls_ % idle_polls_per_sweep == 0 && loop_.poll_all());
  }

 private:
  bool needs_all() const noexcept { return requests_.until == AwaitedRequests::Until::all_done; }

  void operation_ended() noexcept override {
    if (--watched_ == 0 || !needs_all() || requests_.one_was_dropped) {
      release();
      finish(nullptr);
    }
  }

  void release() noexcept override {
    if (std::exchange(watched_, 0) == 0) {
      return;
    }
    for (const RequestState& request : requests_.list) {
      if (Operation* operation = request.running()) {
        of(*operation).set_watcher(nullptr);
      }
    }
  }

  std::string describe() const override { return requests_.call; }
  Dependence dependence() const noexcept override { return {.requests = &requests_}; }

  ProgressLoop& loop_;
  AwaitedRequests& requests_;
  decltype(AwaitedRequests::list)::Iterator next_;
  std::size_t watched_ = 0;
  unsigned idle_polls_ = 0;
  WaitTrace trace_;
};

}  // namespace rankmesh::detail
