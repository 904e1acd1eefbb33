// Carries the ranks' output to the launcher's own, in whole lines.
#pragma once

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "library.hpp"

namespace rankmesh::cli {

/// Text on its way out. It is written only when that cannot block, so a stalled reader does not hold up signals. Both
/// streams share the queue, since they may be one and the same pipe.
class OutputQueue {
 public:
  void push(int target, std::string text) {
    if (!text.empty() && !is_broken(target)) {
      size_ += text.size();
      pieces_.push_back({target, std::move(text)});
    }
  }

  bool empty() const noexcept { return pieces_.empty(); }
  /// While it is full the ranks are not read, and so they wait in turn.
  bool full() const noexcept { return size_ > mebibyte; }
  bool is_broken(int target) const { return broken_.contains(target); }
  pollfd interest() const noexcept { return {empty() ? -1 : pieces_.front().target, POLLOUT, 0}; }

  void write_some() {
    while (!empty() && poll_until(pieces_.front().target, POLLOUT, {})) {
      const Piece& piece = pieces_.front();
      std::string_view part = std::string_view(piece.text).substr(written_, PIPE_BUF);
      if (const std::size_t line_end = part.rfind('\n'); line_end != std::string_view::npos) {
        part = part.substr(0, line_end + 1);
      }
      const ssize_t count = ::write(piece.target, part.data(), part.size());
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        return;
      }
      if (count < 0) {
        error_ = errno != EPIPE ? errno : error_;
        broken_.insert(piece.target);
      }
      written_ = count < 0 ? piece.text.size() : written_ + static_cast<std::size_t>(count);
      if (written_ == piece.text.size()) {
        size_ -= std::exchange(written_, 0);
        pieces_.pop_front();
      }
    }
  }

  /// Why output was lost, other than by its reader's choice; or 0.
  int error() const noexcept { return error_; }

 private:
  struct Piece {
    int target;
    std::string text;
  };

  std::deque<Piece> pieces_;
  std::size_t written_ = 0;  // of the first piece
  std::size_t size_ = 0;
  std::set<int> broken_;
  int error_ = 0;
};

/// One stream of one rank.
class LineSource {
 public:
  LineSource(Descriptor source, int target, std::string prefix)
      : source_(std::move(source)), target_(target), prefix_(std::move(prefix)) {}

  /// -1 once it has ended.
  int descriptor() const noexcept { return source_.get(); }

  /// Gives how many bytes it has read.
  std::size_t read_some(OutputQueue& queue) {
    if (!source_) {
      return 0;
    }
    std::array<char, 64 * kibibyte> buffer;
    const ssize_t count = ::read(source_.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      return 0;
    }
    // Closing gives the rank the SIGPIPE that it would have had without the launcher in between.
    if (count <= 0 || queue.is_broken(target_)) {
      close(queue);
      return 0;
    }
    queue.push(target_, whole_lines({buffer.data(), static_cast<std::size_t>(count)}));
    return static_cast<std::size_t>(count);
  }

  /// Takes what has been written so far, and no more than a pipe can hold, since a rank's child may write on.
  void drain(OutputQueue& queue) {
    for (std::size_t total = 0, count = 1; count > 0 && total < mebibyte; total += count) {
      count = read_some(queue);
    }
    close(queue);
  }

 private:
  static constexpr std::size_t longest_line = 16 * mebibyte;

  void close(OutputQueue& queue) {
    queue.push(target_, unfinished_.empty() ? "" : whole_lines("\n"));
    source_ = Descriptor();
  }

  std::string whole_lines(std::string_view text) {
    std::string lines;
    while (!text.empty()) {
      const std::size_t length = std::min(text.find('\n'), text.size());
      unfinished_ += text.substr(0, length);
      if (length < text.size() || unfinished_.size() >= longest_line) {
        lines.append(prefix_).append(unfinished_).push_back('\n');
        unfinished_.clear();
      }
      text.remove_prefix(std::min(length + 1, text.size()));
    }
    return lines;
  }

  Descriptor source_;
  int target_;
  std::string prefix_;
  std::string unfinished_;
};

}  // namespace rankmesh::cli
