// Holds the launcher's output until it can be written.
#pragma once

#include <limits.h>
#include <poll.h>
#include <unistd.h>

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
        error_ = errno != EPIPE && errno != EBADF ? errno : error_;
        broken_.insert(piece.target);
      }
      written_ = count < 0 ? piece.text.size() : written_ + static_cast<std::size_t>(count);
      if (written_ == piece.text.size()) {
        size_ -= std::exchange(written_, 0);
        pieces_.pop_front();
      }
    }
  }

  /// Why output was lost, other than by the choice of whoever closed it; or 0.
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

}  // namespace rankmesh::cli
