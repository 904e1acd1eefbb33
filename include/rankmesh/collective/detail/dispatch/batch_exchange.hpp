// Moves one dispatcher's batches between the ranks, and gives those that come to its handler.
//
// What handlers post travels apart from what the program posts. A rank always takes batches of the first kind, so they
// always drain, and no cycle of full queues can form. It takes the second kind only while its own handler's batches are
// within their budget, so a slow rank holds back the programs that cause its work, also through a rank in between.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include <rankmesh/collective/detail/dispatch/batch_inbox.hpp>
#include <rankmesh/collective/detail/dispatch/batch_outbox.hpp>

namespace rankmesh::detail {

/// Who has posted the values of a batch.
enum class Poster : std::uint8_t { program, handler };

/// The batches travel in the farm's lane, under tags that no farm reaches.
struct BatchTag {
  static constexpr std::uint64_t mark = std::uint64_t{1} << 62;
  static constexpr int number_shift = 31;

  static std::uint64_t of(int dispatcher, std::uint64_t round, Poster poster) noexcept {
    const std::uint64_t low_bits =
        (2 * round + static_cast<std::uint64_t>(poster)) % (std::uint64_t{1} << number_shift);
    return mark | static_cast<std::uint64_t>(dispatcher) << number_shift | low_bits;
  }

  /// 0 for a message that is no batch.
  static int dispatcher_in(std::uint64_t tag) noexcept {
    return tag >= mark ? static_cast<int>((tag - mark) >> number_shift) : 0;
  }
};

/// Of one rank or of all, in one round. A rank's batches for itself do not count.
struct BatchCounts {
  std::uint64_t sent = 0;
  std::uint64_t handled = 0;
};

class BatchExchange final : private Listener {
 public:
  /// The failure of any message is put in `failure`.
  BatchExchange(EngineGroup& group, int number, std::uint64_t type, BatchHandler& handler, FailurePtr& failure)
      : group_(group),
        number_(number),
        type_(type),
        handler_(handler),
        failure_(failure),
        messenger_(in_background(group, *this)) {}

  const BatchCounts& counts() const noexcept { return counts_; }
  OperationTrace& trace() noexcept { return messenger_.trace(); }

  /// Where the program's values go, in this round or in the next.
  BatchOutbox& program_outbox(bool for_next_round = false) noexcept {
    return program_outboxes_[(round_ + (for_next_round ? 1 : 0)) % 2];
  }
  BatchOutbox& handler_outbox() noexcept { return handler_outbox_; }

  bool is_congested() noexcept { return program_outbox().is_congested() || handler_outbox_.is_congested(); }
  bool is_idle() noexcept {
    return program_outbox().empty() && handler_outbox_.empty() && inboxes_[0].empty() && inboxes_[1].empty();
  }

  /// A world rank that must act before the congestion can end, or else before this one can be idle; or -1.
  int awaited_peer() noexcept {
    const int of_handler = handler_outbox_.awaited_peer();
    const int of_program = handler_outbox_.is_congested() ? -1 : program_outbox().awaited_peer();
    const int receiver = of_program >= 0 ? of_program : of_handler;
    return receiver >= 0 ? receiver : std::max(inboxes_[0].awaited_peer(), inboxes_[1].awaited_peer());
  }

  /// In these two, `epoch` counts the rounds that have ended here, of any of the group's dispatchers. No batch is
  /// handled in an earlier epoch than it was sent in. They give true if anything moved.
  bool send(Poster poster, std::uint64_t epoch) {
    const bool was_idle = outbox_of(poster).empty();
    const bool was_congested = outbox_of(poster).is_congested();
    const std::uint64_t started =
        outbox_of(poster).send(tag_of(poster), {.type = type_, .count = epoch, .call = CallKind::farm});
    counts_.sent += started;
    return started > 0 || was_idle != outbox_of(poster).empty() || was_congested != outbox_of(poster).is_congested();
  }

  /// Handles one batch from another rank, and throws what the handler throws.
  bool handle_next(Poster poster, std::uint64_t epoch) {
    const auto admits = [&](const Arrival& arrival) {
      if (arrival.header.signature.type != type_) [[unlikely]] {
        completed(wrong_type(arrival));
      }
      return !failure_ && arrival.header.signature.count <= epoch;
    };
    const auto handle = [&](int source, ConstBytes batch) {
      handler_.handle(source, batch);
      ++counts_.handled;
    };
    return may_take(poster) && inboxes_[static_cast<std::size_t>(poster)].take(
                                   {tag_of(poster), group_.context.id, Lane::farm}, admits, handle);
  }

  /// The same for a batch from this rank.
  bool handle_own(Poster poster) {
    return may_take(poster) &&
           outbox_of(poster).take_own([&](ConstBytes batch) { handler_.handle(group_.rank, batch); });
  }

  /// No batch of this round is left on any rank.
  void end_round() noexcept {
    ++round_;
    counts_ = {};
  }

 private:
  /// To a trace the messages are like those of requests, since they outlast the operations.
  static Messenger in_background(EngineGroup& group, Listener& listener) {
    const auto background = group.engine.events().in_background();
    return {group.engine, group.context, MessageUse::program, listener};
  }

  BatchOutbox& outbox_of(Poster poster) noexcept {
    return poster == Poster::program ? program_outbox() : handler_outbox_;
  }

  std::uint64_t tag_of(Poster poster) const noexcept { return BatchTag::of(number_, round_, poster); }
  bool may_take(Poster poster) const noexcept {
    return !failure_ && (poster == Poster::handler || !handler_outbox_.is_congested());
  }

  void completed(const FailurePtr& failure) noexcept override { failure_ = failure_ ? failure_ : failure; }

  [[gnu::cold, gnu::noinline]] FailurePtr wrong_type(const Arrival& arrival) const {
    const TypeContrast types = contrast({arrival.header.signature.type}, {type_});
    const std::string theirs = concat("rank ", arrival.source, " has a Dispatcher of ", types.first, " where ");
    const std::string ours = concat(" has one of ", types.second, types.remark);
    return make_failure(Errc::mismatch, arrival.source, concat(theirs, "this rank", ours),
                        concat(theirs, "rank ", group_.own_world_rank, ours));
  }

  EngineGroup& group_;
  int number_;
  std::uint64_t type_;
  BatchHandler& handler_;
  FailurePtr& failure_;
  Messenger messenger_;
  std::array<BatchOutbox, 2> program_outboxes_{{{group_, messenger_}, {group_, messenger_}}};  // rounds take turns
  BatchOutbox handler_outbox_{group_, messenger_};
  std::array<BatchInbox, 2> inboxes_{{{group_, messenger_}, {group_, messenger_}}};  // by poster
  std::uint64_t round_ = 0;
  BatchCounts counts_;
};

}  // namespace rankmesh::detail
