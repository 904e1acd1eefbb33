// Shows unfinished lines, such as prompts and progress bars, on a terminal that all ranks share.
//
// At most one such line is on the screen. It is erased for whatever another stream has to show, and drawn again whole.
#pragma once

#include <sys/ioctl.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "library.hpp"
#include "output_queue.hpp"

namespace rankmesh::cli {

/// The line that one stream is writing.
struct Line {
  int target = -1;
  /// Whether its rank is the one that gets the input.
  bool may_prompt = false;
  std::string text{};
  /// Whether a copy of it has been left on the screen.
  bool left_standing = false;

  bool redraws_itself() const noexcept { return text.find('\r') != std::string::npos; }

  void clear() noexcept {
    text.clear();
    left_standing = false;
  }
};

class Screen {
 public:
  explicit Screen(OutputQueue& queue) noexcept : queue_(queue) {}

  bool has_open_line() const noexcept { return open_ != nullptr; }
  bool is_showing(const Line& line) const noexcept { return open_ == &line; }

  /// Brings the screen up to date with an unfinished line, which must then stay where it is until it is finished.
  void show(Line& line) {
    if (open_ != &line) {
      // A prompt must stay in sight, and nothing would bring it back.
      const bool is_prompt = open_ != nullptr && open_->may_prompt && !open_->redraws_itself();
      make_room(is_prompt && !std::exchange(open_->left_standing, true));
    }
    queue_.push(line.target, line.text.substr(shown_));
    if (const std::size_t start = line.text.rfind('\r', line.text.find_last_not_of('\r')); start != std::string::npos) {
      line.text.erase(0, start);  // the rest has been drawn over
    }
    open_ = &line;
    shown_ = line.text.size();
  }

  /// Writes whole lines, of which the first begins with the text of `line`.
  void finish(const Line& line, const std::string& lines) {
    if (open_ != &line) {
      make_room(false);
    }
    queue_.push(line.target, lines.substr(std::exchange(shown_, 0)));
    open_ = nullptr;
  }

  /// The terminal's echo of a typed line has ended the one on the screen.
  void note_typed_line() noexcept {
    if (open_ != nullptr) {
      open_->clear();
    }
    open_ = nullptr;
    shown_ = 0;
  }

 private:
  void make_room(bool keep_in_sight) {
    constexpr std::string_view erase_row = "\r\x1b[K";
    if (open_ != nullptr) {
      queue_.push(open_->target, std::string(keep_in_sight || has_wrapped(*open_) ? "\n" : erase_row));
    }
    open_ = nullptr;
    shown_ = 0;
  }

  /// A line that redraws itself has to fit, however many bytes its characters and colours take.
  static bool has_wrapped(const Line& line) noexcept {
    winsize window{};
    ::ioctl(line.target, TIOCGWINSZ, &window);
    return !line.redraws_itself() && window.ws_col > 0 && line.text.size() > window.ws_col;
  }

  OutputQueue& queue_;
  Line* open_ = nullptr;
  std::size_t shown_ = 0;  // of the open line's text
};

}  // namespace rankmesh::cli
