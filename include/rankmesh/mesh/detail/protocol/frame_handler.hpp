// Reads the frames that come in on a link, and acts on each.
#pragma once

#include <cstdint>
#include <new>
#include <string_view>

#include <rankmesh/mesh/detail/protocol/context_table.hpp>
#include <rankmesh/mesh/detail/protocol/link_endings.hpp>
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

class InquiryListener {
 public:
  /// Throws if the frame makes no sense.
  virtual void on_inquiry(int peer, const FrameHeader& header, ConstBytes body) = 0;

 protected:
  ~InquiryListener() = default;
};

class RecoveryListener {
 public:
  /// A group's revocation, or a note of an agreement. Throws if it makes no sense.
  virtual void on_recovery_frame(int peer, const FrameHeader& header, ConstBytes body) = 0;
  /// `peer` and others go on without this rank.
  virtual void on_left_out(int peer) = 0;

 protected:
  ~RecoveryListener() = default;
};

class FrameHandler {
 public:
  FrameHandler(Links& links, Mailbox& mailbox, ContextTable& contexts, LinkEndings& endings) noexcept
      : links_(links), mailbox_(mailbox), contexts_(contexts), endings_(endings) {}

  void set_job_abort_listener(JobAbortListener& listener) noexcept { job_abort_listener_ = &listener; }
  void set_inquiry_listener(InquiryListener& listener) noexcept { inquiry_listener_ = &listener; }
  void set_recovery_listener(RecoveryListener& listener) noexcept { recovery_listener_ = &listener; }

  /// Reads at most one frame; true if anything moved.
  [[gnu::always_inline]] bool read_frame(int peer) {
    Link& link = links_[peer];
    if (link.ending != Ending::none) {
      return false;
    }
    if (link.shm == nullptr) {
      return peer != links_.rank() && read_from_stream(peer);
    }
    return link.shm->has_news() && (deliver_from_ring(peer) || read_from_stream(peer));
  }

 private:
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
      endings_.end_link_without_memory(peer);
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
        endings_.end_vanished_link(peer);
        return true;
      }
      return outcome.moved;
    } catch (const Error& error) {
      endings_.end_failed_link(peer, static_cast<Errc>(error.code().value()), error.what());
    } catch (const std::bad_alloc&) {
      endings_.end_link_without_memory(peer);
    }
    return true;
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
      link.reason_inflow = {link.reason.reset(header.body_size()), 0};
      return link.reason_inflow;
    }
    return *link.arrival;
  }

  Arrival& admit(int peer, const FrameHeader& header, const Loan& loan = {}) {
    return mailbox_.arrive(peer, header, contexts_.wants(peer, header) && !endings_.rank_has_stopped(), loan);
  }

  /// Acts on a frame that carries no part of a message's body.
  [[gnu::noinline]] void obey(int peer, const FrameHeader& header, std::string_view reason) {
    Outbox& outbox = links_[peer].outbox;
    switch (header.kind) {
      case FrameKind::offer:
      case FrameKind::bulk_offer:
        admit(peer, header);
        break;
      case FrameKind::loan:
        admit(peer, header, decode_whole<Loan>(bytes_of_text(reason)));
        break;
      case FrameKind::grant:
      case FrameKind::bulk_grant:
      case FrameKind::decline:
      case FrameKind::taken:
        if (!outbox.answer(header.tag, header.kind)) {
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
      case FrameKind::summary:
        contexts_.on_summary(peer, header, decode_whole<LogSummary>(bytes_of_text(reason)));
        break;
      case FrameKind::revocation:
      case FrameKind::departure:
        contexts_.on_withdrawal(header, reason);
        break;
      case FrameKind::goodbye:
        endings_.end_after_goodbye(peer, header.signature);
        break;
      case FrameKind::abort:
        if (static_cast<Parting>(header.tag) == Parting::left_out && recovery_listener_ != nullptr) {
          recovery_listener_->on_left_out(peer);
        }
        endings_.end_after_abort(peer, header.signature, reason, static_cast<Parting>(header.tag));
        break;
      case FrameKind::group_revocation:
      case FrameKind::agreement:
        if (recovery_listener_ != nullptr) {
          recovery_listener_->on_recovery_frame(peer, header, bytes_of_text(reason));
        }
        break;
      case FrameKind::inquiry:
        if (inquiry_listener_ != nullptr) {
          inquiry_listener_->on_inquiry(peer, header, bytes_of_text(reason));
        }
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

  Links& links_;
  Mailbox& mailbox_;
  ContextTable& contexts_;
  LinkEndings& endings_;
  JobAbortListener* job_abort_listener_ = nullptr;
  InquiryListener* inquiry_listener_ = nullptr;
  RecoveryListener* recovery_listener_ = nullptr;
};

}  // namespace rankmesh::detail
