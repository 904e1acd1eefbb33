// Joining a job: run, JobConfig, join_job, connect and close. Also the ranks that command.py starts.
#include <array>
#include <chrono>
#include <future>
#include <iostream>

#include <rankmesh/rankmesh.hpp>

#include <asio/ip/tcp.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

asio::awaitable<int> add_ranks(rm::Communicator& comm) {
  co_return co_await rm::allreduce(comm, comm.rank() + 1, rm::sum);
}

std::string unused_port() {
  asio::io_context io;
  const asio::ip::tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
  return std::to_string(acceptor.local_endpoint().port());
}

std::string meeting_file() {
  return "file://" + std::filesystem::absolute("meeting").string();
}

template <class Rank>
void on_two_threads(const Rank& play) {
  auto second = std::async(std::launch::async, play, 1);
  play(0);
  second.get();
}

rm::JobConfig config_of(int rank) {
  const Variable variable("RANK", std::to_string(rank));
  const rm::JobConfig config;
  return config;
}

void meet_as_the_variables_say() {
  const Variable size("WORLD_SIZE", "2");
  const std::array configs{config_of(0), config_of(1)};
  on_two_threads([&](int rank) { require(rm::run(add_ranks, configs.at(static_cast<std::size_t>(rank))) == 3); });
}

CASE(a_program_runs_alone) {
  require(rm::run(add_ranks) == 1);
  require_throws<std::domain_error>([] { rm::run([](rm::Communicator& /*comm*/) { throw std::domain_error("no"); }); });
}

CASE(run_options_go_by_name_and_by_position) {
  const std::string url = "tcp://127.0.0.1:" + unused_port();
  on_two_threads([&](int rank) {
    const rm::RunOptions named{.transport = "tcp",
                               .rendezvous = url,
                               .rank = 0,
                               .size = 2,
                               .transport_options = {{"keepalive", "10s"}},
                               .mesh = {.startup_timeout = 1min}};
    const int total = rank == 0 ? rm::run(add_ranks, named)
                                : rm::run(add_ranks, {"tcp", url, 1, 2, {{"keepalive", "10s"}}, {1min, 1min, 65536}});
    require(total == 3);
  });
}

CASE(ranks_meet_at_the_master_address) {
  const Variable address("MASTER_ADDR", "127.0.0.1");
  const Variable port("MASTER_PORT", unused_port());
  const Variable token("RANKMESH_TOKEN", "shared by this job");
  const Variable transport("RANKMESH_TRANSPORT", "tcp");
  const Variable interface("RANKMESH_IFNAME", "lo");
  meet_as_the_variables_say();
}

CASE(the_master_address_may_hold_the_port) {
  const Variable rendezvous("RANKMESH_RENDEZVOUS", "env://");
  const Variable address("MASTER_ADDR", "127.0.0.1:" + unused_port());
  meet_as_the_variables_say();
}

CASE(ranks_meet_through_a_file) {
  write_text("meeting", "stale");
  const Variable rendezvous("RANKMESH_RENDEZVOUS", meeting_file());
  const Variable interface("RANKMESH_IFNAME", "lo");
  meet_as_the_variables_say();
  require(!std::filesystem::exists("meeting"));
}

CASE(a_config_reads_the_innermost_launcher) {
  const auto reads = [](int rank, int size) {
    return rm::JobConfig().rank() == rank && rm::JobConfig().size() == size;
  };
  const Variable slurm_rank("SLURM_PROCID", "1");
  require(reads(0, 1));
  const Variable slurm_size("SLURM_STEP_NUM_TASKS", "5");
  const Variable slurm_nodes("SLURM_STEP_NODELIST", "localhost");
  require(reads(1, 5));
  {
    const Variable mpich_rank("PMI_RANK", "2");
    const Variable mpich_size("PMI_SIZE", "6");
    const Variable mpich_local_size("MPI_LOCALNRANKS", "6");
    require(reads(2, 6));
  }
  const Variable open_mpi_rank("OMPI_COMM_WORLD_RANK", "3");
  const Variable open_mpi_size("OMPI_COMM_WORLD_SIZE", "7");
  require(reads(3, 7));
  const Variable rendezvous("RANKMESH_RENDEZVOUS", meeting_file());
  const Variable rank("RANK", "4");
  require(rm::JobConfig().rank() == 4 && !rm::JobConfig().size());
  const Variable size("WORLD_SIZE", "8");
  require(reads(4, 8));
  require(rm::JobConfig({.rank = 0, .size = 2}).size() == 2);
}

CASE(start_up_fails_with_its_codes) {
  const Variable interface("RANKMESH_IFNAME", "lo");
  const rm::RunOptions lonely{.rendezvous = meeting_file(), .rank = 0, .size = 2, .mesh = {.startup_timeout = 50ms}};
  require_error(rm::Errc::timeout, [&] { rm::run(add_ranks, lonely); });
  on_two_threads([](int rank) {
    const rm::RunOptions differing{.rendezvous = meeting_file(), .rank = rank, .size = 2 + rank};
    require_error(rm::Errc::mismatch, [&] { rm::run(add_ranks, differing); });
  });
  const Variable token("RANKMESH_TOKEN", std::string(1025, 'x'));
  require_error(rm::Errc::invalid_argument, [&] { rm::run(add_ranks, lonely); });
}

asio::awaitable<int> connect_and_close(asio::any_io_executor executor, rm::AnyTransport transport) {
  rm::Communicator comm = co_await rm::connect(executor, std::move(transport));
  const int total = co_await add_ranks(comm);
  co_await comm.close();
  std::error_code afterwards;
  try {
    co_await comm.send(0, 1);
  } catch (const rm::Error& error) {
    afterwards = error.code();
  }
  require(afterwards == rm::Errc::closed);
  co_return total;
}

template <class Result>
void run_to_the_end(asio::io_context& io, asio::awaitable<Result> program, Result expected) {
  bool ended = false;
  asio::co_spawn(io, std::move(program), [&](const std::exception_ptr& error, Result result) {
    if (error) {
      std::rethrow_exception(error);
    }
    ended = result == expected;
  });
  io.run();
  require(ended);
}

CASE(a_program_owns_its_event_loop) {
  const Variable interface("RANKMESH_IFNAME", "lo");
  on_two_threads([](int rank) {
    const rm::JobConfig config({.rendezvous = meeting_file(), .rank = rank, .size = 2});
    asio::io_context io;
    run_to_the_end(io, connect_and_close(io.get_executor(), rm::join_job(config)), 3);
  });
}

asio::awaitable<int> connect_with_a_type(asio::any_io_executor executor, rm::TcpTransport transport) {
  const rm::MeshOptions options{.timeout = 1min};
  rm::BasicCommunicator<rm::TcpTransport> typed = co_await rm::connect(executor, std::move(transport), options);
  rm::Communicator comm = typed;
  const int total = co_await add_ranks(comm);
  co_await typed.close();
  co_return total;
}

CASE(a_transport_is_connected_or_run) {
  rm::Bootstrap alone;
  alone.rank = 0;
  alone.size = 1;
  alone.address = "127.0.0.1";
  alone.exchange = [](const std::string& own) { return std::vector{own}; };
  asio::io_context io;
  run_to_the_end(io, connect_with_a_type(io.get_executor(), rm::TcpTransport(alone)), 1);
  require(rm::run(rm::join_job(), add_ranks) == 1);
}

ROLE(print_the_sum) {
  std::cout << rm::run(add_ranks) << '\n';
}

ROLE(throw_on_rank_1) {
  rm::run([](rm::Communicator& comm) {
    if (comm.rank() == 1) {
      throw std::runtime_error("the input is cursed");
    }
    comm.wait(comm.recv<int>(1));
  });
}

}  // namespace
