// Ranks that have a part for each other rank post them all in one step, and each reader takes its own.
//
// A post begins with a table of where each part ends. For a long part it only says that a message follows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include <rankmesh/collective/detail/window/agreement.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

class DealtParts {
 public:
  explicit DealtParts(const Window& window) noexcept
      : rank_(window.rank()),
        table_bytes_(static_cast<std::uint32_t>(window.size()) * std::uint32_t{sizeof(Entry)}),
        least_sent_(std::min<std::size_t>(
            least_sent_part,
            std::uint32_t{Window::chunk_bytes} / static_cast<std::uint32_t>(window.size()) - sizeof(Entry))) {}

  bool is_sent(ConstBytes part) const noexcept { return part.size() >= least_sent_; }

  std::size_t size_of_post(Parts parts) const noexcept {
    std::size_t size = table_bytes_;
    for (int rank = 0; const ConstBytes part : parts) {
      size += posted(rank++, part).size();
    }
    return size;
  }

  void write(std::byte* post, Parts parts) const noexcept {
    Entry end = table_bytes_;
    for (int rank = 0; const ConstBytes part : parts) {
      const ConstBytes bytes = posted(rank, part);
      copy_few_bytes(post + end, bytes);
      end += static_cast<Entry>(bytes.size());
      const Entry entry = is_sent(part) ? end | sent_flag : end;
      std::memcpy(post + static_cast<std::size_t>(rank++) * sizeof(Entry), &entry, sizeof(Entry));
    }
  }

  /// This rank's part of another's post; nothing if it comes as a message.
  std::optional<ConstBytes> find(const Window& window, int peer) const noexcept {
    const std::size_t size = window.slot(peer, window.step()).total_size;
    const ConstBytes post(window.body(peer, window.step(), size), size);
    const Entry end = entry_at(post, rank_);
    const Entry begin = rank_ > 0 ? entry_at(post, rank_ - 1) & ~sent_flag : table_bytes_;
    return (end & sent_flag) != 0 ? std::nullopt : std::optional(slice(post, begin, end - begin));
  }

 private:
  using Entry = std::uint32_t;
  static constexpr Entry sent_flag = Entry{1} << 31;

  static Entry entry_at(ConstBytes post, int rank) noexcept {
    Entry entry = 0;
    std::memcpy(&entry, post.data() + static_cast<std::size_t>(rank) * sizeof(Entry), sizeof(Entry));
    return entry;
  }

  ConstBytes posted(int rank, ConstBytes part) const noexcept {
    return rank == rank_ || is_sent(part) ? ConstBytes() : part;
  }

  int rank_;
  Entry table_bytes_;
  std::size_t least_sent_;
};

/// All ranks read. `sinks` has one for each writer; this rank's own may be null.
[[gnu::flatten]] inline Task deal_in_window(Call& call, Window& window, Parts parts, Sharing sharing, Sinks sinks) {
  co_await call.window_turn();
  const DealtParts dealt(window);
  const int rank = window.rank();
  if (sharing.is_writer(rank)) {
    if (!window.has_posted()) {
      const std::size_t size = dealt.size_of_post(parts);
      while (const std::optional<Watch> obstacle = window.obstacle_to_posting(size)) {
        co_await call.until(*obstacle);
      }
      dealt.write(window.body(rank, window.step(), size), parts);
      window.post(call.entry(), size);
    }
    for (int peer = 0; peer < window.size(); ++peer) {
      if (peer != rank && dealt.is_sent(part_of(parts, peer))) {
        call.send(peer, part_of(parts, peer));
      } else if (peer != rank) {
        call.trace().count_posted(part_of(parts, peer).size());
      }
    }
    if (Sink* own = sinks[static_cast<std::size_t>(rank - sharing.first_writer)]) {
      own->fill(part_of(parts, rank));
    }
  }
  for (int peer = sharing.first_writer; peer <= sharing.last_writer; ++peer) {
    if (peer == rank) {
      continue;
    }
    co_await call.until(window.posted_by(peer));
    if (!slot_agrees(call, window, peer)) {
      co_return;
    }
    Sink& sink = sink_of(sinks, peer - sharing.first_writer);
    if (const std::optional<ConstBytes> part = dealt.find(window, peer)) {
      sink.fill(*part);
      call.trace().count_read(window.world_rank(peer), part->size());
    } else {
      call.receive(peer, sink);
    }
  }
  window.finish_step();
  co_await call.messages();
}

}  // namespace rankmesh::detail
