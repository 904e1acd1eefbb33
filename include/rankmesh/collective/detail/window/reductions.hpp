// Reductions in which each rank combines the others' inputs where they lie in the window.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/window/agreement.hpp>

namespace rankmesh::detail {

/// Combines `source(0)` to `source(count - 1)` in that order, into `out`. `count` is at least 2.
template <std::invocable<int> Source>
void fold(const Kernel& kernel, Bytes out, int count, Source source) {
  kernel(out, source(0), source(1));
  for (int index = 2; index < count; ++index) {
    kernel(out, out.data(), source(index));
  }
}

/// One step: every rank posts its whole input, and combines the first `inputs` ranks' for itself.
[[gnu::flatten]] inline Task reduce_short_in_window(Call& call, Window& window, ConstBytes in, Bytes out, Kernel kernel,
                                                    int inputs) {
  co_await call.window_turn();
  while (const std::optional<Watch> obstacle = window.obstacle_to_posting(in.size())) {
    co_await call.until(*obstacle);
  }
  copy_few_bytes(window.body(window.rank(), window.step(), in.size()), in);
  window.post(call.entry(), in.size());
  call.trace().count_posted(in.size());
  for (int peer = 0; peer < inputs; ++peer) {
    if (peer == window.rank()) {
      continue;
    }
    co_await call.until(window.posted_by(peer));
    if (!slot_agrees(call, window, peer)) {
      co_return;
    }
    call.trace().count_read(window.world_rank(peer), in.size());
  }
  const auto body = [&](int rank) { return window.body(rank, window.step(), in.size()); };
  if (inputs == 1) {
    copy_few_bytes(out.data(), ConstBytes(body(0), in.size()));
  } else if (inputs > 1) {
    fold(kernel, out, inputs, body);
  }
  window.finish_step();
}

/// The input goes through in rounds of one piece for each rank. In a rank's chunk, the place of another rank holds the
/// input that it is to combine, and the rank's own place holds its result from the round before. So one step a round is
/// enough, and each byte is combined once. An empty `out` means that this rank does not want the result.
inline Task reduce_long_in_window(Call& call, Window& window, ConstBytes in, Bytes out, Kernel kernel) {
  co_await call.window_turn();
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

  while (const std::optional<Watch> obstacle = window.obstacle_to_posting(Window::chunk_bytes)) {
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
}

}  // namespace rankmesh::detail
