// What a request shares with whoever awaits it, so that it can be moved or destroyed in the meantime.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <rankmesh/mesh/detail/boundary/started_frame.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>

namespace rankmesh::detail {

struct AwaitedRequests;

struct RequestState : Recycled {
  RequestState(std::shared_ptr<Mesh> starter, FramePtr started) noexcept
      : mesh(std::move(starter)), frame(std::move(started)) {}

  /// The operation, if it has yet to end.
  Operation* running() const noexcept { return frame != nullptr ? frame->running() : nullptr; }

  std::shared_ptr<Mesh> mesh;
  FramePtr frame;  // until the result is taken, or the request is dropped
  int references = 1;
  bool dropped = false;
  // While it is awaited.
  AwaitedRequests* awaited_with = nullptr;
  std::size_t position = 0;
  ListHook<RequestState> hook;
};

/// The requests of one wait.
struct AwaitedRequests {
  enum class Until { all_done, any_done };

  const char* call;
  Until until;
  IntrusiveList<RequestState, &RequestState::hook> list{};
  bool one_was_dropped = false;
};

/// Shares a state, without the atomic counts and the allocation of a `std::shared_ptr`.
class RequestRef {
 public:
  RequestRef() = default;
  /// Takes over one of the state's references.
  explicit RequestRef(RequestState* state) noexcept : state_(state) {}
  RequestRef(RequestRef&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

  RequestRef& operator=(RequestRef&& other) noexcept {
    RequestRef taken(std::move(other));
    std::swap(state_, taken.state_);
    return *this;
  }

  [[gnu::always_inline]] ~RequestRef() {
    if (state_ != nullptr && --state_->references == 0) {
      destroy(state_);
    }
  }

  RequestRef share() const noexcept {
    if (state_ != nullptr) {
      ++state_->references;
    }
    return RequestRef(state_);
  }

  RequestState* get() const noexcept { return state_; }
  RequestState* operator->() const noexcept { return state_; }
  bool has_result_to_give() const noexcept { return state_ != nullptr && state_->frame != nullptr; }

  /// Ends the operation, for the request's owner.
  void drop() const noexcept {
    if (has_result_to_give()) {
      state_->dropped = true;
      if (state_->awaited_with != nullptr) {
        state_->awaited_with->one_was_dropped = true;
      }
      state_->frame.reset();
    }
  }

 private:
  [[gnu::noinline, gnu::flatten]] static void destroy(RequestState* state) noexcept { delete state; }

  RequestState* state_ = nullptr;
};

}  // namespace rankmesh::detail
