// Long reductions, in which each rank combines the others' inputs where they lie in the window.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/window/agreement.hpp>

namespace rankmesh::detail {

/// Where a rank has a core to itself, short steps let it combine one piece while the next is being posted.
inline std::size_t streamed_piece_bytes(const Call& call) noexcept {
  return call.spares_messages() ? Window::chunk_bytes : 64 * kibibyte;
}

/// Folds in blocks that stay in the first-level cache from one pass to the next, and calls `use(start, block)` for
/// each.
template <std::invocable<int> Source, std::invocable<std::size_t, ConstBytes> Use>
void fold_in_blocks(const Kernel& kernel, Bytes result, int count, Source source, Use use) {
  const std::size_t block = round_up(8 * kibibyte, kernel.element_size);
  for (std::size_t start = 0; start < result.size(); start += block) {
    const Bytes part = slice(result, start, block);
    kernel.fold(part, count, [&](int rank) { return source(rank) + start; });
    use(start, part);
  }
}

/// A reduce_scatter, or with a root a reduce in which that combines everything. In each step a rank posts the next
/// piece of what each reader is to get, and a reader combines the pieces that are meant for it.
inline Task stream_to_readers(Call& call, Window& window, ArrayReduction array, int root) {
  co_await call.window_turn();
  const int rank = window.rank();
  const bool scatters = root < 0;
  const auto readers = static_cast<std::size_t>(scatters ? window.size() : 1);
  const std::size_t part = array.in.size() / readers;
  const std::size_t place =
      (scatters ? Window::chunk_bytes : streamed_piece_bytes(call)) / readers / cache_line * cache_line;
  const std::size_t piece = std::max(place - place % array.kernel.element_size, array.kernel.element_size);
  const std::size_t own_index = scatters ? static_cast<std::size_t>(rank) : 0;
  for (std::size_t start = 0; start < part; start += piece) {
    const auto input_for = [&](std::size_t reader) {
      return slice(array.in.subspan(reader * part, part), start, piece);
    };
    const auto place_in = [&](int writer, std::size_t reader) {
      return window.body(writer, window.step(), Window::chunk_bytes) + reader * place;
    };
    if (rank != root) {
      while (const std::optional<Watch> obstacle = window.obstacle_to_posting(Window::chunk_bytes)) {
        co_await call.until(*obstacle);
      }
      for (std::size_t reader = 0; reader < readers; ++reader) {
        if (!scatters || reader != own_index) {
          copy_bytes(place_in(rank, reader), input_for(reader));
          call.trace().count_posted(input_for(reader).size());
        }
      }
      window.post(call.entry(), array.in.size());
    }
    if (const Bytes result = slice(array.out, start, piece); !result.empty()) {
      for (int peer = 0; peer < window.size(); ++peer) {
        if (peer != rank) {
          co_await call.until(window.posted_by(peer));
          if (!slot_agrees(call, window, peer)) {
            co_return;
          }
          call.trace().count_read(window.world_rank(peer), result.size());
        }
      }
      ConstBytes own = input_for(own_index);
      if (own.data() == result.data() && rank > 1) {  // the result would overwrite it before its turn
        call.workspace().pieces.reset();
        call.workspace().pieces.append(own);
        own = call.workspace().pieces.bytes();
      }
      fold_in_blocks(
          array.kernel, result, window.size(),
          [&](int peer) { return peer == rank ? own.data() : place_in(peer, own_index); },
          [](std::size_t /*start*/, ConstBytes /*block*/) {});
    }
    window.finish_step();
  }
}

/// Each rank combines its input with what the rank before it has posted, and posts the result, a piece at a time.
/// That is a scan. Any rank but the last may have an empty `out`.
inline Task combine_along_chain(Call& call, Window& window, ArrayReduction array) {
  co_await call.window_turn();
  const int rank = window.rank();
  const bool posts = rank + 1 < window.size();
  const std::size_t piece = streamed_piece_bytes(call) / array.kernel.element_size * array.kernel.element_size;
  for (std::size_t index = 0; index * piece < array.in.size(); ++index) {
    const ConstBytes own = slice(array.in, index * piece, piece);
    const Bytes result = slice(array.out, index * piece, piece);
    const auto chunk_of = [&](int writer) { return window.body(writer, window.step(), Window::chunk_bytes); };
    if (posts && index >= Window::chunk_count) {
      co_await call.until(window.chunk_read_by(rank + 1));  // not by all, which would leave the chain mostly idle
    } else if (posts) {
      while (const std::optional<Watch> obstacle = window.obstacle_to_posting(Window::chunk_bytes)) {
        co_await call.until(*obstacle);
      }
    }
    if (rank == 0) {
      copy_bytes(chunk_of(rank), own);
    } else {
      co_await call.until(window.posted_by(rank - 1));
      if (!slot_agrees(call, window, rank - 1)) {
        co_return;
      }
      call.trace().count_read(window.world_rank(rank - 1), own.size());
      const Bytes passed(chunk_of(rank), posts ? own.size() : 0);
      fold_in_blocks(
          array.kernel, result.empty() ? passed : result, 2,
          [&](int input) { return input == 0 ? chunk_of(rank - 1) : own.data(); },
          [&](std::size_t start, ConstBytes block) {
            if (!result.empty() && posts) {
              copy_bytes(passed.data() + start, block);
            }
          });
    }
    if (posts) {
      window.post(call.entry(), array.in.size());
      call.trace().count_posted(own.size());
    }
    if (rank == 0 && !result.empty() && result.data() != own.data()) {
      copy_bytes(result.data(), own);
    }
    window.finish_step();
  }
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
    const Bytes kept = slice(out, offset(round, rank), piece);
    fold_in_blocks(
        kernel, Bytes(place_in(rank, step + 1, rank), own.size()), window.size(),
        [&](int peer) { return peer == rank ? own.data() : place_in(peer, step, rank); },
        [&](std::size_t start, ConstBytes block) {
          if (!kept.empty()) {
            copy_bytes(kept.data() + start, block);
          }
        });
    window.finish_step();
  }
}

}  // namespace rankmesh::detail
