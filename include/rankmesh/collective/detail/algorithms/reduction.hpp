// The algorithms that reduce a value whole. All combine in rank order, so an operator need not commute.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>

namespace rankmesh::detail {

/// Gives the ranks a power of two of seats, in their order. The lowest ranks pair up, and the first of each pair sits
/// out.
struct PowerOfTwoSeats {
  explicit PowerOfTwoSeats(int ranks) noexcept
      : count(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))), pairs(ranks - count) {}

  bool is_paired(int rank) const noexcept { return rank < 2 * pairs; }
  bool sits_out(int rank) const noexcept { return is_paired(rank) && rank % 2 == 0; }
  int seat_of(int rank) const noexcept { return is_paired(rank) ? rank / 2 : rank - pairs; }
  int rank_in(int seat) const noexcept { return seat < pairs ? 2 * seat + 1 : seat + pairs; }

  int count;
  int pairs;
};

/// Recursive doubling. Partners compute the same expression, so all ranks end with the same bits.
///
/// Ranks that share cores are better off with few messages than with few steps. Then only the lower of two partners
/// goes on, and the result comes back down the same way. The expression, and so the bits, stay the same.
inline Task allreduce_by_doubling(Call& call, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  const int rank = call.rank();
  const PowerOfTwoSeats seats(call.size());
  const int players = seats.count;
  const bool paired = seats.is_paired(rank);
  if (seats.sits_out(rank)) {
    call.send(rank + 1, value.bytes());
    call.receive(rank + 1, incoming);
    co_await call.messages();
    value.replace(incoming.buffer.bytes());
    co_return;
  }
  if (paired) {
    call.receive(rank - 1, incoming);
    co_await call.messages();
    value.absorb(incoming.buffer.bytes(), true);
  }
  const auto partner_at = [&](int distance) { return seats.rank_in(seats.seat_of(rank) ^ distance); };
  const bool sparing = call.spares_messages();
  int distance = 1;
  for (; distance < players; distance *= 2) {
    const int partner = partner_at(distance);
    const bool is_last = 2 * distance == players;
    if (!sparing || is_last || partner < rank) {
      call.send(partner, value.bytes());
    }
    call.receive(partner, incoming);
    co_await call.messages();
    if (sparing && !is_last && partner < rank) {
      value.replace(incoming.buffer.bytes());
      break;
    }
    value.absorb(incoming.buffer.bytes(), partner < rank);
  }
  const ConstBytes result = sparing || paired ? value.bytes() : ConstBytes();
  for (distance = std::min(distance, players / 2) / 2; sparing && distance > 0; distance /= 2) {
    call.send(partner_at(distance), result);
  }
  if (paired) {
    call.send(rank - 1, result);
  }
  co_await call.messages();
}

inline Task reduce_by_tree(Call& call, Accumulator& value, int root) {
  BufferSink& incoming = call.workspace().incoming;
  const Tree tree{call.rank(), call.size(), root};
  for (int level = 0; level < tree.levels(); ++level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      call.receive(edge->peer, incoming);
      co_await call.messages();
      value.absorb(incoming.buffer.bytes(), edge->peer < call.rank());
    } else if (edge) {
      call.send(edge->peer, value.bytes());
      co_await call.messages();
    }
  }
}

/// After the step at distance d, each rank holds the combination of the 2d ranks that end with it.
inline Task scan_by_doubling(Call& call, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  for (int distance = 1; distance < call.size(); distance *= 2) {
    if (call.rank() + distance < call.size()) {
      call.send(call.rank() + distance, value.bytes());
    }
    if (call.rank() >= distance) {
      call.receive(call.rank() - distance, incoming);
    }
    co_await call.messages();
    if (call.rank() >= distance) {
      value.absorb(incoming.buffer.bytes(), true);
    }
  }
}

/// Which of the three reductions the ranks of a team are to do.
struct Goal {
  bool gives_result_to(int rank) const noexcept { return call != CallKind::reduce || rank == root; }

  CallKind call;
  int root = -1;
};

inline Task reduce_whole(Call& call, Accumulator& value, Goal goal) {
  if (goal.call == CallKind::reduce) {
    return reduce_by_tree(call, value, goal.root);
  }
  return goal.call == CallKind::scan ? scan_by_doubling(call, value) : allreduce_by_doubling(call, value);
}

class ArrayAccumulator final : public Accumulator {
 public:
  ArrayAccumulator(Bytes array, const Kernel& kernel) noexcept : array_(array), kernel_(kernel) {}

  ConstBytes bytes() override { return array_; }

  void absorb(ConstBytes other, bool other_is_left) override {
    check_size(other);
    kernel_(array_, other_is_left ? other.data() : array_.data(), other_is_left ? array_.data() : other.data());
  }

  void replace(ConstBytes other) override {
    check_size(other);
    copy_bytes(array_.data(), other);
  }

  bool commutes() const noexcept override { return kernel_.commutes; }

 private:
  void check_size(ConstBytes other) const {
    if (other.size() != array_.size()) {
      throw Error(Errc::mismatch, concat(other.size(), " bytes came where ", array_.size(), " were expected"));
    }
  }

  Bytes array_;
  Kernel kernel_;
};

inline Bytes place_for_result(Call& call, const ArrayReduction& array) {
  return array.out.empty() ? call.workspace().partial.reset(array.in.size()) : array.out;
}

inline Task reduce_array_whole(Call& call, ArrayReduction array, Goal goal) {
  ArrayAccumulator value(place_for_result(call, array), array.kernel);
  if (value.bytes().data() != array.in.data()) {
    value.replace(array.in);
  }
  co_await reduce_whole(call, value, goal);
}

}  // namespace rankmesh::detail
