// A rank's attempts to be admitted by one that listens.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include <rankmesh/launch/detail/rendezvous/listener_card.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>

namespace rankmesh::detail {

/// An attempt gives nothing if the rank is not there, and throws if it is, and refuses.
class Entrance {
 public:
  Entrance(const Ticket& ticket, Clock::time_point deadline) noexcept : ticket_(ticket), deadline_(deadline) {}

  std::optional<Line> enter(const SocketAddress& address, const std::string& name, const std::string& token) {
    std::optional<Line> line = knock(address, name);
    if (!line) {
      return std::nullopt;
    }
    const Clock::time_point limit = std::max(deadline_, deadline_after(answer_time));
    Channel& channel = line->channel;
    if (ticket_.encryption != nullptr) {
      channel.encrypt(*ticket_.encryption, Encryption::End::dialling, token, banner_of(name, true));
    }
    const Hello hello{wire_version, ticket_.rank, ticket_.size, token};
    const bool has_greeted = channel.shake_hands(limit) && send_note(channel, NoteKind::greeting, hello, limit);
    const std::optional<Note> answer = has_greeted ? channel.await(limit) : std::nullopt;
    if (!channel.refusal().empty()) {
      throw Error(Errc::invalid_argument,
                  concat("the TLS handshake at the rendezvous has failed (", channel.refusal(),
                         "): rank 0 has another RANKMESH_TOKEN, or the bytes were changed on the way"),
                  0);
    }
    if (!answer) {
      problem = "it did not answer";
      return std::nullopt;
    }
    if (answer->kind == NoteKind::failure) {
      body_of<Verdict>(*answer).raise();
    }
    channel.limit_notes(std::numeric_limits<std::size_t>::max());
    return line;
  }

  std::optional<Line> enter(const ListenerCard& card) {
    const std::string token = ticket_.token + card.secret;
    if (card.host == identity_of_this_host()) {
      return enter(abstract_address(card.name), card.name, token);
    }
    std::string problems;
    for (const Endpoint& endpoint : card.endpoints) {
      if (std::optional<Line> line = enter(resolve(endpoint).front(), card.name, token)) {
        return line;
      }
      problems += concat(problems.empty() ? "" : "; ", endpoint.host, " port ", endpoint.port, ": ", problem);
    }
    problem = problems.empty() ? "it listens only on its own host" : problems;
    return std::nullopt;
  }

  /// Why the latest attempt gave nothing.
  std::string problem;

 private:
  /// Connects, if the rank that shows `name` is at `address`.
  std::optional<Line> knock(const SocketAddress& address, const std::string& name) {
    const Clock::time_point limit = std::min(deadline_, deadline_after(answer_time));
    SocketOutcome dialled = dial(address, limit);
    if (!dialled.socket || drop_if_looped(dialled.socket)) {
      problem = std::generic_category().message(dialled.error != 0 ? dialled.error : ECONNREFUSED);
      return std::nullopt;
    }
    std::optional<Line> line = make_line(std::move(dialled.socket));
    const std::optional<Note> note = line ? line->channel.await(limit) : std::nullopt;
    const std::string banner = note && note->kind == NoteKind::greeting ? note->body : "";
    const bool encrypts = ticket_.encryption != nullptr;
    if (banner == banner_of(name, !encrypts)) {
      throw Error(Errc::mismatch,
                  encrypts ? "this rank's transport uses TLS, but rank 0's does not"
                           : "rank 0's transport uses TLS, but this rank's does not",
                  0);
    }
    if (banner != banner_of(name, encrypts)) {
      problem = line ? "something else listens there" : "another user listens there";
      return std::nullopt;
    }
    return line;
  }

  const Ticket& ticket_;
  Clock::time_point deadline_;
};

}  // namespace rankmesh::detail
