// The two versions of a checkpoint that one rank holds: the last that was completed, and the one that is being made.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include <rankmesh/pattern/detail/checkpoint/catalog.hpp>
#include <rankmesh/pattern/detail/checkpoint/parcel.hpp>

namespace rankmesh::detail {

/// Tells one save from all others, since a program may use a version number twice.
struct Stamp {
  auto operator<=>(const Stamp&) const = default;

  std::uint64_t serial = 0;  // 0 for no save
  std::uint64_t version = 0;
  std::int64_t first_member = 0;  // groups that save apart count alike
};

/// What a rank has to restore from.
struct Stamps {
  Stamp current;
  Stamp draft;
};

struct SavedVersion {
  /// The blocks that this rank, which is `rank`, has to hand over, by receiver.
  std::map<int, ByteBuffer> parcels_for_heirs(const Handovers& handovers, int rank) const {
    std::map<int, ByteBuffer> parcels;
    for (const int source : copies.sources()) {
      for_each_block(copies.from(source), [&](std::uint64_t key, ConstBytes value) {
        if (const auto found = handovers.find(key); found != handovers.end() && found->second.from == rank) {
          ByteBuffer& parcel = parcels[found->second.to];
          add_block(parcel, key, [&] { parcel.append(value); });
        }
      });
    }
    return parcels;
  }

  Stamp stamp;
  Catalog catalog;
  ByteBuffer own;
  ParcelInbox copies;
};

/// The draft has a stamp from when this rank's part of it is done, until the ranks' verdict on it is known here.
class Versions {
 public:
  Versions(std::uint64_t block_type, int copies_of_each) noexcept : type(block_type), copies(copies_of_each) {}

  const SavedVersion& current() const noexcept { return current_; }
  SavedVersion& draft() noexcept { return draft_; }
  Stamps stamps() const noexcept { return {current_.stamp, draft_.stamp}; }

  /// Gives the parcel for this rank's own blocks, empty.
  ByteBuffer& begin_draft() {
    discard_draft();
    draft_.own.reset();
    return draft_.own;
  }

  /// Throws unless the ranks' shares make one version.
  void complete_draft(Catalog catalog) {
    check_terms(catalog);
    if (!std::ranges::equal(catalog, current_.catalog, {}, &Share::keys, &Share::keys)) {
      check_one_owner_each(catalog);
    }
    draft_.stamp = {std::ranges::max_element(catalog, {}, &Share::last_serial)->last_serial + 1,
                    catalog.front().version, catalog.front().owner()};
    draft_.catalog = std::move(catalog);
  }

  /// The older version's memory is kept for the next draft, which thus meets no page fault.
  void adopt_draft() noexcept {
    std::swap(current_, draft_);
    discard_draft();
  }

  void discard_draft() noexcept { draft_.stamp = {}; }

  /// Makes the newest version that any of `members` has adopted the current one. It is still the draft of a rank that
  /// gave up its call after voting for it.
  void catch_up(std::span<const Stamps> stamps, std::span<const int> members) {
    const auto newest = std::ranges::max_element(stamps, {}, &Stamps::current);
    const Stamp& wanted = newest->current;
    if (wanted.serial == 0) {
      throw SharedError(Errc::invalid_argument, "no save has completed yet");
    }
    for (std::size_t rank = 0; rank < stamps.size(); ++rank) {
      if (stamps[rank].current != wanted && stamps[rank].draft != wanted) {
        throw SharedError(Errc::mismatch,
                          concat("rank ", members[rank], " has no part in the version ", wanted.version, " that rank ",
                                 members[static_cast<std::size_t>(newest - stamps.begin())], " has saved"),
                          members[rank]);
      }
    }
    if (current_.stamp != wanted) {
      adopt_draft();
    }
  }

  const std::uint64_t type;
  const int copies;
  bool is_busy = false;

 private:
  SavedVersion current_;
  SavedVersion draft_;
};

}  // namespace rankmesh::detail
