// An operation that runs while its caller computes.
#pragma once

#include <type_traits>
#include <utility>

#include <rankmesh/mesh/detail/typed/any_awaitable.hpp>
#include <rankmesh/mesh/detail/typed/request_set.hpp>

namespace rankmesh {

template <class T = void>
class Request;

namespace detail {

/// The library's own way into a request.
struct RequestAccess {
  template <class T>
  static const RequestRef& state(const Request<T>& request) noexcept {
    return request.state_;
  }

  template <class T>
  static Request<T> make(RequestRef state) noexcept {
    Request<T> request;
    request.state_ = std::move(state);
    return request;
  }
};

/// Whether a request's result can be taken without setting up a wait, which is where misuse is refused.
inline bool is_ready(const RequestRef& request) {
  if (!request.has_result_to_give() || request->awaited_with != nullptr ||
      request->frame->mesh().calls().is_guarded()) {
    return false;
  }
  Operation* operation = request->running();
  return !request->mesh->turn_is_due() && (operation == nullptr || request->mesh->poll_briefly(*operation));
}

template <class T>
asio::awaitable<T> wait_for_one(Startable /*kind*/, RequestRef request) {
  if (!is_ready(request)) {
    RequestSet requests("Request::wait", RequestSet::Until::all_done);
    requests.add(request);
    const OperationPtr waiting = requests.watch_at_once();
    co_await *waiting;
    requests.check();
  }
  co_return take_result<T>(std::move(request->frame));
}

}  // namespace detail

/// An operation that `Communicator::start` has started.
///
/// Once a request is destroyed, none of the library's operations in it touches the memory that it borrowed: a send goes
/// on from a copy, a collective is cancelled, and a receive leaves its message to the next receive if it still can.
template <class T>
class [[nodiscard]] Request {
 public:
  /// An empty request.
  Request() = default;
  Request(Request&&) noexcept = default;

  /// Any request can be a `Request<>`, which drops the result but still throws a failure.
  template <class Other>
    requires(std::is_void_v<T> && !std::is_void_v<Other>)
  Request(Request<Other>&& other) noexcept : state_(std::move(other.state_)) {}

  Request& operator=(Request&& other) noexcept {
    Request taken(std::move(other));
    std::swap(state_, taken.state_);
    return *this;
  }

  ~Request() {
    if (valid()) {
      const detail::BackgroundPause pause(state_->frame->mesh());
      state_.drop();
    }
  }

  /// False for an empty request, and for one whose result was taken.
  bool valid() const noexcept { return state_.has_result_to_give(); }

  /// Whether `wait()` would finish at once. It does not advance anything: `Communicator::progress` does.
  bool done() const noexcept {
    if (valid() && state_->frame->seems_running()) {
      return false;
    }
    if (valid()) {
      const detail::BackgroundPause pause(state_->frame->mesh());
      state_->frame->finish();
    }
    return true;
  }

  /// Gives the result, or throws the failure, once. Cancelling the wait leaves the request running.
  asio::awaitable<T> wait() { return detail::wait_for_one<T>({}, state_.share()); }

 private:
  template <class>
  friend class Request;
  friend struct detail::RequestAccess;

  detail::RequestRef state_;
};

}  // namespace rankmesh
