// What someone between two ranks can see and do, with TLS and, for comparison, without.
#include <doctest/doctest.h>

#include <cstdlib>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include <rankmesh/testing/conformance.hpp>
#include <rankmesh/transport/detail/socket/tcp_connect.hpp>
#include <rankmesh/transport/tls.hpp>

#include "support/job.hpp"
#include "support/thread_ranks.hpp"
#include "tls/relay.hpp"

namespace {

namespace detail = rm::detail;

const std::string token = "correct horse battery staple";
const std::string news = "the treasure is under the oak. ";

/// Rank 1 sends rank 0 a long text.
void tell_news(Communicator& comm) {
  std::string text;
  while (text.size() < 200 * kibibyte) {
    text += news;
  }
  if (comm.rank() == 1) {
    comm.wait(comm.send(0, text));
  } else {
    expect(comm.wait(comm.recv<std::string>(1)) == text, "the text is whole");
  }
}

/// Gives the text of the error, or nothing.
template <std::invocable Job>
std::string outcome_of(Job job) try {
  job();
  return "";
} catch (const rm::Error& error) {
  return error.what();
}

/// A job of two threads, in which rank 1 takes the relay for rank 0.
struct RelayedLink {
  RelayedLink(const std::string& transport, std::size_t changed, const std::string& token_of_rank_1 = token) {
    std::optional<TcpRelay> relay;
    on_thread_ranks(2, [&](rm::Bootstrap& bootstrap) {
      bootstrap.token = bootstrap.rank == 0 ? token : token_of_rank_1;
      bootstrap.exchange = [&, exchange = bootstrap.exchange](const std::string& mine) {
        std::vector<std::string> all = exchange(mine);
        if (bootstrap.rank == 1) {
          divert(all[0], relay, changed);
        }
        return all;
      };
      outcomes[at(bootstrap.rank)] =
          outcome_of([&] { rm::run(rm::TransportChoice(transport).factory()(bootstrap), tell_news); });
    });
    recording = relay.value().stop();
  }

  static void divert(std::string& encoded, std::optional<TcpRelay>& relay, std::size_t changed) {
    detail::ByteReader in(detail::bytes_of_text(encoded));
    const auto version = detail::decode<std::uint32_t>(in);
    if (const auto type = detail::decode<std::uint64_t>(in); type == detail::fingerprint<detail::TcpCard>) {
      auto card = detail::decode<detail::TcpCard>(in);
      card.endpoint = relay.emplace(card.endpoint, changed).endpoint();
      detail::ByteBuffer diverted;
      detail::encode(diverted, version);
      detail::encode(diverted, type);
      detail::encode(diverted, card);
      encoded = detail::text_of(diverted.bytes());
    }
  }

  std::array<std::string, 2> outcomes;
  TcpRelay::Recording recording;
};

std::future<std::string> start_rank(int rank, const std::string& transport, const std::string& own_token,
                                    const detail::Endpoint& place) {
  ::setenv("RANKMESH_TOKEN", own_token.c_str(), 1);
  const rm::JobConfig config({.transport = transport,
                              .rendezvous = concat("tcp://", place.host, ":", place.port),
                              .rank = rank,
                              .size = 2,
                              .mesh = {.startup_timeout = 30s}});
  return std::async(std::launch::async, [config] { return outcome_of([&] { rm::run(tell_news, config); }); });
}

/// Its port stays bound, though nothing listens on it, so that no other test can take it.
struct Place {
  Place() {
    const detail::SocketAddress address = detail::resolve({"127.0.0.1", "0"}).front();
    holder = detail::open_socket(address).socket;
    detail::set_socket_option(holder, SOL_SOCKET, SO_REUSEADDR, 1);
    expect(::bind(holder.get(), address.get(), address.size) == 0, "a port is free");
    endpoint = detail::local_endpoint(holder);
  }

  detail::Descriptor holder;
  detail::Endpoint endpoint;
};

TcpRelay::Recording record_rendezvous(const std::string& transport) {
  const Place place;
  TcpRelay relay(place.endpoint);
  std::future<std::string> first = start_rank(0, transport, token, place.endpoint);
  CHECK(start_rank(1, transport, token, relay.endpoint()).get() == "");
  CHECK(first.get() == "");
  return relay.stop();
}

/// Sends what a rank once sent, and waits for the end of the connection.
void replay(const std::string& bytes, const detail::Endpoint& place) {
  const detail::Descriptor socket = dial_patiently(place);
  send_all(socket, bytes);
  std::array<char, 4096> answer{};
  do {
    REQUIRE(detail::poll_until(socket.get(), POLLIN, detail::deadline_after(30s)));
  } while (::recv(socket.get(), answer.data(), answer.size(), 0) > 0);
}

}  // namespace

TEST_CASE("the TLS transport keeps the rules of its concepts" * doctest::test_suite("tls")) {
  CHECK_NOTHROW(rm::check_transport("tls"));
  CHECK_NOTHROW(rm::check_transport("shm+tls", {.transport_options = {{"shared_memory", "off"}}}));
}

TEST_CASE("a relay sees the token and the data without TLS, and neither with it" * doctest::test_suite("tls")) {
  for (const std::string transport : {"tcp", "tls"}) {
    CAPTURE(transport);
    const TcpRelay::Recording rendezvous = record_rendezvous(transport);
    CHECK(rendezvous.shows(token) == (transport == "tcp"));
    CHECK(rendezvous.shows("127.0.0.1") == (transport == "tcp"));
    const RelayedLink link(transport, TcpRelay::nowhere);
    CHECK(link.outcomes[0] + link.outcomes[1] == "");
    CHECK(link.recording.up.size() > 200 * kibibyte);
    CHECK(link.recording.shows(news) == (transport == "tcp"));
    CHECK_FALSE(link.recording.shows(token));
  }
}

TEST_CASE("a changed byte or another token ends a link, and the error says so" * doctest::test_suite("tls")) {
  CHECK(mentions(RelayedLink("tls", 100'000).outcomes[0], "the link to rank 1 failed: TLS has found...changed"));
  CHECK(mentions(RelayedLink("tls", 50).outcomes[0], "the TLS handshake with rank 1 has failed"));
  const RelayedLink stranger("tls", TcpRelay::nowhere, "incorrect horse battery staple");
  CHECK(mentions(stranger.outcomes[0], "the TLS handshake with rank 1 has failed...another token"));
  CHECK(mentions(stranger.outcomes[1], "the TLS handshake with rank 0 has failed...another token"));
}

TEST_CASE("the rendezvous refuses a replay, a wrong token, a changed byte and clear text" *
          doctest::test_suite("tls")) {
  const TcpRelay::Recording earlier = record_rendezvous("tls");
  const Place place;
  std::future<std::string> first = start_rank(0, "tls", token, place.endpoint);
  replay(earlier.up, place.endpoint);
  CHECK(mentions(start_rank(1, "tls", token + "!", place.endpoint).get(), "rank 0 has another RANKMESH_TOKEN"));
  TcpRelay meddler(place.endpoint, 20);
  CHECK(mentions(start_rank(1, "tls", token, meddler.endpoint()).get(), "the bytes were changed on the way"));
  TcpRelay watcher(place.endpoint);
  CHECK(mentions(start_rank(1, "tcp", token, watcher.endpoint()).get(), "rank 0's transport uses TLS, but"));
  CHECK(watcher.stop().up == "");
  // Had any of them been admitted, this would be a second rank 1.
  CHECK(start_rank(1, "tls", token, place.endpoint).get() == "");
  CHECK(first.get() == "");
}

TEST_CASE("TLS never falls back to clear text" * doctest::test_suite("tls")) {
  const Place place;
  TcpRelay watcher(place.endpoint);
  std::future<std::string> first = start_rank(0, "tcp", token, place.endpoint);
  CHECK(mentions(start_rank(1, "tls", token, watcher.endpoint()).get(), "uses TLS, but rank 0's does not"));
  CHECK(watcher.stop().up == "");
  CHECK(start_rank(1, "tcp", token, place.endpoint).get() == "");
  CHECK(first.get() == "");

  const auto factory = [](rm::Bootstrap& bootstrap) { return rm::TlsTransport(bootstrap); };
  CHECK(
      mentions(outcome_of([&] { rm::run(tell_news, {.transport = factory}); }), "so that the rendezvous is encrypted"));
}

TEST_CASE("TLS refuses a missing or short token, but a local job makes its own" * doctest::test_suite("tls")) {
  const Place place;
  CHECK(
      mentions(outcome_of([&] { start_rank(0, "tls", "", place.endpoint); }), "at least 16 bytes, and there is none"));
  CHECK_NOTHROW(rm::run_on_local_network(2, tell_news, {.transport = "tls"}));
  CHECK(mentions(outcome_of([&] { start_rank(1, "shm+tls", "sesame", place.endpoint); }), "this one has 6"));
  CHECK(mentions(outcome_of([] { rm::run_on_local_network(2, tell_news, {.transport = "tls"}); }), "this one has 6"));
}
