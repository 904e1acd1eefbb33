// What every rank knows of a version of a checkpoint, and what follows from that. Nothing here communicates.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// An error that every rank finds in the same facts, so that none has to be told.
class SharedError : public Error {
 public:
  using Error::Error;
};

/// One rank's part in a save.
struct Share {
  int owner() const { return holders.at(0); }

  std::uint64_t version = 0;
  std::uint64_t last_serial = 0;  // of the version that the rank has already
  int copies = 0;
  std::vector<int> holders;  // world ranks, the owner first
  std::vector<std::uint64_t> keys;
};

/// The shares of all ranks, in their order at the time of the save. A lost rank's tells which blocks it had.
using Catalog = std::vector<Share>;

inline void check_terms(const Catalog& catalog) {
  const Share& first = catalog.front();
  for (const Share& share : catalog) {
    if (share.version != first.version) {
      throw SharedError(Errc::mismatch,
                        concat("rank ", first.owner(), " saves version ", first.version, ", but rank ", share.owner(),
                               " saves version ", share.version),
                        share.owner());
    }
    if (share.copies != first.copies) {
      throw SharedError(Errc::mismatch,
                        concat("rank ", first.owner(), " has copies = ", first.copies, ", but rank ", share.owner(),
                               " has copies = ", share.copies),
                        share.owner());
    }
  }
}

inline void check_one_owner_each(const Catalog& catalog) {
  std::vector<std::uint64_t> keys;
  for (const Share& share : catalog) {
    keys.insert(keys.end(), share.keys.begin(), share.keys.end());
  }
  std::ranges::sort(keys);
  if (const auto repeated = std::ranges::adjacent_find(keys); repeated != keys.end()) {
    std::vector<int> owners;
    for (const Share& share : catalog) {
      if (std::ranges::count(share.keys, *repeated) > 0) {
        owners.push_back(share.owner());
      }
    }
    throw SharedError(Errc::mismatch, concat("ranks ", owners[0], " and ", owners[1], " both save block ", *repeated),
                      owners[1]);
  }
}

/// How one block of a lost rank gets to its new owner. Both ranks are those of the survivors.
struct Handover {
  int from;
  int to;
};

/// By the block's key.
using Handovers = std::map<std::uint64_t, Handover>;

[[noreturn, gnu::cold]] inline void throw_blocks_lost(std::uint64_t version, std::vector<std::uint64_t> keys,
                                                      std::vector<int> holders) {
  std::ranges::sort(keys);
  std::ranges::sort(holders);
  holders.erase(std::unique(holders.begin(), holders.end()), holders.end());
  throw SharedError(Errc::data_lost,
                    concat("every copy of ", keys.size() == 1 ? "block " : "blocks ", keys, " of version ", version,
                           " was lost with ", holders.size() == 1 ? "rank " : "ranks ", list_ranks(holders)),
                    holders.front());
}

/// Deals the blocks of lost ranks in turn, starting with the survivors that have fewest. `survivors` are world ranks.
inline Handovers plan_handovers(const Catalog& catalog, std::span<const int> survivors) {
  std::map<int, int> rank_of;
  for (int rank = 0; const int world_rank : survivors) {
    rank_of[world_rank] = rank++;
  }
  const auto survives = [&](int world_rank) { return rank_of.contains(world_rank); };

  Handovers handovers;
  std::vector<std::pair<std::size_t, int>> heirs;  // with the number of blocks that each has
  std::vector<std::uint64_t> lost_keys;
  std::vector<int> lost_holders;
  for (const Share& share : catalog) {
    if (survives(share.owner())) {
      heirs.emplace_back(share.keys.size(), rank_of[share.owner()]);
    } else if (const auto holder = std::ranges::find_if(share.holders, survives); holder != share.holders.end()) {
      for (const std::uint64_t key : share.keys) {
        handovers[key] = {.from = rank_of[*holder], .to = -1};
      }
    } else if (!share.keys.empty()) {
      lost_keys.insert(lost_keys.end(), share.keys.begin(), share.keys.end());
      lost_holders.insert(lost_holders.end(), share.holders.begin(), share.holders.end());
    }
  }
  if (!lost_keys.empty()) {
    throw_blocks_lost(catalog.front().version, std::move(lost_keys), std::move(lost_holders));
  }
  std::ranges::sort(heirs);
  for (std::size_t turn = 0; auto& [key, handover] : handovers) {
    handover.to = heirs.at(turn++ % heirs.size()).second;
  }
  return handovers;
}

}  // namespace rankmesh::detail
