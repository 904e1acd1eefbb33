// Transports of a user's own, their refinements, and the conformance kit.
#include <chrono>

#include <rankmesh/rankmesh.hpp>
#include <rankmesh/testing/conformance.hpp>

#include "checks.hpp"
#include "pipe_transport.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

/// Only the required members, with no descriptor, over a built-in transport.
template <class Inner>
class Polled {
 public:
  explicit Polled(rm::Bootstrap& bootstrap) : inner(bootstrap) {}

  int rank() const { return inner.rank(); }
  int size() const { return inner.size(); }
  rm::IoResult write(int peer, rm::ConstBytes head, rm::ConstBytes body) { return inner.write(peer, head, body); }
  rm::IoResult read(int peer, rm::Bytes into) { return inner.read(peer, into); }
  bool arm() { return inner.arm(); }
  int descriptor() const { return -1; }
  bool close() { return inner.close(); }

 protected:
  Inner inner;
};

struct Refined : Polled<rm::ShmTransport> {
  using Polled::Polled;

  void ready(std::vector<int>& peers) {
    for (int peer = 0; peer < size(); ++peer) {
      if (peer != rank()) {
        peers.push_back(peer);
      }
    }
  }

  void expect_write(int /*peer*/) {}
  auto window(int owner) { return inner.window(owner); }
  void wake(int peer) { inner.wake(peer); }
  void abort(std::string_view reason) { write_text("aborted-" + std::to_string(rank()), reason); }
};

/// Has the members of the refinement, and is never run.
struct BulkModel : PipeTransport {
  void start_receive(const auto& /*transfer*/, rm::Bytes /*into*/) {}
  void start_send(const auto& /*transfer*/, rm::ConstBytes /*bytes*/) {}
  void collect(std::vector<rm::BulkResult>& /*done*/) {}
  void release(const auto& /*transfer*/) {}
};

/// Claims to have written what it threw away.
struct Forgetful : Polled<rm::TcpTransport> {
  using Polled::Polled;

  rm::IoResult write(int /*peer*/, rm::ConstBytes head, rm::ConstBytes body) { return {head.size() + body.size()}; }
};

static_assert(rm::Transport<PipeTransport> && rm::Transport<rm::TcpTransport> && rm::Transport<rm::ShmTransport>);
static_assert(rm::SelectiveTransport<Refined> && rm::AnticipatingTransport<Refined>);
static_assert(rm::WindowTransport<Refined> && rm::AbortingTransport<Refined>);
static_assert(rm::BulkTransport<BulkModel> && !rm::BulkTransport<PipeTransport>);
static_assert(rm::window_bytes > 0);

template <class Transport>
Transport construct(rm::Bootstrap& bootstrap) {
  return Transport(bootstrap);
}

void exercise(rm::Communicator& comm) {
  const int right = (comm.rank() + 1) % comm.size();
  const int left = (comm.rank() + comm.size() - 1) % comm.size();
  require(comm.wait(comm.sendrecv<int>(right, comm.rank(), left)) == left);
  std::vector<int> ones(200'000, 1);
  comm.wait(rm::allreduce_into(comm, ones, ones, rm::sum));
  require(ones == std::vector(ones.size(), comm.size()));
}

CASE(a_job_runs_over_a_transport_of_its_own) {
  const auto pipes = [](rm::Bootstrap& bootstrap) { return PipeTransport(bootstrap); };
  rm::run_on_local_network(3, exercise, {.transport = pipes});
  rm::run_on_local_network(3, exercise, {.transport = construct<Polled<rm::TcpTransport>>});
  rm::run_on_local_network(3, exercise, {.transport = construct<Refined>});
  rm::run(exercise, {.transport = pipes});
}

CASE(a_factory_gets_a_bootstrap) {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    require(bootstrap.size == 2 && bootstrap.address == "127.0.0.1");
    require(bootstrap.options.at("colour") == (bootstrap.rank == 0 ? "red" : "green"));
    require(bootstrap.deadline > std::chrono::steady_clock::now());
    require(bootstrap.exchange(std::to_string(bootstrap.rank)) == std::vector<std::string>{"0", "1"});
    return PipeTransport(bootstrap);
  };
  rm::run_on_local_network(2, exercise,
                           {.transport = factory, .rank_options = {{{"colour", "red"}}, {{"colour", "green"}}}});
}

CASE(a_transport_is_told_that_its_worker_threw) {
  const auto worker = [](rm::Communicator& /*comm*/) { throw std::domain_error("the disk is full"); };
  require_throws<std::domain_error>([&] { rm::run(worker, {.transport = construct<Refined>}); });
  require(mentions(read_text("aborted-0"), "the disk is full"));
}

CASE(the_conformance_kit_passes_good_transports) {
  const rm::ConformanceOptions named{
      .ranks = 2, .patience = 30s, .reports_death = false, .transport_options = {{"keepalive", "10s"}}};
  rm::check_transport("tcp", named);
  rm::check_transport("shm", {2, 30s, true, {{"ring_bytes", "64KiB"}}});
  rm::check_transport([](rm::Bootstrap& bootstrap) { return PipeTransport(bootstrap); });
}

CASE(the_conformance_kit_fails_a_bad_transport) {
  require_error(rm::Errc::protocol, [] { rm::check_transport(construct<Forgetful>, {.ranks = 2, .patience = 1s}); });
}

}  // namespace
