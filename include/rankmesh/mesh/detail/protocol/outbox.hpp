// The sending half of a link: frames in order, short messages on credit, and the rest by offer and grant.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>
#include <rankmesh/wire/detail/frame.hpp>

namespace rankmesh::detail {

/// A message or control frame that could not be written at once.
struct Outgoing {
  ListHook<Outgoing> hook;
  FrameHeader header;       // of its next frame
  ConstBytes body;          // from that frame's body to the end of the message
  std::size_t written = 0;  // of that frame
  std::uint64_t offer = 0;
  bool in_bulk = false;  // the transport is reading the body
  Send* owner = nullptr;
  ByteBuffer copy;  // of the body, if it has no owner to borrow from
};

class Outbox {
 public:
  ListHook<Outbox> backlog_hook;
  using Backlog = IntrusiveList<Outbox, &Outbox::backlog_hook>;

  /// An outbox puts itself in `backlog` while it has frames to write.
  Outbox(AnyTransport& transport, int peer, Pool<Outgoing>& pool, Backlog& backlog) noexcept
      : transport_(transport), pool_(pool), backlog_(backlog), peer_(peer) {}

  int peer() const noexcept { return peer_; }
  bool idle() const noexcept { return queue_.empty() && offered_.empty() && in_bulk_.empty(); }
  bool has_backlog() const noexcept { return !queue_.empty(); }
  /// Whether the transport refused a write for good.
  bool broken() const noexcept { return broken_; }

  /// Whether only a lack of credit keeps a message of this size from going unasked.
  bool lacks_credit(std::size_t size) const noexcept { return is_short(size) && cost_of_message(size) > credit_; }
  void add_credit(std::size_t bytes) noexcept { credit_ += bytes; }

  void raise_credit_limit(std::size_t limit) noexcept {
    credit_ += limit - credit_limit_;
    credit_limit_ = limit;
  }

  /// Writes a short message, if there is credit and nothing is ahead of it, and gives how much of its frame has left.
  /// If that is only a part, `send_rest` must be called before anything else.
  std::size_t write_at_once(FrameHeader& header, ConstBytes body) {
    header.kind = FrameKind::message;
    header.size = body.size();
    const std::size_t written = goes_on_credit(body.size()) && queue_.empty() ? write(bytes_of(header), body) : 0;
    credit_ -= written > 0 ? cost_of_message(body.size()) : 0;
    return written;
  }

  /// Queues a message of which `write_at_once` could not write all.
  [[gnu::noinline]] void send_rest(Send& send, FrameHeader& header, ConstBytes body, std::size_t written) {
    const bool on_credit = written > 0 || goes_on_credit(body.size());
    header.kind = on_credit ? FrameKind::message : FrameKind::offer;
    header.size = body.size();
    credit_ -= on_credit && written == 0 ? cost_of_message(body.size()) : 0;
    Outgoing& outgoing = enqueue(header, body);
    outgoing.written = written;
    outgoing.owner = &send;
    send.outgoing = &outgoing;
    flush();
  }

  /// Without the memory for its reason, the frame goes without one.
  [[gnu::noinline]] void send_control(FrameHeader header, std::string_view reason = {}) {
    if (!sealed_) {
      Outgoing& outgoing = enqueue(header, bytes_of_text(reason.substr(0, max_reason_bytes)));
      outgoing.body = keep_copy(outgoing) ? outgoing.body : ConstBytes();
      outgoing.header.size = outgoing.body.size();
      flush();
    }
  }

  /// Acts on the peer's answer to an offer; false if there is no such offer.
  bool answer(std::uint64_t offer, bool granted) {
    for (Outgoing& outgoing : offered_) {
      if (outgoing.offer == offer) {
        obey(outgoing, granted);
        flush();
        return true;
      }
    }
    // A transport may deliver bytes before it counts them as written.
    Outgoing* writing = queue_.front();
    if (writing == nullptr || writing->header.kind != FrameKind::offer || offer != offers_made_ + 1) {
      return false;
    }
    early_answer_ = granted;
    return true;
  }

  void bulk_sent(std::uint64_t offer) noexcept {
    for (Outgoing& outgoing : in_bulk_) {
      if (outgoing.offer == offer) {
        retire(outgoing, nullptr);
        return;
      }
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
      const ConstBytes body = next->body.first(next->header.body_size()).subspan(body_written);
      const std::size_t written = write(head, body);
      next->written += written;
      moved = moved || written > 0;
      if (written < head.size() + body.size()) {
        if (!backlog_hook.linked()) {
          backlog_.push_back(*this);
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
    } else if (!keep_copy(*send.outgoing)) {
      return false;
    }
    send.outgoing->owner = nullptr;
    send.outgoing = nullptr;
    return true;
  }

  /// Fails the sends of a revoked communicator. Each goes on from a copy, or if there can be none, as it was.
  [[gnu::cold]] void fail_sends_of(const Context& context) {
    for (auto* list : {&queue_, &offered_}) {
      for (Outgoing& outgoing : *list) {
        if (Send* send = outgoing.owner; send != nullptr && send->context == &context && detach(*send)) {
          send->complete(context.revoked);
        }
      }
    }
  }

  /// Fails every send that is not in bulk, and takes no more frames. With `last_words`, the peer is still there to be
  /// told why.
  [[gnu::cold, gnu::noinline]] void seal(const FailurePtr& failure, std::string_view last_words = {}) {
    while (Outgoing* outgoing = offered_.front()) {
      retire(*outgoing, failure);
    }
    for (Outgoing& outgoing : queue_) {
      const bool must_finish = outgoing.written > 0 || outgoing.header.kind == FrameKind::notice ||
                               outgoing.header.kind == FrameKind::job_abort;
      if (last_words.empty() || !must_finish) {
        retire(outgoing, failure);
        continue;
      }
      outgoing.body = outgoing.body.first(outgoing.header.body_size());
      if (Send* owner = outgoing.owner; owner != nullptr && detach(*owner)) {
        owner->complete(failure);
      } else if (owner != nullptr) {
        retire(outgoing, failure);
        last_words = {};  // nothing can follow half a frame
      }
    }
    if (!last_words.empty()) {
      send_control({.kind = FrameKind::abort}, last_words);
      // A short write need not mean that the transport is full, and this link may never be served again.
      while (flush()) {
      }
    }
    sealed_ = true;
  }

  /// Like `seal`, for a peer that has finished. It may have the whole of a message that is not yet counted as written.
  void seal_after_goodbye(const FailurePtr& failure) {
    Outgoing* writing = queue_.front();
    const bool spared = writing != nullptr && writing->written > 0 && writing->header.kind != FrameKind::offer &&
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
    send_control({.kind = FrameKind::goodbye});
    sealed_ = true;
  }

 private:
  bool is_short(std::size_t size) const noexcept {
    constexpr std::size_t least_worth_bulk = 16 * kibibyte;
    return cost_of_message(size) <= credit_limit_ / 2 && (size < least_worth_bulk || !transport_.moves_bulk());
  }

  bool goes_on_credit(std::size_t size) const noexcept { return is_short(size) && cost_of_message(size) <= credit_; }

  std::size_t write(ConstBytes head, ConstBytes body) {
    const IoResult result = transport_.write(peer_, head, body);
    broken_ = broken_ || result.state != LinkState::open;
    return result.bytes;
  }

  [[gnu::noinline]] Outgoing& enqueue(const FrameHeader& header, ConstBytes body) {
    Outgoing& outgoing = pool_.take();
    outgoing.header = header;
    outgoing.body = body;
    outgoing.written = 0;
    outgoing.offer = 0;
    outgoing.in_bulk = false;
    outgoing.owner = nullptr;
    queue_.push_back(outgoing);
    return outgoing;
  }

  static bool keep_copy(Outgoing& outgoing) noexcept {
    try {
      outgoing.copy.append(outgoing.body);
    } catch (const std::bad_alloc&) {
      return false;
    }
    outgoing.body = outgoing.copy.bytes();
    return true;
  }

  void queue_chunk(Outgoing& outgoing) noexcept {
    const std::size_t size = std::min(outgoing.body.size(), max_chunk_bytes);
    outgoing.header = {.kind = FrameKind::chunk, .size = size, .tag = outgoing.offer};
    outgoing.written = 0;
    queue_.push_back(outgoing);
  }

  void obey(Outgoing& outgoing, bool granted) {
    if (!granted) {
      retire(outgoing, nullptr);
    } else if (transport_.moves_bulk() && !outgoing.body.empty()) {
      outgoing.in_bulk = true;
      in_bulk_.push_back(outgoing);
      transport_.start_send({peer_, outgoing.offer, true}, outgoing.body);
    } else {
      queue_chunk(outgoing);
    }
  }

  void frame_written(Outgoing& outgoing) {
    outgoing.body = outgoing.body.subspan(outgoing.header.body_size());
    if (outgoing.header.kind == FrameKind::offer) {
      outgoing.offer = ++offers_made_;
      offered_.push_back(outgoing);
      if (const std::optional<bool> granted = std::exchange(early_answer_, std::nullopt)) {
        obey(outgoing, *granted);
      }
    } else if (!outgoing.body.empty()) {
      queue_chunk(outgoing);
    } else {
      retire(outgoing, nullptr);
    }
  }

  void retire(Outgoing& outgoing, const FailurePtr& failure) noexcept {
    if (outgoing.owner != nullptr) {
      outgoing.owner->complete(failure);
    }
    outgoing.hook.unlink();
    outgoing.copy.trim(0);
    pool_.give_back(outgoing);
  }

  AnyTransport& transport_;
  Pool<Outgoing>& pool_;
  Backlog& backlog_;
  int peer_;
  bool broken_ = false;
  bool sealed_ = false;
  std::size_t credit_limit_ = least_credit;
  std::size_t credit_ = least_credit;
  std::uint64_t offers_made_ = 0;
  std::optional<bool> early_answer_;
  IntrusiveList<Outgoing, &Outgoing::hook> queue_;
  IntrusiveList<Outgoing, &Outgoing::hook> offered_;
  IntrusiveList<Outgoing, &Outgoing::hook> in_bulk_;
};

}  // namespace rankmesh::detail
