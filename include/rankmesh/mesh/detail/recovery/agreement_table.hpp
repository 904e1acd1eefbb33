// Connects a rank's agreements to its links: it carries their notes, tells them of losses, and leaves out the members
// that they give up on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/recovery/agreement.hpp>
#include <rankmesh/util/detail/rank_list.hpp>

namespace rankmesh::detail {

/// An agreement goes on to its end even if its caller has dropped it, or the communicator.
class AgreementTable {
 public:
  /// This rank's number for the communicator, and the agreement's number in that.
  using Name = std::pair<std::uint32_t, std::uint64_t>;

  explicit AgreementTable(Protocol& protocol) noexcept : protocol_(protocol), links_(protocol.links()) {}

  /// Why this rank must not go on, or nothing.
  const std::string& refusal() const noexcept { return refusal_; }

  /// The decision will be put in `decision`, unless `forget_caller` comes first.
  Name begin(Context& context, Ballot own, bool has_timeout, std::optional<Ballot>& decision) {
    const Name name{context.id, ++context.agreements};
    Agreement agreement(context.rank_of(links_.rank()), static_cast<int>(context.members.size()), std::move(own),
                        losses_among(context.members, has_timeout));
    const auto entry = open_.emplace(name, Entry{std::move(agreement), context.members, has_timeout, &decision}).first;
    const std::vector<EarlyNote> early = std::move(early_[name]);
    std::erase_if(early_, [&](const auto& notes) {
      return notes.first == name || protocol_.contexts().find(notes.first.first) == nullptr;
    });
    for (const auto& [peer, note] : early) {
      if (links_[peer].ending == Ending::none) {
        deliver(entry->second, peer, note);
      }
    }
    settle(entry);
    return name;
  }

  void forget_caller(const Name& name) noexcept {
    if (const auto entry = open_.find(name); entry != open_.end()) {
      entry->second.decision = nullptr;
    }
  }

  /// A world rank, or -1.
  int awaited_peer(const Name& name) const {
    const auto entry = open_.find(name);
    return entry == open_.end() ? -1 : entry->second.member(entry->second.agreement.awaited().front()).world_rank;
  }

  void give_up_on_silent(const Name& name) {
    if (const auto entry = open_.find(name); entry != open_.end()) {
      entry->second.agreement.give_up_on_silent();
      settle(entry);
    }
  }

  void on_frame(int peer, const FrameHeader& header, ConstBytes body) {
    const Name name{header.context, header.tag};
    auto note = decode_whole<AgreementNote>(body);
    const Context* const context = protocol_.contexts().find(header.context);
    if (const auto entry = open_.find(name); entry != open_.end()) {
      deliver(entry->second, peer, note);
      settle(entry);
    } else if (context != nullptr && header.tag > context->agreements) {
      early_[name].emplace_back(peer, std::move(note));
    } else if (note.kind != Agreement::Kind::commit) {
      send(name, {peer, static_cast<std::uint32_t>(header.signature.count)}, {Agreement::Kind::commit});
    }
  }

  void on_links_ended() {
    for (auto entry = open_.begin(); entry != open_.end();) {
      entry->second.agreement.lose(losses_among(entry->second.members, entry->second.has_timeout));
      settle(entry++);
    }
  }

 private:
  struct Entry {
    const Member& member(int rank) const noexcept { return members[static_cast<std::size_t>(rank)]; }

    Agreement agreement;
    std::vector<Member> members;
    bool has_timeout;
    std::optional<Ballot>* decision;
  };

  using Entries = std::map<Name, Entry>;
  using EarlyNote = std::pair<int, AgreementNote>;  // from that world rank, for an agreement that has yet to begin here

  /// With a timeout, a peer may have left this rank out while the stream was too full to say so, and have exited since.
  static Fate fate_of(const Link& link, bool has_timeout) noexcept {
    if (link.ending == Ending::finished) {
      return Fate::finished;
    }
    const bool may_lack_last_words = has_timeout && link.shm == nullptr && !link.reader.is_between_frames();
    return link.peer_may_live || may_lack_last_words ? Fate::unreachable : Fate::dead;
  }

  std::vector<Loss> losses_among(const std::vector<Member>& members, bool has_timeout) const {
    std::vector<Loss> losses;
    for (std::size_t rank = 0; links_.ended_count() > 0 && rank < members.size(); ++rank) {
      if (const int peer = members[rank].world_rank; links_.ending_of(peer) != Ending::none) {
        losses.push_back({static_cast<int>(rank), fate_of(links_[peer], has_timeout)});
      }
    }
    return losses;
  }

  void deliver(Entry& entry, int peer, const AgreementNote& note) const {
    const auto size = static_cast<int>(entry.members.size());
    const auto from =
        static_cast<int>(std::ranges::find(entry.members, peer, &Member::world_rank) - entry.members.begin());
    const auto is_member = [&](int rank) { return rank >= 0 && rank < size; };
    const auto is_third_member = [&](int rank) {
      return is_member(rank) && rank != from && entry.member(rank).world_rank != links_.rank();
    };
    if (!is_member(from) || !std::ranges::all_of(note.losses, is_third_member, &Loss::rank) ||
        !std::ranges::all_of(note.ballot.seats, is_member, &Seat::rank)) {
      throw Error(Errc::protocol, concat("rank ", peer, " has named ranks that the communicator does not have"));
    }
    entry.agreement.take(from, note);
  }

  void send(const Name& name, const Member& to, const AgreementNote& note) const {
    links_[to.world_rank].outbox.send_control(
        {.kind = FrameKind::agreement, .context = to.context, .tag = name.second, .signature = {.count = name.first}},
        Payload(note).bytes());
  }

  /// Does what the agreement's latest step asks for. A member is left out before any note says that it is.
  void settle(Entries::iterator place) {
    Entry& entry = place->second;
    if (entry.agreement.is_outnumbered()) {
      refusal_ = describe_outnumbering(entry);
      open_.erase(place);
      return;
    }
    for (const Loss& loss : entry.agreement.losses().list()) {
      const int peer = entry.member(loss.rank).world_rank;
      links_[peer].is_said_to_be_lost |= loss.fate != Fate::finished;
      if (loss.fate == Fate::unreachable) {
        protocol_.leave_out(peer);
      }
    }
    for (const auto& [to, note] : entry.agreement.take_mail()) {
      send(place->first, entry.member(to), note);
    }
    if (const Ballot* decision = entry.agreement.decision()) {
      if (entry.decision != nullptr) {
        *entry.decision = *decision;
      }
      open_.erase(place);
    }
  }

  static std::string describe_outnumbering(const Entry& entry) {
    std::vector<int> unreachable;
    for (const Loss& loss : entry.agreement.losses().list()) {
      if (loss.fate == Fate::unreachable) {
        unreachable.push_back(entry.member(loss.rank).world_rank);
      }
    }
    std::ranges::sort(unreachable);
    constexpr std::size_t most_runs = 8;
    return concat("it cannot reach ", unreachable.size() == 1 ? "rank " : "ranks ", list_ranks(unreachable, most_runs),
                  ", which may go on without the ", entry.agreement.losses().survivors(), " on this side");
  }

  Protocol& protocol_;
  Links& links_;
  Entries open_;
  std::map<Name, std::vector<EarlyNote>> early_;
  std::string refusal_;
};

}  // namespace rankmesh::detail
