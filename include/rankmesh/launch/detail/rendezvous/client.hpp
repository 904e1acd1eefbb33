// The rendezvous as every rank but 0 sees it: find rank 0, however late it starts, and exchange through it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/file.hpp>
#include <rankmesh/launch/detail/rendezvous/host_lookup.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class RendezvousClient {
 public:
  RendezvousClient(const Ticket& ticket, Clock::time_point deadline) : ticket_(ticket), deadline_(deadline) {}

  /// Blocks until every rank has come.
  Welcome meet() {
    constexpr std::chrono::milliseconds longest_pause(200);
    Clock::time_point warn_at = deadline_after(ticket_.wait_warning);
    for (std::chrono::milliseconds pause(1); !try_to_enter(); pause = std::min(2 * pause, longest_pause)) {
      if (Clock::now() + pause >= deadline_) {
        throw Error(Errc::timeout,
                    concat("start-up timed out; missing ranks: 0, which rank ", ticket_.rank, " sought at ",
                           ticket_.place.describe(), ": ", problem_),
                    0);
      }
      if (Clock::now() >= warn_at) {
        warn_at = Clock::time_point::max();
        log_message(LogLevel::warning,
                    concat("start-up is still looking for rank 0 at ", ticket_.place.describe(), ": ", problem_));
      }
      std::this_thread::sleep_for(pause);
    }
    auto welcome = body_of<Welcome>(await_answer());
    if (line_.crosses_hosts()) {
      welcome.address = line_.address;
    }
    return welcome;
  }

  std::vector<std::string> exchange(const std::string& mine) {
    line_.channel.send(NoteKind::exchange, bytes_of_text(mine), deadline_);
    return body_of<std::vector<std::string>>(await_answer());
  }

  /// Tells the others why this rank cannot go on.
  void abandon(const Verdict& verdict) const {
    send_note(line_.channel, NoteKind::failure, verdict, deadline_after(answer_time));
  }

  /// One attempt. False if rank 0 is not there; throws if it is, and refuses.
  bool try_to_enter() {
    const MeetingPlace& place = ticket_.place;
    if (place.kind == MeetingPlace::Kind::this_host) {
      return enter(abstract_address(place.name), place.name, ticket_.token);
    }
    return place.kind == MeetingPlace::Kind::file ? enter_by_file() : enter_by_tcp();
  }

 private:
  bool enter_by_tcp() {
    const std::vector<std::string>& hosts = lookup_.addresses();
    if (hosts.empty()) {
      problem_ = lookup_.problem();
    }
    for (const int port : ticket_.place.ports) {
      for (const std::string& host : hosts) {
        if (enter(resolve({host, concat(port)}).front(), ticket_.place.name, ticket_.token)) {
          return true;
        }
      }
    }
    return false;
  }

  bool enter_by_file() {
    const FileReading reading(ticket_.place);
    if (!reading.card()) {
      problem_ = "rank 0 has not written it";
      return false;
    }
    const FileCard& card = *reading.card();
    const std::string token = ticket_.token + card.secret;
    if (card.host == identity_of_this_host()) {
      return enter(abstract_address(card.name), card.name, token);
    }
    if (card.endpoints.empty() && ticket_.rank != 0) {
      reading.ask_for_network();
      problem_ = "its writer does not answer";
    }
    return std::ranges::any_of(
        card.endpoints, [&](const Endpoint& endpoint) { return enter(resolve(endpoint).front(), card.name, token); });
  }

  bool enter(const SocketAddress& address, const std::string& name, const std::string& token) {
    std::optional<Line> line = knock(address, name, deadline_, problem_);
    if (!line) {
      return false;
    }
    send_note(line->channel, NoteKind::greeting, Hello{wire_version, ticket_.rank, ticket_.size, token}, deadline_);
    const std::optional<Note> answer = line->channel.await(std::max(deadline_, deadline_after(answer_time)));
    if (!answer) {
      problem_ = "it did not answer";
      return false;
    }
    if (answer->kind == NoteKind::failure) {
      body_of<Verdict>(*answer).raise();
    }
    line_ = std::move(*line);
    line_.channel.limit_notes(std::numeric_limits<std::size_t>::max());
    return true;
  }

  Note await_answer() {
    std::optional<Note> note = line_.channel.await(deadline_);
    if (!note && !line_.channel.ended()) {
      // Only rank 0 knows who is missing, and its own deadline may be later.
      line_.channel.send(NoteKind::overdue, {}, deadline_after(answer_time));
      note = line_.channel.await(deadline_after(answer_time));
    }
    if (!note) {
      throw line_.channel.ended() ? Error(Errc::peer_lost, "rank 0 went away during start-up", 0)
                                  : Error(Errc::timeout, "start-up timed out; rank 0 does not answer", 0);
    }
    if (note->kind == NoteKind::failure) {
      body_of<Verdict>(*note).raise();
    }
    return std::move(*note);
  }

  const Ticket& ticket_;
  Clock::time_point deadline_;
  HostLookup lookup_{ticket_.place};
  std::string problem_;
  Line line_;
};

}  // namespace rankmesh::detail
