// run_on_local_network when all goes well, and the input that it refuses.
#include <doctest/doctest.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>

#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>

#include "support/broadcast_rounds.hpp"
#include "support/choppy_transport.hpp"
#include "support/job.hpp"
#include "support/shared_page.hpp"
#include "util/captured_log.hpp"

namespace {

using Numbers = std::vector<int>;

/// Every job here has one type of worker, so that the launcher is compiled once.
Numbers launch(int ranks, const std::function<int(Communicator&)>& worker, const rm::LocalOptions& options = {}) {
  return rm::run_on_local_network(ranks, worker, options);
}

int sum_of_ranks(Communicator& comm) {
  return comm.wait(rm::allreduce(comm, comm.rank(), rm::sum));
}

int count_connections_from(const std::string& host) {
  int count = 0;
  for (int number = 3; number < 256; ++number) {
    int protocol = 0;
    socklen_t size = sizeof(protocol);
    if (::getsockopt(number, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP) {
      count += rm::detail::local_endpoint(rm::detail::Descriptor(::dup(number))).host == host ? 1 : 0;
    }
  }
  return count;
}

struct Variable {
  Variable(const char* variable, const char* value) : name(variable) { ::setenv(name, value, 1); }
  Variable(const Variable&) = delete;
  ~Variable() { ::unsetenv(name); }
  const char* name;
};

/// A file that is gone with its last descriptor, and that ranks can open by name.
struct NamelessFile {
  std::string text() const { return rm::detail::read_kernel_file(path.c_str()); }

  rm::detail::Descriptor file{::memfd_create("text", MFD_CLOEXEC), "make a file"};
  std::string path = concat("/proc/self/fd/", file.get());
};

/// What each of these appends to when it is run or destroyed.
std::string exit_log;

void note_exit(const char* who) {
  std::ofstream(exit_log, std::ios::app) << who;
}

struct NotedAtExit {
  ~NotedAtExit() { note_exit(who); }
  const char* who;
};

/// From now on, the call fails in this process as it does before Linux 5.3.
void remove_pidfd_open() {
  constexpr unsigned pidfd_open_call = 434;
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, pidfd_open_call, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  expect(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
         "the filter is installed");
}

}  // namespace

TEST_CASE("connections are made once and reused") {
  for (const char* transport : {"shm", "tcp"}) {
    for (const bool threads : {false, true}) {
      const int descriptors = count_descriptors();
      const rm::LocalOptions options{.transport = transport, .threads = threads};
      CHECK(rm::run_on_local_network(broadcast_ranks, broadcast_in_turn, options) ==
            Numbers(broadcast_ranks, broadcast_ranks * broadcast_rounds));
      CHECK(count_descriptors() == descriptors);
    }
  }
}

TEST_CASE("results of any size come back in rank order") {
  using Result = std::pair<std::string, Words>;
  const auto result = [](int rank) { return Result(concat("rank ", rank), sample_words(at(rank) * 300'000, rank)); };
  for (const bool threads : {false, true}) {
    const auto results =
        rm::run_on_local_network(3, [&](Communicator& comm) { return result(comm.rank()); }, {.threads = threads});
    CHECK((results == std::vector{result(0), result(1), result(2)}));
  }
}

TEST_CASE("a worker may return nothing") {
  const SharedPage<std::atomic<int>> ranks;
  const auto worker = [&](Communicator& comm) { *ranks += 1 << comm.rank(); };
  static_assert(std::is_void_v<decltype(rm::run_on_local_network(3, worker))>);
  rm::run_on_local_network(3, worker);
  CHECK(*ranks == 0b111);
}

TEST_CASE("ranks are processes of their own, unless they are threads") {
  const auto process = [](Communicator& /*comm*/) { return ::getpid(); };
  const Numbers forked = launch(3, process);
  CHECK(std::set{forked[0], forked[1], forked[2], ::getpid()}.size() == 4);
  CHECK(launch(3, process, {.threads = true}) == Numbers(3, ::getpid()));
}

TEST_CASE("a rank holds none of its siblings' descriptors, and all its own close on exec") {
  const auto count_inheritable = [] {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; ++descriptor) {
      count += ::fcntl(descriptor, F_GETFD) == 0 ? 1 : 0;
    }
    return count;
  };
  for (const char* transport : {"shm", "tcp"}) {
    const Numbers counts = launch(4, [](Communicator&) { return count_descriptors(); }, {.transport = transport});
    CHECK(counts == Numbers(4, counts[0]));
    CHECK(launch(2, [&](Communicator&) { return count_inheritable(); }, {.transport = transport}) ==
          Numbers(2, count_inheritable()));
  }
}

TEST_CASE("ranks listen on the chosen address") {
  for (const auto& [address, host] : {std::pair{"127.0.0.2", "127.0.0.2"}, {"::1", "::1"}, {"[::1]", "::1"}}) {
    try {
      rm::detail::listen_on(rm::detail::resolve({host, "0"}), host);
    } catch (const rm::Error& error) {
      MESSAGE("this host lacks the address: ", std::string(error.what()));
      continue;
    }
    const auto worker = [name = host](Communicator& comm) { return sum_of_ranks(comm) * count_connections_from(name); };
    CHECK(launch(3, worker, {.transport = "tcp", .address = address})[0] == 3 * 2);
  }
}

TEST_CASE("auto uses TCP only for the peers that share no memory") {
  const auto connections = [](Communicator& /*comm*/) { return count_connections_from("127.0.0.1"); };
  CHECK(launch(3, connections) == Numbers{0, 0, 0});
  CHECK(launch(3, connections, {.rank_options = {{}, {{"shared_memory", "off"}}, {}}}) == Numbers{1, 2, 1});
}

TEST_CASE("a factory is called inside each rank, with that rank's options") {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    expect_equal(bootstrap.size, 2);
    expect_equal(bootstrap.exchange(bootstrap.options.at("name")), {"first", "second"});
    return ChoppyTransport(bootstrap);
  };
  const auto worker = [](Communicator& comm) {
    return comm.transport().target<ChoppyTransport>()->rank() + 10 * sum_of_ranks(comm);
  };
  CHECK(launch(2, worker, {.transport = factory, .rank_options = {{{"name", "first"}}, {{"name", "second"}}}}) ==
        Numbers{10, 11});
}

TEST_CASE("a transport is told of coming sends by world rank, and only of those to other ranks") {
  struct Anticipating : rm::TcpTransport {
    using TcpTransport::TcpTransport;
    void expect_write(int peer) { hints.push_back(peer); }
    Numbers hints;
  };
  const auto worker = [](Communicator& world) {
    Communicator reversed = world.wait(world.split(0, -world.rank()));
    Numbers& hints = world.transport().target<Anticipating>()->hints;
    hints.clear();
    for (const int peer : {rm::no_peer, -1, 0, 1, 2}) {
      const asio::awaitable<void> never_started = reversed.send(peer, 0);
    }
    expect_equal(hints.size(), 1);
    return hints.front();
  };
  CHECK(launch(2, worker, {.transport = [](rm::Bootstrap& bootstrap) { return Anticipating(bootstrap); }}) ==
        Numbers{1, 0});
}

TEST_CASE("buffered output is written once, whether the caller's or a rank's") {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  std::fputs("caller;", file.get());
  launch(3, [&](Communicator& /*comm*/) { return std::fputs("rank;", file.get()); });
  std::array<char, 100> text{};
  REQUIRE(std::fseek(file.get(), 0, SEEK_SET) == 0);
  CHECK(std::string(text.data(), std::fread(text.data(), 1, text.size(), file.get())) == "caller;rank;rank;rank;");
}

TEST_CASE("a rank's own static and thread-local streams are flushed, however it ends") {
  for (const std::string_view ending : {"return", "throw", "exit"}) {
    const NamelessFile file;
    const auto worker = [&](Communicator& /*comm*/) {
      static std::ofstream of_the_process(file.path, std::ios::app);
      thread_local std::ofstream of_the_thread(file.path, std::ios::app);
      of_the_process << "static;";
      of_the_thread << "thread;";
      std::fputs("stdio;", std::fopen(file.path.c_str(), "a"));
      if (ending == "exit") {
        std::exit(0);
      }
      return ending == "throw" ? throw std::runtime_error("no luck") : 0;
    };
    if (ending == "return") {
      launch(1, worker);
    } else {
      CHECK_THROWS_AS(launch(1, worker), rm::Error);
    }
    CHECK(file.text() == "thread;static;stdio;");
  }
}

TEST_CASE("a rank runs the exit handlers that it has registered, and none of its caller's") {
  const NamelessFile file;
  const auto rank = [](Communicator& /*comm*/) { return std::atexit([] { note_exit("rank;"); }); };
  const auto caller = [&](Communicator& /*comm*/) {
    exit_log = file.path;
    std::atexit([] { note_exit("handler;"); });
    static const NotedAtExit of_the_process{"static;"};
    thread_local const NotedAtExit of_the_thread{"thread;"};
    return launch(2, rank).front();
  };
  launch(1, caller);
  CHECK(file.text() == "rank;rank;thread;static;handler;");
}

TEST_CASE("a rank that ends before it joins is named to the others, even in a tolerant job") {
  for (const bool tolerant : {false, true}) {
    const SharedPage<std::atomic<int>> told;
    const auto factory = [&](rm::Bootstrap& bootstrap) {
      if (bootstrap.rank == 1) {
        std::exit(0);
      }
      try {
        return rm::ShmTransport(bootstrap);
      } catch (const rm::Error& error) {
        *told += mentions(error.what(), "rank 1 exited with status 0") ? 1 : 0;
        throw;
      }
    };
    const rm::LocalOptions options{.transport = factory, .grace = 60s, .tolerate_failures = tolerant};
    CHECK_NOTHROW(expect_error([&] { launch(3, sum_of_ranks, options); }, Errc::worker_failed,
                               "rank 1 exited with status 0 before it joined the job", 1));
    CHECK(*told == 2);
  }
}

TEST_CASE("a job runs, and a death is noticed, on a kernel without pidfd_open") {
  const auto caller = [](Communicator& /*comm*/) {
    remove_pidfd_open();
    expect(rm::detail::ChildProcess([] { return 0; }).exit_event() < 0, "the call is gone");
    const auto die = [](Communicator& comm) { return comm.rank() == 1 ? std::raise(SIGKILL) : sum_of_ranks(comm); };
    expect_error([&] { launch(2, die); }, Errc::worker_failed, "rank 1 was killed", 1);
    return launch(3, sum_of_ranks).front();
  };
  CHECK(launch(1, caller) == Numbers{3});
}

TEST_CASE("a caller that has threads is warned before it forks") {
  const CapturedLog log;
  std::atomic<bool> finished = false;
  const std::jthread other([&] { finished.wait(false); });
  launch(1, sum_of_ranks, {.threads = true});
  CHECK(log.lines.empty());
  launch(1, sum_of_ranks);
  finished = true;
  finished.notify_one();
  REQUIRE(log.lines.size() == 1);
  CHECK(mentions(log.lines[0], ".threads...rankmesh run"));
}

TEST_CASE("the environment sets the timeout, and when a long wait is logged") {
  const CapturedLog log;
  const Variable timeout("RANKMESH_TIMEOUT", "40ms");
  const Variable warning("RANKMESH_WAIT_WARNING", "5ms");
  const auto worker = [&](Communicator& comm) {
    expect_error([&] { comm.wait(comm.recv<int>(0)); }, Errc::timeout, "after 0.04 s");
    comm.set_timeout(1h);
    const auto waiting = comm.start(comm.recv<int>(0, 9));
    while (log.lines.empty() || !mentions(log.lines.back(), "tag 9 has waited...for rank 0")) {
      comm.wait(pause_for(1ms));
    }
    return comm.size();
  };
  CHECK(launch(1, worker) == Numbers{1});
}

TEST_CASE("bad input is refused before any rank starts") {
  const auto refuses = [](int ranks, const rm::LocalOptions& options, std::string_view pattern) {
    CHECK_NOTHROW(expect_error([&] { launch(ranks, sum_of_ranks, options); }, Errc::invalid_argument, pattern, -1));
  };
  refuses(0, {}, "n is 0");
  refuses(-3, {}, "n is -3");
  refuses(2, {.transport = "pigeon"}, "unknown transport \"pigeon\"...auto, shm, tcp");
  refuses(2, {.rank_options = {{}}}, "1 entries for 2 ranks");
  refuses(2, {.mesh = {.timeout = -1ms}}, "must be positive");
  for (const char* name : {"RANKMESH_TIMEOUT", "RANKMESH_STARTUP_TIMEOUT", "RANKMESH_BUFFER_BYTES"}) {
    const Variable variable(name, "plenty");
    refuses(2, {}, concat(name, " is \"plenty\""));
  }
}

TEST_CASE("a bad transport option names its rank and its cause") {
  const auto refuses = [](const char* transport, const rm::TransportOptions& bad, std::string_view pattern) {
    const rm::LocalOptions options{.transport = transport, .rank_options = {{}, bad, {}}};
    CHECK_NOTHROW(expect_error([&] { launch(3, sum_of_ranks, options); }, Errc::worker_failed, pattern));
  };
  refuses("auto", {{"ring_size", "1"}}, "rank 1 threw: unknown transport option \"ring_size\"");
  refuses("shm", {{"ring_bytes", "12"}}, "rank 1 threw:...ring_bytes is \"12\"");
  refuses("shm", {{"shared_memory", "perhaps"}}, "rank 1 threw:...on or off");
  refuses("shm", {{"shared_memory", "off"}}, "shares no memory");
  refuses("tcp", {{"keepalive", "soon"}}, "rank 1 threw:...keepalive is \"soon\"");
}
