// Sends any bytes as the notes of a rendezvous, as a transport's introduction, and as the cards of its exchange.
#include <sys/socket.h>

#include <rankmesh/launch/detail/rendezvous/notes.hpp>
#include <rankmesh/transport/detail/shm/segment.hpp>
#include <rankmesh/transport/detail/socket/tcp_connect.hpp>

#include "input.hpp"

namespace {

void read_notes(Channel& channel) {
  while (const std::optional<Note> note = channel.receive()) {
    accepts([&] { same_secret(body_of<Hello>(*note).token, "sesame"); });
    accepts([&] { body_of<Welcome>(*note); });
    accepts([&] { body_of<Verdict>(*note).raise(); });
    accepts([&] { body_of<std::vector<std::string>>(*note); });
  }
  insist(channel.ended());
}

template <class Card>
void read_card(ConstBytes input) {
  const auto exchange = [&](const std::string& mine) {
    constexpr std::size_t version_and_type = 12;
    return std::vector{mine, mine.substr(0, input.size() % 2 * version_and_type) + std::string(text_of(input))};
  };
  accepts([&] { exchange_cards(Bootstrap{.size = 2, .exchange = exchange}, Card{}); });
}

}  // namespace

void fuzz_handshake(ConstBytes input) {
  const std::size_t choice = take_choice(input) % 4;
  if (choice == 0) {
    read_card<TcpCard>(input);
    read_card<ShmCard>(input);
    return;
  }
  auto [near, far] = Channel::make_pair();
  ::send(far.descriptor(), input.data(), input.size(), MSG_NOSIGNAL);
  far.hang_up();
  if (choice == 1) {
    Visitor visitor{Descriptor(::dup(near.descriptor()))};
    insist(visitor.listen() || visitor.listen());
    insist(visitor.introduced() == (input.size() >= sizeof(Introduction)));
    return;
  }
  if (choice == 2) {
    near.limit_notes(max_greeting_bytes);
  }
  read_notes(near);
}
