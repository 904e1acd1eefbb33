// Lets parts whose sizes only their senders know take the algorithm that suits each.
//
// A logarithmic algorithm moves bundles of entries. A short part rides in its entry. For a long one the entry only
// says so, and the part then goes straight to its receiver, so it is never forwarded or copied on the way.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Up to this many ranks, sending everything directly takes no more steps than a logarithmic algorithm.
inline constexpr int most_ranks_for_direct = 3;

struct BundleEntry {
  static constexpr std::uint32_t sent_directly = ~std::uint32_t{0};

  int key = 0;  // a rank, or a distance between ranks
  bool is_long = false;
  ConstBytes bytes{};

  static BundleEntry of(int key, ConstBytes part, std::size_t longest_short) noexcept {
    return part.size() > longest_short ? BundleEntry{key, true} : BundleEntry{key, false, part};
  }

  void append_to(ByteBuffer& bundle) const {
    encode(bundle, key);
    encode(bundle, is_long ? sent_directly : static_cast<std::uint32_t>(bytes.size()));
    bundle.append(bytes);
  }
};

inline void check_key(int key, int limit) {
  if (key < 0 || key >= limit) {
    throw Error(Errc::protocol, concat("a bundle names rank ", key, " of ", limit));
  }
}

/// Calls `visit` for each entry, after checking that its key is from 0 to `key_limit` - 1.
template <std::invocable<const BundleEntry&> Visit>
void for_each_entry(ConstBytes bundle, int key_limit, Visit visit) {
  ByteReader in(bundle);
  while (in.left() > 0) {
    BundleEntry entry{decode<int>(in)};
    check_key(entry.key, key_limit);
    const auto size = decode<std::uint32_t>(in);
    entry.is_long = size == BundleEntry::sent_directly;
    entry.bytes = in.take(entry.is_long ? 0 : size);
    visit(entry);
  }
}

/// Gives an entry's part to `sink`, or starts receiving it.
inline void deliver(Call& call, const BundleEntry& entry, int source, Sink& sink) {
  if (entry.is_long) {
    call.receive(source, sink);
  } else {
    sink.fill(entry.bytes);
  }
}

/// The bytes of one value for each rank.
class Parts {
 public:
  Parts() = default;

  /// Throws unless `values` has one element for each rank.
  template <std::ranges::forward_range Values>
  Parts(const Group& group, std::string_view call, const Values& values) {
    if (const auto count = std::ranges::distance(values); count != group.size()) {
      group.reject(call, concat("there are ", count, " values for ", group.size(), " ranks; one for each is needed"));
    }
    payloads_.reserve(static_cast<std::size_t>(group.size()));
    for (const std::ranges::range_value_t<const Values>& value : values) {
      Payload& payload = payloads_.emplace_back(value);
      if constexpr (!std::is_lvalue_reference_v<std::ranges::range_reference_t<const Values>>) {
        payload.detach_from(payload.bytes());  // the range made the value on the fly
      }
    }
  }

  /// Cuts `whole` into equal parts.
  Parts(ConstBytes whole, int ranks) noexcept : first_(whole.first(whole.size() / static_cast<std::size_t>(ranks))) {}

  ConstBytes operator[](int rank) const noexcept {
    const auto index = static_cast<std::size_t>(rank);
    return payloads_.empty() ? ConstBytes(first_.data() + index * first_.size(), first_.size())
                             : payloads_[index].bytes();
  }

 private:
  ConstBytes first_;
  std::vector<Payload> payloads_;
};

/// Receives one `T` from each rank.
template <class T>
class ResultCollector {
 public:
  explicit ResultCollector(int ranks) : sinks_(static_cast<std::size_t>(ranks)) {
    pointers_.reserve(sinks_.size());
    for (ValueSink<T>& sink : sinks_) {
      pointers_.push_back(&sink);
    }
  }

  std::span<Sink* const> sinks() const noexcept { return pointers_; }

  std::vector<T> take() {
    std::vector<T> values;
    values.reserve(sinks_.size());
    for (ValueSink<T>& sink : sinks_) {
      values.push_back(sink.take());
    }
    return values;
  }

 private:
  std::vector<ValueSink<T>> sinks_;
  std::vector<Sink*> pointers_;
};

inline Sink& sink_of(std::span<Sink* const> sinks, int rank) noexcept {
  return *sinks[static_cast<std::size_t>(rank)];
}

/// The type in which one element of `Values` comes back.
template <class Values>
using PartOf = Owned<std::ranges::range_value_t<const std::remove_cvref_t<Values>>>;

template <class Values>
concept RangeOfParts = std::ranges::forward_range<const std::remove_cvref_t<Values>>;

}  // namespace rankmesh::detail
