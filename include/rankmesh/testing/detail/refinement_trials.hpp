// The trials of windows and bulk transfers. A transport that has neither passes through them.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <rankmesh/testing/detail/probe.hpp>

namespace rankmesh::detail::conformance {

/// The ranks whose windows this one sees, after a look at each.
inline std::vector<int> inspect_windows(Probe& probe, std::vector<Bytes>& windows) {
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  std::vector<int> sharers;
  for (int rank = 0; rank < probe.size(); ++rank) {
    const Bytes window = windows.emplace_back(probe.subject.call("window()", &AnyTransport::window, rank));
    if (window.empty()) {
      continue;
    }
    if (window.size() < window_bytes || reinterpret_cast<std::uintptr_t>(window.data()) % page != 0) {
      probe.subject.fail(rules::window, concat("window(", rank, ") is not ", window_bytes, " bytes aligned to a page"));
    }
    if (!is_filled_with(rank == probe.rank() ? window : window.first(window_bytes), std::byte{0})) {
      probe.subject.fail(rules::window, concat("window(", rank, ") is not zero at first"));
    }
    sharers.push_back(rank);
  }
  if (!sharers.empty() && windows[static_cast<std::size_t>(probe.rank())].empty()) {
    probe.subject.fail(rules::window, "this rank sees a peer's window, but not its own");
  }
  return sharers;
}

/// The first sharer sets a flag in its window and wakes the others, and sends nothing until they have answered.
inline void try_wake(Probe& probe, const std::vector<int>& sharers, Bytes first_window) {
  const std::atomic_ref flag(*reinterpret_cast<int*>(first_window.data()));
  for (int round = 1; round <= 2; ++round) {
    if (probe.rank() == sharers.front()) {
      Probe::pause();
      flag.store(round);
      for (const int peer : std::span(sharers).subspan(1)) {
        probe.subject.call("wake()", &AnyTransport::wake, peer);
        probe.streams.expect(peer, 1);
      }
    } else {
      probe.until([&] { return flag.load() >= round; }, {.subject = "a flag in a peer's window"});
      probe.streams.send(sharers.front(), 1);
    }
    probe.settle();
  }
}

/// Each rank posts, at the end of its window, who it is and whom it sees. Sharing is mutual and transitive if all whom
/// it sees have posted the same list.
inline void try_windows(Probe& probe) {
  probe.begin(rules::window);
  std::vector<Bytes> windows;
  const std::vector<int> sharers = inspect_windows(probe, windows);
  const auto notice_of = [&](int rank) {
    std::vector<int> notice = sharers;
    notice.push_back(static_cast<int>(sharers.size()));
    notice.push_back(rank);
    return notice;
  };
  const auto board_of = [&](int rank) {
    return windows[static_cast<std::size_t>(rank)].first(window_bytes).last((sharers.size() + 2) * sizeof(int));
  };
  probe.meet();
  if (!sharers.empty()) {
    const std::vector<int> notice = notice_of(probe.rank());
    copy_bytes(board_of(probe.rank()).data(), std::as_bytes(std::span(notice)));
  }
  probe.meet();
  for (const int rank : sharers) {
    const std::vector<int> notice = notice_of(rank);
    if (first_difference(std::as_bytes(std::span(notice)), board_of(rank)) < board_of(rank).size()) {
      probe.subject.fail(rules::window,
                         concat("window(", rank, ") is not that rank's own memory, or that rank does not share with ",
                                "exactly ranks ", sharers, " as this one does"),
                         rank);
    }
  }

  probe.begin(rules::wake);
  if (sharers.size() > 1) {
    try_wake(probe, sharers, windows[static_cast<std::size_t>(sharers.front())]);
  }
}

/// Several transfers each way with each peer, beside the stream. The sends start in the opposite order to the receives.
inline void try_bulk(Probe& probe) {
  constexpr std::array<std::size_t, 3> sizes{16 * kibibyte, 70'001, 300'001};
  probe.begin(rules::bulk);
  for (const int peer : probe.peers()) {
    for (std::size_t number = 1; number <= sizes.size(); ++number) {
      probe.transfers.start({peer, number, false}, sizes[number - 1]);
    }
  }
  probe.meet();
  for (const int peer : probe.peers()) {
    for (std::size_t number = sizes.size(); number > 0; --number) {
      probe.transfers.start({peer, number, true}, sizes[number - 1]);
    }
  }
  probe.swap_with_all(64 * kibibyte);
  probe.settle();
}

/// Rank 0 takes back the buffer of a receive whose send is yet to start, and then that of a send to a busy rank.
inline void try_release(Probe& probe) {
  constexpr std::size_t size = Pattern::longest_piece;
  constexpr std::uint64_t number = 4;
  const int peer = 1 - probe.rank();
  probe.begin(rules::release);
  if (probe.rank() <= 1) {
    probe.transfers.start({peer, number, false}, size, probe.rank() == 0);
  }
  if (probe.rank() == 0) {
    probe.transfers.release({peer, number, false});
  }
  probe.meet();
  if (probe.rank() == 0) {
    probe.transfers.start({peer, number, true}, size);
    probe.transfers.release({peer, number, true});
  } else if (probe.rank() == 1) {
    Probe::pause();
    probe.transfers.start({peer, number, true}, size, true);
  }
  probe.settle();
}

}  // namespace rankmesh::detail::conformance
