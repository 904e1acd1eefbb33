// Times the round trip on bare OpenSSL, over loopback: on_openssl MILLISECONDS round_trip:BYTES...
//
// The connection is set up as the transport's is, but OpenSSL has the socket to itself, and is polled without a pause.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/transport/detail/tls/session.hpp>

#include "bare_pair.hpp"

namespace {

namespace detail = rankmesh::detail;

class SslLink {
 public:
  SslLink(detail::Descriptor socket, int rank) : socket_(std::move(socket)) {
    detail::set_socket_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    SSL_set_fd(connection_.get(), socket_.get());
    repeat_until_done([&] { return rank == 0 ? SSL_accept(connection_.get()) : SSL_connect(connection_.get()); });
  }

  void send(std::span<const float> values) {
    std::size_t count = 0;
    repeat_until_done([&] { return SSL_write_ex(connection_.get(), values.data(), values.size_bytes(), &count); });
  }

  void receive(std::span<float> values) {
    std::size_t count = 0;
    for (rankmesh::Bytes rest = std::as_writable_bytes(values); !rest.empty(); rest = rest.subspan(count)) {
      repeat_until_done([&] { return SSL_read_ex(connection_.get(), rest.data(), rest.size(), &count); });
    }
  }

 private:
  template <std::invocable Call>
  void repeat_until_done(Call call) {
    for (int result = call(); result != 1; result = call()) {
      const int error = SSL_get_error(connection_.get(), result);
      bench::expect(error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE);
    }
  }

  detail::Descriptor socket_;
  detail::TlsKey key_{"a token for the benchmark", "benchmark"};
  detail::SslPtr connection_ = key_.make_connection();
};

int time_bare_openssl(std::span<char*> arguments, detail::Descriptor socket, int rank) {
  SslLink link(std::move(socket), rank);
  bench::time_round_trips(link, rank, arguments);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const auto arguments = std::span(argv, static_cast<std::size_t>(argc)).subspan(1);
  const detail::Descriptor listener = detail::listen_on(detail::resolve({"127.0.0.1", "0"}), "loopback");
  const detail::SocketAddress address = detail::resolve(detail::local_endpoint(listener)).front();
  detail::Descriptor dialled = detail::dial(address, detail::Clock::time_point::max()).socket;
  const detail::ChildProcess other([&] { return time_bare_openssl(arguments, std::move(dialled), 1); });
  return time_bare_openssl(arguments, detail::accept_from(listener), 0);
}
