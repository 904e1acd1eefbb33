// The trials of the base concept. Every rank runs each one, in the same order.
#pragma once

#include <signal.h>

#include <array>
#include <cstddef>

#include <rankmesh/testing/detail/probe.hpp>

namespace rankmesh::detail::conformance {

/// More than the kernel's buffers hold for one connection.
inline constexpr std::size_t flood_bytes = 16 * mebibyte;

/// Each rank reads before it writes, so at least the first to get here finds silence.
inline void try_reading_nothing(Probe& probe) {
  for (const int peer : probe.peers()) {
    probe.streams.read(peer);
  }
}

/// Short writes come first, so that a transport which fails only when it is full is told so.
inline void try_streams(Probe& probe) {
  probe.streams.set_style(256, false);
  probe.swap_with_all(4 * kibibyte);

  probe.begin(rules::partial_writes);
  probe.streams.set_style(Pattern::longest_piece, false);
  probe.swap_with_all(4 * mebibyte);

  probe.begin(rules::buffer_lifetime);
  probe.streams.set_style(256 * kibibyte, true);
  probe.swap_with_all(mebibyte);
  probe.streams.set_style(Pattern::longest_piece, false);
}

/// Every rank fills a link while nobody reads, so a write that waits for room never returns.
inline void try_full_links(Probe& probe) {
  probe.begin(rules::would_block);
  const int right = (probe.rank() + 1) % probe.size();
  const int left = (probe.rank() + probe.size() - 1) % probe.size();
  probe.streams.send(right, flood_bytes);
  probe.streams.expect(left, flood_bytes);
  while (probe.streams.write(right)) {
  }
  probe.settle();
}

/// Traffic in one direction at a time, so that nothing else wakes the rank that sleeps.
inline void try_waking(Probe& probe) {
  const int last = probe.size() - 1;
  const auto pass = [&](int from, int to, std::size_t count) {
    if (probe.rank() == from) {
      probe.streams.send(to, count);
    } else if (probe.rank() == to) {
      probe.streams.expect(from, count);
    }
    probe.settle();
  };
  const auto pause_on = [&](int rank) {
    if (probe.rank() == rank) {
      Probe::pause();
    }
  };

  probe.begin(rules::waking_for_reads);
  for (const int writer : {0, last, 0, last}) {
    pause_on(writer);
    for (int reader = 0; reader <= last; ++reader) {
      if (reader != writer) {
        pass(writer, reader, 1);
      }
    }
  }

  probe.begin(rules::waking_for_writes);
  for (const int writer : {0, last}) {
    pause_on(last - writer);
    pass(writer, last - writer, flood_bytes);
  }
}

inline void close_and_destroy(Probe& probe) {
  probe.until([&] { return probe.subject.call("close()", &AnyTransport::close); },
              {.subject = "close() to give true", .wakes = false});
  probe.subject.destroy();
}

/// Rank 0 writes and leaves as soon as it may, while its peers are busy, and then write to it.
inline void try_closing(Probe& probe) {
  constexpr std::size_t last_words = mebibyte;
  probe.meet();
  probe.subject.set_rule(rules::close);
  probe.streams.allow_ends();
  probe.meet();
  if (probe.rank() == 0) {
    for (const int peer : probe.peers()) {
      probe.streams.send(peer, last_words);
    }
    probe.settle();
    close_and_destroy(probe);
    probe.watch.first_rank_gone = true;
    return;
  }
  Probe::pause();
  probe.streams.send(0, 1);
  probe.streams.write(0);
  probe.streams.expect(0, last_words);
  probe.settle();

  // A transport whose close() waits for its peers need not show the end before they close too.
  const auto ended = [&] { return probe.streams.has_ended(0); };
  Wait wait{.subject = "the end of the link from rank 0, which has closed"};
  wait.latest = deadline_after(probe.patience / 2);
  if (!probe.until(ended, wait) && probe.watch.first_rank_gone) {
    probe.until(ended, {.subject = wait.subject});
  }
  close_and_destroy(probe);
}

/// Whether a SIGPIPE, which the calling thread blocks, would have ended the process.
inline bool has_fatal_broken_pipe() noexcept {
  sigset_t pending;
  struct sigaction action{};
  return ::sigpending(&pending) == 0 && ::sigismember(&pending, SIGPIPE) == 1 &&
         ::sigaction(SIGPIPE, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

/// The last rank is destroyed without close(). The others must hear of it, survive writing to it, and carry on.
inline void try_death(Probe& probe) {
  const int victim = probe.size() - 1;
  probe.subject.set_rule(rules::death);
  probe.streams.set_style(kibibyte, false);
  probe.streams.allow_ends();
  if (probe.rank() == victim) {
    for (const int peer : probe.peers()) {
      probe.streams.expect(peer, 1);
    }
    probe.settle();
    Probe::pause();
    probe.subject.destroy();
    return;
  }
  probe.streams.send(victim, 1);
  probe.until([&] { return probe.streams.has_ended(victim); },
              {.subject = "the end of the link from a destroyed rank (set reports_death to false if it cannot come)"});

  // TCP refuses only the second write.
  const std::array<std::byte, 1> late{};
  for (int attempt = 0; attempt < 2; ++attempt) {
    probe.subject.call("write()", &AnyTransport::write, victim, late, ConstBytes());
    Probe::pause();
  }
  if (has_fatal_broken_pipe()) {
    probe.subject.fail(rules::death, "a write to a destroyed rank raised SIGPIPE", victim);
  }

  for (int peer = 0; peer < victim; ++peer) {
    if (peer != probe.rank()) {
      probe.streams.send(peer, kibibyte);
      probe.streams.expect(peer, kibibyte);
    }
  }
  probe.settle();
  close_and_destroy(probe);
}

}  // namespace rankmesh::detail::conformance
