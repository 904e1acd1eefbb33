// Passes the answers of the rendezvous down a tree, since rank 0 would otherwise send every rank's card to every rank.
//
// Each rank keeps its own line to rank 0, for its offers and for bad news. One that cannot reach its parent gets the
// answers over that too.
#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/listener_card.hpp>
#include <rankmesh/launch/detail/rendezvous/visitors.hpp>

namespace rankmesh::detail {

inline constexpr int relay_fan_out = 32;

inline int relay_parent_of(int rank) noexcept {
  return (rank - 1) / relay_fan_out;
}

inline bool has_relay_children(int rank, int size) noexcept {
  return rank * relay_fan_out + 1 < size;
}

/// The side of a rank that has children.
class AnswerRelay {
 public:
  /// `address` is the one on which other hosts reach this rank.
  AnswerRelay(const Ticket& ticket, const std::string& address)
      : card_(ListenerCard::open(listeners_)),
        visitors_(relay_fan_out, ticket, card_.name, ticket.token + card_.secret) {
    if (!is_loopback(address)) {
      if (SocketOutcome opened = try_to_listen(resolve({address, "0"}).front()); opened.socket) {
        card_.endpoints.push_back(local_endpoint(opened.socket));
        listeners_.push_back(std::move(opened.socket));
      }
    }
  }

  const ListenerCard& card() const noexcept { return card_; }

  void watch(std::vector<pollfd>& watched) const { visitors_.watch(listeners_, watched); }

  void admit_children() {
    visitors_.admit(listeners_, [this](const Hello& /*hello*/, Line line) {
      line.channel.send(NoteKind::greeting, {}, Clock::now());
      children_.push_back(std::move(line));
    });
  }

  void stop_listening() noexcept {
    listeners_.clear();
    visitors_.clear();
  }

  void pass_on(const Note& answer, Clock::time_point deadline) const {
    for (const Line& child : children_) {
      child.channel.send(answer.kind, bytes_of_text(answer.body), deadline);
    }
  }

 private:
  std::vector<Descriptor> listeners_;
  ListenerCard card_;
  Visitors visitors_;
  std::vector<Line> children_;
};

}  // namespace rankmesh::detail
