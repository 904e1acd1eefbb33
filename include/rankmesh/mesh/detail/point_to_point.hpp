// The coroutines behind a communicator's sends and receives. Each is one frame, and suspends only if it must.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <tuple>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/transfer.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh {

/// A message and the rank that sent it.
template <class T>
struct Received {
  int source = no_peer;
  T value{};
};

namespace detail {

template <class T>
constexpr Expectation expectation_of() noexcept {
  if constexpr (is_std_array<T>) {
    return {fingerprint<T>, std::tuple_size_v<T>, std::tuple_size_v<T>};
  } else {
    return {fingerprint<T>};
  }
}

template <class T>
T take_received(const Group& group, const Transfer& transfer, int peer, ValueSink<T>& sink) {
  if (peer != no_peer) {
    return transfer.conclude([&] { return sink.take(); });
  }
  transfer.check();
  if constexpr (std::default_initializable<T>) {
    return T{};
  } else {
    group.reject("recv", "no_peer gives a default value, and this type has none");
  }
}

template <class Value>
asio::awaitable<void> send_value(GroupPtr group, int peer, Value value, Tag tag) {
  const Payload payload(value);
  Transfer transfer(*group, "send", tag);
  transfer.send(peer, payload);
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  transfer.check();
}

template <class T>
asio::awaitable<T> receive_value(GroupPtr group, int peer, Tag tag) {
  ValueSink<T> sink;
  Transfer transfer(*group, "recv", tag);
  transfer.receive(peer, sink, expectation_of<T>());
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  co_return take_received(*group, transfer, peer, sink);
}

template <class T>
asio::awaitable<Received<T>> receive_from_any(GroupPtr group, Tag tag) {
  ValueSink<T> sink;
  Transfer transfer(*group, "recv_any", tag);
  transfer.receive_from(any_source, sink, expectation_of<T>());
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  co_return transfer.conclude([&] { return Received<T>{transfer.source(), sink.take()}; });
}

template <class T>
asio::awaitable<std::optional<T>> receive_within(GroupPtr group, int peer, Clock::duration patience, Tag tag) {
  ValueSink<T> sink;
  Transfer transfer(*group, "recv_for", tag);
  transfer.receive(peer, sink, expectation_of<T>());
  if (!transfer.complete_inline_within(patience)) {
    co_await transfer.suspend();
  }
  co_return transfer.conclude([&] {
    return peer == no_peer || transfer.gave_up() ? std::optional<T>() : std::optional<T>(std::in_place, sink.take());
  });
}

template <class Element>
asio::awaitable<std::size_t> receive_into(GroupPtr group, int peer, std::span<Element> target, Tag tag) {
  SpanSink<Element> sink(target);
  Transfer transfer(*group, "recv_into", tag);
  transfer.receive(peer, sink, {fingerprint<std::span<Element>>, 0, target.size()});
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  co_return transfer.conclude([&] { return sink.take(); });
}

template <class T, class Value>
asio::awaitable<T> exchange_value(GroupPtr group, int to, Value value, int from, Tag tag) {
  const Payload payload(value);
  ValueSink<T> sink;
  Transfer transfer(*group, "sendrecv", tag);
  transfer.check_peer(from);
  transfer.send(to, payload);
  transfer.receive(from, sink, expectation_of<T>());
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  co_return take_received(*group, transfer, from, sink);
}

template <class Value, class Element>
asio::awaitable<std::size_t> exchange_into(GroupPtr group, int to, Value value, int from, std::span<Element> target,
                                           Tag tag) {
  Payload payload(value);
  payload.detach_from(std::as_bytes(target));
  SpanSink<Element> sink(target);
  Transfer transfer(*group, "sendrecv_into", tag);
  transfer.check_peer(from);
  transfer.send(to, payload);
  transfer.receive(from, sink, {fingerprint<std::span<Element>>, 0, target.size()});
  if (!transfer.complete_inline()) {
    co_await transfer.suspend();
  }
  co_return transfer.conclude([&] { return sink.take(); });
}

}  // namespace detail
}  // namespace rankmesh
