// The receiving half of all links: takes each message to its receive or to a buffer, within the budget.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/protocol/matcher.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

class Mailbox {
 public:
  /// Sends a control frame, whose only field is its tag, to a peer.
  using Reply = std::function<void(int peer, FrameKind kind, std::uint64_t tag)>;

  Mailbox(int rank, int ranks, std::size_t budget, Reply reply)
      : rank_(rank),
        credit_limit_(credit_per_peer(budget, ranks)),
        room_(room_for_offers(budget, ranks)),
        reply_(std::move(reply)),
        senders_(static_cast<std::size_t>(ranks)) {}

  /// Has granted messages come by this transport's bulk transfers.
  void receive_in_bulk(AnyTransport& transport) noexcept { bulk_ = &transport; }

  Matcher& matcher() noexcept { return matcher_; }

  /// Takes the header of a message or an offer. For a message, the body is then read into the result.
  Arrival& arrive(int source, const FrameHeader& header, bool wanted) {
    const bool offered = header.kind == FrameKind::offer;
    Sender& from = sender(source);
    if (!offered && source != rank_) {
      from.credit_used += cost_of_message(header.size);
      if (from.credit_used > credit_limit_) {
        throw Error(Errc::protocol, "it sent more than its credit allows");
      }
    }
    Arrival& arrival = pool_.take();
    static_cast<Inflow&>(arrival) = {};
    arrival.header = header;
    arrival.source = source;
    arrival.stage = offered ? Arrival::Stage::offered : Arrival::Stage::filling;
    arrival.unwanted = false;
    arrival.noticed = Clock::time_point::max();
    arrival.offer = offered ? ++from.offers_seen : 0;
    (offered ? parked_ : from.filling).push_back(arrival);
    if (!wanted) {
      discard(arrival);
      return arrival;
    }
    while (Receive* receive = matcher_.find_receive(MatchKey::of(header), source)) {
      if (bind(*receive, arrival)) {
        return arrival;
      }
    }
    if (!offered) {
      arrival.target = arrival.buffer.reset(header.size).data();
    }
    matcher_.add(arrival);
    return arrival;
  }

  /// The short way for a message that came whole: straight to a receive that awaits it. False if none takes it.
  bool hand_over(int source, const FrameHeader& header, ConstBytes body) {
    Receive* receive = matcher_.find_receive(MatchKey::of(header), source);
    std::byte* target = nullptr;
    if (receive == nullptr || !prepare(*receive, source, header, target)) {
      return false;
    }
    copy_few_bytes(target, body);
    receive->source = source;
    receive->complete(nullptr);
    sender(source).credit_used += cost_of_message(body.size());
    return_credit(source, cost_of_message(body.size()));
    return true;
  }

  /// The granted message that a chunk continues.
  Arrival& continued_by(int source, const FrameHeader& chunk) {
    for (Arrival& arrival : sender(source).filling) {
      if (arrival.offer == chunk.tag && arrival.bulk_target == nullptr &&
          chunk.size <= arrival.header.size - arrival.filled) {
        return arrival;
      }
    }
    throw Error(Errc::protocol, "it sent a chunk that belongs to no granted message");
  }

  /// To be called after each frame that carried part of the body.
  [[gnu::noinline]] void body_read(Arrival& arrival) {
    if (arrival.filled == arrival.header.size) {
      arrival.stage = Arrival::Stage::whole;
      arrival.in_transit.unlink();
      settle(arrival);
    }
  }

  void bulk_received(int source, std::uint64_t offer) {
    for (Arrival& arrival : sender(source).filling) {
      if (arrival.offer == offer) {
        const std::byte* written = std::exchange(arrival.bulk_target, nullptr);
        if (arrival.target != nullptr && arrival.target != written) {
          copy_bytes(arrival.target, ConstBytes(written, arrival.header.size));
        }
        arrival.filled = arrival.header.size;
        body_read(arrival);
        return;
      }
    }
  }

  /// Matches `receive` with a message that is here already; false if there is none.
  bool match(Receive& receive) {
    Arrival* arrival = matcher_.find_arrival(receive.key, receive.source);
    if (arrival != nullptr && bind(receive, *arrival)) {
      settle(*arrival);
    }
    return arrival != nullptr;
  }

  /// Makes sure that nothing more is written for `receive`. A message that it had matched is dropped.
  [[gnu::noinline]] void detach(Receive& receive) {
    receive.posted.unlink();
    if (Arrival* arrival = std::exchange(receive.arrival, nullptr)) {
      if (arrival->bulk_target != nullptr && arrival->bulk_target == arrival->target) {
        bulk_->release({arrival->source, arrival->offer, false});
      }
      arrival->receive = nullptr;
      arrival->target = nullptr;
      arrival->unwanted = true;
    }
  }

  /// Grants the unmatched offers that fit in the budget; true if there were any. An offer's receive is often about to
  /// be posted, so it first waits for `patience` from the first call that sees it.
  bool buffer_offers(Clock::duration patience = {}) {
    if (parked_.empty()) {
      return false;
    }
    const Clock::time_point now = Clock::now();
    bool granted = false;
    for (Arrival& arrival : parked_) {
      arrival.noticed = std::min(arrival.noticed, now);
      if (const std::size_t cost = cost_of_message(arrival.header.size);
          cost <= room_ && now - arrival.noticed >= patience) {
        arrival.target = arrival.buffer.reset(arrival.header.size).data();
        arrival.charged = cost;
        room_ -= cost;
        grant(arrival);
        granted = true;
      }
    }
    return granted;
  }

  template <std::predicate<const FrameHeader&> Predicate>
  void discard_unmatched(Predicate predicate) {
    matcher_.for_each_arrival([&](Arrival& arrival) {
      if (predicate(arrival.header)) {
        discard(arrival);
      }
    });
  }

  /// Forgets the messages from `source` that can no longer become whole. Those that are whole stay to be received.
  /// A bulk transfer may end after its sender's goodbye, so with `spare_bulk` those go on.
  void source_ended(int source, const FailurePtr& failure, bool spare_bulk = false) {
    for (Arrival& arrival : sender(source).filling) {
      if (arrival.bulk_target != nullptr && spare_bulk) {
        continue;
      }
      if (std::exchange(arrival.bulk_target, nullptr) != nullptr) {
        bulk_->release({source, arrival.offer, false});
      }
      if (arrival.receive != nullptr) {
        arrival.receive->complete(failure);
      }
      recycle(arrival);
    }
    for (Arrival& arrival : parked_) {
      if (arrival.source == source) {
        recycle(arrival);
      }
    }
  }

 private:
  using Transit = IntrusiveList<Arrival, &Arrival::in_transit>;

  struct Sender {
    Transit filling;
    std::uint64_t offers_seen = 0;
    std::size_t credit_used = 0;
    std::size_t credit_owed = 0;  // the part of that whose messages are gone
  };

  Sender& sender(int source) noexcept { return senders_[static_cast<std::size_t>(source)]; }

  [[gnu::cold, gnu::noinline]] static FailurePtr refusal(const Receive& receive, int source, const Signature& sent) {
    const std::string what = concat("rank ", source, " sent ", describe_values(sent.type, sent.count));
    if (sent.type != receive.type) {
      return make_failure(Errc::mismatch, source,
                          concat(what, ", this rank expects ", describe_type(receive.type),
                                 hidden_difference(receive.type, sent.type)));
    }
    if (sent.count > receive.most_count) {
      return make_failure(Errc::truncated, source, concat(what, ", this rank has room for ", receive.most_count));
    }
    return make_failure(Errc::mismatch, source, concat(what, ", this rank expects ", receive.least_count));
  }

  /// Asks `receive` where the body goes. If the message does not suit it, the receive fails, and the message stays.
  [[gnu::always_inline]] static bool prepare(Receive& receive, int source, const FrameHeader& header,
                                             std::byte*& target) {
    const Signature& sent = header.signature;
    if (receive.key.lane == Lane::messages &&
        (sent.type != receive.type || sent.count < receive.least_count || sent.count > receive.most_count)) {
      receive.complete(refusal(receive, source, sent));
      return false;
    }
    try {
      target = receive.sink->prepare(header.size).data();
      return true;
    } catch (const Error& error) {
      receive.complete(failure_from(error, source));
    } catch (const std::exception& error) {
      receive.complete(make_failure(
          Errc::system, source, concat("no room for ", header.size, " bytes from rank ", source, ": ", error.what())));
    }
    return false;
  }

  [[gnu::noinline]] bool bind(Receive& receive, Arrival& arrival) {
    std::byte* target = nullptr;
    if (!prepare(receive, arrival.source, arrival.header, target)) {
      return false;
    }
    copy_bytes(target, ConstBytes(arrival.target, arrival.filled));
    arrival.target = target;
    arrival.receive = &receive;
    receive.arrival = &arrival;
    receive.source = arrival.source;
    receive.posted.unlink();
    Matcher::remove(arrival);
    if (arrival.stage == Arrival::Stage::offered) {
      grant(arrival);
    }
    return true;
  }

  void grant(Arrival& arrival) {
    arrival.stage = Arrival::Stage::filling;
    sender(arrival.source).filling.push_back(arrival);
    if (bulk_ != nullptr && arrival.header.size > 0) {
      arrival.bulk_target = arrival.target;
      bulk_->start_receive({arrival.source, arrival.offer, false}, Bytes(arrival.target, arrival.header.size));
    }
    reply_(arrival.source, FrameKind::grant, arrival.offer);
  }

  void discard(Arrival& arrival) {
    Matcher::remove(arrival);
    arrival.target = nullptr;
    arrival.unwanted = true;
    if (arrival.stage == Arrival::Stage::offered) {
      reply_(arrival.source, FrameKind::decline, arrival.offer);
      arrival.stage = Arrival::Stage::whole;
    }
    settle(arrival);
  }

  /// Ends a message's stay once it is whole and its fate is known.
  [[gnu::noinline]] void settle(Arrival& arrival) {
    if (arrival.stage != Arrival::Stage::whole || (arrival.receive == nullptr && !arrival.unwanted)) {
      return;
    }
    if (arrival.receive != nullptr) {
      arrival.receive->complete(nullptr);
    }
    if (arrival.offer == 0 && arrival.source != rank_) {
      return_credit(arrival.source, cost_of_message(arrival.header.size));
    }
    recycle(arrival);
  }

  void return_credit(int source, std::size_t bytes) {
    Sender& from = sender(source);
    from.credit_owed += bytes;
    if (from.credit_owed >= credit_limit_ / 4) {
      from.credit_used -= from.credit_owed;
      reply_(source, FrameKind::credit, std::exchange(from.credit_owed, 0));
    }
  }

  void recycle(Arrival& arrival) noexcept {
    // A few buffers stay at any size that credit allows; after a flood, the many others shrink.
    constexpr std::size_t warm_buffers = 16;
    arrival.buffer.trim(pool_.idle_count() < warm_buffers ? credit_limit_ / 2 : kibibyte);
    room_ += std::exchange(arrival.charged, 0);
    arrival.receive = nullptr;
    arrival.in_transit.unlink();
    Matcher::remove(arrival);
    pool_.give_back(arrival);
  }

  int rank_;
  std::size_t credit_limit_;
  std::size_t room_;
  Reply reply_;
  AnyTransport* bulk_ = nullptr;
  Pool<Arrival> pool_;
  Matcher matcher_;
  Transit parked_;  // offers with neither a receive nor a buffer
  std::vector<Sender> senders_;
};

}  // namespace rankmesh::detail
