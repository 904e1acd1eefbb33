// The coroutines behind wait_all and wait_any.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/mesh/request.hpp>

namespace rankmesh::detail {

/// `Type` is what a request gives, or an operation that is passed as an rvalue.
template <class Argument>
struct WaitResult {};
template <class T>
struct WaitResult<Request<T>> : std::type_identity<T> {};
template <class T>
struct WaitResult<Request<T>&> : std::type_identity<T> {};
template <class T>
struct WaitResult<asio::awaitable<T>> : std::type_identity<T> {};

template <class Argument>
using ResultOfWait = typename WaitResult<Argument>::type;

template <class Argument>
concept RequestOrOperation = requires { typename ResultOfWait<Argument>; };

template <class Range>
concept RequestRange = std::ranges::input_range<Range> && RequestOrOperation<std::ranges::range_reference_t<Range>> &&
                       std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>>;

template <RequestRange Range>
using ResultInRange = ResultOfWait<std::ranges::range_reference_t<Range>>;

template <class T>
using AllResults = std::conditional_t<std::is_void_v<T>, void, std::vector<Storable<T>>>;

/// Gives how many are not empty.
template <RequestRange Range>
std::size_t add_unless_empty(RequestSet& requests, Range& range) {
  std::size_t position = 0;
  std::size_t added = 0;
  for (const auto& request : range) {
    if (request.valid()) {
      requests.add(RequestAccess::state(request), position);
      ++added;
    }
    ++position;
  }
  return added;
}

template <class T, class Range>
asio::awaitable<AllResults<T>> wait_for_range(Startable /*kind*/, Range range) {
  RequestSet requests("wait_all", RequestSet::Until::all_done);
  [[maybe_unused]] const std::size_t count = add_unless_empty(requests, range);
  if (const OperationPtr waiting = requests.watch()) {
    co_await *waiting;
  }
  requests.check();
  if (!requests.finish_all()) {
    requests.throw_first_failure();
  }
  if constexpr (std::is_void_v<T>) {
    for (RequestState& state : requests) {
      state.frame.reset();
    }
  } else {
    std::vector<T> results;
    results.reserve(count);
    for (RequestState& state : requests) {
      results.push_back(take_result<T>(std::move(state.frame)));
    }
    co_return results;
  }
}

template <class Range>
asio::awaitable<std::optional<std::size_t>> wait_for_first(Startable /*kind*/, Range range) {
  RequestSet requests("wait_any", RequestSet::Until::any_done);
  add_unless_empty(requests, range);
  if (const OperationPtr waiting = requests.watch()) {
    co_await *waiting;
  }
  requests.check();
  co_return requests.finish_first_done();
}

/// One argument of `wait_all(a, b, ...)`.
template <class T>
class WaitArgument {
 public:
  explicit WaitArgument(Request<T>& borrowed) noexcept : state_(RequestAccess::state(borrowed).share()) {}
  explicit WaitArgument(Request<T>&& owned) noexcept : WaitArgument(owned) { owned_ = std::move(owned); }
  explicit WaitArgument(asio::awaitable<T> operation) noexcept : operation_(std::move(operation)), unstarted_(true) {}

  bool needs_start() const noexcept { return unstarted_; }

  void join(RequestSet& requests, const std::shared_ptr<Mesh>& mesh) {
    if (unstarted_) {
      state_ = start_on(mesh, std::move(operation_));
      owned_ = RequestAccess::make<T>(state_.share());
    }
    if (state_.has_result_to_give() || !std::is_void_v<T>) {
      requests.add(state_);
    }
  }

  Storable<T> take() {
    if constexpr (!std::is_void_v<T>) {
      return take_result<T>(std::move(state_->frame));
    } else {
      if (state_.has_result_to_give()) {
        take_result<void>(std::move(state_->frame));
      }
      return {};
    }
  }

 private:
  RequestRef state_;
  Request<T> owned_;
  asio::awaitable<T> operation_;
  bool unstarted_ = false;
};

template <class... T>
asio::awaitable<std::tuple<Storable<T>...>> wait_for_arguments(Startable /*kind*/, WaitArgument<T>... arguments) {
  std::shared_ptr<Mesh> mesh;
  if ((arguments.needs_start() || ...)) {
    mesh = co_await ThisMesh();
    if (mesh == nullptr) {
      throw Error(Errc::invalid_argument, "wait_all: no communicator runs on this coroutine's executor");
    }
  }
  RequestSet requests("wait_all", RequestSet::Until::all_done);
  (arguments.join(requests, mesh), ...);
  if (const OperationPtr waiting = requests.watch()) {
    co_await *waiting;
  }
  requests.check();
  requests.throw_first_failure();
  co_return std::tuple<Storable<T>...>{arguments.take()...};
}

}  // namespace rankmesh::detail
