// The connections to rank 0 that have not yet said whose they are.
#pragma once

#include <poll.h>

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/notes.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>

namespace rankmesh::detail {

class Visitors {
 public:
  explicit Visitors(std::size_t ranks) : most_(ranks + room_for_strangers) {}

  void watch(std::vector<pollfd>& watched) const {
    for (const Line& line : lines_) {
      watched.push_back({line.channel.descriptor(), POLLIN, 0});
    }
  }

  /// Empties the listener's backlog, since whoever finds it full has to wait a second or more. Each gets the banner.
  void accept(const Descriptor& listener, const std::string& name) {
    for (std::size_t count = 0; count < most_; ++count) {
      Descriptor socket = accept_from(listener);
      if (!socket) {
        return;
      }
      std::optional<Line> line = make_line(std::move(socket));
      if (line && line->channel.send(NoteKind::greeting, bytes_of_text(banner_of(name)), Clock::now())) {
        lines_.push_back(std::move(*line));
      }
      if (lines_.size() > most_) {
        lines_.erase(lines_.begin());  // a real rank that is dropped here comes again
      }
    }
  }

  /// Gives each visitor that has said hello to `judge`, and drops those that have said anything else.
  template <std::invocable<const Hello&, Line> Judge>
  void hear(Judge judge) {
    for (auto visitor = lines_.begin(); visitor != lines_.end();) {
      const std::optional<Note> note = visitor->channel.receive();
      if (!note && !visitor->channel.ended()) {
        ++visitor;
        continue;
      }
      Line line = std::move(*visitor);
      visitor = lines_.erase(visitor);
      if (const std::optional<Hello> hello = note ? read_hello(*note) : std::nullopt) {
        judge(*hello, std::move(line));
      }
    }
  }

  void dismiss(const Verdict& verdict, Clock::time_point deadline) {
    for (const Line& line : lines_) {
      send_note(line.channel, NoteKind::failure, verdict, deadline);
    }
    clear();
  }

  void clear() noexcept { lines_.clear(); }

 private:
  static constexpr std::size_t room_for_strangers = 64;

  static std::optional<Hello> read_hello(const Note& note) {
    try {
      return note.kind == NoteKind::greeting ? std::optional(body_of<Hello>(note)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::size_t most_;
  std::vector<Line> lines_;
};

}  // namespace rankmesh::detail
