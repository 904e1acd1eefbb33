// All ranks of one agreement and the links between them, as a value that takes one event at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/recovery/agreement.hpp>

#include "support/expect.hpp"

namespace model {

using rm::detail::Agreement;
using rm::detail::AgreementNote;
using rm::detail::Ballot;
using rm::detail::Fate;
using rm::detail::Loss;

/// A link keeps its order. When it ends, any notes that are still on it may be lost.
struct World {
  using Pair = std::pair<int, int>;  // from, and to

  enum class Action { join, deliver, notice_end, die, cut };

  struct Event {
    Action action;
    int rank;
    int peer = -1;
  };

  struct Rank {
    std::optional<Agreement> agreement;  // from when it joins until it decides or stops
    std::optional<Ballot> decision;
    std::vector<Loss> ended_links;
    bool has_joined = false;
    bool is_gone = false;
  };

  World(int size, int tree_fan_out, int naysayer)
      : ranks(static_cast<std::size_t>(size)), fan_out(tree_fan_out), says_no(naysayer) {}

  int size() const { return static_cast<int>(ranks.size()); }
  Rank& at(int rank) { return ranks[static_cast<std::size_t>(rank)]; }
  const Rank& at(int rank) const { return ranks[static_cast<std::size_t>(rank)]; }

  /// Those that are bound to happen.
  std::vector<Event> due_events() const {
    std::vector<Event> events;
    for (int rank = 0; rank < size(); ++rank) {
      if (!at(rank).is_gone && !at(rank).has_joined) {
        events.push_back({Action::join, rank});
      }
    }
    for (const auto& [pair, notes] : links) {
      if (at(pair.second).has_joined) {
        events.push_back({Action::deliver, pair.second, pair.first});
      }
    }
    for (const auto& [pair, fate] : unnoticed_ends) {
      if (at(pair.second).has_joined) {
        events.push_back({Action::notice_end, pair.second, pair.first});
      }
    }
    return events;
  }

  void apply(const Event& event) {
    switch (event.action) {
      case Action::join:
        return join(event.rank);
      case Action::deliver:
        return deliver(event.peer, event.rank);
      case Action::notice_end:
        return notice_end(event.peer, event.rank);
      case Action::die:
        return stop(event.rank);
      case Action::cut:
        end_link(event.rank, event.peer, Fate::unreachable);
        return end_link(event.peer, event.rank, Fate::unreachable);
    }
  }

  /// For when no event is due. `had_fault` says whether any rank has died, or any link was cut.
  void check_end(bool had_fault, bool had_cut) const {
    for (int rank = 0; rank < size(); ++rank) {
      expect(at(rank).is_gone || at(rank).decision, "every survivor decides");
    }
    expect(had_fault || first_decision->all_say_yes == (says_no < 0), "without a fault, the answer is the ballots'");
    expect(had_cut || outnumbered == 0, "deaths alone stop nobody");
  }

  std::vector<Rank> ranks;
  std::map<Pair, std::vector<AgreementNote>> links;
  std::map<Pair, Fate> unnoticed_ends;
  std::optional<Ballot> first_decision;
  int fan_out;
  int says_no;
  int outnumbered = 0;
  std::size_t notes_sent = 0;

 private:
  bool has_ended(int from, int to) const {
    return at(to).is_gone || std::ranges::binary_search(at(to).ended_links, from, {}, &Loss::rank);
  }

  void join(int rank) {
    at(rank).has_joined = true;
    at(rank).agreement.emplace(rank, size(), Ballot{.all_say_yes = rank != says_no, .seats = {{rank, 0, 0}}},
                               std::vector<Loss>(), fan_out);
    settle(rank);
  }

  void deliver(int from, int to) {
    const auto link = links.find({from, to});
    const AgreementNote note = link->second.front();
    link->second.erase(link->second.begin());
    if (link->second.empty()) {
      links.erase(link);
    }
    if (at(to).agreement) {
      at(to).agreement->take(from, note);
      settle(to);
    } else if (note.kind != Agreement::Kind::commit) {
      send(to, from, {Agreement::Kind::commit});
    }
  }

  void notice_end(int from, int to) {
    const Loss loss{from, unnoticed_ends.at({from, to})};
    stop_listening(to, loss);
    if (at(to).agreement) {
      at(to).agreement->lose({loss});
      settle(to);
    }
  }

  void stop_listening(int rank, const Loss& loss) {
    std::vector<Loss>& ended = at(rank).ended_links;
    ended.insert(std::ranges::lower_bound(ended, loss.rank, {}, &Loss::rank), loss);
    links.erase({loss.rank, rank});
    unnoticed_ends.erase({loss.rank, rank});
  }

  void end_link(int from, int to, Fate fate) {
    if (from != to && !has_ended(from, to)) {
      unnoticed_ends.emplace(Pair(from, to), fate);
    }
  }

  void stop(int rank) {
    at(rank) = {.agreement = {}, .decision = {}, .ended_links = {}, .has_joined = at(rank).has_joined, .is_gone = true};
    for (int peer = 0; peer < size(); ++peer) {
      links.erase({peer, rank});
      unnoticed_ends.erase({peer, rank});
      end_link(rank, peer, Fate::dead);
    }
  }

  void send(int from, int to, const AgreementNote& note) {
    if (!has_ended(from, to) && !has_ended(to, from)) {
      links[{from, to}].push_back(note);
      ++notes_sent;
    }
  }

  /// A rank that is left out is not told here, which is the worse case: it only finds that its links have ended.
  void settle(int rank) {
    Agreement& agreement = *at(rank).agreement;
    if (agreement.is_outnumbered()) {
      ++outnumbered;
      return stop(rank);
    }
    for (const Loss& loss : agreement.losses().list()) {
      if (loss.fate == Fate::unreachable && !has_ended(loss.rank, rank)) {
        stop_listening(rank, loss);
        end_link(rank, loss.rank, Fate::unreachable);
      }
    }
    for (const auto& [to, note] : agreement.take_mail()) {
      send(rank, to, note);
    }
    if (agreement.decision() != nullptr) {
      at(rank).decision = *agreement.decision();
      at(rank).agreement.reset();
      check_decision(rank, *at(rank).decision);
    }
  }

  void check_decision(int rank, const Ballot& decision) {
    first_decision = first_decision.value_or(decision);
    expect(decision == *first_decision, "all decide the same, also those that are gone by now");
    expect(std::ranges::binary_search(decision.seats, rank, {}, &rm::detail::Seat::rank), "it has a seat itself");
    expect(!decision.all_say_yes || (says_no < 0 && std::ssize(decision.seats) == size()), "yes needs every ballot");
    expect(!decision.all_say_yes || std::ranges::all_of(ranks, &Rank::has_joined), "yes needs every rank to join");
  }
};

}  // namespace model
