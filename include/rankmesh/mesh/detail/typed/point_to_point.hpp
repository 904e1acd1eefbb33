// The coroutines behind a communicator's own calls. Each turns its value into a payload or a sink, and awaits the
// operation that the group makes of those.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/typed/startable.hpp>
#include <rankmesh/mesh/message.hpp>
#include <rankmesh/util/detail/stored_argument.hpp>
#include <rankmesh/wire/detail/view_sink.hpp>

namespace rankmesh::detail {

/// `Value` is a reference if the value is borrowed.
template <class Value>
class ValueSource final : public Source {
 public:
  explicit ValueSource(Value& value) : value_(value) { payload.assign_message(value); }

  void free_value() noexcept override {
    payload.clear();
    if constexpr (std::is_nothrow_move_constructible_v<Value> && !std::is_trivially_destructible_v<Value>) {
      [[maybe_unused]] const Value sent = std::move(value_);
    }
  }

 private:
  Value& value_;
};

/// Flat elements are packed on their way.
template <class Element, std::size_t N>
class ViewSource final : public Source {
 public:
  explicit ViewSource(const StridedView<Element, N>& view) noexcept : places_(view) {
    payload.assign_in_place(view, places_);
  }

  void free_value() noexcept override { payload.clear(); }

 private:
  ViewLayout<N> places_;
};

template <class Value>
auto source_of(Value& value) {
  if constexpr (FlatView<Value>) {
    return ViewSource(value);
  } else {
    return ValueSource<Value>(value);
  }
}

/// What the coroutine of a send holds of its argument.
template <class Argument>
struct SentType : ArgumentStorage<Argument> {};
template <Strided Argument>
struct SentType<Argument> {
  using Type = ViewOf<Argument>;
};

template <class Argument>
using Sent = typename SentType<Argument>::Type;

template <class Argument>
decltype(auto) as_sent(Argument&& value) {
  if constexpr (Strided<Argument>) {
    return view_of(value);
  } else {
    return std::forward<Argument>(value);
  }
}

template <class T>
Reception reception_of(const char* call, std::optional<int> peer, Tag tag, ValueSink<T>& sink) noexcept {
  if constexpr (is_std_array<T>) {
    return {
        call, peer, tag, sink, fingerprint<T>, std::tuple_size_v<T>, std::tuple_size_v<T>, false, !ReceivedInPlace<T>};
  } else {
    return {call, peer, tag, sink, fingerprint<T>, 0, Signature::any_count, false, !ReceivedInPlace<T>};
  }
}

template <class Element, std::derived_from<Sink> TargetSink>
Reception reception_into(const char* call, int peer, Tag tag, TargetSink& sink) noexcept {
  return {call, peer, tag, sink, fingerprint<std::span<Element>>, 0, sink.capacity(), Flat<Element>, !Flat<Element>};
}

template <class T>
T take_received(const Group& group, const OperationPtr& transfer, int peer, ValueSink<T>& sink) {
  if (peer != no_peer) {
    return conclude(transfer, [&] { return sink.take(); });
  }
  if constexpr (std::default_initializable<T>) {
    return T{};
  } else {
    group.reject("recv", "no_peer gives a default value, and this type has none");
  }
}

template <class Value>
asio::awaitable<void> send_value(Startable start, GroupPtr group, int peer, Value value, Tag tag) {
  group->calls.note("send", start.site);
  auto source = source_of<Value>(value);
  if (const OperationPtr transfer = group->send(peer, source, tag)) {
    co_await *transfer;
  }
}

template <class T>
asio::awaitable<T> receive_value(Startable start, GroupPtr group, int peer, Tag tag) {
  group->calls.note("recv", start.site);
  ValueSink<T> sink;
  Reception reception = reception_of("recv", peer, tag, sink);
  const OperationPtr transfer = group->receive(reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return take_received(*group, transfer, peer, sink);
}

template <class T>
asio::awaitable<Received<T>> receive_from_any(Startable start, GroupPtr group, Tag tag) {
  group->calls.note("recv_any", start.site);
  ValueSink<T> sink;
  Reception reception = reception_of("recv_any", std::nullopt, tag, sink);
  const OperationPtr transfer = group->receive(reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return conclude(transfer, [&] { return Received<T>{reception.sender, sink.take()}; });
}

template <class T>
asio::awaitable<std::optional<T>> receive_within(Startable start, GroupPtr group, int peer, Clock::duration patience,
                                                 Tag tag) {
  using Result = std::optional<T>;
  group->calls.note("recv_for", start.site);
  ValueSink<T> sink;
  Reception reception = reception_of("recv_for", peer, tag, sink);
  reception.patience = patience;
  const OperationPtr transfer = group->receive(reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return conclude(transfer,
                     [&] { return reception.sender == no_peer ? Result() : Result(std::in_place, sink.take()); });
}

template <class T>
asio::awaitable<std::optional<Received<T>>> receive_from_any_within(Startable start, GroupPtr group,
                                                                    Clock::duration patience, Tag tag) {
  using Result = std::optional<Received<T>>;
  group->calls.note("recv_any_for", start.site);
  ValueSink<T> sink;
  Reception reception = reception_of("recv_any_for", std::nullopt, tag, sink);
  reception.patience = patience;
  const OperationPtr transfer = group->receive(reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return conclude(transfer, [&] {
    return reception.sender == no_peer ? Result() : Result(Received<T>{reception.sender, sink.take()});
  });
}

template <std::ranges::view Target>
asio::awaitable<std::size_t> receive_into(Startable start, GroupPtr group, int peer, Target target, Tag tag) {
  group->calls.note("recv_into", start.site);
  auto sink = sink_into(target);
  Reception reception = reception_into<ElementOf<Target>>("recv_into", peer, tag, sink);
  const OperationPtr transfer = group->receive(reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return conclude(transfer, [&] { return sink.take(); });
}

template <class T, class Value>
asio::awaitable<T> exchange_value(Startable start, GroupPtr group, int to, Value value, int from, Tag tag) {
  group->calls.note("sendrecv", start.site);
  auto source = source_of<Value>(value);
  ValueSink<T> sink;
  Reception reception = reception_of("sendrecv", from, tag, sink);
  const OperationPtr transfer = group->exchange(to, source, reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return take_received(*group, transfer, from, sink);
}

template <class Value, std::ranges::view Target>
asio::awaitable<std::size_t> exchange_into(Startable start, GroupPtr group, int to, Value value, int from,
                                           Target target, Tag tag) {
  group->calls.note("sendrecv_into", start.site);
  auto source = source_of<Value>(value);
  auto sink = sink_into(target);
  source.payload.detach_from(sink.memory());
  Reception reception = reception_into<ElementOf<Target>>("sendrecv_into", from, tag, sink);
  const OperationPtr transfer = group->exchange(to, source, reception);
  if (transfer) {
    co_await *transfer;
  }
  co_return conclude(transfer, [&] { return sink.take(); });
}

inline asio::awaitable<MessageInfo> await_message(Startable start, GroupPtr group, ProbeOptions wanted) {
  group->calls.note("probe", start.site);
  std::optional<MessageInfo> found;
  const OperationPtr probe = group->probe(wanted, true, found);
  co_await *probe;
  co_return *found;
}

inline asio::awaitable<std::optional<MessageInfo>> look_for_message(Startable start, GroupPtr group,
                                                                    ProbeOptions wanted) {
  group->calls.note("try_probe", start.site);
  std::optional<MessageInfo> found;
  const OperationPtr probe = group->probe(wanted, false, found);
  co_await *probe;
  co_return found;
}

inline asio::awaitable<void> make_progress(Startable /*kind*/, std::shared_ptr<Mesh> mesh) {
  const OperationPtr progress = mesh->progress();
  co_await *progress;
}

inline asio::awaitable<void> close_mesh(Startable /*kind*/, GroupPtr group) {
  if (const OperationPtr closing = group->close()) {
    co_await *closing;
  }
}

}  // namespace rankmesh::detail
