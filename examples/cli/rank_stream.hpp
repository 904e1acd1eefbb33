// One output stream of one rank: what the rank writes to, and the launcher's end, which cuts it into lines.
#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "library.hpp"
#include "output_queue.hpp"
#include "process.hpp"
#include "screen.hpp"

namespace rankmesh::cli {

/// A terminal if `target` is one, so that the rank's C library writes each line at once, as it would have there. If
/// `target` cannot be written to, the rank gets that itself, and so the errors that it would have had.
inline Pipe open_stream_to(int target) {
  Pipe stream;
  if ((::fcntl(target, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    stream.writer = Descriptor(::fcntl(target, F_DUPFD_CLOEXEC, 0), "duplicate a descriptor");
    return stream;
  }
  if (::isatty(target) != 0) {
    stream.reader = Descriptor(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  }
  if (const char* name = ::unlockpt(stream.reader.get()) == 0 ? ::ptsname(stream.reader.get()) : nullptr) {
    stream.writer = Descriptor(::open(name, O_WRONLY | O_NOCTTY | O_CLOEXEC));
  }
  if (termios mode{}; ::tcgetattr(stream.writer.get(), &mode) == 0) {
    ::cfmakeraw(&mode);
    ::tcsetattr(stream.writer.get(), TCSANOW, &mode);
  } else {
    stream = open_pipe();
  }
  ::fcntl(stream.reader.get(), F_SETFL, O_NONBLOCK);
  return stream;
}

class RankStream {
 public:
  RankStream(Descriptor source, Line line, std::string prefix, OutputQueue& queue, Screen& screen)
      : source_(std::move(source)), line_(std::move(line)), prefix_(std::move(prefix)), queue_(queue), screen_(screen) {
    copy_window_size();
  }

  RankStream(const RankStream&) = delete;

  /// -1 once it has ended.
  int descriptor() const noexcept { return source_.get(); }

  /// When its unfinished line has something new to show.
  Clock::time_point due() const noexcept { return due_; }
  bool has_hidden_line() const noexcept { return on_terminal_ && due_ == never && !line_.text.empty(); }

  void show_unfinished() {
    due_ = never;
    screen_.show(line_);
  }

  void copy_window_size() const noexcept {
    if (winsize window{}; on_terminal_ && ::ioctl(line_.target, TIOCGWINSZ, &window) == 0) {
      if (window.ws_col > prefix_.size()) {
        window.ws_col = static_cast<unsigned short>(window.ws_col - prefix_.size());
      }
      ::ioctl(source_.get(), TIOCSWINSZ, &window);
    }
  }

  /// Gives how many bytes it has read.
  std::size_t read_some() {
    if (!source_) {
      return 0;
    }
    std::array<char, 64 * kibibyte> buffer;
    const ssize_t count = ::read(source_.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      return 0;
    }
    // Closing gives the rank the SIGPIPE that it would have had without the launcher in between.
    if (count <= 0 || queue_.is_broken(line_.target)) {
      close();
      return 0;
    }
    take({buffer.data(), static_cast<std::size_t>(count)});
    return static_cast<std::size_t>(count);
  }

  /// Takes what has been written so far, and no more than a pipe can hold, since a rank's child may write on.
  void drain() {
    for (std::size_t total = 0, count = 1; count > 0 && total < mebibyte; total += count) {
      count = read_some();
    }
    close();
  }

 private:
  static constexpr std::size_t longest_line = 16 * mebibyte;
  /// Most lines that come in pieces are whole within this time, and so are never drawn twice.
  static constexpr std::chrono::milliseconds patience{20};

  void close() {
    if (!line_.text.empty()) {
      take("\n");
    }
    source_ = Descriptor();
  }

  void take(std::string_view text) {
    std::string lines;
    while (!text.empty()) {
      const std::size_t length = std::min(text.find('\n'), text.size());
      append(text.substr(0, length));
      if (length < text.size() || line_.text.size() >= longest_line) {
        lines.append(line_.text).push_back('\n');
        line_.clear();
        due_ = never;
      }
      text.remove_prefix(std::min(length + 1, text.size()));
    }
    if (!on_terminal_) {
      queue_.push(line_.target, std::move(lines));
      return;
    }
    if (!lines.empty()) {
      screen_.finish(line_, lines);
    }
    if (screen_.is_showing(line_)) {
      show_unfinished();
    } else if (!line_.text.empty()) {
      due_ = std::min(due_, deadline_after(patience));
    }
  }

  /// On a terminal, what follows a carriage return would overwrite the prefix, and so gets another.
  void append(std::string_view text) {
    if (line_.text.empty()) {
      line_.text = prefix_;
    }
    if (!on_terminal_ || prefix_.empty()) {
      line_.text += text;
      return;
    }
    for (const char character : text) {
      if (character != '\r' && line_.text.back() == '\r') {
        line_.text += prefix_;
      }
      line_.text += character;
    }
  }

  Descriptor source_;
  Line line_;
  std::string prefix_;
  OutputQueue& queue_;
  Screen& screen_;
  bool on_terminal_ = ::isatty(line_.target) != 0;
  Clock::time_point due_ = never;
};

}  // namespace rankmesh::cli
