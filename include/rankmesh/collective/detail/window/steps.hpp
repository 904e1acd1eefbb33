// Collectives for ranks that all share a window. Nobody sends: each rank posts, and the others read where it lies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/window/window.hpp>

namespace rankmesh::detail {

/// Finds the call in which a peer's posts first differ from this rank's calls, and fails from there on.
[[gnu::cold, gnu::noinline]] inline void report_divergence(Call& call, const Window& window, int peer) {
  CollectiveLog& log = call.group().context.collective_log;
  const int own = window.world_rank(window.rank());
  const int other = window.world_rank(peer);
  const std::uint64_t current = call.entry().number;
  for (std::uint64_t back = std::min<std::uint64_t>(window.step(), Window::slot_count); back-- > 0;) {
    const Window::Slot& slot = window.slot(peer, window.step() - back);
    const std::uint64_t number =
        current - static_cast<std::uint32_t>(static_cast<std::uint32_t>(current) - slot.number);
    if (slot.step.load() == window.step() - back && log.find(number) != nullptr) {
      if (const FailurePtr mismatch = log.audit(own, {other, number, slot.signature})) {
        call.report(number, mismatch);
        return;
      }
    }
  }
  const std::string text = concat("ranks ", other, " and ", own, " have not called the same collectives");
  call.report(current, make_failure(Errc::mismatch, other, text, text));
}

/// Whether the slot that `peer` has posted belongs to this very call. If not, the call has failed.
inline bool slot_agrees(Call& call, const Window& window, int peer) {
  const Window::Slot& slot = window.slot(peer, window.step());
  const CollectiveLog::Entry& entry = call.entry();
  if (slot.digest == entry.digest && slot.signature == entry.signature) [[likely]] {
    return true;
  }
  report_divergence(call, window, peer);
  return false;
}

/// Gives the bytes of each rank from `first` to `last` to all the others. `sinks` has one for each of those ranks, or
/// is empty for a barrier. This rank's own sink is left alone.
[[gnu::flatten]] inline Task share_in_window(Call& call, Window& window, ConstBytes mine, int first, int last,
                                             Sinks sinks) {
  co_await call.until(window.ask_for_turn());
  std::vector<Bytes>& targets = call.workspace().targets;
  targets.resize(sinks.size());
  const bool posting = window.rank() >= first && window.rank() <= last;
  // Shorter steps let readers with cores of their own copy out while a lone writer copies in.
  const std::size_t stride = first == last && !call.spares_messages() ? 64 * kibibyte : Window::chunk_bytes;
  std::size_t longest = posting ? mine.size() : 0;
  call.trace().count_posted(longest);
  std::size_t offset = 0;
  do {
    if (const ConstBytes chunk = slice(mine, offset, stride); posting && (offset == 0 || !chunk.empty())) {
      while (const std::optional<Watch> obstacle = window.obstacle_to_posting(window.step(), chunk.size())) {
        co_await call.until(*obstacle);
      }
      copy_bytes(window.body(window.rank(), window.step(), chunk.size()), chunk);
      window.post(call.entry(), mine.size());
    }
    for (int peer = first; peer <= last; ++peer) {
      const auto index = static_cast<std::size_t>(peer - first);
      if (peer == window.rank() || (offset > 0 && offset >= targets[index].size())) {
        continue;
      }
      co_await call.until(window.posted_by(peer));
      if (!slot_agrees(call, window, peer)) {
        co_return;
      }
      if (sinks.empty()) {
        continue;
      }
      if (offset == 0) {
        targets[index] = sinks[index]->prepare(window.slot(peer, window.step()).total_size);
        longest = std::max(longest, targets[index].size());
        call.trace().count_read(window.world_rank(peer), targets[index].size());
      }
      const Bytes chunk = slice(targets[index], offset, stride);
      copy_bytes(chunk.data(), ConstBytes(window.body(peer, window.step(), chunk.size()), chunk.size()));
    }
    window.finish_step();
    offset += stride;
  } while (offset < longest);
  window.end_turn();
}

/// An alltoall of equal parts. In each step a rank posts the next piece of every other rank's part.
[[gnu::flatten]] inline Task exchange_in_window(Call& call, Window& window, ConstBytes in, Bytes out) {
  co_await call.until(window.ask_for_turn());
  const auto ranks = static_cast<std::size_t>(window.size());
  const auto rank = static_cast<std::size_t>(window.rank());
  const std::size_t part = in.size() / ranks;
  const std::size_t piece =
      std::min(part, std::max<std::size_t>(Window::chunk_bytes / ranks / cache_line * cache_line, 1));
  std::size_t offset = 0;
  do {
    const std::size_t size = std::min(piece, part - offset);
    while (const std::optional<Watch> obstacle = window.obstacle_to_posting(window.step(), piece * ranks)) {
      co_await call.until(*obstacle);
    }
    std::byte* const posted = window.body(window.rank(), window.step(), piece * ranks);
    for (std::size_t peer = 0; peer < ranks; ++peer) {
      if (peer != rank) {
        copy_bytes(posted + peer * piece, in.subspan(peer * part + offset, size));
      }
    }
    call.trace().count_posted(size * (ranks - 1));
    window.post(call.entry(), in.size());
    copy_bytes(out.data() + rank * part + offset, in.subspan(rank * part + offset, size));
    for (int distance = 1; distance < window.size(); ++distance) {
      const int peer = (window.rank() + distance) % window.size();
      co_await call.until(window.posted_by(peer));
      if (!slot_agrees(call, window, peer)) {
        co_return;
      }
      copy_bytes(out.data() + static_cast<std::size_t>(peer) * part + offset,
                 ConstBytes(window.body(peer, window.step(), piece * ranks) + rank * piece, size));
      call.trace().count_read(window.world_rank(peer), size);
    }
    window.finish_step();
    offset += piece;
  } while (offset < part);
  window.end_turn();
}

/// Combines `source(0)` to `source(count - 1)` in that order, into `out`. `count` is at least 2.
template <std::invocable<int> Source>
void fold(const Kernel& kernel, Bytes out, int count, Source source) {
  kernel(out, source(0), source(1));
  for (int index = 2; index < count; ++index) {
    kernel(out, out.data(), source(index));
  }
}

/// One step: every rank posts its whole input, and combines the first `inputs` ranks' for itself.
[[gnu::flatten]] inline Task reduce_short_in_window(Call& call, Window& window, ConstBytes in, Bytes out,
                                                    const Kernel& kernel, int inputs) {
  co_await call.until(window.ask_for_turn());
  while (const std::optional<Watch> obstacle = window.obstacle_to_posting(window.step(), in.size())) {
    co_await call.until(*obstacle);
  }
  copy_bytes(window.body(window.rank(), window.step(), in.size()), in);
  window.post(call.entry(), in.size());
  call.trace().count_posted(in.size());
  for (int peer = 0; peer < inputs; ++peer) {
    co_await call.until(window.posted_by(peer));
    if (!slot_agrees(call, window, peer)) {
      co_return;
    }
    call.trace().count_read(window.world_rank(peer), peer == window.rank() ? 0 : in.size());
  }
  const auto body = [&](int rank) { return window.body(rank, window.step(), in.size()); };
  if (inputs == 1) {
    copy_bytes(out.data(), ConstBytes(body(0), in.size()));
  } else if (inputs > 1) {
    fold(kernel, out, inputs, body);
  }
  window.finish_step();
  window.end_turn();
}

/// The input goes through in rounds of one piece for each rank. In a rank's chunk, the place of another rank holds the
/// input that it is to combine, and the rank's own place holds its result from the round before. So one step a round is
/// enough, and each byte is combined once. An empty `out` means that this rank does not want the result.
inline Task reduce_long_in_window(Call& call, Window& window, ConstBytes in, Bytes out, const Kernel& kernel) {
  co_await call.until(window.ask_for_turn());
  const int rank = window.rank();
  const auto ranks = static_cast<std::size_t>(window.size());
  const std::size_t place = Window::chunk_bytes / ranks / cache_line * cache_line;
  const std::size_t even_share = round_up((in.size() + ranks - 1) / ranks, kernel.element_size);
  const std::size_t piece = std::min(even_share, place / kernel.element_size * kernel.element_size);
  const std::size_t rounds = (in.size() + piece * ranks - 1) / (piece * ranks);
  const auto offset = [&](std::size_t round, int owner) {
    return (round * ranks + static_cast<std::size_t>(owner)) * piece;
  };
  const auto place_in = [&](int writer, std::uint64_t step, int owner) {
    return window.body(writer, step, Window::chunk_bytes) + static_cast<std::size_t>(owner) * place;
  };

  while (const std::optional<Watch> obstacle = window.obstacle_to_posting(window.step(), Window::chunk_bytes)) {
    co_await call.until(*obstacle);
  }
  for (std::size_t round = 0; round <= rounds; ++round) {
    const std::uint64_t step = window.step();
    for (int peer = 0; peer < window.size(); ++peer) {
      if (peer != rank) {
        copy_bytes(place_in(rank, step, peer), slice(in, offset(round, peer), piece));
      }
    }
    window.post(call.entry(), in.size());
    for (int peer = 0; peer < window.size(); ++peer) {
      co_await call.until(window.posted_by(peer));
      if (!slot_agrees(call, window, peer)) {
        co_return;
      }
      if (round > 0 && peer != rank) {
        const Bytes result = slice(out, offset(round - 1, peer), piece);
        copy_bytes(result.data(), ConstBytes(place_in(peer, step, peer), result.size()));
        call.trace().count_read(window.world_rank(peer),
                                result.size() + slice(in, offset(round - 1, rank), piece).size());
      }
    }
    // Everyone has posted this step, so everyone has finished with the chunk that the next one uses.
    static_assert(Window::chunk_count >= 2);
    const ConstBytes own = slice(in, offset(round, rank), piece);
    if (!own.empty()) {
      const Bytes result(place_in(rank, step + 1, rank), own.size());
      // In blocks that stay in the first-level cache from one pass to the next.
      const std::size_t block = round_up(8 * kibibyte, kernel.element_size);
      for (std::size_t start = 0; start < own.size(); start += block) {
        const Bytes part = slice(result, start, block);
        fold(kernel, part, window.size(),
             [&](int peer) { return (peer == rank ? own.data() : place_in(peer, step, rank)) + start; });
        if (!out.empty()) {
          copy_bytes(out.data() + offset(round, rank) + start, part);
        }
      }
    }
    window.finish_step();
  }
  window.end_turn();
}

}  // namespace rankmesh::detail
