// The receiving half of all links: takes each message to its receive, or keeps it until there is one.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/acceptance.hpp>
#include <rankmesh/mesh/detail/protocol/bulk_receiver.hpp>
#include <rankmesh/mesh/detail/protocol/credit_accounts.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/mesh/detail/protocol/loan_reader.hpp>
#include <rankmesh/mesh/detail/protocol/matcher.hpp>
#include <rankmesh/mesh/detail/protocol/offer_queue.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

class Mailbox {
 public:
  Mailbox(Links& links, std::size_t budget)
      : links_(links),
        credit_(budget, links.size()),
        offers_(budget, links.size()),
        bulk_(links.transport()),
        loans_(links.transport().peer_memory()),
        filling_(static_cast<std::size_t>(links.size())) {}

  Matcher& matcher() noexcept { return matcher_; }
  /// How many offers it has answered.
  std::uint64_t answers() const noexcept { return answers_; }
  bool is_filling_from(int source) noexcept { return !filling_from(source).empty(); }

  /// Takes the header of a message or an offer. For a message, the body is then read into the result.
  [[gnu::noinline]] Arrival& arrive(int source, const FrameHeader& header, bool wanted, const Loan& loan = {}) {
    const bool offered = header.is_offer();
    const bool on_credit = !offered && source != links_.rank();
    if (on_credit) {
      charge(source, header.size);
    }
    Arrival& arrival = new_arrival(source, header, ++sequence_);
    arrival.on_credit = on_credit;
    if (offered) {
      arrival.stage = Arrival::Stage::offered;
      arrival.loan = loan;
      offers_.add(arrival);
    } else {
      filling_from(source).push_back(arrival);
    }
    if (!wanted) {
      discard(arrival);
    } else if (!give_to_a_receive(arrival)) {
      arrival.target = offered ? Bytes() : arrival.buffer.reset(header.size);
      matcher_.add(arrival);
    }
    return arrival;
  }

  /// The short way for a message that came whole: straight to a receive that awaits it. False if none takes it.
  bool deliver(int source, const FrameHeader& header, const SplitBytes& body) {
    Receive* receive = matcher_.find_receive(MatchKey::of(header), source);
    if (receive == nullptr || !accept(*receive, source, header, ++sequence_)) {
      return false;
    }
    receive->match.target.fill(body);
    receive->complete(nullptr);
    count_unbuffered(source, body.size());
    return true;
  }

  /// A message that came on credit has gone straight to where it belongs.
  void count_unbuffered(int source, std::size_t body_size) {
    credit_.charge(source, body_size);
    return_credit(source, body_size);
  }

  /// The granted message that a chunk continues.
  Arrival& continued_by(int source, const FrameHeader& chunk) {
    Arrival* arrival = offers_.find({source, chunk.tag});
    if (arrival == nullptr || arrival->stage != Arrival::Stage::filling || BulkReceiver::is_in_bulk(*arrival) ||
        arrival->to_be_read.linked() || chunk.size > arrival->header.size - arrival->filled) {
      throw Error(Errc::protocol, "it sent a chunk that belongs to no granted message");
    }
    return *arrival;
  }

  /// The lent message whose body a handover brings. If that has been read or declined already, the body is dropped.
  [[gnu::noinline]] Arrival& handed_over_by(int source, const FrameHeader& handover) {
    Arrival* arrival = offers_.find({source, handover.tag});
    if (arrival == nullptr || arrival->stage == Arrival::Stage::whole || arrival->header.kind != FrameKind::loan) {
      return arrive(source, handover, false);
    }
    if (arrival->header.size != handover.size || arrival->on_credit || BulkReceiver::is_in_bulk(*arrival)) {
      throw Error(Errc::protocol, "it handed over another message than it had lent");
    }
    charge(source, handover.size);
    if (arrival->stage == Arrival::Stage::offered) {
      arrival->target = arrival->buffer.reset(handover.size);
      expect_body(*arrival);
    }
    LoanReader::give_up(*arrival);
    arrival->on_credit = true;
    return *arrival;
  }

  bool has_loans_to_read() const noexcept { return loans_.next() != nullptr; }

  /// Reads on in the oldest lent message that has somewhere to go. There must be one.
  [[gnu::noinline]] void read_loan() {
    Arrival& arrival = *loans_.next();
    const LoanReader::Outcome outcome = loans_.read_on(arrival);
    if (outcome == LoanReader::Outcome::whole) {
      reply(arrival.source, FrameKind::taken, arrival.offer);
      body_read(arrival);
    } else if (outcome == LoanReader::Outcome::unreadable) {
      reply(arrival.source, FrameKind::grant, arrival.offer);
    }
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
    if (Arrival* arrival = offers_.find({source, offer}); arrival != nullptr && BulkReceiver::is_in_bulk(*arrival)) {
      BulkReceiver::finish(*arrival);
      body_read(*arrival);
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
      if (BulkReceiver::writes_to_receive(*arrival)) {
        bulk_.release(*arrival);
      }
      arrival->receive = nullptr;
      arrival->target = {};
      arrival->unwanted = true;
    }
  }

  /// Ends the receives of a revoked communicator whose messages are on their way, since the sender may be stopped.
  [[gnu::cold]] void fail_matched_receives(const Context& context) {
    for (const Member& member : context.members) {
      for (Arrival& arrival : filling_from(member.world_rank)) {
        if (Receive* receive = arrival.receive; receive != nullptr && receive->context == &context) {
          detach(*receive);
          receive->complete(context.revoked);
        }
      }
    }
  }

  /// Takes back from a user's receive the message that it has matched, whole or not, for the next receive to get. False
  /// if that cannot be done.
  [[gnu::cold, gnu::noinline]] bool put_back(Receive& receive) {
    if (receive.arrival != nullptr && BulkReceiver::writes_to_receive(*receive.arrival)) {
      return false;
    }
    Arrival* arrival = receive.arrival;
    try {
      arrival = arrival != nullptr ? arrival : &arrive_again(receive);
      arrival->target = arrival->buffer.reset(arrival->header.size);
    } catch (const std::bad_alloc&) {
      if (arrival != nullptr && arrival != receive.arrival) {
        recycle(*arrival);
      }
      return false;
    }
    arrival->target.fill(receive.match.target.written(arrival->filled));
    receive.arrival = nullptr;
    arrival->receive = nullptr;
    if (give_to_a_receive(*arrival)) {
      settle(*arrival);
    } else {
      matcher_.add_in_old_place(*arrival);
    }
    return true;
  }

  /// Grants the unmatched offers that fit in the budget and have waited for `patience`; true if there were any.
  bool buffer_offers(Clock::duration patience = {}) {
    return offers_.may_buffer() &&
           offers_.buffer_those_that_fit(patience, [this](Arrival& arrival) { grant(arrival); });
  }

  void discard_unmatched() {
    matcher_.for_each_arrival([this](Arrival& arrival) { discard(arrival); });
  }

  void discard_unmatched(std::uint32_t context) {
    for (const Lane lane : {Lane::messages, Lane::farm, Lane::collectives}) {
      discard_unmatched(context, lane, [](std::uint64_t /*tag*/) { return true; });
    }
  }

  template <std::predicate<std::uint64_t> TagIsUnwanted>
  void discard_unmatched(std::uint32_t context, Lane lane, TagIsUnwanted is_unwanted) {
    matcher_.for_each_arrival(context, lane, [&](Arrival& arrival) {
      if (is_unwanted(arrival.header.tag)) {
        discard(arrival);
      }
    });
  }

  /// Forgets the messages from `source` that can no longer become whole. Those that are whole stay to be received.
  /// A bulk transfer may end after its sender's goodbye, so with `spare_bulk` those go on.
  [[gnu::cold, gnu::noinline]] void source_ended(int source, const FailurePtr& failure, bool spare_bulk = false) {
    for (Arrival& arrival : filling_from(source)) {
      if (BulkReceiver::is_in_bulk(arrival) && spare_bulk) {
        continue;
      }
      if (BulkReceiver::is_in_bulk(arrival)) {
        bulk_.release(arrival);
      }
      if (arrival.receive != nullptr) {
        arrival.receive->complete(failure);
      }
      recycle(arrival);
    }
    offers_.for_each([&](Arrival& arrival) {
      if (arrival.source == source && arrival.stage == Arrival::Stage::offered) {
        recycle(arrival);
      }
    });
  }

 private:
  ArrivalsInTransit& filling_from(int source) noexcept { return filling_[static_cast<std::size_t>(source)]; }

  void charge(int source, std::size_t body_size) {
    if (!credit_.charge(source, body_size)) {
      throw Error(Errc::protocol, "it sent more than its credit allows");
    }
  }

  void expect_body(Arrival& arrival) noexcept {
    arrival.stage = Arrival::Stage::filling;
    filling_from(arrival.source).push_back(arrival);
  }

  Arrival& new_arrival(int source, const FrameHeader& header, std::uint64_t sequence) {
    Arrival& arrival = pool_.take();
    static_cast<Inflow&>(arrival) = {};
    arrival.header = header;
    arrival.source = source;
    arrival.sequence = sequence;
    arrival.stage = Arrival::Stage::filling;
    arrival.unwanted = false;
    arrival.on_credit = false;
    arrival.bulk_target = nullptr;
    arrival.offer = 0;
    return arrival;
  }

  /// The arrival that a finished receive had, but for its body.
  Arrival& arrive_again(const Receive& receive) {
    const FrameHeader header{.kind = FrameKind::message,
                             .context = receive.key.context,
                             .size = receive.match.size,
                             .tag = receive.key.tag,
                             .signature = {.type = receive.type, .count = receive.match.count}};
    Arrival& arrival = new_arrival(receive.source, header, receive.match.sequence);
    arrival.stage = Arrival::Stage::whole;
    arrival.filled = header.size;
    return arrival;
  }

  /// Receives that the message does not suit fail on the way.
  bool give_to_a_receive(Arrival& arrival) {
    while (Receive* receive = matcher_.find_receive(MatchKey::of(arrival.header), arrival.source)) {
      if (bind(*receive, arrival)) {
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] bool bind(Receive& receive, Arrival& arrival) {
    if (!accept(receive, arrival.source, arrival.header, arrival.sequence)) {
      return false;
    }
    receive.match.target.write(0, ConstBytes(arrival.target.data(), arrival.filled));
    arrival.target = receive.match.target;
    arrival.receive = &receive;
    receive.arrival = &arrival;
    receive.posted.unlink();
    Matcher::remove(arrival);
    if (arrival.stage == Arrival::Stage::offered) {
      grant(arrival);
    }
    return true;
  }

  [[gnu::noinline]] void grant(Arrival& arrival) {
    expect_body(arrival);
    if (!loans_.add(arrival)) {
      reply(arrival.source, bulk_.start(arrival) ? FrameKind::bulk_grant : FrameKind::grant, arrival.offer);
    }
  }

  [[gnu::noinline]] void discard(Arrival& arrival) {
    Matcher::remove(arrival);
    arrival.target = {};
    arrival.unwanted = true;
    if (arrival.stage == Arrival::Stage::offered) {
      reply(arrival.source, FrameKind::decline, arrival.offer);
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
    if (arrival.on_credit) {
      return_credit(arrival.source, arrival.header.size);
    }
    recycle(arrival);
  }

  void return_credit(int source, std::size_t body_size) {
    if (const std::size_t credit = credit_.refund(source, body_size); credit > 0) {
      reply(source, FrameKind::credit, credit);
    }
  }

  [[gnu::noinline]] void reply(int peer, FrameKind kind, std::uint64_t tag) {
    answers_ += kind != FrameKind::credit ? 1 : 0;
    links_[peer].outbox.send_control({.kind = kind, .tag = tag});
  }

  void recycle(Arrival& arrival) noexcept {
    arrival.buffer.trim(credit_.limit() / 2);
    offers_.remove(arrival);
    arrival.receive = nullptr;
    arrival.in_transit.unlink();
    arrival.to_be_read.unlink();
    Matcher::remove(arrival);
    pool_.give_back(arrival);
    // The next few to be used keep buffers of any size that credit allows. After a flood, the many others shrink.
    shrink_idle_buffer(16, 16 * kibibyte);
    shrink_idle_buffer(256, kibibyte);
  }

  void shrink_idle_buffer(std::size_t depth, std::size_t limit) const noexcept {
    if (Arrival* idle = pool_.idle_at(depth)) {
      idle->buffer.trim(limit);
    }
  }

  Links& links_;
  Pool<Arrival> pool_;
  Matcher matcher_;
  CreditAccounts credit_;
  OfferQueue offers_;
  BulkReceiver bulk_;
  LoanReader loans_;
  std::vector<ArrivalsInTransit> filling_;  // by source
  std::uint64_t sequence_ = 0;
  std::uint64_t answers_ = 0;
};

}  // namespace rankmesh::detail
