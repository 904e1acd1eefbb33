// Drives one rank's transport as the mesh would, and finds out why when it stalls.
//
// Like the mesh, it reads only the peers that ready() lists, and after arm() and one more turn it sleeps on the
// descriptor. When nothing has moved for a while it looks for news that it was not told of: finding some is the proof
// that waking or ready() is broken. Ranks keep in step through the transport itself, so they need no other channel.
#pragma once

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/testing/detail/streams.hpp>
#include <rankmesh/testing/detail/subject.hpp>
#include <rankmesh/testing/detail/transfers.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail::conformance {

struct Wait {
  /// What is awaited, if it is neither bytes nor transfers.
  std::string_view subject{};
  /// False if the transport need not wake its rank for this.
  bool wakes = true;
  /// When to stop waiting, without blame.
  Clock::time_point latest = Clock::time_point::max();
};

class Probe {
 public:
  Probe(AnyTransport transport, Watch& shared, CallLog& log, Clock::duration limit)
      : subject(std::move(transport), log), watch(shared), patience(limit) {}
  Probe(const Probe&) = delete;

  /// The transport goes before the buffers that it may still hold.
  ~Probe() { subject.destroy(); }

  int rank() const noexcept { return subject.rank(); }
  int size() const noexcept { return subject.size(); }
  const std::vector<int>& peers() const noexcept { return subject.peers(); }

  /// Whatever the transport throws counts against the rule being tried.
  void run(void (*trial)(Probe&)) {
    try {
      trial(*this);
    } catch (const BrokenRule&) {
      throw;
    } catch (const std::exception& error) {
      subject.fail(subject.rule(), concat("a call threw: ", error.what()));
    }
  }

  /// Drives the transport until `done`, which is not asked again after that. False if `wait.latest` came first.
  bool until(const std::function<bool()>& done, const Wait& wait = {}) {
    Clock::time_point last_news = Clock::now();
    bool ready_was_doubted = false;
    const auto take_turn = [&] {
      const bool news = !turn().empty();
      last_news = news ? Clock::now() : last_news;
      ready_was_doubted = ready_was_doubted && !news;
      return news;
    };
    while (!done()) {
      watch.throw_if_stopped();
      if (take_turn()) {
        continue;
      }
      const Clock::duration idle = Clock::now() - last_news;
      if (idle >= suspicious_time() && !std::exchange(ready_was_doubted, true)) {
        read_unlisted_peers();
      }
      if (Clock::now() >= wait.latest) {
        return false;
      }
      if (idle >= patience) {
        const std::string awaited = wait.subject.empty() ? describe_wait() : std::string(wait.subject);
        subject.fail(subject.rule(), concat("nothing moved for ", patience, " while waiting for ", awaited));
      }
      if (!subject.call("arm()", &AnyTransport::arm)) {
        std::this_thread::yield();
      } else if (!take_turn()) {
        if (done()) {
          break;
        }
        rest(done, wait, idle);
      }
    }
    return true;
  }

  void settle() {
    until([this] { return streams.settled() && transfers.settled(); });
  }

  /// Sends `count` bytes to every peer, and waits for as many from each.
  void swap_with_all(std::size_t count) {
    for (const int peer : peers()) {
      streams.send(peer, count);
      streams.expect(peer, count);
    }
    until([this] { return streams.settled(); });
  }

  /// Returns once every rank has called it.
  void meet() { swap_with_all(1); }

  /// Two meetings, so that no rank blames the new rule for the old one's traffic, nor the reverse.
  void begin(std::string_view rule) {
    meet();
    subject.set_rule(rule);
    meet();
  }

  /// Leaves the transport alone for long enough that the peers run out of things to do.
  static void pause() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

  Subject subject;
  Streams streams{subject};
  Transfers transfers{subject};
  Watch& watch;
  Clock::duration patience;

 private:
  Clock::duration suspicious_time() const noexcept { return patience / 4; }
  std::string describe_wait() { return streams.settled() ? transfers.describe_wait() : streams.describe_wait(); }

  /// If there was news, gives the rule under which it should have woken a sleeper.
  std::string_view turn() {
    std::string_view news = transfers.collect() ? rules::bulk : std::string_view();
    listed_.clear();
    subject.call("ready()", &AnyTransport::ready, listed_);
    for (const int peer : listed_) {
      if (peer < 0 || peer >= size() || peer == rank()) {
        subject.fail(rules::ready, concat("ready() listed ", peer, ", which is not a peer"));
      }
      news = streams.read(peer) ? rules::waking_for_reads : news;
    }
    for (const int peer : peers()) {
      news = streams.write(peer) && news.empty() ? rules::waking_for_writes : news;
    }
    return news;
  }

  void read_unlisted_peers() {
    for (const int peer : peers()) {
      if (std::ranges::count(listed_, peer) == 0 && streams.read(peer)) {
        subject.fail(rules::ready, concat("ready() left out rank ", peer, ", though a read gave news"), peer);
      }
    }
  }

  void rest(const std::function<bool()>& done, const Wait& wait, Clock::duration idle) {
    using namespace std::chrono_literals;
    const int descriptor = checked_descriptor();
    if (descriptor < 0 || !wait.wakes) {
      std::this_thread::sleep_for(std::clamp<Clock::duration>(idle / 8, 20us, 10ms));
      return;
    }
    const Clock::time_point alarm = deadline_after(suspicious_time());
    while (Clock::now() < alarm) {
      watch.throw_if_stopped();
      if (poll_until(descriptor, POLLIN, std::min(alarm, Clock::now() + 20ms)) || Clock::now() >= wait.latest) {
        return;
      }
    }
    std::string_view missed = turn();
    missed = missed.empty() && done() ? subject.rule() : missed;
    if (!missed.empty()) {
      subject.fail(missed, concat("there was news after arm() gave true, but the descriptor was not readable for ",
                                  suspicious_time()));
    }
  }

  int checked_descriptor() {
    const int descriptor = subject.call("descriptor()", &AnyTransport::descriptor);
    if (descriptor != first_descriptor_.value_or(descriptor)) {
      subject.fail(rules::identity, concat("descriptor() gave ", *first_descriptor_, " and then ", descriptor));
    }
    if (!first_descriptor_ && descriptor != -1 && ::fcntl(descriptor, F_GETFD) < 0) {
      subject.fail(rules::identity, concat("descriptor() gave ", descriptor, ", which is neither open nor -1"));
    }
    first_descriptor_ = descriptor;
    return descriptor;
  }

  std::vector<int> listed_;
  std::optional<int> first_descriptor_;
};

}  // namespace rankmesh::detail::conformance
