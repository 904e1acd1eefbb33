// sparse_alltoall: each rank has values for a few others, and none knows who has one for it.
#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Map>
using MappedOf = typename std::remove_cvref_t<Map>::mapped_type;

/// A map that has at most one value for each rank, as `at` shows.
template <class Map>
concept MapOfRanks =
    std::same_as<typename std::remove_cvref_t<Map>::key_type, int> && requires(const std::remove_cvref_t<Map>& map) {
      { map.at(0) } -> std::same_as<const MappedOf<Map>&>;
      std::ranges::size(map);
    };

/// Receives one `T` from each of the ranks that turn out to have one.
template <class T>
class SparseCollector final : public SparseSinks {
 public:
  Sinks sinks_for(std::span<const int> sources) override {
    senders_ = RecycledVector<Received<ValueSink<T>>>(sources.size());
    pointers_.resize(sources.size());
    for (std::size_t index = 0; index < sources.size(); ++index) {
      senders_[index].source = sources[index];
      pointers_[index] = &senders_[index].value;
    }
    return pointers_;
  }

  std::vector<Received<T>> take() {
    std::vector<Received<T>> values;
    values.reserve(senders_.size());
    for (auto& [source, sink] : senders_) {
      values.push_back({source, sink.take()});
    }
    return values;
  }

 private:
  RecycledVector<Received<ValueSink<T>>> senders_;
  RecycledVector<Sink*> pointers_;
};

template <class Map, class Value = Owned<MappedOf<Map>>>
asio::awaitable<std::vector<Received<Value>>> sparse_alltoall_values(Startable start, GroupPtr group, Map values) {
  group->calls.note("sparse_alltoall", start.site);
  RecycledVector<Payload> payloads;
  RecycledVector<AddressedPart> parts;
  payloads.reserve(values.size());
  parts.reserve(values.size());
  for (const auto& [peer, value] : values) {
    if (peer != no_peer) {
      group->check_rank(peer, "sparse_alltoall", "rank");
      parts.push_back({peer, payloads.emplace_back(value).bytes()});
    }
  }
  SparseCollector<Value> collector;
  const OperationPtr call = group->collectives->sparse_alltoall(fingerprint<Value>, parts, collector);
  co_await *call;
  co_return call->conclude([&] { return collector.take(); });
}

}  // namespace detail

/// Sends each value of a `std::map<int, T>` to the rank that is its key. Gives what was sent to this rank, in the order
/// of the senders. Sizes may differ.
template <Transport T, detail::MapOfRanks Map>
asio::awaitable<std::vector<Received<detail::Owned<detail::MappedOf<Map>>>>> sparse_alltoall(
    const BasicCommunicator<T>& comm, Map&& values, detail::Site site = detail::Site::current()) {
  return detail::sparse_alltoall_values<detail::StoredArgument<Map>>({site}, detail::Access::group(comm),
                                                                     std::forward<Map>(values));
}

}  // namespace rankmesh
