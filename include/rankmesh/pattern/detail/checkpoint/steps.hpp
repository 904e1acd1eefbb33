// The steps of saving and restoring a checkpoint, which know its blocks only as bytes.
//
// Both calls fill a draft, copy it to its holders, and then vote. Only a unanimous vote makes the draft the current
// version, and until then that is left alone, so either call may be interrupted at any point. To restore is to save the
// same version again on the survivors, which also replaces the copies that were lost.
//
// The coroutines are templates so that a program without a checkpoint compiles none of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/allgather.hpp>
#include <rankmesh/collective/recovery.hpp>
#include <rankmesh/pattern/detail/checkpoint/holders.hpp>
#include <rankmesh/pattern/detail/checkpoint/versions.hpp>
#include <rankmesh/util/detail/exceptions.hpp>

namespace rankmesh::detail {

/// Votes are matched by their order, so a communicator has one save or restore at a time.
struct CheckpointTurn {
  bool is_taken = false;
};

/// One save or restore on one rank.
template <Transport Link>
class CheckpointCall {
 public:
  CheckpointCall(std::string_view name, Versions& versions, const BasicCommunicator<Link>& comm, Site site)
      : name_(name),
        versions_(versions),
        comm_(comm),
        group_(*Access::group(comm)),
        turn_(group_.attachments.get<CheckpointTurn>()),
        site_(site) {
    group_.calls.note(name, site);
    if (versions_.is_busy || turn_.is_taken) {
      group_.reject(name, "another save or restore is under way, on this checkpoint or this communicator");
    }
    versions_.is_busy = turn_.is_taken = true;
  }

  CheckpointCall(const CheckpointCall&) = delete;
  ~CheckpointCall() { versions_.is_busy = turn_.is_taken = false; }

  /// Sends the draft's own parcel to its holders. Both collectives begin at once, so that those which the program
  /// begins meanwhile come after them on every rank.
  asio::awaitable<void> spread(std::uint64_t version) {
    SavedVersion& draft = versions_.draft();
    Share share{version, versions_.current().stamp.serial, versions_.copies, {}, {}};
    for_each_block(draft.own.bytes(), [&](std::uint64_t key, ConstBytes /*value*/) { share.keys.push_back(key); });
    std::vector<AddressedPart> copies;
    for (const int holder : choose_holders(hosts(), group_.rank, versions_.copies)) {
      share.holders.push_back(group_.world_rank(holder));
      if (holder != group_.rank) {
        copies.push_back({holder, draft.own.bytes()});
      }
    }
    const OperationPtr copying = group_.collectives->sparse_alltoall(versions_.type, copies, draft.copies);
    Catalog catalog = co_await allgather(comm_, share, site_);
    co_await completion_of({site_}, *copying);
    versions_.complete_draft(std::move(catalog));
  }

  /// Drafts the current version anew, with the blocks of lost ranks dealt among the members.
  asio::awaitable<void> redistribute() {
    const Stamps mine = versions_.stamps();
    const std::vector<Stamps> stamps = co_await allgather(comm_, mine, site_);
    const std::vector<int> survivors = members();
    versions_.catch_up(stamps, survivors);

    const SavedVersion& current = versions_.current();
    ByteBuffer& own = versions_.begin_draft();
    own.append(current.own.bytes());
    co_await hand_over(current.parcels_for_heirs(plan_handovers(current.catalog, survivors), group_.rank), own);
    co_await spread(current.stamp.version);
  }

  /// Runs `drafting`, and adopts the draft if that has succeeded on every rank. Otherwise it throws on every rank.
  asio::awaitable<void> all_or_none(asio::awaitable<void> drafting) {
    std::exception_ptr failure;
    try {
      co_await std::move(drafting);
    } catch (const SharedError& error) {
      failure = std::make_exception_ptr(in_context(error));
    } catch (...) {
      failure = std::current_exception();
      if (!group_.collectives->have_failed()) {
        group_.collectives->cancel_all(concat("threw in ", name_, ": ", describe_exception(failure)));
      }
    }
    // Not by `agree`, which a cancelled coroutine would never begin: the others need this rank's vote even then.
    bool is_unanimous = false;
    group_.calls.note(name_, site_);
    const OperationPtr vote = group_.collectives->agree(failure == nullptr, is_unanimous);
    co_await completion_of({site_}, *vote);
    if (!is_unanimous) {
      versions_.discard_draft();
      std::rethrow_exception(failure != nullptr ? failure : std::make_exception_ptr(failure_elsewhere()));
    }
    versions_.adopt_draft();
  }

 private:
  asio::awaitable<void> hand_over(std::map<int, ByteBuffer> parcels, ByteBuffer& inherited) {
    std::vector<AddressedPart> parts;
    parts.reserve(parcels.size());
    for (const auto& [heir, parcel] : parcels) {
      parts.push_back({heir, parcel.bytes()});
    }
    ParcelInbox inbox;
    const OperationPtr exchange = group_.collectives->sparse_alltoall(versions_.type, parts, inbox);
    co_await completion_of({site_}, *exchange);
    for (const int source : inbox.sources()) {
      inherited.append(inbox.from(source));
    }
  }

  /// As world ranks.
  std::vector<int> members() const {
    std::vector<int> world_ranks(static_cast<std::size_t>(group_.size));
    for (int rank = 0; int& world_rank : world_ranks) {
      world_rank = group_.world_rank(rank++);
    }
    return world_ranks;
  }

  std::vector<int> hosts() const {
    std::vector<int> places = members();
    for (int& place : places) {
      place = group_.placement->hosts[static_cast<std::size_t>(place)];
    }
    return places;
  }

  Error failure_elsewhere() const {
    const std::vector<int> lost = comm_.lost_ranks();
    if (lost.empty()) {
      return in_context({Errc::cancelled, "another rank could not do its part"});
    }
    const int peer = group_.world_rank(lost.front());
    return in_context({Errc::peer_lost, concat("rank ", peer, " was lost"), peer});
  }

  Error in_context(const Error& error) const {
    const std::string text = concat("rank ", group_.own_world_rank, ": ", name_, ": ", error.what());
    return {error.code(), with_site(text, site_), error.peer()};
  }

  std::string_view name_;
  Versions& versions_;
  const BasicCommunicator<Link>& comm_;
  Group& group_;
  CheckpointTurn& turn_;
  Site site_;
};

}  // namespace rankmesh::detail
