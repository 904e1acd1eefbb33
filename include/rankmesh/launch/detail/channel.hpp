// The connection between a launcher and one of its ranks: whole notes over a stream socket.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/transport/detail/encryption.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

enum class NoteKind : std::uint64_t {
  exchange,  ///< a rank's address, or the launcher's answer with everyone's
  result,    ///< what the worker returned
  failure,   ///< what the worker threw
  abort,     ///< a call of `Communicator::abort`, on the sender or on a rank that told it
  greeting,  ///< a step of entering a rendezvous
  overdue,   ///< the sender's start-up time is over
};

struct Note {
  NoteKind kind;
  std::string body;
};

class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) noexcept : socket_(std::move(socket)) {}

  static std::pair<Channel, Channel> make_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_system_error("open a socket pair");
    }
    return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
  }

  int descriptor() const noexcept { return socket_.get(); }
  /// Whether the other end has closed, and all that it sent has been read.
  bool ended() const noexcept { return ended_; }

  /// A longer note ends the channel.
  void limit_notes(std::size_t bytes) noexcept { longest_note_ = bytes; }

  /// All later notes are encrypted. The end that has dialled must then call `shake_hands`.
  void encrypt(const Encryption& encryption, Encryption::End end, std::string_view token, std::string_view purpose) {
    const int socket = descriptor();
    secure_ = encryption.secure({[socket](ConstBytes bytes) { return write_to(socket, bytes); },
                                 [socket](Bytes into) { return read_from(socket, into); }},
                                end, token, purpose);
  }

  /// Blocks until notes can be sent; false if they never can, or `deadline` passes.
  bool shake_hands(Clock::time_point deadline) const {
    using Stage = SecureStream::Stage;
    while (secure_ && secure_->shake_hands() == Stage::shaking_hands && poll_until(descriptor(), POLLIN, deadline)) {
    }
    return !secure_ || secure_->shake_hands() == Stage::open;
  }

  /// Empty unless its encryption has ended the channel.
  std::string refusal() const { return secure_ ? secure_->refusal() : ""; }

  /// Tells the other end that nothing more will come.
  void hang_up() const noexcept { ::shutdown(socket_.get(), SHUT_WR); }

  /// Blocks until the note is written; false if the other end is gone or `deadline` passes.
  bool send(NoteKind kind, ConstBytes body, Clock::time_point deadline = Clock::time_point::max()) const {
    const Header header{kind, body.size()};
    return send_all(bytes_of(header), deadline) && send_all(body, deadline);
  }

  /// Reads what there is, without blocking, and gives a note once it is whole.
  std::optional<Note> receive() {
    if (!fill(writable_bytes_of(header_), header_filled_)) {
      return std::nullopt;
    }
    if (header_.size > longest_note_) {
      ended_ = true;
      return std::nullopt;
    }
    // The body grows as it arrives, not on the header's word.
    while (body_filled_ < header_.size) {
      body_.resize(std::min<std::size_t>(header_.size, std::max(body_.size(), 2 * body_filled_ + 64 * kibibyte)));
      if (!fill(std::as_writable_bytes(std::span(body_)), body_filled_)) {
        return std::nullopt;
      }
    }
    header_filled_ = 0;
    body_filled_ = 0;
    return Note{header_.kind, std::exchange(body_, {})};
  }

  /// Blocks for the next note; nothing if the channel ends or `deadline` passes.
  std::optional<Note> await(Clock::time_point deadline) {
    std::optional<Note> note = receive();
    while (!note && !ended_ && poll_until(socket_.get(), POLLIN, deadline)) {
      note = receive();
    }
    return note;
  }

 private:
  struct Header {
    NoteKind kind;
    std::uint64_t size;
  };

  static IoResult outcome_of(ssize_t moved) noexcept {
    if (moved > 0) {
      return {static_cast<std::size_t>(moved)};
    }
    return {0, moved < 0 && errno == EAGAIN ? LinkState::open : LinkState::lost};
  }

  static IoResult write_to(int socket, ConstBytes bytes) noexcept {
    return outcome_of(retry_interrupted([&] { return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL); }));
  }

  static IoResult read_from(int socket, Bytes into) noexcept {
    return outcome_of(retry_interrupted([&] { return ::recv(socket, into.data(), into.size(), 0); }));
  }

  bool send_all(ConstBytes bytes, Clock::time_point deadline) const {
    while (!bytes.empty()) {
      const IoResult sent = secure_ ? secure_->write(bytes, {}) : write_to(descriptor(), bytes);
      if (sent.bytes == 0 && (sent.state != LinkState::open || !poll_until(descriptor(), POLLOUT, deadline))) {
        return false;
      }
      bytes = bytes.subspan(sent.bytes);
    }
    return true;
  }

  bool fill(Bytes target, std::size_t& filled) {
    while (filled < target.size()) {
      const Bytes rest = target.subspan(filled);
      const IoResult got = secure_ ? secure_->read(rest) : read_from(descriptor(), rest);
      if (got.bytes == 0) {
        ended_ = got.state != LinkState::open;
        return false;
      }
      filled += got.bytes;
    }
    return true;
  }

  Descriptor socket_;
  std::unique_ptr<SecureStream> secure_;
  bool ended_ = false;
  std::size_t longest_note_ = std::numeric_limits<std::size_t>::max();
  Header header_{};
  std::size_t header_filled_ = 0;
  std::string body_;
  std::size_t body_filled_ = 0;
};

}  // namespace rankmesh::detail
