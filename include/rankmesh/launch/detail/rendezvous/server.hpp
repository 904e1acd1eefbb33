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
#include <rankmesh/launch/detail/rendezvous/launcher_card.hpp>
#include <rankmesh/launch/detail/rendezvous/sockets.hpp>
#include <rankmesh/launch/detail/rendezvous/visitors.hpp>
#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class RendezvousServer {
 public:
  RendezvousServer(const Ticket& ticket, Clock::time_point deadline)
      : ticket_(ticket), deadline_(deadline), clients_(static_cast<std::size_t>(ticket.size - 1)) {}

  /// Blocks until every rank has come. Nothing listens afterwards.
  Welcome meet() {
    open();
    while (!std::ranges::all_of(clients_, &Client::admitted)) {
      wait_for_news(&Client::admitted);
      visitors_.admit(listeners_, [this](const Hello& hello, Line line) { judge(hello, std::move(line)); });
      if (file_) {
        file_->attend(listeners_);
      }
    }
    file_.reset();
    listeners_.clear();
    visitors_.clear();
    warn_of_missing_token();
    Welcome welcome{ticket_.size, own_address()};
    tell_all(Payload(welcome).bytes());
    if (has_relay_children(1, ticket_.size)) {
      set_up_relays();
    }
    return welcome;
  }

  /// With the secret that this rank may have added.
  std::string token() const { return visitors_.token(); }

  std::vector<std::string> exchange(const std::string& mine) {
    std::vector<std::string> all = gather(mine);
    tell_all(Payload(all).bytes());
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
    bool is_relayed = false;
  };

  void open() {
    // If another rank 0 of this job is there already, entering as its client has it report the conflict to everyone.
    RendezvousClient rival(ticket_, deadline_);
    if (ticket_.place.kind == MeetingPlace::Kind::file) {
      rival.try_to_enter();
      return admit_by(file_.emplace(ticket_, listeners_).card());
    }
    if (ticket_.place.kind == MeetingPlace::Kind::launcher) {
      return admit_by(LauncherCard::announce(ticket_, listeners_, deadline_));
    }
    listeners_ = open_listeners(ticket_, deadline_);
    if (listeners_.empty()) {
      rival.try_to_enter();
      throw_system_error(concat("listen at ", ticket_.place.describe()), EADDRINUSE);
    }
  }

  void admit_by(const ListenerCard& card) {
    visitors_ = Visitors(clients_.size(), ticket_, card.name, ticket_.token + card.secret);
  }

  void warn_of_missing_token() const {
    const auto is_remote = [](const Client& client) { return client.line.leads_to_another_host(); };
    if (visitors_.token().empty() && std::ranges::any_of(clients_, is_remote)) {
      log_message(
          LogLevel::warning,
          "this job spans hosts and has no token, so anyone who reached rank 0's port during start-up could have "
          "joined it; give every rank the same secret in RANKMESH_TOKEN");
    }
  }

  /// Each rank gets its parent's card, and then says whether it has reached that.
  void set_up_relays() {
    const std::vector<std::string> cards = gather({});
    for (int rank = 1; rank < ticket_.size; ++rank) {
      const std::string& card = cards[static_cast<std::size_t>(relay_parent_of(rank))];
      client(rank).line.channel.send(NoteKind::exchange, bytes_of_text(card), deadline_);
    }
    const std::vector<std::string> outcomes = gather({});
    tell_all({});
    for (int rank = 1; rank < ticket_.size; ++rank) {
      client(rank).is_relayed = !outcomes[static_cast<std::size_t>(rank)].empty();
    }
  }

  std::vector<std::string> gather(const std::string& mine) {
    while (!std::ranges::all_of(clients_, &Client::offered)) {
      wait_for_news(&Client::offered);
    }
    std::vector<std::string> all{mine};
    for (Client& client : clients_) {
      all.push_back(std::move(client.offer));
      client.offered = false;
    }
    return all;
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
    visitors_.watch(listeners_, watched);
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
      const std::size_t turned_away = visitors_.turned_away();
      fail({Errc::timeout, missing.front(),
            concat("start-up timed out; missing ranks: ", list_ranks(missing), " (of ", ticket_.size, ")",
                   turned_away > 0 ? concat("; turned away for another RANKMESH_TOKEN: ", turned_away) : "")});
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
  void tell_all(ConstBytes answer) const {
    for (const Client& client : clients_) {
      if (!client.is_relayed) {
        client.line.channel.send(NoteKind::exchange, answer, deadline_);
      }
    }
  }

  Client& client(int rank) noexcept { return clients_[static_cast<std::size_t>(rank - 1)]; }

  const Ticket& ticket_;
  Clock::time_point deadline_;
  Clock::time_point warn_at_ = deadline_after(ticket_.wait_warning);
  std::vector<Client> clients_;
  Visitors visitors_{clients_.size(), ticket_, ticket_.place.name, ticket_.token};
  std::vector<Descriptor> listeners_;
  std::optional<RendezvousFile> file_;
};

}  // namespace rankmesh::detail
