// Ends a link, and with it every send, transfer and receive that needs it.
#pragma once

#include <string>
#include <string_view>

#include <rankmesh/mesh/detail/protocol/context_table.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/mesh/detail/protocol/mailbox.hpp>

namespace rankmesh::detail {

class LinkEndings {
 public:
  /// `closed` is why this rank has stopped, once it has.
  LinkEndings(Links& links, Mailbox& mailbox, ContextTable& contexts, const FailurePtr& closed) noexcept
      : links_(links), mailbox_(mailbox), contexts_(contexts), closed_(closed) {}

  bool rank_has_stopped() const noexcept { return closed_ != nullptr; }

  /// The stream has ended without a last frame. In shared memory, a transport that was closed stands for a goodbye.
  [[gnu::cold, gnu::noinline]] void end_vanished_link(int peer) {
    if (Link& link = links_[peer]; link.ending == Ending::none) {
      link.peer_may_live =
          link.shm != nullptr ? link.shm->here->was_given_up.load() : !links_.transport().is_known_dead(peer);
      if (link.shm != nullptr && link.shm->state == LinkState::closed && !link.peer_may_live &&
          link.reader.is_between_frames()) {
        return end_after_goodbye(peer, {});
      }
    }
    end_link(
        peer, Ending::vanished,
        with_culprit(make_failure(Errc::peer_lost, peer, concat("rank ", peer, " died or became unreachable")), peer));
  }

  /// These two act on a peer's last frame, in which it may blame a third rank.
  [[gnu::cold]] void end_after_goodbye(int peer, const Signature& blame) {
    const int third = take_blame(blame);
    const std::string text = concat("rank ", peer, " has finished", after_error_by(third));
    end_link(peer, Ending::finished, with_culprit(make_failure(Errc::peer_lost, peer, text), third));
  }

  [[gnu::cold]] void end_after_abort(int peer, const Signature& blame, std::string_view reason, Parting parting) {
    links_[peer].peer_may_live = parting != Parting::failed;
    const int third = take_blame(blame);
    const FailurePtr failure = make_failure(Errc::peer_lost, peer, concat("rank ", peer, " ", reason));
    end_link(peer, Ending::failed, with_culprit(failure, third >= 0 ? third : peer));
  }

  [[gnu::cold, gnu::noinline]] void end_link(int peer, Ending ending, const FailurePtr& failure,
                                             std::string_view last_words = {}, Parting parting = Parting::failed) {
    if (links_[peer].ending != Ending::none) {
      return;
    }
    links_.mark_ended(peer, ending, failure);
    if (ending == Ending::finished && failure != closed_) {
      links_[peer].outbox.seal_after_goodbye(failure);
      mailbox_.source_ended(peer, failure, true);
    } else {
      links_[peer].outbox.seal(failure, last_words, parting);
      end_transfers(peer, failure);
    }
    contexts_.fail_obstructed_receives();
  }

  /// Ends a link whose peer may be alive, and tells it why.
  [[gnu::cold, gnu::noinline]] void give_up_link(int peer, const FailurePtr& failure, std::string_view reason,
                                                 Parting parting = Parting::gave_up) {
    if (Link& link = links_[peer]; link.ending == Ending::none) {
      link.peer_may_live = true;
      if (link.shm != nullptr) {
        link.shm->there->was_given_up = true;
      }
      end_link(peer, Ending::failed, failure, concat("gave up its link to this rank: ", reason), parting);
    }
  }

  [[gnu::cold, gnu::noinline]] void end_failed_link(int peer, Errc code, const char* reason) {
    give_up_link(peer, make_failure(code, peer, concat("the link to rank ", peer, " failed: ", reason)), reason);
  }

  [[gnu::cold]] void end_link_without_memory(int peer) {
    end_failed_link(peer, Errc::system, "there was no memory for a message on it");
  }

  [[gnu::cold, gnu::noinline]] void end_all_links(std::string_view last_words) {
    for (int peer = 0; peer < links_.size(); ++peer) {
      if (peer != links_.rank() && (!last_words.empty() || links_.find(peer) != nullptr)) {
        end_link(peer, Ending::finished, closed_, last_words);
      }
    }
    links_.end_unused(closed_);
  }

  void end_transfers(int peer, const FailurePtr& failure) {
    links_[peer].outbox.fail_bulk(failure);
    mailbox_.source_ended(peer, failure);
  }

 private:
  /// Gives -1 unless it names another rank of the job.
  int take_blame(const Signature& blame) const {
    if (blame.root < 0 || blame.root >= links_.size() || blame.root == links_.rank()) {
      return -1;
    }
    links_[blame.root].is_said_to_be_lost |= blame.type == 1;
    return blame.root;
  }

  Links& links_;
  Mailbox& mailbox_;
  ContextTable& contexts_;
  const FailurePtr& closed_;
};

}  // namespace rankmesh::detail
