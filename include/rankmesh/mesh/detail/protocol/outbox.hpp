// The sending half of a link: frames in order, short messages on credit, and the rest by offer and grant.
//
// A long message to a peer that can read this rank's memory is offered as a loan. The peer reads it, and says so. If it
// cannot, it grants the loan like any offer. If it is busy elsewhere, a message that credit allows is handed over.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/protocol/link_writer.hpp>
#include <rankmesh/mesh/detail/protocol/outgoing.hpp>
#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_multimap.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

class Outbox {
 public:
  ListHook<Outbox> backlog_hook;
  ListHook<Outbox> lender_hook;

  /// What the outboxes of one rank have in common.
  struct Shared {
    Pool<Outgoing> pool;
    IntrusiveList<Outbox, &Outbox::backlog_hook> backlog;  // those that have frames to write
    IntrusiveList<Outbox, &Outbox::lender_hook> lenders;   // those whose loans may be being read
    IntrusiveMultimap<Outgoing, &Outgoing::by_name, &Outgoing::name> offers;
    PeerMemory* peer_memory = nullptr;
    std::size_t least_lent = least_loan_bytes;
    Signature blame{};  // for this rank's last frames
  };

  Outbox(AnyTransport& transport, int peer, Shared& shared) noexcept
      : transport_(transport),
        writer_(transport, peer),
        shared_(shared),
        peer_(peer),
        moves_bulk_(transport.moves_bulk() && transport.shm_link(peer) == nullptr) {}

  int peer() const noexcept { return peer_; }
  bool idle() const noexcept { return queue_.empty() && lent_.empty() && offered_.empty() && in_bulk_.empty(); }
  bool has_backlog() const noexcept { return !queue_.empty(); }
  bool is_sealed() const noexcept { return sealed_; }
  bool has_bulk() const noexcept { return !in_bulk_.empty(); }
  /// Whether the transport refused a write for good.
  bool broken() const noexcept { return writer_.broken(); }

  /// Whether only a lack of credit keeps a message of this size from going unasked.
  bool lacks_credit(std::size_t size) const noexcept { return is_short(size) && cost_of_message(size) > credit_; }
  void add_credit(std::size_t bytes) noexcept { credit_ += bytes; }

  void raise_credit_limit(std::size_t limit) noexcept {
    credit_ += limit - credit_limit_;
    credit_limit_ = limit;
  }

  /// A hint that a message is being put together.
  void expect_message() { writer_.expect_message(); }

  /// Writes a short message, if there is credit and nothing is ahead of it, and gives how much of its frame has left.
  /// If that is only a part, `send_rest` must be called before anything else.
  std::size_t write_at_once(FrameHeader& header, const Body& body) {
    header.kind = FrameKind::message;
    header.size = body.size();
    if (body.is_scattered()) [[unlikely]] {
      writer_.get_memory_for_packing();
    }
    const std::size_t written = body.size() < shared_.least_lent && has_credit_for(body.size()) && queue_.empty()
                                    ? writer_.write(bytes_of(header), body)
                                    : 0;
    credit_ -= written > 0 ? cost_of_message(body.size()) : 0;
    return written;
  }

  /// Queues a message of which `write_at_once` could not write all.
  [[gnu::noinline]] void send_rest(Send& send, FrameHeader& header, const Body& body, std::size_t written) {
    const bool lent = written == 0 && !send.sender_is_idle && can_lend(body);
    const bool on_credit = written > 0 || (!lent && has_credit_for(body.size()));
    header.kind = on_credit ? FrameKind::message : offer_for(body);
    header.size = body.size();
    credit_ -= on_credit && written == 0 ? cost_of_message(body.size()) : 0;
    Outgoing& outgoing = enqueue(header, body);
    if (lent) {
      outgoing.lend(shared_.peer_memory->new_loan_key());
    }
    outgoing.written = written;
    outgoing.owner = &send;
    send.outgoing = &outgoing;
    flush();
  }

  void send_control(const FrameHeader& header, std::string_view reason = {}) {
    send_control(header, bytes_of_text(reason.substr(0, max_reason_bytes)));
  }

  /// Without the memory for its body, the frame goes without one.
  [[gnu::noinline]] void send_control(FrameHeader header, ConstBytes body) {
    if (!sealed_) {
      Outgoing& outgoing = enqueue(header, body);
      outgoing.body = outgoing.keep_copy() ? outgoing.body : Body();
      outgoing.header.size = outgoing.body.size();
      flush();
    }
  }

  /// Acts on the peer's answer to an offer; false if there is no such offer.
  bool answer(std::uint64_t offer, FrameKind kind) {
    Outgoing* outgoing = shared_.offers.find({peer_, offer});
    if (outgoing != nullptr && outgoing->awaits_answer()) {
      unanswered_since_ = not_yet;
      obey(*outgoing, kind);
      flush();
      return true;
    }
    if (offer > 0 && offer <= last_handed_over_) {
      if (outgoing != nullptr && !is_grant(kind)) {
        cross_handover(*outgoing);
      }
      return true;
    }
    // A transport may deliver bytes before it counts them as written.
    Outgoing* writing = queue_.front();
    if (writing == nullptr || !writing->header.is_offer() || offer != offers_made_ + 1) {
      return false;
    }
    early_answer_ = kind;
    return true;
  }

  /// Gives up waiting for the peer to read its loans, if it has answered none for `patience` and the time that reading
  /// one takes, counted from the first call that sees them. Those for which there is credit are then sent, so a message
  /// that short never waits for a receiver that computes. True if anything was written.
  [[gnu::noinline]] bool hand_over_loans(Clock::time_point now, Clock::duration patience) {
    unanswered_since_ = std::min(unanswered_since_, now);
    if (const Outgoing* oldest = lent_.front();
        oldest != nullptr && patience > patience.zero() && now - unanswered_since_ < patience + time_to_read(*oldest)) {
      return false;
    }
    unanswered_since_ = not_yet;
    lender_hook.unlink();
    for (Outgoing& outgoing : lent_) {
      if (has_credit_for(outgoing.body.size())) {
        credit_ -= cost_of_message(outgoing.body.size());
        last_handed_over_ = std::max(last_handed_over_, outgoing.offer);
        queue_chunk(outgoing);
        outgoing.header.kind = FrameKind::handover;
      } else {
        offered_.push_back(outgoing);
      }
    }
    return flush();
  }

  void bulk_sent(std::uint64_t offer) noexcept {
    if (Outgoing* outgoing = shared_.offers.find({peer_, offer}); outgoing != nullptr && outgoing->in_bulk) {
      retire(*outgoing, nullptr);
    }
  }

  void fail_bulk(const FailurePtr& failure) {
    while (Outgoing* outgoing = in_bulk_.front()) {
      transport_.release({peer_, outgoing->offer, true});
      retire(*outgoing, failure);
    }
  }

  /// Writes what the transport will take; true if that was anything.
  [[gnu::noinline]] bool flush() {
    bool moved = false;
    while (Outgoing* next = queue_.front()) {
      const ConstBytes head = slice(bytes_of(next->header), next->written, sizeof(FrameHeader));
      const std::size_t body_written = next->written + head.size() - sizeof(FrameHeader);
      const Body body = next->frame_body().after(body_written);
      const std::size_t written = writer_.write(head, body);
      next->written += written;
      moved = moved || written > 0;
      if (written < head.size() + body.size()) {
        if (!backlog_hook.linked()) {
          shared_.backlog.push_back(*this);
        }
        return moved;
      }
      frame_written(*next);
    }
    backlog_hook.unlink();
    return moved;
  }

  /// Takes a send back if none of it has left.
  bool withdraw(Send& send) noexcept {
    Outgoing& outgoing = *send.outgoing;
    if (outgoing.written > 0 || outgoing.offer != 0) {
      return false;
    }
    credit_ += outgoing.header.kind == FrameKind::message ? cost_of_message(outgoing.header.size) : 0;
    send.outgoing = nullptr;
    outgoing.owner = nullptr;
    retire(outgoing, nullptr);
    return true;
  }

  /// Lets a send go on from a copy, without its owner. False, with nothing changed, if there is no memory for that.
  [[gnu::noinline]] bool detach(Send& send) {
    if (send.outgoing->in_bulk) {
      transport_.release({peer_, send.outgoing->offer, true});
    } else if (!send.outgoing->keep_copy()) {
      return false;
    }
    send.outgoing->owner = nullptr;
    send.outgoing = nullptr;
    return true;
  }

  /// Fails the sends of a revoked communicator. Each goes on from a copy, or if there can be none, as it was.
  [[gnu::cold]] void fail_sends_of(const Context& context) {
    for (auto* list : {&queue_, &lent_, &offered_}) {
      for (Outgoing& outgoing : *list) {
        if (Send* send = outgoing.owner; send != nullptr && send->context == &context && detach(*send)) {
          send->complete(context.revoked);
        }
      }
    }
  }

  /// Fails every send that is not in bulk, and takes no more frames. With `last_words`, the peer is still there to be
  /// told why.
  [[gnu::cold, gnu::noinline]] void seal(const FailurePtr& failure, std::string_view last_words = {},
                                         Parting parting = Parting::failed) {
    for (auto* list : {&lent_, &offered_}) {
      while (Outgoing* outgoing = list->front()) {
        retire(*outgoing, failure);
      }
    }
    for (Outgoing& outgoing : queue_) {
      const bool must_finish = outgoing.written > 0 || outgoing.header.kind == FrameKind::notice ||
                               outgoing.header.kind == FrameKind::job_abort;
      if (last_words.empty() || !must_finish) {
        retire(outgoing, failure);
        continue;
      }
      outgoing.end_loan();
      outgoing.body = outgoing.body.first(outgoing.header.is_offer() ? 0 : outgoing.header.size);
      if (Send* owner = outgoing.owner; owner != nullptr && detach(*owner)) {
        owner->complete(failure);
      } else if (owner != nullptr) {
        retire(outgoing, failure);
        last_words = {};  // nothing can follow half a frame
      }
    }
    if (!last_words.empty()) {
      const bool has_culprit = failure && failure->culprit >= 0;
      send_control({.kind = FrameKind::abort,
                    .tag = static_cast<std::uint64_t>(parting),
                    .signature = has_culprit ? Signature{.root = failure->culprit} : shared_.blame},
                   last_words);
      // A short write need not mean that the transport is full, and this link may never be served again.
      while (flush()) {
      }
    }
    sealed_ = true;
  }

  /// Like `seal`, for a peer that has finished. It may have the whole of a message that is not yet counted as written.
  /// A message that could have gone unasked does not fail for having been lent instead.
  void seal_after_goodbye(const FailurePtr& failure) {
    for (Outgoing& outgoing : lent_) {
      if (has_credit_for(outgoing.body.size())) {
        retire(outgoing, nullptr);
      }
    }
    Outgoing* writing = queue_.front();
    const bool spared = writing != nullptr && writing->written > 0 && !writing->header.is_offer() &&
                        writing->header.body_size() == writing->body.size();
    if (spared) {
      writing->hook.unlink();
    }
    seal(failure);
    if (spared) {
      queue_.push_back(*writing);
    }
  }

  void say_goodbye() {
    send_control({.kind = FrameKind::goodbye, .signature = shared_.blame});
    sealed_ = true;
  }

 private:
  static constexpr Clock::time_point not_yet = Clock::time_point::max();

  static Clock::duration time_to_read(const Outgoing& loan) noexcept {
    constexpr std::size_t most_nanoseconds = 20'000'000;
    return std::chrono::nanoseconds(std::min(loan.body.size(), most_nanoseconds));  // a byte takes less than one
  }

  bool is_short(std::size_t size) const noexcept {
    return cost_of_message(size) <= credit_limit_ / 2 && (!moves_bulk_ || size < transport_.least_bulk_bytes());
  }

  static bool is_grant(FrameKind answer) noexcept {
    return answer == FrameKind::grant || answer == FrameKind::bulk_grant;
  }

  FrameKind offer_for(const Body& body) const noexcept {
    return moves_bulk_ && !body.is_scattered() && !body.empty() ? FrameKind::bulk_offer : FrameKind::offer;
  }

  bool can_lend(const Body& body) const noexcept {
    return body.size() >= shared_.least_lent && !body.is_scattered() && shared_.peer_memory != nullptr &&
           shared_.peer_memory->is_readable_by(peer_);
  }

  bool has_credit_for(std::size_t size) const noexcept { return is_short(size) && cost_of_message(size) <= credit_; }

  [[gnu::noinline]] Outgoing& enqueue(const FrameHeader& header, const Body& body) {
    Outgoing& outgoing = shared_.pool.take();
    outgoing.peer = peer_;
    outgoing.header = header;
    outgoing.body = body;
    outgoing.written = 0;
    outgoing.offer = 0;
    outgoing.in_bulk = false;
    outgoing.owner = nullptr;
    queue_.push_back(outgoing);
    return outgoing;
  }

  /// After the message was handed over, the peer has said that it needs no more of it. The send is over, though the
  /// frame must still leave: the peer may finish without reading that.
  [[gnu::noinline]] void cross_handover(const Outgoing& outgoing) {
    if (Send* send = outgoing.owner; send != nullptr && detach(*send)) {
      send->complete(nullptr);
    }
  }

  void queue_chunk(Outgoing& outgoing) noexcept {
    const std::size_t size = std::min(outgoing.body.size(), max_chunk_bytes);
    outgoing.header = {.kind = FrameKind::chunk, .size = size, .tag = outgoing.offer};
    outgoing.written = 0;
    queue_.push_back(outgoing);
  }

  void obey(Outgoing& outgoing, FrameKind answer) {
    if (!is_grant(answer)) {
      retire(outgoing, nullptr);
    } else if (answer == FrameKind::bulk_grant && outgoing.header.kind == FrameKind::bulk_offer) {
      outgoing.in_bulk = true;
      in_bulk_.push_back(outgoing);
      transport_.start_send({peer_, outgoing.offer, true}, outgoing.body.bytes());
    } else {
      queue_chunk(outgoing);
    }
  }

  void frame_written(Outgoing& outgoing) {
    if (outgoing.header.is_offer()) {
      offer_written(outgoing);
      return;
    }
    outgoing.body = outgoing.body.after(outgoing.header.size);
    if (outgoing.body.empty()) {
      retire(outgoing, nullptr);
    } else {
      queue_chunk(outgoing);
    }
  }

  void offer_written(Outgoing& outgoing) {
    outgoing.offer = ++offers_made_;
    shared_.offers.add(outgoing);
    if (outgoing.header.kind == FrameKind::loan) {
      lent_.push_back(outgoing);
      unanswered_since_ = not_yet;
      shared_.lenders.push_back(*this);
    } else {
      offered_.push_back(outgoing);
    }
    if (const std::optional<FrameKind> answer = std::exchange(early_answer_, std::nullopt)) {
      obey(outgoing, *answer);
    }
  }

  void retire(Outgoing& outgoing, const FailurePtr& failure) noexcept {
    outgoing.end_loan();
    if (outgoing.owner != nullptr) {
      outgoing.owner->complete(failure);
    }
    outgoing.hook.unlink();
    outgoing.by_name.unlink();
    outgoing.copy.trim(0);
    shared_.pool.give_back(outgoing);
  }

  AnyTransport& transport_;
  LinkWriter writer_;
  Shared& shared_;
  int peer_;
  bool moves_bulk_;
  bool sealed_ = false;
  std::size_t credit_limit_ = least_credit;
  std::size_t credit_ = least_credit;
  std::uint64_t offers_made_ = 0;
  std::uint64_t last_handed_over_ = 0;
  Clock::time_point unanswered_since_ = not_yet;
  std::optional<FrameKind> early_answer_;
  IntrusiveList<Outgoing, &Outgoing::hook> queue_;
  IntrusiveList<Outgoing, &Outgoing::hook> lent_;  // and yet to be considered for a handover
  IntrusiveList<Outgoing, &Outgoing::hook> offered_;
  IntrusiveList<Outgoing, &Outgoing::hook> in_bulk_;
};

}  // namespace rankmesh::detail
