// gather: the root gets every rank's value.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

/// Bundles grow on their way up the tree.
inline Task gather_by_tree(Call& call, ConstBytes mine, std::span<Sink* const> sinks, int root) {
  constexpr std::size_t longest_short = 4 * kibibyte;
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& bundle = call.workspace().outgoing;
  const BundleEntry own = BundleEntry::of(call.rank(), mine, longest_short);
  bundle.reset();
  if (call.rank() != root) {
    own.append_to(bundle);
  }
  const Tree tree{call.rank(), call.size(), root};
  for (int level = 0; level < tree.levels(); ++level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      call.receive(edge->peer, incoming);
      co_await call.messages();
      bundle.append(incoming.buffer.bytes());
    } else if (edge) {
      call.send(edge->peer, bundle.bytes());
    }
  }
  if (call.rank() == root) {
    for_each_entry(bundle.bytes(), call.size(),
                   [&](const BundleEntry& entry) { deliver(call, entry, entry.key, sink_of(sinks, entry.key)); });
    sink_of(sinks, root).fill(mine);
  } else if (own.is_long) {
    call.send(root, mine);
  }
  co_await call.messages();
}

template <class Value>
asio::awaitable<std::optional<std::vector<Owned<Value>>>> gather_value(GroupPtr group, Value value, int root) {
  using Result = std::optional<std::vector<Owned<Value>>>;
  group->check_rank(root, "gather", "root");
  const Payload payload(value);
  ResultCollector<Owned<Value>> collector(group->rank == root ? group->size() : 0);
  Call call(*group, {.type = payload.type(), .root = root, .call = CallKind::gather});
  if (!call.complete_inline(gather_by_tree(call, payload.bytes(), collector.sinks(), root))) {
    co_await call.suspend();
  }
  call.check();
  co_return call.conclude([&] { return group->rank == root ? Result(collector.take()) : Result(); });
}

}  // namespace detail

/// The values of all ranks in rank order, engaged only on `root`. Their sizes may differ.
template <Transport T, class Value>
asio::awaitable<std::optional<std::vector<detail::Owned<Value>>>> gather(const BasicCommunicator<T>& comm,
                                                                         Value&& value, int root) {
  return detail::gather_value<detail::StoredArgument<Value>>(detail::Access::group(comm), std::forward<Value>(value),
                                                             root);
}

}  // namespace rankmesh
