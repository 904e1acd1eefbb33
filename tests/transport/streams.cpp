// The built-in transports keep the concept's promises, and their handshake keeps strangers out.
#include <doctest/doctest.h>

#include <optional>

#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/factory.hpp>

#include "support/expect.hpp"
#include "support/thread_ranks.hpp"

namespace detail = rankmesh::detail;
using rm::AnyTransport;
using rm::LinkState;

namespace {

using Ends = std::array<std::optional<AnyTransport>, 2>;

/// Calls `check` with both ends of each kind of link, for one thread to step.
void for_each_link(const std::function<void(Ends&)>& check) {
  for (const std::string name : {"shm", "tcp", "auto"}) {
    CAPTURE(name);
    Ends ends;
    on_thread_ranks(2, [&](rm::Bootstrap& bootstrap) {
      bootstrap.options["shared_memory"] = name == "auto" ? "off" : "on";
      ends[at(bootstrap.rank)].emplace(rm::TransportChoice(name).factory()(bootstrap));
    });
    check(ends);
  }
}

detail::Clock::time_point generous_deadline() {
  return detail::Clock::now() + std::chrono::seconds(30);
}

bool wakes(AnyTransport& transport) {
  return detail::poll_until(transport.descriptor(), POLLIN, generous_deadline());
}

/// Sleeps as the mesh would, until a read gives bytes or the link's end.
rm::IoResult read_some(AnyTransport& transport, rm::Bytes into) {
  while (true) {
    const bool armed = transport.arm();
    const rm::IoResult result = transport.read(1 - transport.rank(), into);
    if (result.bytes > 0 || result.state != LinkState::open) {
      return result;
    }
    expect(!armed || wakes(transport), "news wakes the reader");
  }
}

std::string read_to_the_end(AnyTransport& transport) {
  std::string text;
  std::array<std::byte, 3> piece{};
  while (const std::size_t count = read_some(transport, piece).bytes) {
    text += detail::text_of(std::span(piece).first(count));
  }
  return text;
}

}  // namespace

TEST_CASE("an idle link would block, and a write wakes an armed reader") {
  for_each_link([](Ends& ends) {
    std::array<std::byte, 8> bytes{};
    REQUIRE(ends[1]->arm());
    const rm::IoResult idle = ends[1]->read(0, bytes);
    CHECK((idle.bytes == 0 && idle.state == LinkState::open));
    CHECK(ends[0]->write(1, detail::bytes_of_text("ab"), detail::bytes_of_text("c")).bytes == 3);
    REQUIRE(wakes(*ends[1]));
    std::vector<int> ready;
    ends[1]->ready(ready);
    CHECK(ready == std::vector{0});
    CHECK(ends[1]->read(0, bytes).bytes == 3);
  });
}

TEST_CASE("room wakes a blocked writer") {
  for_each_link([](Ends& ends) {
    std::vector<std::byte> bytes(mebibyte);
    std::size_t unread = 0;
    for (std::size_t written = 1; written > 0; unread += written) {
      REQUIRE(ends[0]->arm());
      written = ends[0]->write(1, {}, bytes).bytes;
    }
    while (unread > 0) {
      unread -= read_some(*ends[1], bytes).bytes;
    }
    REQUIRE(wakes(*ends[0]));
    CHECK(ends[0]->write(1, {}, bytes).bytes > 0);
  });
}

TEST_CASE("every byte comes before the link's end, and a write to a peer that is gone raises no signal") {
  for (const bool closing : {true, false}) {
    for_each_link([&](Ends& ends) {
      ends[0]->write(1, detail::bytes_of_text("last "), detail::bytes_of_text("words"));
      while (closing && !ends[0]->close()) {
      }
      const bool knows_of_deaths = ends[0]->target<rm::ShmTransport>() != nullptr;
      ends[0].reset();
      CHECK(read_to_the_end(*ends[1]) == "last words");
      std::array<std::byte, 1> byte{};
      CHECK(ends[1]->read(0, byte).state == (closing || !knows_of_deaths ? LinkState::closed : LinkState::lost));
      while (ends[1]->write(0, byte, {}).state == LinkState::open) {
      }
    });
  }
}

TEST_CASE("a listener admits its ranks past clients that send junk, a wrong secret or nothing") {
  const detail::Descriptor listener = detail::listen_on(detail::resolve({"127.0.0.1", "0"}), "loopback");
  const auto dial = [&] {
    return detail::dial(detail::resolve(detail::local_endpoint(listener)).front(), generous_deadline()).socket;
  };
  const detail::Secret secret = detail::random_secret();
  const std::array clients{dial(), dial(), dial(), dial(), dial()};
  REQUIRE(::send(clients[1].get(), "junk", 4, 0) == 4);
  detail::introduce(clients[2], 1, 0, detail::random_secret());
  detail::introduce(clients[3], 1'000'000, 0, secret);
  detail::introduce(clients[4], 1, 0, secret);

  std::vector<detail::Descriptor> sockets(3);
  detail::Admission admission(listener, secret, sockets);
  admission.await({1}, generous_deadline());
  REQUIRE(::send(sockets[1].get(), "!", 1, 0) == 1);
  char byte = 0;
  REQUIRE(detail::poll_until(clients[4].get(), POLLIN, generous_deadline()));
  CHECK(::recv(clients[4].get(), &byte, 1, 0) == 1);

  expect_error([&] { admission.await({2}, detail::Clock::now()); }, Errc::timeout, "no connection from rank 2", 2);
}

TEST_CASE("a peer with another wire version or another transport is named") {
  const auto refuses = [](std::size_t altered_byte, Errc code, std::string_view pattern) {
    const auto exchange = [&](const std::string& mine) {
      std::vector<std::string> all(2, mine);
      ++all[1][altered_byte];
      return all;
    };
    const rm::Bootstrap bootstrap{.rank = 0, .size = 2, .exchange = exchange};
    CHECK_NOTHROW(expect_error([&] { const rm::TcpTransport transport(bootstrap); }, code, pattern, 1));
  };
  refuses(0, Errc::protocol, "rank 1 has wire version");
  refuses(sizeof(detail::wire_version), Errc::mismatch, "rank 1 is starting another transport");
}

TEST_CASE("a bootstrap that makes no sense is refused") {
  const auto refuses = [](const rm::Bootstrap& bootstrap, Errc code, std::string_view pattern) {
    CHECK_NOTHROW(expect_error([&] { const rm::ShmTransport transport(bootstrap); }, code, pattern));
  };
  const auto echo = [](const std::string& mine) { return std::vector{mine}; };
  refuses({.rank = 2, .size = 2, .exchange = echo}, Errc::invalid_argument, "rank 2 is not in a job of 2");
  refuses({}, Errc::invalid_argument, "no exchange function");
  refuses({.rank = 0, .size = 2, .exchange = echo}, Errc::protocol, "1 entries for 2 ranks");
}
