// The connections to a listening rank that have not yet shown the token.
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
  Visitors(std::size_t ranks, const Ticket& ticket, const std::string& name, std::string token)
      : most_(ranks + room_for_strangers),
        encryption_(ticket.encryption),
        banner_(banner_of(name, encryption_ != nullptr)),
        token_(std::move(token)) {}

  const std::string& token() const noexcept { return token_; }
  /// How many have had another.
  std::size_t turned_away() const noexcept { return turned_away_; }

  void watch(const std::vector<Descriptor>& listeners, std::vector<pollfd>& watched) const {
    for (const Descriptor& listener : listeners) {
      watched.push_back({listener.get(), POLLIN, 0});
    }
    for (const Line& line : lines_) {
      watched.push_back({line.channel.descriptor(), POLLIN, 0});
    }
  }

  /// Gives each visitor that has shown the token to `judge`, and drops those that have said anything else.
  template <std::invocable<const Hello&, Line> Judge>
  void admit(const std::vector<Descriptor>& listeners, Judge judge) {
    for (const Descriptor& listener : listeners) {
      accept(listener);
    }
    for (auto visitor = lines_.begin(); visitor != lines_.end();) {
      const std::optional<Note> note = visitor->channel.receive();
      if (!note && !visitor->channel.ended()) {
        ++visitor;
        continue;
      }
      Line line = std::move(*visitor);
      visitor = lines_.erase(visitor);
      const std::optional<Hello> hello = note ? read_hello(*note) : std::nullopt;
      if (hello && same_secret(hello->token, token_)) {
        judge(*hello, std::move(line));
      } else if (hello || !line.channel.refusal().empty()) {
        turn_away(line);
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

  /// Empties the listener's backlog, since whoever finds it full has to wait a second or more. Each gets the banner.
  void accept(const Descriptor& listener) {
    for (std::size_t count = 0; count < most_; ++count) {
      Descriptor socket = accept_from(listener);
      if (!socket) {
        return;
      }
      std::optional<Line> line = make_line(std::move(socket));
      if (line && line->channel.send(NoteKind::greeting, bytes_of_text(banner_), Clock::now())) {
        if (encryption_ != nullptr) {
          line->channel.encrypt(*encryption_, Encryption::End::accepting, token_, banner_);
        }
        lines_.push_back(std::move(*line));
      }
      if (lines_.size() > most_) {
        lines_.erase(lines_.begin());  // a real rank that is dropped here comes again
      }
    }
  }

  static std::optional<Hello> read_hello(const Note& note) {
    try {
      return note.kind == NoteKind::greeting ? std::optional(body_of<Hello>(note)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void turn_away(const Line& line) {
    ++turned_away_;
    const Verdict refusal{Errc::invalid_argument, 0,
                          "the rendezvous is held by a job with another RANKMESH_TOKEN than this rank's"};
    send_note(line.channel, NoteKind::failure, refusal, Clock::now());
  }

  std::size_t most_;
  const Encryption* encryption_;
  std::string banner_;
  std::string token_;
  std::vector<Line> lines_;
  std::size_t turned_away_ = 0;
};

}  // namespace rankmesh::detail
