// One rank's links to its peers: their outboxes and readers, and how each has ended. A link is made when it is first
// needed, so a peer that this rank never talks to costs it only a few bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/protocol/frame_reader.hpp>
#include <rankmesh/mesh/detail/protocol/outbox.hpp>
#include <rankmesh/transport/any_transport.hpp>

namespace rankmesh::detail {

/// From best to worst. A rank that vanished is likelier to be a first cause than one that lived to report a failure.
enum class Ending { none, finished, failed, vanished };

/// A message that lies whole in a shared ring.
struct MessageInRing {
  FrameHeader header;
  SplitBytes body;
};

struct Link {
  Link(AnyTransport& transport, int peer, Outbox::Shared& shared) noexcept
      : shm(transport.shm_link(peer)), outbox(transport, peer, shared) {}

  /// Shows the next frame without reading it, if that is a message and has come whole. There must be a ring.
  [[gnu::always_inline]] bool peek(MessageInRing& message) const noexcept {
    if (!shm->reader.readable() || !shm->reader.is_between_cells() || !reader.is_between_frames()) {
      return false;
    }
    const SplitBytes frame = shm->reader.peek();
    if (frame.first.size() < sizeof(FrameHeader)) {
      return false;
    }
    std::memcpy(&message.header, frame.first.data(), sizeof(FrameHeader));
    message.body = {frame.first.subspan(sizeof(FrameHeader)), frame.second};
    return message.header.kind == FrameKind::message && message.header.size == message.body.size();
  }

  void skip(const MessageInRing& message) const noexcept { shm->skip(sizeof(FrameHeader) + message.body.size()); }

  ShmLink* shm;  // null unless the link is a pair of shared rings
  Ending ending = Ending::none;
  bool is_said_to_be_lost = false;  // by another rank, which may be heard before the link ends
  bool peer_may_live = false;       // and go on, though the link has ended
  FailurePtr failure;               // what an operation that needs the link gets once it has ended
  Outbox outbox;
  FrameReader reader;
  Arrival* arrival = nullptr;  // that the frame being read belongs to
  Inflow reason_inflow;
  ByteBuffer reason;
};

class Links {
 public:
  explicit Links(AnyTransport transport) : transport_(std::move(transport)) {
    if (rank() < 0 || rank() >= size()) {
      throw Error(Errc::invalid_argument, concat("the transport claims to be rank ", rank(), " of ", size()));
    }
    // How many frames are queued at once depends on timing, so a warm program could otherwise still need one more.
    constexpr std::size_t spare_frames = 32;
    outboxes_.pool.reserve(spare_frames);
    outboxes_.peer_memory = transport_.peer_memory();
    links_.resize(static_cast<std::size_t>(size()));
    credit_limits_.resize(links_.size(), least_credit);
  }

  int rank() const noexcept { return transport_.rank(); }
  int size() const noexcept { return transport_.size(); }
  AnyTransport& transport() noexcept { return transport_; }
  Outbox::Shared& outboxes() noexcept { return outboxes_; }

  [[gnu::always_inline]] Link& operator[](int peer) {
    Link* const link = find(peer);
    return link != nullptr ? *link : make_link(peer);
  }

  /// Null if it has yet to be needed.
  Link* find(int peer) const noexcept { return links_[static_cast<std::size_t>(peer)].get(); }

  Ending ending_of(int peer) const noexcept { return find(peer) != nullptr ? find(peer)->ending : Ending::none; }
  /// Null while the link lasts.
  FailurePtr failure_of(int peer) const noexcept { return find(peer) != nullptr ? find(peer)->failure : nullptr; }

  void raise_credit_limit(int peer, std::size_t limit) noexcept {
    credit_limits_[static_cast<std::size_t>(peer)] = static_cast<std::uint32_t>(limit);
    if (Link* link = find(peer)) {
      link->outbox.raise_credit_limit(limit);
    }
  }

  /// Any link that is made from now on has ended already.
  void end_unused(const FailurePtr& failure) noexcept { end_of_unused_ = failure; }

  void mark_ended(int peer, Ending ending, const FailurePtr& failure) {
    (*this)[peer].ending = ending;
    (*this)[peer].failure = failure;
    worst_ending_ = std::max(worst_ending_, ending);
    ++ended_count_;
    note_setback();
  }

  /// Counts whatever may fail an operation other than through one of its messages.
  void note_setback() noexcept { ++setbacks_; }
  std::uint64_t setbacks() const noexcept { return setbacks_; }

  int ended_count() const noexcept { return ended_count_; }

  bool any_peer_died() const noexcept { return worst_ending_ > Ending::finished; }

  bool is_lost(int peer) const noexcept {
    return ending_of(peer) > Ending::finished || (find(peer) != nullptr && find(peer)->is_said_to_be_lost);
  }

  /// Has this rank's last frames blame `culprit`, or nobody.
  void pass_blame_on(int culprit) noexcept {
    outboxes_.blame = {.type = culprit >= 0 && is_lost(culprit) ? 1U : 0U, .root = culprit};
  }

  /// The failure of a member that died, or null.
  FailurePtr death_among(const Context& context) const noexcept {
    const Link* worst = nullptr;
    if (any_peer_died()) {
      for (const Member& member : context.members) {
        if (ending_of(member.world_rank) > (worst != nullptr ? worst->ending : Ending::finished)) {
          worst = find(member.world_rank);
        }
      }
    }
    return worst != nullptr ? worst->failure : nullptr;
  }

  /// Why a receive from `source` should stop waiting, or null. From any source, it hears of each death once, and then
  /// waits for as long as another member is left.
  FailurePtr obstacle_to(Context& context, int source) const {
    const bool all_is_well = worst_ending_ == Ending::none && !context.revoked && context.departures.empty();
    return all_is_well ? nullptr : find_obstacle(context, source);
  }

  /// Whether nothing but a goodbye can stand in the way of a receive.
  bool are_sound(const Context& context) const noexcept {
    return !any_peer_died() && !context.revoked && context.departures.empty();
  }

  /// Whether `obstacle` only says that a rank has finished.
  bool is_goodbye(const Failure& obstacle) const noexcept {
    return obstacle.code == Errc::peer_lost && obstacle.peer >= 0 && ending_of(obstacle.peer) == Ending::finished;
  }

 private:
  [[gnu::cold, gnu::noinline]] Link& make_link(int peer) {
    const auto place = static_cast<std::size_t>(peer);
    links_[place] = std::make_unique<Link>(transport_, peer, outboxes_);
    Link& link = *links_[place];
    link.outbox.raise_credit_limit(credit_limits_[place]);
    if (end_of_unused_ && peer != rank()) {
      mark_ended(peer, Ending::finished, end_of_unused_);
      link.outbox.seal(end_of_unused_);
    }
    return link;
  }

  [[gnu::cold, gnu::noinline]] FailurePtr find_obstacle(Context& context, int source) const {
    if (context.revoked) {
      return context.revoked;
    }
    for (const FailurePtr& departure : context.departures) {
      if (source == departure->peer || source == any_source) {
        return departure;
      }
    }
    if (source != any_source) {
      return failure_of(source);
    }
    if (worst_ending_ == Ending::none) {
      return nullptr;
    }
    FailurePtr ended;
    std::size_t ended_members = 0;
    for (const Member& member : context.members) {
      const Ending ending = ending_of(member.world_rank);
      if (ending > Ending::finished && std::ranges::count(context.deaths_reported, member.world_rank) == 0) {
        return report_death(context, failure_of(member.world_rank));
      }
      if (ending != Ending::none) {
        ended = failure_of(member.world_rank);
        ++ended_members;
      }
    }
    if (!ended || ended_members + 1 < context.members.size()) {
      return nullptr;
    }
    return with_culprit(make_failure(ended->code, ended->peer, concat("no other rank is left; ", ended->text)),
                        ended->culprit);
  }

  /// Each report names another lost member. One whose loss has caused this one's comes first.
  FailurePtr report_death(Context& context, const FailurePtr& death) const {
    const bool names_culprit = std::ranges::count(context.members, death->culprit, &Member::world_rank) > 0 &&
                               is_lost(death->culprit) &&
                               std::ranges::count(context.deaths_reported, death->culprit) == 0;
    context.deaths_reported.push_back(names_culprit ? death->culprit : death->peer);
    return with_culprit(death, context.deaths_reported.back());
  }

  AnyTransport transport_;
  Outbox::Shared outboxes_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::uint32_t> credit_limits_;
  FailurePtr end_of_unused_;
  Ending worst_ending_ = Ending::none;
  int ended_count_ = 0;
  std::uint64_t setbacks_ = 0;
};

}  // namespace rankmesh::detail
