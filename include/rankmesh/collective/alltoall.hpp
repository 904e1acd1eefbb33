// alltoall: every rank has a value for every rank.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

inline constexpr std::size_t longest_forwarded_part = 256;

inline Task alltoall_directly(Call& call, const Parts& parts, std::span<Sink* const> sinks) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int to = (call.rank() + distance) % call.size();
    const int from = (call.rank() - distance + call.size()) % call.size();
    call.receive(from, sink_of(sinks, from));
    call.send(to, parts[to]);
  }
  sink_of(sinks, call.rank()).fill(parts[call.rank()]);
  co_await call.messages();
}

/// Bruck's algorithm: an entry's key is the distance that it has to go, and it takes one hop for each bit of that.
inline Task alltoall_by_hops(Call& call, const Parts& parts, std::span<Sink* const> sinks) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& held = call.workspace().scratch;
  ByteBuffer& passed = call.workspace().outgoing;
  const int rank = call.rank();
  const int size = call.size();
  for (int distance = 1; distance < size; ++distance) {
    BundleEntry::of(distance, parts[(rank + distance) % size], longest_forwarded_part).append_to(held);
  }
  for (int hop = 1; hop < size; hop *= 2) {
    passed.reset();
    incoming.buffer.reset();
    for_each_entry(held.bytes(), size, [&](const BundleEntry& entry) {
      entry.append_to((entry.key & hop) != 0 ? passed : incoming.buffer);
    });
    std::swap(held, incoming.buffer);
    call.send((rank + hop) % size, passed.bytes());
    call.receive((rank - hop + size) % size, incoming);
    co_await call.messages();
    held.append(incoming.buffer.bytes());
  }
  for_each_entry(held.bytes(), size, [&](const BundleEntry& entry) {
    const int from = (rank - entry.key + size) % size;
    const int to = (rank + entry.key) % size;
    deliver(call, entry, from, sink_of(sinks, from));
    if (parts[to].size() > longest_forwarded_part) {
      call.send(to, parts[to]);
    }
  });
  sink_of(sinks, rank).fill(parts[rank]);
  co_await call.messages();
}

/// Through shared memory a message costs less than waiting for a rank to forward it.
inline Task alltoall_steps(Call& call, const Parts& parts, std::span<Sink* const> sinks) {
  const bool direct = call.size() <= most_ranks_for_direct || call.group().window != nullptr;
  return direct ? alltoall_directly(call, parts, sinks) : alltoall_by_hops(call, parts, sinks);
}

template <class Values>
asio::awaitable<std::vector<PartOf<Values>>> alltoall_values(GroupPtr group, Values values) {
  const Parts parts(*group, "alltoall", values);
  ResultCollector<PartOf<Values>> collector(group->size());
  Call call(*group, {.type = fingerprint<PartOf<Values>>, .call = CallKind::alltoall});
  if (!call.complete_inline(alltoall_steps(call, parts, collector.sinks()))) {
    co_await call.suspend();
  }
  call.check();
  co_return call.conclude([&] { return collector.take(); });
}

}  // namespace detail

/// Sends element r of `values` to rank r, and gives what each rank sent to this one. Sizes may differ.
template <Transport T, detail::RangeOfParts Values>
asio::awaitable<std::vector<detail::PartOf<Values>>> alltoall(const BasicCommunicator<T>& comm, Values&& values) {
  return detail::alltoall_values<detail::StoredArgument<Values>>(detail::Access::group(comm),
                                                                 std::forward<Values>(values));
}

}  // namespace rankmesh
