// One rank's part in one agreement, as a state machine without I/O. All ranks that decide, decide the same, also those
// that die or finish afterwards.
//
// The survivors form a tree, and make two round trips through it. Ballots go up, and the root sends their sum down as a
// proposal. Each rank keeps that, and acknowledges it. Only when all have, the root commits it. So if any rank has
// decided, every survivor has the proposal, and a later root proposes the same again.
//
// Every note lists the losses that its sender knows of, and counts only for a rank that knows just the same. A rank
// that learns of a loss begins again in the new tree, and keeps nothing but the proposal.
//
// The caller has two duties. It answers any note but a commit with a commit once it has decided, for which it needs no
// state. And it hears nothing more, ever, from a rank that is lost here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/recovery/losses.hpp>

namespace rankmesh::detail {

/// What one member brings to the communicator that a shrink makes.
struct Seat {
  int rank;
  std::uint32_t context;
  std::uint64_t area;

  bool operator==(const Seat&) const = default;
};

/// Of one rank, or the sum of several.
struct Ballot {
  void add(const Ballot& other) {
    all_say_yes = all_say_yes && other.all_say_yes;
    all_shrink = all_shrink && other.all_shrink;
    seats.insert(seats.end(), other.seats.begin(), other.seats.end());
  }

  bool operator==(const Ballot&) const = default;

  bool all_say_yes = true;
  bool all_shrink = true;
  std::vector<Seat> seats{};
};

struct AgreementNote {
  enum class Kind : std::uint8_t { losses, question, ballot, proposal, acknowledgement, commit };

  Kind kind;
  std::vector<Loss> losses{};
  Ballot ballot{};
};

class Agreement {
 public:
  using Kind = AgreementNote::Kind;

  struct Mail {
    int to;
    AgreementNote note;
  };

  Agreement(int rank, int members, Ballot own, const std::vector<Loss>& losses, int fan_out = 8)
      : rank_(rank), fan_out_(fan_out), own_(std::move(own)), losses_(members) {
    add_losses(losses);
    begin_round();
  }

  const Losses& losses() const noexcept { return losses_; }
  /// Null until then.
  const Ballot* decision() const noexcept { return stage_ == Stage::decided ? &*proposal_ : nullptr; }
  /// This rank must not go on, since the unreachable might.
  bool is_outnumbered() const noexcept { return stage_ == Stage::outnumbered; }

  /// The notes to send, in order.
  std::vector<Mail> take_mail() noexcept { return std::exchange(mail_, {}); }

  /// The ranks that it needs a note from next.
  std::vector<int> awaited() const { return missing_.empty() ? std::vector{parent_} : missing_; }

  void lose(const std::vector<Loss>& losses) {
    if (is_open() && add_losses(losses)) {
      begin_round();
    }
  }

  void take(int from, const AgreementNote& note) {
    if (!is_open() || losses_.contains(from)) {
      return;
    }
    if (note.kind == Kind::commit) {
      if (proposal_) {
        contacts_.erase(from);
        decide();
      }
      return;
    }
    questioned_.erase(from);
    const bool is_stranger = contacts_.insert(from).second;
    lose(note.losses);
    const bool is_current = note.losses.size() == losses_.list().size();
    if (is_open() && (note.kind == Kind::question || (is_stranger && !is_current))) {
      send(from, Kind::losses);
    } else if (is_open() && is_current) {
      take_step(from, note);
    }
  }

  /// Gives up on the ranks that have not answered since the call before, and questions those that it awaits.
  void give_up_on_silent() {
    std::vector<Loss> silent;
    for (const int rank : std::exchange(questioned_, {})) {
      silent.push_back({rank, Fate::unreachable});
    }
    lose(silent);
    if (is_open()) {
      for (const int rank : awaited()) {
        questioned_.insert(rank);
        send(rank, Kind::question);
      }
    }
  }

  /// For a search of all states, which must recognize one that it has seen.
  auto state() const { return std::tuple(stage_, losses_.list(), missing_, sum_, proposal_, contacts_, questioned_); }

 private:
  enum class Stage : std::uint8_t {
    gathering,
    awaiting_proposal,
    acknowledging,
    awaiting_commit,
    decided,
    outnumbered
  };

  bool is_open() const noexcept { return stage_ < Stage::decided; }

  bool add_losses(const std::vector<Loss>& losses) {
    return std::ranges::count_if(losses, [&](const Loss& loss) { return losses_.add(loss); }) > 0;
  }

  void send(int to, Kind kind, const Ballot& ballot = {}) {
    contacts_.insert(to);
    mail_.push_back({to, {kind, losses_.list(), ballot}});
  }

  /// Whoever may be waiting for this rank in an earlier tree hears of the new one too.
  void begin_round() {
    if (!losses_.leave_a_quorum()) {
      stage_ = Stage::outnumbered;
      return;
    }
    parent_ = losses_.parent_of(rank_, fan_out_);
    children_ = losses_.children_of(rank_, fan_out_);
    if (!losses_.list().empty()) {
      std::erase_if(contacts_, [&](int rank) { return losses_.contains(rank); });
      contacts_.insert(children_.begin(), children_.end());
      if (parent_ >= 0) {
        contacts_.insert(parent_);
      }
      for (const int rank : contacts_) {
        send(rank, Kind::losses);
      }
    }
    sum_ = own_;
    await_children(Stage::gathering);
  }

  void take_step(int from, const AgreementNote& note) {
    const Kind due = stage_ == Stage::gathering ? Kind::ballot : Kind::acknowledgement;
    if (note.kind == Kind::proposal && stage_ == Stage::awaiting_proposal) {
      pass_down(note.ballot);
    } else if (note.kind == due && std::erase(missing_, from) > 0) {
      sum_.add(note.ballot);
      pass_up_if_complete();
    }
  }

  void await_children(Stage stage) {
    stage_ = stage;
    missing_ = children_;
    pass_up_if_complete();
  }

  void pass_up_if_complete() {
    if (!missing_.empty()) {
      return;
    }
    const bool is_gathering = stage_ == Stage::gathering;
    if (parent_ >= 0) {
      stage_ = is_gathering ? Stage::awaiting_proposal : Stage::awaiting_commit;
      send(parent_, is_gathering ? Kind::ballot : Kind::acknowledgement, std::exchange(sum_, {}));
    } else if (is_gathering) {
      sum_.all_say_yes = sum_.all_say_yes && losses_.list().empty();
      std::ranges::sort(sum_.seats, {}, &Seat::rank);
      pass_down(proposal_.value_or(std::exchange(sum_, {})));
    } else {
      decide();
    }
  }

  void pass_down(const Ballot& proposal) {
    proposal_ = proposal;
    for (const int child : children_) {
      send(child, Kind::proposal, proposal);
    }
    await_children(Stage::acknowledging);
  }

  void decide() {
    stage_ = Stage::decided;
    for (const int rank : contacts_) {
      mail_.push_back({rank, {Kind::commit}});
    }
  }

  int rank_;
  int fan_out_;
  Ballot own_;
  Losses losses_;
  std::optional<Ballot> proposal_;
  std::set<int> contacts_;  // the survivors with which it has exchanged a note
  std::set<int> questioned_;
  std::vector<Mail> mail_;
  // Of the current round.
  Stage stage_ = Stage::gathering;
  int parent_ = -1;
  std::vector<int> children_;
  std::vector<int> missing_;  // of the children
  Ballot sum_;
};

}  // namespace rankmesh::detail
