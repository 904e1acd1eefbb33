// A rank's handle on a group of ranks, and its point-to-point operations.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/mesh/background_progress.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/typed/point_to_point.hpp>
#include <rankmesh/mesh/message.hpp>
#include <rankmesh/mesh/request.hpp>
#include <rankmesh/mesh/tag.hpp>
#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/detail/thread_need.hpp>
#include <rankmesh/util/detail/call_site.hpp>
#include <rankmesh/util/detail/stored_argument.hpp>

namespace rankmesh {

template <Transport T>
class BasicCommunicator;

namespace detail {

/// Contiguous memory that outlives the expression naming it, and can be written.
template <class Range>
concept WritableSpan =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> && std::ranges::borrowed_range<Range> &&
    !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

template <std::ranges::contiguous_range Range>
auto span_of(Range&& range) noexcept {
  return std::span(std::ranges::data(range), std::ranges::size(range));
}

/// Memory of the caller's that a sequence can be received into.
template <class Target>
concept ReceiveTarget = WritableSpan<Target> || WritableView<Target>;

template <ReceiveTarget Target>
auto target_of(Target&& target) {
  if constexpr (Strided<Target>) {
    return view_of(target);
  } else {
    return span_of(target);
  }
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_not_connected() {
  throw Error(Errc::closed, "the communicator is not connected, or was moved from");
}

/// The library's own way into a communicator.
struct Access {
  template <Transport T>
  static const GroupPtr& group(const BasicCommunicator<T>& comm) {
    return comm.group();
  }

  template <Transport T>
  static BasicCommunicator<T> make(GroupPtr group) noexcept {
    BasicCommunicator<T> comm;
    comm.group_ = std::move(group);
    return comm;
  }
};

}  // namespace detail

/// A group of ranks with a tag space of its own. Copies refer to the same group, and one thread drives them all.
///
/// An operation starts when it is awaited or passed to `start`. It owns rvalue arguments, and borrows lvalues and views
/// until it completes. Asio's cancellation takes effect until a receive is matched or a send's first byte has left.
/// A call notes its own place in the source, for errors and traces.
template <Transport T>
class BasicCommunicator {
 public:
  /// Not connected: every call throws.
  BasicCommunicator() = default;

  /// Any communicator can be used as a plain `Communicator`.
  template <Transport Other>
    requires(std::same_as<T, AnyTransport> && !std::same_as<Other, T>)
  BasicCommunicator(const BasicCommunicator<Other>& other) : group_(other.connected()) {}

  int rank() const { return connected()->rank; }
  int size() const { return connected()->size; }
  /// This rank's place among the members on its host, and their number.
  int local_rank() const { return connected()->local_rank; }
  int local_size() const { return connected()->local_size; }

  /// The number that a member has in the whole job, which is how errors name it.
  int world_rank(int rank) const {
    if (rank < 0 || rank >= size()) [[unlikely]] {
      group_->reject_at({}, "world_rank", group_->out_of_range(rank, "rank"));
    }
    return group_->world_rank(rank);
  }

  asio::any_io_executor get_executor() const { return connected()->mesh->executor(); }

  /// The transport, for asking it things. Reading or writing through it breaks the mesh.
  T& transport() const {
    AnyTransport& any = group()->mesh->transport();
    if constexpr (std::same_as<T, AnyTransport>) {
      return any;
    } else {
      return *any.target<T>();
    }
  }

  /// Limits each later operation, also on communicators split from this one later. `duration::max()` is no limit.
  template <class Rep, class Period>
  void set_timeout(std::chrono::duration<Rep, Period> timeout) {
    const bool unlimited = timeout == timeout.max();
    group()->timeout = unlimited ? detail::forever : detail::checked_time_limit("the timeout", timeout);
  }

  /// Completes when the transport owns every byte, which may mean waiting for the receiver.
  template <class Value>
  asio::awaitable<void> send(int peer, Value&& value, detail::WithSite<Tag> tag = {}) const {
    group()->expect_send(peer);
    return detail::send_value<detail::Sent<Value>>({tag.site}, group(), peer,
                                                   detail::as_sent(std::forward<Value>(value)), tag.value);
  }

  /// The oldest message from `peer` with this tag. One of another type fails the call, and stays to be received.
  template <class Value>
  asio::awaitable<Value> recv(int peer, detail::WithSite<Tag> tag = {}) const {
    return detail::receive_value<Value>({tag.site}, group(), peer, tag.value);
  }

  /// The oldest message with this tag, from whichever rank.
  template <class Value>
  asio::awaitable<Received<Value>> recv_any(detail::WithSite<Tag> tag = {}) const {
    return detail::receive_from_any<Value>({tag.site}, group(), tag.value);
  }

  /// Like `recv`, but gives nothing if no message has begun to arrive within `patience`.
  template <class Value, class Rep, class Period>
  asio::awaitable<std::optional<Value>> recv_for(int peer, std::chrono::duration<Rep, Period> patience,
                                                 detail::WithSite<Tag> tag = {}) const {
    return detail::receive_within<Value>({tag.site}, group(), peer, detail::to_time_limit(patience), tag.value);
  }

  /// Like `recv_any`, but gives nothing if no message has begun to arrive within `patience`.
  template <class Value, class Rep, class Period>
  asio::awaitable<std::optional<Received<Value>>> recv_any_for(std::chrono::duration<Rep, Period> patience,
                                                               detail::WithSite<Tag> tag = {}) const {
    return detail::receive_from_any_within<Value>({tag.site}, group(), detail::to_time_limit(patience), tag.value);
  }

  /// Receives a sequence into the front of `target`, and gives its length. A longer one fails the call, and stays.
  template <detail::ReceiveTarget Target>
  asio::awaitable<std::size_t> recv_into(int peer, Target&& target, detail::WithSite<Tag> tag = {}) const {
    return detail::receive_into({tag.site}, group(), peer, detail::target_of(target), tag.value);
  }

  /// Sends and receives at once.
  template <class Result, class Value>
  asio::awaitable<Result> sendrecv(int to, Value&& value, int from, detail::WithSite<Tag> tag = {}) const {
    group()->expect_send(to);
    return detail::exchange_value<Result, detail::Sent<Value>>(
        {tag.site}, group(), to, detail::as_sent(std::forward<Value>(value)), from, tag.value);
  }

  /// Like `sendrecv`, receiving as `recv_into` does. `value` may overlap `target`.
  template <class Value, detail::ReceiveTarget Target>
  asio::awaitable<std::size_t> sendrecv_into(int to, Value&& value, int from, Target&& target,
                                             detail::WithSite<Tag> tag = {}) const {
    group()->expect_send(to);
    return detail::exchange_into<detail::Sent<Value>>({tag.site}, group(), to,
                                                      detail::as_sent(std::forward<Value>(value)), from,
                                                      detail::target_of(target), tag.value);
  }

  /// Describes the oldest such message that no receive has matched, once there is one. The message stays.
  asio::awaitable<MessageInfo> probe(ProbeOptions wanted = {}, detail::Site site = detail::Site::current()) const {
    return detail::await_message({site}, group(), wanted);
  }

  /// Like `probe`, but gives nothing instead of waiting.
  asio::awaitable<std::optional<MessageInfo>> try_probe(ProbeOptions wanted = {},
                                                        detail::Site site = detail::Site::current()) const {
    return detail::look_for_message({site}, group(), wanted);
  }

  /// Starts any awaitable now. It advances whenever this rank awaits.
  template <class Result>
  Request<Result> start(asio::awaitable<Result> operation) const {
    return detail::RequestAccess::make<Result>(detail::start_on(group()->mesh, std::move(operation)));
  }

  /// Advances started operations as far as they go without waiting.
  asio::awaitable<void> progress() const { return detail::make_progress({}, group()->mesh); }

  /// Has a thread advance started operations for as long as the result lives. Meanwhile, it is an error to start or
  /// await an operation on any communicator of this job.
  BackgroundProgress progress_in_background() const {
    static_cast<void>(&detail::needs_second_thread<T>);
    return BackgroundProgress(group()->mesh);
  }

  /// Blocks until `operation` is done, for workers that are plain functions. Throws inside a coroutine.
  template <class Result>
  Result wait(asio::awaitable<Result> operation) const {
    const std::shared_ptr<detail::Mesh> mesh = group()->mesh;  // the operation may assign to this communicator
    return detail::block_on(*mesh, std::move(operation));
  }

  /// A collective. Members that pass the same `color` form a new communicator, ordered by `key` and then by rank.
  asio::awaitable<BasicCommunicator> split(detail::WithSite<int> color,
                                           int key = 0) const;  // defined in collective/split.hpp

  /// Fails every pending and later operation on this communicator, on every member. It does not wait.
  void revoke(detail::Site site = detail::Site::current()) const { group()->revoke(site); }

  /// The members that this rank knows to have died, failed or been left out, in order.
  std::vector<int> lost_ranks() const { return group()->lost_ranks(); }

  /// Delivers what this rank has sent, and leaves the job. Only a communicator from `connect` needs it; on one from
  /// `split` it does nothing.
  asio::awaitable<void> close() const { return detail::close_mesh({}, group()); }

  /// Ends the whole job with this exit status, which is 255 if it is not from 0 to 255. No destructor runs, except on
  /// ranks that are threads of `run_on_local_network`, where this throws.
  [[noreturn]] void abort(int status, std::string_view text) const {
    connected()->mesh->abort_job(status, text);
    group_->reject_at({}, "abort", text, Errc::closed);
  }

 private:
  template <Transport Other>
  friend class BasicCommunicator;
  friend struct detail::Access;

  const detail::GroupPtr& group() const {
    connected()->calls.check_unguarded();
    return group_;
  }

  /// For the calls that are allowed while a guard lives.
  const detail::GroupPtr& connected() const {
    if (group_ == nullptr) [[unlikely]] {
      detail::throw_not_connected();
    }
    return group_;
  }

  detail::GroupPtr group_;
};

/// The communicator of ordinary code, whose transport is chosen at run time.
using Communicator = BasicCommunicator<AnyTransport>;

}  // namespace rankmesh
