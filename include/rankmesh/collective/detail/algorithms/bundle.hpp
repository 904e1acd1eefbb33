// Lets parts whose sizes only their senders know take the algorithm that suits each.
//
// A logarithmic algorithm moves bundles of entries. A short part rides in its entry. For a long one the entry only
// says so, and the part then goes straight to its receiver, so it is never forwarded or copied on the way.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Up to this many ranks, sending everything directly takes no more steps than a logarithmic algorithm.
inline constexpr int most_ranks_for_direct = 3;

/// Whether a root is better off dealing with each rank itself than through a tree. Where ranks share cores, one that is
/// to pass a bundle on must first wait for a core.
inline bool root_goes_direct(const Call& call) noexcept {
  constexpr int most_when_crowded = 64;
  return call.size() <= (call.spares_messages() ? most_when_crowded : most_ranks_for_direct);
}

/// A part that is longer than this never rides in a bundle, except in an alltoall, where it takes more hops.
inline constexpr std::size_t longest_bundled_part = 4 * kibibyte;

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

}  // namespace rankmesh::detail
