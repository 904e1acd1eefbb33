// Rank 0's card, as it travels through the launcher's exchange.
//
// It does so once in a process, and for each later job rank 0 listens at the same addresses. A PMIx server cannot be
// asked twice: it may count a rank that has left and come back out of the next fence, which then never ends.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/listener_card.hpp>
#include <rankmesh/launch/detail/rendezvous/ticket.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

class LauncherCard {
 public:
  /// For rank 0, which then listens wherever the card says.
  static ListenerCard announce(const Ticket& ticket, std::vector<Descriptor>& listeners, Clock::time_point deadline) {
    if (known()) {
      listen_again(*known(), ticket.place, listeners);
      return *known();
    }
    ListenerCard card = ListenerCard::open(listeners);
    if (const std::vector<std::string> addresses = addresses_to_announce(ticket.chosen_address); !addresses.empty()) {
      card.add(listen_on_port(addresses, 0, ticket.place), listeners);
    }
    ticket.place.exchange->broadcast(0, std::string(text_of(Payload(card).bytes())), deadline);
    return known().emplace(std::move(card));
  }

  /// For the other ranks.
  static ListenerCard receive(const Ticket& ticket, Clock::time_point deadline) {
    if (!known()) {
      const std::string bytes = ticket.place.exchange->broadcast(ticket.rank, {}, deadline);
      known() = decode_payload<ListenerCard>(bytes_of_text(bytes));
    }
    return *known();
  }

 private:
  /// It is never destroyed, since the destructor of a static object may start a job.
  static std::optional<ListenerCard>& known() {
    static auto* const card = new std::optional<ListenerCard>;
    return *card;
  }

  static void listen_again(const ListenerCard& card, const MeetingPlace& place, std::vector<Descriptor>& listeners) {
    listeners.push_back(card.listen_on_this_host());
    for (const Endpoint& endpoint : card.endpoints) {
      SocketOutcome opened = try_to_listen(resolve(endpoint).front());
      if (!opened.socket) {
        throw_system_error(
            concat("listen again at ", endpoint.host, " port ", endpoint.port, ", one of ", place.describe()),
            opened.error);
      }
      listeners.push_back(std::move(opened.socket));
    }
  }
};

}  // namespace rankmesh::detail
