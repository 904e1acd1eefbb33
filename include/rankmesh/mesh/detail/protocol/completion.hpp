// The records of one send and one receive in progress, and how they tell their owner of the outcome.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/wire/detail/frame.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// A cause of failure, which may end many operations. Ranks in it are world ranks.
struct Failure {
  Errc code;
  int peer;
  std::string text;
  std::string text_for_others;  // where `text` makes sense only on this rank
  int culprit = -1;  // the rank that is stopped, dead or computing, at the head of a chain that leads to `peer`

  int blamed() const noexcept { return culprit >= 0 ? culprit : peer; }
};

using FailurePtr = std::shared_ptr<const Failure>;

[[gnu::cold, gnu::noinline]] inline FailurePtr make_failure(Errc code, int peer, std::string text,
                                                            std::string text_for_others = {}) {
  return std::make_shared<Failure>(Failure{code, peer, std::move(text), std::move(text_for_others)});
}

[[gnu::cold, gnu::noinline]] inline FailurePtr with_culprit(const FailurePtr& failure, int culprit) {
  const auto copy = std::make_shared<Failure>(*failure);
  copy->culprit = culprit;
  return copy;
}

/// For a text on what a rank has done after an error of its own.
[[gnu::cold]] inline std::string after_error_by(int culprit) {
  return culprit < 0 ? std::string() : concat(", after an error that rank ", culprit, " had caused");
}

/// The failure that stands for `error`, which this library threw.
[[gnu::cold, gnu::noinline]] inline FailurePtr failure_from(const Error& error, int peer) {
  return make_failure(static_cast<Errc>(error.code().value()), error.peer() >= 0 ? error.peer() : peer, error.what());
}

class Listener {
 public:
  /// One send or receive is over; `failure` is null if it succeeded. Must not call back into the mesh.
  virtual void completed(const FailurePtr& failure) noexcept = 0;

 protected:
  ~Listener() = default;
};

/// Names an offer among all of a rank's.
struct OfferName {
  std::uint64_t hash() const noexcept { return number + (static_cast<std::uint64_t>(peer) << 40); }
  bool operator==(const OfferName&) const = default;

  int peer;
  std::uint64_t number;
};

struct Outgoing;
struct Arrival;
struct Context;

struct Send {
  Listener* listener = nullptr;
  int peer = 0;
  const Context* context = nullptr;  // of a user's send, which ends if that is revoked
  Outgoing* outgoing = nullptr;      // set while it is in progress
  // The sender has a core and nothing else to do. Filling a ring while the receiver empties it then beats a loan.
  bool sender_is_idle = false;

  void complete(const FailurePtr& failure) noexcept {
    outgoing = nullptr;
    listener->completed(failure);
  }
};

/// The tag spaces of one communicator. Only the first is the user's.
enum class Lane : std::uint8_t { messages, farm, collectives };

/// What a receive and a message must have in common, besides the source.
struct MatchKey {
  std::uint64_t tag = 0;
  std::uint32_t context = 0;
  Lane lane = Lane::messages;

  static MatchKey of(const FrameHeader& header) noexcept {
    static_assert(static_cast<int>(CallKind::farm) == static_cast<int>(Lane::farm));
    return {header.tag, header.context,
            header.is_collective() ? Lane::collectives : static_cast<Lane>(header.signature.call)};
  }

  bool operator==(const MatchKey&) const = default;
};

inline constexpr int any_source = -1;

struct Receive {
  /// The message that it has taken, or is taking.
  struct Match {
    Destination target;
    std::size_t size = 0;
    std::uint64_t count = 0;
    std::uint64_t sequence = 0;  // as in `Arrival`; 0 if there is none
  };

  Listener* listener = nullptr;
  Context* context = nullptr;
  MatchKey key;
  int source = any_source;  // once matched, the sender
  Sink* sink = nullptr;
  const Layout* layout = nullptr;  // the sink's
  // What a point-to-point message must be like. Collectives compare whole signatures instead.
  std::uint64_t type = 0;
  std::uint64_t least_count = 0;
  std::uint64_t most_count = Signature::any_count;

  ListHook<Receive> posted;    // linked until it is matched
  std::uint64_t place = 0;     // among those that were posted
  Arrival* arrival = nullptr;  // set from then until it is complete
  Match match;

  bool in_progress() const noexcept { return posted.linked() || arrival != nullptr; }

  void complete(const FailurePtr& failure) noexcept {
    posted.unlink();
    arrival = nullptr;
    if (failure) [[unlikely]] {
      match = {};
    }
    listener->completed(failure);
  }
};

}  // namespace rankmesh::detail
