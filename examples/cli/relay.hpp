// Carries the ranks' output to the launcher's own, so that their lines never mix.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "library.hpp"
#include "output_queue.hpp"
#include "rank_stream.hpp"
#include "screen.hpp"

namespace rankmesh::cli {

class Relay {
 public:
  /// Gives the descriptor for a rank to write to, in place of `target`.
  Descriptor open(int target, const std::string& prefix, bool may_prompt) {
    Pipe stream = open_stream_to(target);
    // Lower ranks come later, and so are the last to draw.
    streams_.emplace_front(std::move(stream.reader), Line{target, may_prompt}, prefix, queue_, screen_);
    return std::move(stream.writer);
  }

  OutputQueue& queue() noexcept { return queue_; }
  Screen& screen() noexcept { return screen_; }

  bool has_open_streams() const noexcept {
    return std::ranges::any_of(streams_, [](const RankStream& stream) { return stream.descriptor() >= 0; });
  }

  /// Adds an entry for each open stream. Gives the time by which `read` must be called even if none is ready.
  Clock::time_point watch(std::vector<pollfd>& watched) const {
    Clock::time_point due = never;
    watched.reserve(watched.size() + streams_.size());
    for (const RankStream& stream : streams_) {
      if (stream.descriptor() >= 0) {
        watched.push_back({queue_.full() ? -1 : stream.descriptor(), POLLIN, 0});
        due = std::min(due, stream.due());
      }
    }
    return due;
  }

  /// Takes the entries that `watch` added.
  void read(std::span<const pollfd> watched) {
    std::size_t index = 0;
    for (RankStream& stream : streams_) {
      if (stream.descriptor() >= 0 && watched[index++].revents != 0) {
        stream.read_some();
      }
    }
    show_unfinished_lines();
  }

  void drain() {
    for (RankStream& stream : streams_) {
      stream.drain();
    }
  }

  /// Writes a line of the launcher's own.
  void say(std::string_view text) {
    const std::string line = concat("rankmesh: ", text, "\n");
    if (::isatty(STDERR_FILENO) != 0) {
      screen_.finish({STDERR_FILENO}, line);
    } else {
      queue_.push(STDERR_FILENO, line);
    }
  }

  void copy_window_size() const noexcept {
    for (const RankStream& stream : streams_) {
      stream.copy_window_size();
    }
  }

 private:
  void show_unfinished_lines() {
    const Clock::time_point now = Clock::now();
    RankStream* hidden = nullptr;
    for (RankStream& stream : streams_) {
      if (stream.due() <= now) {
        stream.show_unfinished();
      }
      hidden = stream.has_hidden_line() ? &stream : hidden;
    }
    if (hidden != nullptr && !screen_.has_open_line()) {
      hidden->show_unfinished();
    }
  }

  OutputQueue queue_;
  Screen screen_{queue_};
  std::list<RankStream> streams_;
};

}  // namespace rankmesh::cli
