// The mesh's protocol, without any waiting: starts sends and receives, and acts on each frame that comes in.
//
// At -O2 GCC leaves a short message's path as many small calls, which cost a tenth of its time. So the few functions at
// which that path begins are flattened, here and in the collectives, and the ways out of it are kept out of line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/context_table.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/mesh/detail/protocol/mailbox.hpp>

namespace rankmesh::detail {

class JobAbortListener {
 public:
  /// World rank `rank` ends the whole job. The listener is to call `Protocol::abort_job`.
  virtual void abort_job(int rank, int status, std::string_view text) = 0;

 protected:
  ~JobAbortListener() = default;
};

/// Peers are world ranks here.
class Protocol {
 public:
  [[gnu::cold]] Protocol(AnyTransport transport, std::size_t budget)
      : links_(std::move(transport)), mailbox_(links_, budget), contexts_(links_, mailbox_) {
    ready_.reserve(static_cast<std::size_t>(links_.size()));
  }

  Protocol(const Protocol&) = delete;

  /// The transport outlives the buffers that it has borrowed.
  ~Protocol() {
    for (int peer = 0; peer < links_.size(); ++peer) {
      end_transfers(peer, closed_);
    }
  }

  int rank() const noexcept { return links_.rank(); }
  Links& links() noexcept { return links_; }
  ContextTable& contexts() noexcept { return contexts_; }
  Mailbox& mailbox() noexcept { return mailbox_; }

  void set_job_abort_listener(JobAbortListener& listener) noexcept { job_abort_listener_ = &listener; }

  /// Why no operation can start any more, or null.
  const FailurePtr& closed() const noexcept { return closed_; }

  /// Fills in the kind and size of `header`.
  [[gnu::flatten, gnu::noinline]] void start(Send& send, FrameHeader& header, ConstBytes body) {
    Link& link = links_[send.peer];
    while (link.outbox.lacks_credit(body.size()) && read_frame(send.peer)) {
    }
    if (closed_ || link.failure) {
      send.complete(closed_ ? closed_ : link.failure);
    } else if (send.context != nullptr && send.context->revoked) {
      send.complete(send.context->revoked);
    } else if (body.size() > max_message_bytes) {
      send.complete(too_long(body.size()));
    } else if (send.peer == rank()) {
      deliver_to_self(header, body);
      send.complete(nullptr);
    } else {
      resume(send, header, body, link.outbox.write_at_once(header, body));
    }
  }

  /// Takes on a send after `write_at_once` has written that much of its frame.
  void resume(Send& send, FrameHeader& header, ConstBytes body, std::size_t written) {
    if (written < frame_size(body)) {
      links_[send.peer].outbox.send_rest(send, header, body, written);
    } else {
      send.complete(nullptr);
    }
  }

  /// The short way for a send, with no record of it: `Outbox::write_at_once`, where all is well.
  [[gnu::always_inline]] std::size_t write_at_once(int peer, FrameHeader& header, ConstBytes body) {
    Link& link = links_[peer];
    return closed_ || link.failure || peer == rank() ? 0 : link.outbox.write_at_once(header, body);
  }

  [[gnu::flatten, gnu::noinline]] void start(Receive& receive) {
    if (closed_) {
      receive.complete(closed_);
    } else if (!mailbox_.match(receive)) {
      if (const FailurePtr obstacle = links_.obstacle_to(*receive.context, receive.source)) {
        receive.complete(obstacle);
      } else {
        mailbox_.matcher().add(receive);
      }
    }
  }

  /// Lets a send go on from a copy, without its owner. If there is no memory for that, its link fails.
  [[gnu::noinline]] void detach(Send& send) {
    Link& link = links_[send.peer];
    if (!link.outbox.detach(send)) {
      sever(send.peer, concat("there was no memory to copy the ", send.outgoing->body.size(),
                              " bytes of a send that was dropped"));
      link.outbox.seal(link.failure);
    }
  }

  /// Serves one link a little; true if anything moved.
  bool poll(int peer) {
    const bool wrote = links_[peer].outbox.has_backlog() && links_[peer].outbox.flush();
    return read_frame(peer) || read_loan() || (links_.transport().moves_bulk() && collect_bulk()) || wrote;
  }

  /// Serves every link that needs it; true if anything moved.
  [[gnu::noinline]] bool poll_all() {
    constexpr int frames_per_turn = 32;
    if (transport_closed_) {
      return false;
    }
    bool moved = links_.transport().moves_bulk() && collect_bulk();
    ready_.clear();
    links_.transport().ready(ready_);
    for (const int peer : ready_) {
      for (int frames = 0; frames < frames_per_turn && read_frame(peer); ++frames) {
        moved = true;
      }
    }
    ready_.clear();
    moved = read_loan() || moved;
    for (Outbox& outbox : links_.outboxes().backlog) {
      moved = outbox.flush() || moved;
      if (outbox.broken()) {
        ready_.push_back(outbox.peer());
      }
    }
    for (const int peer : ready_) {
      end_broken_link(peer);
      moved = true;
    }
    return moved;
  }

  /// `Outbox::hand_over_loans` for every link.
  bool hand_over_loans(Clock::duration patience) {
    bool moved = false;
    for (Outbox& outbox : links_.outboxes().lenders) {
      moved = outbox.hand_over_loans(Clock::now(), patience) || moved;
    }
    return moved;
  }

  bool has_fresh_loans() noexcept { return !links_.outboxes().lenders.empty(); }

  /// Gives up a link whose peer may be alive, and tells it why.
  [[gnu::cold, gnu::noinline]] void sever(int peer, std::string_view reason) {
    const FailurePtr failure =
        make_failure(Errc::peer_lost, peer, concat("the link to rank ", peer, " was given up: ", reason));
    end_link(peer, Ending::failed, failure, concat("gave up its link to this rank: ", reason));
  }

  /// Refuses new operations, ends every receive, and drops what nobody has received. Sends go on.
  [[gnu::cold, gnu::noinline]] void stop(const FailurePtr& cause) {
    closed_ = closed_ ? closed_ : cause;
    mailbox_.matcher().for_each_receive([&](Receive& receive) { receive.complete(closed_); });
    mailbox_.discard_unmatched([](const FrameHeader& /*header*/) { return true; });
  }

  /// Says goodbye on each link that has nothing left to send. Gives a peer that still keeps this rank, or -1.
  int say_goodbye() {
    int busy = -1;
    for (int peer = 0; peer < links_.size(); ++peer) {
      Link& link = links_[peer];
      if (peer != rank() && link.ending == Ending::none) {
        if (link.outbox.idle()) {
          link.outbox.say_goodbye();
        }
        busy = link.outbox.idle() ? busy : peer;
      }
    }
    return busy;
  }

  /// True once the transport has closed, after which it is never read or written again.
  bool close_transport() {
    if (!transport_closed_ && links_.transport().close()) {
      end_all_links({});
      transport_closed_ = true;
    }
    return transport_closed_;
  }

  bool transport_closed() const noexcept { return transport_closed_; }

  /// Ends every operation, and tells the peers why, as far as that is possible without waiting.
  void abort(std::string_view reason) {
    stop(make_failure(Errc::closed, -1, concat("this rank has failed: ", reason)));
    links_.transport().abort(reason);
    end_all_links(concat("failed: ", reason));
  }

  /// Ends every operation with `cause`, and tells the peers to do the same, as far as that is possible without waiting.
  [[gnu::cold]] void abort_job(int culprit, int status, std::string_view text, const FailurePtr& cause) {
    const FrameHeader header{.kind = FrameKind::job_abort,
                             .signature = {.count = static_cast<std::uint64_t>(status), .root = culprit}};
    for (int peer = 0; peer < links_.size(); ++peer) {
      if (peer != rank()) {
        links_[peer].outbox.send_control(header, text);
      }
    }
    stop(cause);
    end_all_links(concat("failed: ", cause->text));
  }

 private:
  [[gnu::cold, gnu::noinline]] static FailurePtr too_long(std::size_t size) {
    return make_failure(Errc::invalid_argument, -1,
                        concat("a message is limited to ", max_message_bytes, " bytes, and this has ", size));
  }

  [[gnu::cold, gnu::noinline]] void end_all_links(std::string_view last_words) {
    for (int peer = 0; peer < links_.size(); ++peer) {
      if (peer != rank()) {
        end_link(peer, Ending::finished, closed_, last_words);
      }
    }
  }

  [[gnu::noinline]] void deliver_to_self(FrameHeader& header, ConstBytes body) {
    header.kind = FrameKind::message;
    header.size = body.size();
    Arrival& arrival = mailbox_.arrive(rank(), header, true);
    copy_bytes(arrival.target, body);
    arrival.filled = body.size();
    mailbox_.body_read(arrival);
  }

  /// Frames come first, since one of them may bring the message.
  bool read_loan() {
    if (!mailbox_.has_loans_to_read()) {
      return false;
    }
    mailbox_.read_loan();
    return true;
  }

  /// Reads at most one frame; true if anything moved.
  [[gnu::always_inline]] bool read_frame(int peer) {
    Link& link = links_[peer];
    if (link.ending != Ending::none) {
      return false;
    }
    if (link.shm == nullptr) {
      return peer != rank() && read_from_stream(peer);
    }
    return link.shm->has_news() && (deliver_from_ring(peer) || read_from_stream(peer));
  }

  /// The short way for a message that a receive awaits. False if the next frame is anything else.
  [[gnu::flatten, gnu::noinline]] bool deliver_from_ring(int peer) {
    const Link& link = links_[peer];
    MessageInRing message;
    try {
      if (!link.peek(message) || !deliver_at_once(peer, message.header, message.body)) {
        return false;
      }
      link.skip(message);
    } catch (const std::bad_alloc&) {
      end_link_without_memory(peer);
    }
    return true;
  }

  [[gnu::flatten, gnu::noinline]] bool read_from_stream(int peer) {
    Link& link = links_[peer];
    try {
      const auto outcome = link.reader.read(links_.transport(), peer, [&](ConstBytes body) {
        link.arrival = nullptr;
        return deliver_at_once(peer, link.reader.header(), {body}) ? nullptr : &begin_frame(peer);
      });
      if (outcome.frame_ended && link.arrival != nullptr) {
        mailbox_.body_read(*link.arrival);
      } else if (outcome.frame_ended && link.reader.header().kind != FrameKind::message) {
        obey(peer, link.reader.header(), text_of(link.reason.bytes()));
      } else if (outcome.state != LinkState::open) {
        end_vanished_link(peer);
        return true;
      }
      return outcome.moved;
    } catch (const Error& error) {
      end_failed_link(peer, static_cast<Errc>(error.code().value()), error.what());
    } catch (const std::bad_alloc&) {
      end_link_without_memory(peer);
    }
    return true;
  }

  [[gnu::cold, gnu::noinline]] void end_failed_link(int peer, Errc code, const char* reason) {
    end_link(peer, Ending::failed, make_failure(code, peer, concat("the link to rank ", peer, " failed: ", reason)),
             concat("gave up its link to this rank: ", reason));
  }

  [[gnu::cold]] void end_link_without_memory(int peer) {
    end_failed_link(peer, Errc::system, "there was no memory for a message on it");
  }

  bool deliver_at_once(int peer, const FrameHeader& header, const SplitBytes& body) {
    return header.kind == FrameKind::message && body.size() == header.size &&
           (!header.is_collective() || contexts_.wants(peer, header)) && mailbox_.deliver(peer, header, body);
  }

  [[gnu::noinline]] Inflow& begin_frame(int peer) {
    Link& link = links_[peer];
    const FrameHeader& header = link.reader.header();
    if (!is_well_formed(header)) {
      throw Error(Errc::protocol, concat("it sent a frame of kind ", static_cast<std::uint32_t>(header.kind),
                                         " and size ", header.size, ", which cannot be"));
    }
    if (header.kind == FrameKind::message) {
      link.arrival = &admit(peer, header);
    } else if (header.kind == FrameKind::chunk) {
      link.arrival = &mailbox_.continued_by(peer, header);
    } else if (header.kind == FrameKind::handover) {
      link.arrival = &mailbox_.handed_over_by(peer, header);
    } else {
      link.reason_inflow = {link.reason.reset(header.body_size()).data(), 0};
      return link.reason_inflow;
    }
    return *link.arrival;
  }

  Arrival& admit(int peer, const FrameHeader& header, const Loan& loan = {}) {
    return mailbox_.arrive(peer, header, contexts_.wants(peer, header) && !closed_, loan);
  }

  /// Acts on a frame that carries no part of a message's body.
  [[gnu::noinline]] void obey(int peer, const FrameHeader& header, std::string_view reason) {
    Outbox& outbox = links_[peer].outbox;
    switch (header.kind) {
      case FrameKind::offer:
        admit(peer, header);
        break;
      case FrameKind::loan:
        admit(peer, header, decode_whole<Loan>(bytes_of_text(reason)));
        break;
      case FrameKind::grant:
      case FrameKind::decline:
      case FrameKind::taken:
        if (!outbox.answer(header.tag, header.kind == FrameKind::grant)) {
          throw Error(Errc::protocol, "it answered an offer that was not made");
        }
        break;
      case FrameKind::credit:
        outbox.add_credit(header.tag);
        break;
      case FrameKind::probe:
        contexts_.on_probe(peer, header);
        break;
      case FrameKind::notice:
        contexts_.on_notice(header, reason);
        break;
      case FrameKind::revocation:
      case FrameKind::departure:
        contexts_.on_withdrawal(header, reason);
        break;
      case FrameKind::goodbye:
        end_link(peer, Ending::finished, make_failure(Errc::peer_lost, peer, concat("rank ", peer, " has finished")));
        break;
      case FrameKind::abort:
        end_link(peer, Ending::failed, make_failure(Errc::peer_lost, peer, concat("rank ", peer, " ", reason)));
        break;
      case FrameKind::job_abort:
        if (job_abort_listener_ != nullptr) {
          job_abort_listener_->abort_job(header.signature.root, static_cast<std::uint8_t>(header.signature.count),
                                         reason);
        }
        break;
      case FrameKind::message:
      case FrameKind::chunk:
      case FrameKind::handover:
        break;
    }
  }

  [[gnu::noinline]] bool collect_bulk() {
    finished_.clear();
    if (!transport_closed_) {
      links_.transport().collect(finished_);
    }
    for (const auto& [transfer, succeeded] : finished_) {
      if (!succeeded) {
        end_broken_link(transfer.peer);
        end_transfers(transfer.peer, links_[transfer.peer].failure);
      } else if (transfer.sending) {
        links_[transfer.peer].outbox.bulk_sent(transfer.number);
      } else {
        mailbox_.bulk_received(transfer.peer, transfer.number);
      }
    }
    return !finished_.empty();
  }

  void end_transfers(int peer, const FailurePtr& failure) {
    links_[peer].outbox.fail_bulk(failure);
    mailbox_.source_ended(peer, failure);
  }

  /// What the peer sent before its link broke still counts, and may say why.
  void end_broken_link(int peer) {
    while (read_frame(peer)) {
    }
    end_vanished_link(peer);
    links_[peer].outbox.seal(links_[peer].failure);
  }

  [[gnu::cold, gnu::noinline]] void end_vanished_link(int peer) {
    end_link(peer, Ending::vanished,
             make_failure(Errc::peer_lost, peer, concat("rank ", peer, " died or became unreachable")));
  }

  [[gnu::cold, gnu::noinline]] void end_link(int peer, Ending ending, const FailurePtr& failure,
                                             std::string_view last_words = {}) {
    if (links_[peer].ending != Ending::none) {
      return;
    }
    links_.mark_ended(peer, ending, failure);
    if (ending == Ending::finished && failure != closed_) {
      links_[peer].outbox.seal_after_goodbye(failure);
      mailbox_.source_ended(peer, failure, true);
    } else {
      links_[peer].outbox.seal(failure, last_words);
      end_transfers(peer, failure);
    }
    contexts_.fail_obstructed_receives();
  }

  Links links_;
  Mailbox mailbox_;
  ContextTable contexts_;
  JobAbortListener* job_abort_listener_ = nullptr;
  FailurePtr closed_;
  bool transport_closed_ = false;
  std::vector<int> ready_;
  std::vector<BulkResult> finished_;
};

}  // namespace rankmesh::detail
