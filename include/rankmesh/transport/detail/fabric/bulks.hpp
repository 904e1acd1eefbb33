// The bulk transfers in progress over a fabric. Each has its number for a channel, and goes one piece at a time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/fabric/fabric.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

template <Fabric F>
class FabricBulks {
 public:
  explicit FabricBulks(F& fabric) noexcept : fabric_(fabric) {}

  void start_send(BulkTransfer transfer, ConstBytes bytes) {
    start(transfer, Bytes(const_cast<std::byte*>(bytes.data()), bytes.size()));
  }

  void start_receive(BulkTransfer transfer, Bytes into) { start(transfer, into); }

  void collect(std::vector<BulkResult>& done) {
    for (auto next = bulks_.begin(); next != bulks_.end();) {
      const auto bulk = next++;
      if (advance(*bulk)) {
        done.push_back({bulk->transfer, bulk->outcome == RequestOutcome::done});
        bulk->discarded.trim(0);
        spare_bulks_.splice(spare_bulks_.begin(), bulks_, bulk);
      }
    }
  }

  /// True once the transfer has let go of its buffer. A receive goes on into memory of its own, but a send cannot be
  /// taken back, and has to finish.
  bool try_release(BulkTransfer transfer) {
    for (Bulk& bulk : bulks_) {
      advance(bulk);  // every one, since the peer may be releasing a send to this rank
    }
    const auto bulk = std::ranges::find(bulks_, transfer, &Bulk::transfer);
    if (bulk == bulks_.end() || bulk->outcome != RequestOutcome::pending) {
      return true;
    }
    if (!transfer.sending) {
      const bool taken_back = fabric_.cancel(bulk->request);
      bulk->offset += taken_back ? 0 : bulk->piece_size();
      bulk->data = nullptr;
      start_piece(*bulk);
    }
    return !transfer.sending;
  }

  /// Whether one is under way that has had less time than a slow network would need. A library without a descriptor
  /// moves it only while it is polled.
  bool are_due() const noexcept { return !bulks_.empty() && Clock::now() < due_; }

  bool sends_are_over() {
    bool over = true;
    for (Bulk& bulk : bulks_) {
      over = (advance(bulk) || !bulk.transfer.sending) && over;
    }
    return over;
  }

  void cancel_receives() {
    for (Bulk& bulk : bulks_) {
      if (!advance(bulk) && !bulk.transfer.sending) {
        fabric_.cancel(bulk.request);
        bulk.outcome = RequestOutcome::failed;
      }
    }
  }

 private:
  struct Bulk {
    static constexpr std::size_t longest_piece = 1024 * mebibyte;  // MPI counts in int

    std::size_t piece_size() const noexcept { return std::min(size - offset, longest_piece); }

    BulkTransfer transfer{};
    std::byte* data = nullptr;  // null once a receive is released
    std::size_t size = 0;
    std::size_t offset = 0;
    F::Request request{};
    RequestOutcome outcome = RequestOutcome::pending;
    ByteBuffer discarded{};
  };

  void start(BulkTransfer transfer, Bytes bytes) {
    if (spare_bulks_.empty()) {
      spare_bulks_.emplace_back();
    }
    bulks_.splice(bulks_.end(), spare_bulks_, spare_bulks_.begin());
    bulks_.back() = {.transfer = transfer, .data = bytes.data(), .size = bytes.size()};
    constexpr std::chrono::nanoseconds per_byte(10);
    due_ = std::max(due_, deadline_after(per_byte * static_cast<std::int64_t>(bytes.size())));
    start_piece(bulks_.back());
  }

  void start_piece(Bulk& bulk) {
    const auto& [peer, number, sending] = bulk.transfer;
    if (bulk.piece_size() == 0) {
      bulk.outcome = RequestOutcome::done;
      return;
    }
    const Bytes piece = bulk.data != nullptr ? Bytes(bulk.data + bulk.offset, bulk.piece_size())
                                             : bulk.discarded.reset(bulk.piece_size());
    bulk.request = sending ? fabric_.send(peer, number, piece) : fabric_.receive(peer, number, piece);
  }

  /// True once the transfer is over.
  bool advance(Bulk& bulk) {
    while (bulk.outcome == RequestOutcome::pending) {
      const RequestOutcome outcome = fabric_.test(bulk.request);
      if (outcome == RequestOutcome::done) {
        bulk.offset += bulk.piece_size();
        start_piece(bulk);
      } else if (outcome == RequestOutcome::failed) {
        bulk.outcome = outcome;
      } else if (!bulk.transfer.sending && fabric_.has_lost(bulk.transfer.peer)) {
        fabric_.cancel(bulk.request);  // a posted receive does not notice a death
        bulk.outcome = RequestOutcome::failed;
      } else {
        return false;
      }
    }
    return true;
  }

  F& fabric_;
  std::list<Bulk> bulks_;
  std::list<Bulk> spare_bulks_;
  Clock::time_point due_;
};

}  // namespace rankmesh::detail
