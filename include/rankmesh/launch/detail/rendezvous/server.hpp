// The rendezvous as rank 0 holds it: admit the job's ranks and nobody else, then relay their exchanges.
#pragma once

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/client.hpp>
#include <rankmesh/launch/detail/rendezvous/file.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>
#include <rankmesh/launch/detail/rendezvous/visitors.hpp>
#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class RendezvousServer {
 public:
  RendezvousServer(const Ticket& ticket, Clock::time_point deadline)
      : ticket_(ticket),
        deadline_(deadline),
        name_(ticket.place.name),
        token_(ticket.token),
        clients_(static_cast<std::size_t>(ticket.size - 1)) {}

  /// Blocks until every rank has come. Nothing listens afterwards.
  Welcome meet() {
    open();
    while (!std::ranges::all_of(clients_, &Client::admitted)) {
      wait_for_news(&Client::admitted);
      for (const Descriptor& listener : listeners_) {
        visitors_.accept(listener, name_);
      }
      visitors_.hear([this](const Hello& hello, Line line) { judge(hello, std::move(line)); });
      if (file_) {
        file_->attend(listeners_);
      }
    }
    file_.reset();
    listeners_.clear();
    visitors_.clear();
    Welcome welcome{ticket_.size, own_address()};
    tell_all(Payload(welcome));
    return welcome;
  }

  std::vector<std::string> exchange(const std::string& mine) {
    while (!std::ranges::all_of(clients_, &Client::offered)) {
      wait_for_news(&Client::offered);
    }
    std::vector<std::string> all{mine};
    for (Client& client : clients_) {
      all.push_back(std::move(client.offer));
      client.offered = false;
    }
    tell_all(Payload(all));
    return all;
  }

  /// Tells the others why the job cannot start.
  void abandon(const Verdict& verdict) {
    const Clock::time_point limit = deadline_after(answer_time);
    for (Client& client : clients_) {
      if (std::exchange(client.admitted, false)) {
        send_note(client.line.channel, NoteKind::failure, verdict, limit);
      }
    }
    // Those that are on their way in would otherwise look for rank 0 until their time is up.
    visitors_.dismiss({Errc::peer_lost, 0, "rank 0 has called off start-up"}, limit);
  }

 private:
  struct Client {
    Line line;
    std::string offer;
    bool admitted = false;
    bool offered = false;
  };

  void open() {
    // If another rank 0 of this job is there already, entering as its client has it report the conflict to everyone.
    RendezvousClient rival(ticket_, deadline_);
    if (ticket_.place.kind == MeetingPlace::Kind::file) {
      rival.try_to_enter();
      const FileCard& card = file_.emplace(ticket_, listeners_).card();
      name_ = card.name;
      token_ += card.secret;
      return;
    }
    listeners_ = open_listeners(ticket_, deadline_);
    if (listeners_.empty()) {
      rival.try_to_enter();
      throw_system_error(concat("listen at ", ticket_.place.describe()), EADDRINUSE);
    }
  }

  [[noreturn]] void fail(const Verdict& verdict) {
    abandon(verdict);
    verdict.raise();
  }

  /// Fails if a client has, or if time is up while some are not `done`.
  void wait_for_news(bool Client::* done) {
    constexpr Clock::duration file_interval = std::chrono::milliseconds(50);
    std::vector<pollfd> watched;
    watched.reserve(listeners_.size() + clients_.size());
    for (const Descriptor& listener : listeners_) {
      watched.push_back({listener.get(), POLLIN, 0});
    }
    visitors_.watch(watched);
    const std::size_t first_client = watched.size();
    for (const Client& client : clients_) {
      if (client.admitted) {
        watched.push_back({client.line.channel.descriptor(), POLLIN, 0});
      }
    }
    poll_until(watched, std::min({deadline_, warn_at_, deadline_after(file_ ? file_interval : forever)}));

    bool overdue = Clock::now() >= deadline_;
    std::vector<int> missing;
    std::size_t index = first_client;
    for (int rank = 1; rank < ticket_.size; ++rank) {
      if (client(rank).admitted && watched[index++].revents != 0) {
        overdue = !hear_client(rank) || overdue;
      }
      if (!(client(rank).*done)) {
        missing.push_back(rank);
      }
    }
    if (Clock::now() >= warn_at_ && !missing.empty()) {
      warn_at_ = Clock::time_point::max();
      log_message(LogLevel::warning, concat("start-up is still waiting for ranks: ", list_ranks(missing)));
    }
    if (overdue && !missing.empty()) {
      fail({Errc::timeout, missing.front(),
            concat("start-up timed out; missing ranks: ", list_ranks(missing), " (of ", ticket_.size, ")",
                   turned_away_ > 0 ? concat("; turned away for another RANKMESH_TOKEN: ", turned_away_) : "")});
    }
  }

  /// False if the client's time is up.
  bool hear_client(int rank) {
    Channel& channel = client(rank).line.channel;
    while (std::optional<Note> note = channel.receive()) {
      if (note->kind == NoteKind::overdue) {
        return false;
      }
      if (note->kind == NoteKind::failure) {
        fail(body_of<Verdict>(*note));
      }
      client(rank).offer = std::move(note->body);
      client(rank).offered = true;
    }
    if (channel.ended()) {
      fail({Errc::peer_lost, rank, concat("rank ", rank, " went away during start-up")});
    }
    return true;
  }

  void judge(const Hello& hello, Line line) {
    if (!same_secret(hello.token, token_)) {
      ++turned_away_;
      const Verdict refusal{Errc::invalid_argument, 0,
                            "the rendezvous is held by a job with another RANKMESH_TOKEN than this rank's"};
      send_note(line.channel, NoteKind::failure, refusal, Clock::now());
      return;
    }
    if (const std::optional<Verdict> conflict = find_conflict(hello)) {
      send_note(line.channel, NoteKind::failure, *conflict, Clock::now());
      fail(*conflict);
    }
    line.channel.send(NoteKind::greeting, {}, Clock::now());
    line.channel.limit_notes(std::numeric_limits<std::size_t>::max());
    client(hello.rank).line = std::move(line);
    client(hello.rank).admitted = true;
  }

  std::optional<Verdict> find_conflict(const Hello& hello) {
    const int rank = hello.rank;
    if (hello.version != wire_version) {
      return Verdict{Errc::protocol, rank,
                     concat("rank ", rank, " has wire version ", hello.version, ", rank 0 has ", wire_version)};
    }
    if (hello.size != unknown_size && hello.size != ticket_.size) {
      return Verdict{Errc::mismatch, rank,
                     concat("rank ", rank, " has WORLD_SIZE ", hello.size, ", rank 0 has ", ticket_.size)};
    }
    if (rank < 0 || rank >= ticket_.size) {
      return Verdict{Errc::mismatch, rank,
                     concat("a process has RANK ", rank, ", but rank 0 has WORLD_SIZE ", ticket_.size)};
    }
    if (rank == 0 || client(rank).admitted) {
      return Verdict{Errc::mismatch, rank, concat("two processes claim rank ", rank)};
    }
    return std::nullopt;
  }

  std::string own_address() const {
    std::string address;
    for (const Client& client : clients_) {
      if (client.line.crosses_hosts()) {
        return client.line.address;
      }
      address = address.empty() ? client.line.address : address;
    }
    return address.empty() ? loopback_address() : address;
  }

  /// A client that has gone is noticed by the next wait, here or in the transport.
  void tell_all(const Payload& payload) const {
    for (const Client& client : clients_) {
      client.line.channel.send(NoteKind::exchange, payload.bytes(), deadline_);
    }
  }

  Client& client(int rank) noexcept { return clients_[static_cast<std::size_t>(rank - 1)]; }

  const Ticket& ticket_;
  Clock::time_point deadline_;
  Clock::time_point warn_at_ = deadline_after(ticket_.wait_warning);
  std::string name_;
  std::string token_;
  std::vector<Client> clients_;
  Visitors visitors_{clients_.size()};
  std::vector<Descriptor> listeners_;
  std::optional<RendezvousFile> file_;
  std::size_t turned_away_ = 0;
};

}  // namespace rankmesh::detail
