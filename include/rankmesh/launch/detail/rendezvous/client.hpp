// The rendezvous as every rank but 0 sees it: find rank 0, however late it starts, and exchange through it.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/entrance.hpp>
#include <rankmesh/launch/detail/rendezvous/file.hpp>
#include <rankmesh/launch/detail/rendezvous/host_lookup.hpp>
#include <rankmesh/launch/detail/rendezvous/launcher_card.hpp>
#include <rankmesh/launch/detail/rendezvous/relay.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class RendezvousClient {
 public:
  RendezvousClient(const Ticket& ticket, Clock::time_point deadline) : ticket_(ticket), deadline_(deadline) {}

  /// Blocks until every rank has come.
  Welcome meet() {
    if (ticket_.place.kind == MeetingPlace::Kind::launcher) {
      card_ = LauncherCard::receive(ticket_, deadline_);
    }
    seek_rank_0();
    auto welcome = body_of<Welcome>(await_answer());
    if (line_.crosses_hosts()) {
      welcome.address = line_.address;
    }
    if (has_relay_children(1, welcome.size)) {
      join_relays(welcome);
    }
    return welcome;
  }

  /// With the secret that rank 0 may have added.
  std::string token() const { return ticket_.token + card_.secret; }

  std::vector<std::string> exchange(const std::string& mine) {
    const Note answer = ask(bytes_of_text(mine));
    if (relay_) {
      relay_->pass_on(answer, deadline_);
    }
    return body_of<std::vector<std::string>>(answer);
  }

  /// Tells the others why this rank cannot go on.
  void abandon(const Verdict& verdict) const {
    send_note(line_.channel, NoteKind::failure, verdict, deadline_after(answer_time));
  }

  /// One attempt. False if rank 0 is not there; throws if it is, and refuses.
  bool try_to_enter() {
    std::optional<Line> line = enter();
    line_ = line ? std::move(*line) : Line();
    return line.has_value();
  }

 private:
  void seek_rank_0() {
    constexpr std::chrono::milliseconds longest_pause(200);
    Clock::time_point warn_at = deadline_after(ticket_.wait_warning);
    for (std::chrono::milliseconds pause(1); !try_to_enter(); pause = std::min(2 * pause, longest_pause)) {
      if (Clock::now() + pause >= deadline_) {
        throw Error(Errc::timeout,
                    concat("start-up timed out; missing ranks: 0, which rank ", ticket_.rank, " sought at ",
                           ticket_.place.describe(), ": ", entrance_.problem),
                    0);
      }
      if (Clock::now() >= warn_at) {
        warn_at = Clock::time_point::max();
        log_message(LogLevel::warning, concat("start-up is still looking for rank 0 at ", ticket_.place.describe(),
                                              ": ", entrance_.problem));
      }
      std::this_thread::sleep_for(pause);
    }
  }

  std::optional<Line> enter() {
    switch (ticket_.place.kind) {
      case MeetingPlace::Kind::this_host:
        return entrance_.enter(abstract_address(ticket_.place.name), ticket_.place.name, ticket_.token);
      case MeetingPlace::Kind::launcher:
        return entrance_.enter(card_);
      case MeetingPlace::Kind::file:
        return enter_by_file();
      default:
        return enter_by_tcp();
    }
  }

  std::optional<Line> enter_by_tcp() {
    const std::vector<std::string>& hosts = lookup_.addresses();
    if (hosts.empty()) {
      entrance_.problem = lookup_.problem();
    }
    for (const int port : ticket_.place.ports) {
      for (const std::string& host : hosts) {
        if (auto line = entrance_.enter(resolve({host, concat(port)}).front(), ticket_.place.name, ticket_.token)) {
          return line;
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Line> enter_by_file() {
    const FileReading reading(ticket_.place);
    if (!reading.card()) {
      entrance_.problem = "rank 0 has not written it";
      return std::nullopt;
    }
    card_ = *reading.card();
    if (card_.endpoints.empty() && card_.host != identity_of_this_host() && ticket_.rank != 0) {
      reading.ask_for_network();
      entrance_.problem = "its writer does not answer";
      return std::nullopt;
    }
    return entrance_.enter(card_);
  }

  /// The counterpart of `RendezvousServer::set_up_relays`.
  void join_relays(const Welcome& welcome) {
    if (has_relay_children(ticket_.rank, welcome.size)) {
      relay_.emplace(ticket_, ticket_.chosen_address.empty() ? welcome.address : ticket_.chosen_address);
    }
    const ListenerCard own_card = relay_ ? relay_->card() : ListenerCard();
    const Note parents_card = ask(Payload(own_card).bytes());
    std::optional<Line> parent;
    if (!parents_card.body.empty()) {
      parent = entrance_.enter(body_of<ListenerCard>(parents_card));
    }
    ask(bytes_of_text(parent ? "relayed" : ""));
    parent_ = std::move(parent);
    if (relay_) {
      relay_->stop_listening();
    }
  }

  Note ask(ConstBytes offer) {
    line_.channel.send(NoteKind::exchange, offer, deadline_);
    return await_answer();
  }

  Note await_answer() {
    std::optional<Note> note = await_note();
    if (!note && parent_ && parent_->channel.ended()) {
      note = line_.channel.await(deadline_after(answer_time));
      if (const int parent = relay_parent_of(ticket_.rank); !note) {
        throw Error(Errc::peer_lost, concat("rank ", parent, " went away during start-up"), parent);
      }
    } else if (!note && !line_.channel.ended()) {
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

  /// Nothing if the time is up, or the line that brings the answers has ended. Rank 0 may end its own before the last
  /// answer has come down the tree.
  std::optional<Note> await_note() {
    Channel& source = parent_ ? parent_->channel : line_.channel;
    while (true) {
      std::optional<Note> note = source.receive();
      note = note || !parent_ ? std::move(note) : line_.channel.receive();
      if (note || source.ended()) {
        return note;
      }
      std::vector<pollfd> watched{{source.descriptor(), POLLIN, 0}};
      if (!line_.channel.ended()) {
        watched.push_back({line_.channel.descriptor(), POLLIN, 0});
      }
      if (relay_) {
        relay_->admit_children();
        relay_->watch(watched);
      }
      if (!poll_until(watched, deadline_)) {
        return std::nullopt;
      }
    }
  }

  const Ticket& ticket_;
  Clock::time_point deadline_;
  HostLookup lookup_{ticket_.place};
  Entrance entrance_{ticket_, deadline_};
  ListenerCard card_;  // rank 0's, if the place has one
  Line line_;
  std::optional<Line> parent_;
  std::optional<AnswerRelay> relay_;
};

}  // namespace rankmesh::detail
