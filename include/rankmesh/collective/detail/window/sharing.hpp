// Ranks that have one value each post it in the window, and the others read it where it lies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <rankmesh/collective/detail/window/agreement.hpp>

namespace rankmesh::detail {

/// A value that has one reader is better sent from this size on, since a message is read while it is written, or copied
/// only once.
inline constexpr std::size_t least_sent_part = 32 * kibibyte;

struct Sharing {
  static constexpr int everyone = -1;
  static constexpr std::uint64_t sent_instead = ~std::uint64_t{0};  // in place of a slot's size

  static Sharing among(int ranks) noexcept { return {0, ranks - 1, everyone}; }
  static Sharing from(int root) noexcept { return {root, root, everyone}; }
  static Sharing towards(int root, int ranks) noexcept { return {0, ranks - 1, root}; }

  bool is_writer(int rank) const noexcept { return rank >= first_writer && rank <= last_writer && rank != reader; }
  bool is_reader(int rank) const noexcept { return reader == everyone || reader == rank; }

  /// The last writer that `rank` reads from, which is before the first if it reads nothing.
  int last_read_by(int rank) const noexcept { return is_reader(rank) ? last_writer : -1; }

  int first_writer;
  int last_writer;
  int reader;
};

/// The only reader of this rank's value, if that is long enough to go to it as a message. Ranks that do not read cannot
/// know how many steps a value takes, so where there are such, it must take one.
inline std::optional<int> receiver_of(const Call& call, const Sharing& sharing, std::size_t size) noexcept {
  if (size < least_sent_part) {
    return std::nullopt;
  }
  if (sharing.reader != Sharing::everyone) {
    return sharing.reader;
  }
  // Of two ranks that swap values, each is busy. A lone writer can instead post while its reader copies.
  const bool swaps = call.size() == 2 && (sharing.first_writer != sharing.last_writer || call.spares_messages());
  return swaps && size >= least_loan_bytes && call.copies_once() ? std::optional(1 - call.rank()) : std::nullopt;
}

/// `sinks` has one for each rank from the first writer to the last, or is empty if there is nothing to read. This
/// rank's own is left alone. A long value takes several steps.
[[gnu::flatten]] inline Task share_in_window(Call& call, Window& window, ConstBytes mine, Sharing sharing,
                                             Sinks sinks) {
  co_await call.window_turn();
  std::vector<Bytes>& targets = call.workspace().targets;
  targets.resize(sinks.size());
  const bool writing = sharing.is_writer(window.rank());
  const std::optional<int> receiver = writing ? receiver_of(call, sharing, mine.size()) : std::nullopt;
  const ConstBytes posted = writing && !receiver ? mine : ConstBytes();
  // Shorter steps let readers with cores of their own copy out while a lone writer copies in.
  const bool is_lone = sharing.first_writer == sharing.last_writer;
  const std::size_t stride = is_lone && !call.spares_messages() ? 64 * kibibyte : Window::chunk_bytes;
  const int last_read = sharing.last_read_by(window.rank());
  std::size_t longest = posted.size();
  call.trace().count_posted(longest);
  std::size_t offset = 0;
  do {
    if (const ConstBytes chunk = slice(posted, offset, stride);
        writing && (offset == 0 || !chunk.empty()) && !window.has_posted()) {
      while (const std::optional<Watch> obstacle = window.obstacle_to_posting(chunk.size())) {
        co_await call.until(*obstacle);
      }
      copy_few_bytes(window.body(window.rank(), window.step(), chunk.size()), chunk);
      window.post(call.entry(), receiver ? Sharing::sent_instead : posted.size());
      if (receiver) {
        call.send(*receiver, mine, sharing.reader != Sharing::everyone);
      }
    }
    for (int peer = sharing.first_writer; peer <= last_read; ++peer) {
      const auto index = static_cast<std::size_t>(peer - sharing.first_writer);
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
      if (const std::uint64_t size = window.slot(peer, window.step()).total_size; size == Sharing::sent_instead) {
        targets[index] = {};
        call.receive(peer, *sinks[index]);
      } else if (offset == 0) {
        targets[index] = sinks[index]->prepare(size);
        longest = std::max(longest, targets[index].size());
        call.trace().count_read(window.world_rank(peer), size);
      }
      const Bytes chunk = slice(targets[index], offset, stride);
      copy_few_bytes(chunk.data(), ConstBytes(window.body(peer, window.step(), chunk.size()), chunk.size()));
    }
    window.finish_step();
    offset += stride;
  } while (offset < longest);
  co_await call.messages();
}

}  // namespace rankmesh::detail
