// Runs one trial on ranks that are threads, and watches for a call that never returns.
#pragma once

#include <pthread.h>
#include <signal.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/testing/detail/probe.hpp>
#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail::conformance {

struct JobSetup {
  std::function<AnyTransport(Bootstrap&)> factory;
  int ranks = 0;
  TransportOptions options;
  Clock::duration patience{};
};

/// The threads share its ownership, since one that is stuck inside the transport has to be left behind.
class ThreadJob {
 public:
  using Trial = void (*)(Probe&);

  ThreadJob(JobSetup setup, Trial trial) : setup_(std::move(setup)), trial_(trial), watch_(setup_.ranks) {}

  /// Throws the first failure of any rank.
  static void run(const JobSetup& setup, Trial trial) {
    const auto job = std::make_shared<ThreadJob>(setup, trial);
    std::vector<std::thread> threads;
    try {
      for (int rank = 0; rank < setup.ranks; ++rank) {
        threads.emplace_back([job, rank] { job->run_rank(rank); });
      }
    } catch (...) {
      job->record(std::current_exception());
    }
    const bool all_ended = job->supervise(threads.size());
    for (std::thread& thread : threads) {
      all_ended ? thread.join() : thread.detach();
    }
    if (job->watch_.stopped) {
      std::rethrow_exception(job->failure_);
    }
  }

 private:
  struct Sighting {
    std::uint64_t count = 0;
    Clock::time_point since = Clock::now();
  };

  void run_rank(int rank) {
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    {
      // It outlives the handler, so that a failure is on record before the peers see this rank go.
      std::unique_ptr<Probe> probe;
      try {
        probe = std::make_unique<Probe>(connect(rank), watch_, watch_.calls_of(rank), setup_.patience);
        probe->run(trial_);
      } catch (...) {
        record(std::current_exception());
      }
    }
    const std::lock_guard lock(mutex_);
    ++ended_;
    changed_.notify_all();
  }

  AnyTransport connect(int rank) {
    Bootstrap bootstrap{.rank = rank, .size = setup_.ranks, .options = setup_.options, .token = token_};
    bootstrap.deadline = deadline_after(setup_.patience);
    bootstrap.exchange = [this, rank, round = std::make_shared<std::size_t>(0)](const std::string& mine) {
      return exchange(rank, (*round)++, mine);
    };
    const CallLog::Entry entry(watch_.calls_of(rank), CallLog::factory);
    AnyTransport transport = setup_.factory(bootstrap);
    if (transport.rank() != rank || transport.size() != setup_.ranks) {
      const BrokenRule error(rank, rules::identity,
                             concat("it claims to be rank ", transport.rank(), " of ", transport.size(), ", not ", rank,
                                    " of ", setup_.ranks));
      record(std::make_exception_ptr(error));
    }
    watch_.throw_if_stopped();
    return transport;
  }

  std::vector<std::string> exchange(int rank, std::size_t round, const std::string& mine) {
    const auto ranks = static_cast<std::size_t>(setup_.ranks);
    std::unique_lock lock(mutex_);
    if (round == rounds_.size()) {
      rounds_.emplace_back(ranks);
    }
    rounds_[round][static_cast<std::size_t>(rank)] = mine;
    ++contributions_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return contributions_ >= (round + 1) * ranks || watch_.stopped; });
    watch_.throw_if_stopped();
    return rounds_[round];
  }

  void record(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (!failure_) {
      failure_ = failure;
      watch_.stopped = true;
      changed_.notify_all();
    }
  }

  bool all_end_within(std::size_t started, Clock::duration time) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline_after(time), [&] { return ended_ == started; });
  }

  /// False if some thread is stuck.
  bool supervise(std::size_t started) {
    std::vector<Sighting> sightings(started);
    while (!all_end_within(started, std::chrono::milliseconds(10))) {
      if (watch_.stopped) {
        return all_end_within(started, setup_.patience / 2);
      }
      for (std::size_t rank = 0; rank < started; ++rank) {
        look_at(static_cast<int>(rank), sightings[rank]);
      }
    }
    return true;
  }

  /// A stuck call is reported before the peers run out of patience with its rank. The factory and the destructor may
  /// wait for the peers, so there the peers speak first.
  void look_at(int rank, Sighting& last) {
    const CallLog& log = watch_.calls_of(rank);
    const char* call = log.current();
    if (call == nullptr || log.count() != last.count) {
      last = {log.count(), Clock::now()};
      return;
    }
    const std::string_view name = call;
    const bool may_wait = name == CallLog::factory || name == CallLog::destructor;
    if (const Clock::duration waited = Clock::now() - last.since;
        (may_wait ? waited / 2 : waited * 2) >= setup_.patience) {
      record(
          std::make_exception_ptr(BrokenRule(rank, rules::no_blocking, concat(name, " did not return in ", waited))));
    }
  }

  JobSetup setup_;
  std::string token_ = random_text();
  Trial trial_;
  Watch watch_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::vector<std::string>> rounds_;
  std::size_t contributions_ = 0;
  std::size_t ended_ = 0;
  std::exception_ptr failure_;
};

}  // namespace rankmesh::detail::conformance
