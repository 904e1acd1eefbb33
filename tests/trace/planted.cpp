// Jobs with a planted cause of slowness, for the tests of recording and of the queries to find.
//
//   planted JOB RANKS [TRANSPORT|threads]   starts the ranks here
//   planted JOB                             joins the job that a launcher has started
#include <sched.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <map>
#include <thread>

#include <rankmesh/rankmesh.hpp>

namespace {

using namespace std::chrono_literals;
namespace rm = rankmesh;
using rm::Communicator;
using Steps = asio::awaitable<void>;

constexpr int steps = 4;

void work(std::string_view name, std::chrono::milliseconds time, double flops = 0) {
  const auto region = rm::trace::region(name, flops);
  std::this_thread::sleep_for(time);
}

/// Rank 2 takes far longer over `solve`.
Steps slow_rank(Communicator& comm) {
  const rm::TimerTotals totals;
  std::vector<float> gradient(1024);
  for (int index = 0; index < steps; ++index) {
    const auto step = rm::trace::step();
    auto forward = rm::trace::forward();
    work("assemble", 10ms, 1e6);
    forward.end();
    auto backward = rm::trace::backward();
    rm::PerfTimer timer("solve", 1h, false);
    std::this_thread::sleep_for(comm.rank() == 2 ? 250ms : 20ms);
    timer.stop();
    backward.end();
    co_await rm::allreduce_into(comm, gradient, gradient, rm::sum);
  }
  const rm::TimerSummary summary = co_await totals.summarize(comm);
  if (comm.rank() == 0) {
    std::cout << summary.table() << std::flush;
  }
}

/// Rank 1 finds its queue empty in step 3. The loop is model 7, and the ranks pause between steps.
Steps starved_loader(Communicator& comm) {
  for (int index = 1; index <= steps; ++index) {
    auto step = rm::trace::step(7);
    const bool starved = comm.rank() == 1 && index == 3;
    auto loading = rm::trace::data_loading(starved ? 0 : 4);
    std::this_thread::sleep_for(starved ? 600ms : 1ms);
    loading.end();
    work("train", 10ms);
    co_await rm::barrier(comm);
    step.end();
    std::this_thread::sleep_for(100ms);
  }
}

/// Every rank waits for its input for most of each step, with a receive posted all the while.
Steps slow_input(Communicator& comm) {
  rm::Request<int> posted = comm.start(comm.recv<int>((comm.rank() + 1) % comm.size()));
  for (int index = 0; index < steps; ++index) {
    const auto step = rm::trace::step();
    auto loading = rm::trace::data_loading(0);
    std::this_thread::sleep_for(180ms);
    loading.end();
    work("train", 20ms);
    co_await rm::barrier(comm);
  }
  co_await comm.send((comm.rank() + comm.size() - 1) % comm.size(), 1);
  co_await posted.wait();
}

/// Nothing is wrong.
Steps balanced(Communicator& comm) {
  for (int index = 0; index < steps; ++index) {
    const auto step = rm::trace::step();
    work("solve", 200ms);
    co_await rm::barrier(comm);
  }
}

/// Rank 1 is slow, and the others wait for it only in agreements.
Steps late_voter(Communicator& comm) {
  co_await rm::allgather(comm, comm.rank());
  for (int index = 0; index < steps; ++index) {
    work("solve", comm.rank() == 1 ? 200ms : 10ms);
    co_await rm::agree(comm, true);  // site: vote
  }
  co_await rm::shrink(comm);
}

/// All ranks do the same work, on one core.
Steps crowded(Communicator& comm) {
  cpu_set_t cores{};
  const int core = co_await rm::allreduce(comm, ::sched_getcpu(), rm::min);
  CPU_SET(static_cast<std::size_t>(core), &cores);
  ::sched_setaffinity(0, sizeof(cores), &cores);
  for (int index = 0; index < steps; ++index) {
    const auto region = rm::trace::region("solve");
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 25;) {
    }
    co_await rm::barrier(comm);
  }
}

/// A pipeline in which each rank waits for the one before. Only the first is slow.
Steps chain(Communicator& comm) {
  rm::trace::set_parallel_mode(rm::trace::ParallelMode::pipeline);
  co_await rm::barrier(comm);
  if (comm.rank() > 0) {
    co_await comm.recv<int>(comm.rank() - 1, 5);
  }
  work(comm.rank() == 0 ? "read mesh" : "refine", comm.rank() == 0 ? 900ms : 50ms);
  if (comm.rank() + 1 < comm.size()) {
    co_await comm.send(comm.rank() + 1, 1, 5);
  } else {
    work("write mesh", 200ms);
  }
}

/// Each rank in turn sends a megabyte to each other.
Steps all_pairs(Communicator& comm) {
  std::vector<char> block(1 << 20);
  for (int from = 0; from < comm.size(); ++from) {
    for (int to = 0; to < comm.size(); ++to) {
      co_await rm::barrier(comm);
      if (from != to && comm.rank() == from) {
        co_await comm.send(to, block);
      } else if (from != to && comm.rank() == to) {
        co_await comm.recv_into(from, block);
      }
    }
  }
}

/// Rank 1 starts a long receive and computes, so that the message is long on its way over a good link.
Steps unattended(Communicator& comm) {
  std::vector<char> block(std::size_t{16} << 20);
  co_await all_pairs(comm);
  if (comm.rank() == 0) {
    co_await comm.send(1, block);
  } else if (comm.rank() == 1) {
    rm::Request<> request = comm.start(comm.recv_into(0, block));
    work("solve", 1500ms);
    co_await request.wait();
  }
}

/// Rank 0 computes while its allreduce is in flight, then waits for the rest of it.
Steps overlap(Communicator& comm) {
  rm::trace::set_parallel_mode(rm::trace::ParallelMode::model);
  if (comm.rank() == 1) {
    work("late", 1000ms);
  }
  rm::Request<int> request = comm.start(rm::allreduce(comm, 1, rm::sum));
  if (comm.rank() == 0) {
    work("hidden", 500ms);
  }
  co_await request.wait();
}

/// Rank 1 holds 200 MiB, and spins for a second of processor time.
Steps hungry(Communicator& comm) {
  if (comm.rank() == 1) {
    const std::vector<char> hoard(std::size_t{200} << 20, 1);
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC;) {
    }
  }
  co_await rm::barrier(comm);
}

/// One of each thing that a trace can hold.
Steps variety(Communicator& comm) {
  if (comm.rank() % 2 == 1) {
    co_await comm.recv_for<int>(0, 1ms, 99);  // site: recv_for
  }
  // The ranks now number their contexts differently.
  Communicator half = co_await comm.split(comm.rank() % 2);
  if (comm.rank() % 2 == 0) {
    co_await half.split(0);
  }
  Communicator reversed = co_await comm.split(0, -comm.rank());
  co_await rm::barrier(reversed);  // site: reversed
  co_await rm::allreduce(half, 1.0, rm::sum);
  std::vector<double> values(comm.rank() == 1 ? 1000 : 0);
  co_await rm::broadcast(comm, values, 1);
  values.resize(std::size_t{1} << 17);
  co_await rm::allreduce_into(comm, values, values, rm::sum);
  co_await comm.sendrecv<double>((comm.rank() + 1) % comm.size(), 1.0, (comm.rank() + comm.size() - 1) % comm.size(),
                                 3);

  for (int index = 1; index <= 25; ++index) {
    work("kernel " + std::to_string(index), 0ms, index * 1e3);
  }
  work("\"quoted\\\" \n\t é \xFF\xC0", 0ms);
  work(std::string(5000, 'n'), 0ms);
  std::thread([] { work("on another thread", 0ms); }).join();
}

/// Of the farm's tasks, number 5 fails and number 7 is long.
Steps farm(Communicator& comm) {
  rm::TaskManager manager{comm};
  const std::vector<int> tasks{0, 1, 2, 3, 4, 5, 6, 7};
  const auto run = [](int task) {
    std::this_thread::sleep_for(task == 7 ? 800ms : 10ms);
    return task != 5 ? task : throw std::runtime_error("task 5 is cursed");
  };
  co_await manager.try_map(run, tasks);  // site: farm
}

/// Rank 1 is slow in a region whose name would be markup.
Steps markup(Communicator& comm) {
  work("</script><img src=x onerror=\"document.title='run'\"><!-- & `${x}`", comm.rank() == 1 ? 600ms : 1ms);
  co_await rm::barrier(comm);
}

/// Far more events than the recorder's buffers hold, also from a forked child, which has no writer.
Steps flood(Communicator& comm) {
  constexpr int events = 60'000;
  const pid_t child = comm.rank() == 0 ? ::fork() : -1;
  for (int index = 0; index < events; ++index) {
    const auto region = rm::trace::region(child == 0 ? "child" : std::to_string(index));
  }
  if (child == 0) {
    ::_exit(0);
  } else if (child > 0) {
    ::waitpid(child, nullptr, 0);
  }
  co_await rm::barrier(comm);
}

/// Rank 1 says its process's number, and hangs without ever awaiting again.
Steps hang(Communicator& comm) {
  co_await rm::barrier(comm);  // site: before the hang
  work("last words", 1ms);
  if (comm.rank() == 1) {
    std::cout << ::getpid() << '\n' << std::flush;
    std::this_thread::sleep_for(2min);
  }
  co_await rm::barrier(comm);  // site: hang
}

/// Each rank receives from the next.
Steps ring(Communicator& comm) {
  co_await comm.recv<int>((comm.rank() + 1) % comm.size(), 5);  // site: ring
}

/// Ranks 0 and 1 disagree about a tag. Rank 2 awaits requests, rank 3 probes, and the others receive from anyone.
Steps tangle(Communicator& comm) {
  if (comm.rank() == 0) {
    co_await comm.send(1, 1, 5);
    co_await rm::barrier(comm);  // site: tangled barrier
  } else if (comm.rank() == 1) {
    co_await comm.recv<int>(0, 6);  // site: wrong tag
  } else if (comm.rank() == 2) {
    rm::Request<int> first = comm.start(comm.recv<int>(0));  // site: request
    rm::Request<int> second = comm.start(comm.recv<int>(1));
    co_await rm::wait_all(first, second);
  } else if (comm.rank() == 3) {
    co_await comm.probe({.source = 2});  // site: probe
  } else {
    co_await comm.recv_any<int>();
  }
}

/// Rank 0 says the processes' numbers, and on SIGUSR1 asks a question. Rank 1 awaits that, and dies of it.
Steps question(Communicator& comm) {
  sigset_t go;
  ::sigemptyset(&go);
  ::sigaddset(&go, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &go, nullptr);
  const std::vector<pid_t> processes = co_await rm::allgather(comm, ::getpid());
  if (comm.rank() == 0) {
    std::cout << processes[0] << ' ' << processes[1] << '\n' << std::flush;
    int taken = 0;
    ::sigwait(&go, &taken);
    co_await comm.send(1, 1);
    co_await comm.recv<int>(1);  // site: answer
  } else {
    co_await comm.recv<int>(0);
    ::raise(SIGKILL);
  }
}

/// Each rank gives up on the next, and tries again.
Steps retrying(Communicator& comm) {
  std::optional<int> value;
  while (!value) {
    value = co_await comm.recv_for<int>((comm.rank() + 1) % comm.size(), 150ms);
  }
}

/// Rank 1 throws while the others wait.
Steps throwing(Communicator& comm) {
  if (comm.rank() == 1) {
    work("read", 300ms);
    throw std::runtime_error("no <b>input</b>");
  }
  co_await rm::barrier(comm);
}

/// Nothing is wrong, although the ranks wait long, give up on each other, and drop a receive.
Steps patient(Communicator& comm) {
  const int other = 1 - comm.rank();
  const rm::Request<int> dropped = comm.start(comm.recv<int>(other, 1));
  work("solve", comm.rank() == 0 ? 300ms : 0ms);
  co_await rm::barrier(comm);
  co_await comm.recv_for<int>(other, 300ms);
  co_await rm::barrier(comm);
}

/// TCP, on which rank 1 writes to rank 2 at no more than a megabyte a second.
class ThrottledTransport : public rm::TcpTransport {
 public:
  using TcpTransport::TcpTransport;

  rm::IoResult write(int peer, rm::ConstBytes head, rm::ConstBytes body) {
    const rm::IoResult result = TcpTransport::write(peer, head, body.first(std::min<std::size_t>(body.size(), 16384)));
    if (rank() == 1 && peer == 2) {
      std::this_thread::sleep_for(std::chrono::microseconds(result.bytes));
    }
    return result;
  }

  // A short write here does not mean that the socket is full, so nothing would wake a sleeper.
  bool arm() { return false; }
};

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, Steps (*)(Communicator&)> jobs{{"slow_rank", slow_rank},
                                                             {"starved_loader", starved_loader},
                                                             {"slow_input", slow_input},
                                                             {"balanced", balanced},
                                                             {"late_voter", late_voter},
                                                             {"crowded", crowded},
                                                             {"unattended", unattended},
                                                             {"chain", chain},
                                                             {"all_pairs", all_pairs},
                                                             {"overlap", overlap},
                                                             {"hungry", hungry},
                                                             {"markup", markup},
                                                             {"variety", variety},
                                                             {"flood", flood},
                                                             {"hang", hang},
                                                             {"ring", ring},
                                                             {"tangle", tangle},
                                                             {"question", question},
                                                             {"throwing", throwing},
                                                             {"retrying", retrying},
                                                             {"patient", patient},
                                                             {"farm", farm}};
  const std::vector<std::string> words(argv, argv + argc);
  const auto job = jobs.at(words.at(1));
  if (words.size() == 2) {
    rm::run(job);
    return 0;
  }
  rm::LocalOptions options;
  const std::string how = words.size() > 3 ? words[3] : "auto";
  if (how == "threads") {
    options.threads = true;
  } else if (how == "throttled") {
    options.transport = [](rm::Bootstrap& bootstrap) { return ThrottledTransport(bootstrap); };
  } else {
    options.transport = how;
  }
  rm::run_on_local_network(std::stoi(words[2]), job, options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
