// The mesh's protocol, without any waiting: starts sends and receives, serves the links, and closes.
//
// At -O2 GCC leaves a short message's path as many small calls, which cost a tenth of its time. So the few functions at
// which that path begins are flattened, here and in the collectives, and the ways out of it are kept out of line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/context_table.hpp>
#include <rankmesh/mesh/detail/protocol/frame_handler.hpp>
#include <rankmesh/mesh/detail/protocol/link_endings.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/mesh/detail/protocol/mailbox.hpp>

namespace rankmesh::detail {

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
      if (links_.find(peer) != nullptr) {
        endings_.end_transfers(peer, closed_);
      }
    }
  }

  int rank() const noexcept { return links_.rank(); }
  Links& links() noexcept { return links_; }
  ContextTable& contexts() noexcept { return contexts_; }
  Mailbox& mailbox() noexcept { return mailbox_; }

  void set_job_abort_listener(JobAbortListener& listener) noexcept { frames_.set_job_abort_listener(listener); }
  void set_inquiry_listener(InquiryListener& listener) noexcept { frames_.set_inquiry_listener(listener); }
  void set_recovery_listener(RecoveryListener& listener) noexcept { frames_.set_recovery_listener(listener); }

  /// Why no operation can start any more, or null.
  const FailurePtr& closed() const noexcept { return closed_; }

  /// Fills in the kind and size of `header`.
  [[gnu::flatten, gnu::noinline]] void start(Send& send, FrameHeader& header, const Body& body) {
    Link& link = links_[send.peer];
    while (link.outbox.lacks_credit(body.size()) && frames_.read_frame(send.peer)) {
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
  void resume(Send& send, FrameHeader& header, const Body& body, std::size_t written) {
    if (written < frame_size(body)) {
      links_[send.peer].outbox.send_rest(send, header, body, written);
    } else {
      send.complete(nullptr);
    }
  }

  /// The short way for a send, with no record of it: `Outbox::write_at_once`, where all is well.
  [[gnu::always_inline]] std::size_t write_at_once(int peer, FrameHeader& header, const Body& body) {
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
    const bool is_lent = send.outgoing->header.kind == FrameKind::loan;
    if (!link.outbox.detach(send)) {
      sever(send.peer, concat("there was no memory to copy the ", send.outgoing->body.size(),
                              " bytes of a send that was dropped"));
      link.outbox.seal(link.failure);
    } else if (is_lent) {
      link.outbox.hand_over_loans(Clock::now(), Clock::duration::zero());  // this rank may not be back for a long time
    }
  }

  /// Serves one link a little; true if anything moved.
  bool poll(int peer) {
    const bool wrote = links_[peer].outbox.has_backlog() && links_[peer].outbox.flush();
    return frames_.read_frame(peer) || read_loan() || (links_.transport().moves_bulk() && collect_bulk()) || wrote;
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
      for (int frames = 0; frames < frames_per_turn && frames_.read_frame(peer); ++frames) {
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
  [[gnu::cold, gnu::noinline]] void sever(int peer, std::string_view reason, int culprit = -1) {
    const FailurePtr failure =
        make_failure(Errc::peer_lost, peer, concat("the link to rank ", peer, " was given up: ", reason));
    endings_.give_up_link(peer, with_culprit(failure, culprit), reason);
  }

  /// Gives up the link to a member that the others go on without, and tells it to stop.
  [[gnu::cold]] void leave_out(int peer) {
    if (links_[peer].ending == Ending::none) {
      const std::string text = concat("rank ", peer, " was silent or unreachable, and has been left out");
      endings_.give_up_link(peer, with_culprit(make_failure(Errc::peer_lost, peer, text), peer), text,
                            Parting::left_out);
    }
  }

  /// Refuses new operations, ends every receive, and drops what nobody has received. Sends go on.
  [[gnu::cold, gnu::noinline]] void stop(const FailurePtr& cause) {
    closed_ = closed_ ? closed_ : cause;
    mailbox_.matcher().for_each_receive([&](Receive& receive) { receive.complete(closed_); });
    mailbox_.discard_unmatched();
    links_.note_setback();
  }

  /// Says goodbye on each link that has nothing left to send. Gives a peer that still keeps this rank, or -1.
  ///
  /// A neighbour that this rank has never talked to sees it close its transport, which will do if that comes at once.
  int say_goodbye() {
    const int busy = say_goodbye_to(false);
    return busy >= 0 || links_.outboxes().blame.root >= 0 ? say_goodbye_to(true) : busy;
  }

  /// Reads what has come from the peers whose summaries the final audit lacks.
  void read_summaries() {
    contexts_.final_audit().for_each_awaited_peer([&](int peer) {
      while (frames_.read_frame(peer)) {
      }
    });
  }

  /// True once the transport has closed, after which it is never read or written again.
  bool close_transport() {
    if (!transport_closed_ && links_.transport().close()) {
      endings_.end_all_links({});
      transport_closed_ = true;
    }
    return transport_closed_;
  }

  bool transport_closed() const noexcept { return transport_closed_; }

  /// Ends every operation, and tells the peers why, as far as that is possible without waiting.
  void abort(std::string_view reason) {
    stop(make_failure(Errc::closed, -1, concat("this rank has failed: ", reason)));
    links_.transport().abort(reason);
    endings_.end_all_links(concat("failed: ", reason));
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
    endings_.end_all_links(concat("failed: ", cause->text));
  }

 private:
  [[gnu::cold, gnu::noinline]] static FailurePtr too_long(std::size_t size) {
    return make_failure(Errc::invalid_argument, -1,
                        concat("a message is limited to ", max_message_bytes, " bytes, and this has ", size));
  }

  int say_goodbye_to(bool every_neighbour) {
    int busy = -1;
    for (int peer = 0; peer < links_.size(); ++peer) {
      const bool is_told =
          every_neighbour || links_.find(peer) != nullptr || links_.transport().shm_link(peer) == nullptr;
      if (peer != rank() && is_told && links_.ending_of(peer) == Ending::none) {
        Outbox& outbox = links_[peer].outbox;
        if (outbox.idle()) {
          outbox.say_goodbye();
        }
        busy = outbox.idle() ? busy : peer;
      }
    }
    return busy;
  }

  [[gnu::noinline]] void deliver_to_self(FrameHeader& header, const Body& body) {
    header.kind = FrameKind::message;
    header.size = body.size();
    Arrival& arrival = mailbox_.arrive(rank(), header, true);
    arrival.target.fill(body);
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

  [[gnu::noinline]] bool collect_bulk() {
    finished_.clear();
    if (!transport_closed_) {
      links_.transport().collect(finished_);
    }
    for (const auto& [transfer, succeeded] : finished_) {
      if (!succeeded) {
        end_broken_link(transfer.peer);
        endings_.end_transfers(transfer.peer, links_[transfer.peer].failure);
      } else if (transfer.sending) {
        links_[transfer.peer].outbox.bulk_sent(transfer.number);
      } else {
        mailbox_.bulk_received(transfer.peer, transfer.number);
      }
    }
    return !finished_.empty();
  }

  /// What the peer sent before its link broke still counts, and may say why.
  void end_broken_link(int peer) {
    while (frames_.read_frame(peer)) {
    }
    endings_.end_vanished_link(peer);
    links_[peer].outbox.seal(links_[peer].failure);
  }

  Links links_;
  Mailbox mailbox_;
  ContextTable contexts_;
  FailurePtr closed_;
  LinkEndings endings_{links_, mailbox_, contexts_, closed_};
  FrameHandler frames_{links_, mailbox_, contexts_, endings_};
  bool transport_closed_ = false;
  std::vector<int> ready_;
  std::vector<BulkResult> finished_;
};

}  // namespace rankmesh::detail
