// Starts the ranks of a local job, relays their addresses, and watches them to the end.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/blame.hpp>
#include <rankmesh/launch/detail/channel.hpp>
#include <rankmesh/launch/detail/environment/host.hpp>
#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/launch/detail/local/rank.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class LocalJob {
 public:
  explicit LocalJob(const LocalPlan& plan)
      : plan_(plan), ranks_(static_cast<std::size_t>(plan.size)), tolerance_(plan.tolerance) {}
  LocalJob(const LocalJob&) = delete;

  ~LocalJob() {
    for (Rank& rank : ranks_) {
      rank.channel = Channel();
      if (rank.process) {
        rank.process->signal(SIGKILL);
      }
    }
  }

  /// Gives each rank's encoded result, which is empty if its failure was tolerated, or throws `worker_failed` with the
  /// abort or the first cause.
  std::vector<std::string> run() {
    const LibraryThreads::Membership membership;
    start_ranks();
    while (!std::ranges::all_of(ranks_, &Rank::ended) && Clock::now() < stop_at_) {
      for (const int rank : wait_for_news()) {
        attend_to(rank);
      }
      hasten_after_abort();
      continue_stopped_ranks();
      relay_addresses();
    }
    if (const std::optional<JobAbort>& abort = blame_.abort()) {
      throw Error(Errc::worker_failed, describe_abort(*abort), abort->rank);
    }
    if (const Suspect* cause = blame_.first_cause()) {
      throw Error(Errc::worker_failed, describe(*cause) + tolerance_.epilogue(), cause->blamed());
    }
    std::vector<std::string> results;
    results.reserve(ranks_.size());
    for (Rank& rank : ranks_) {
      results.push_back(std::move(rank.result));
    }
    return results;
  }

 private:
  struct Rank {
    std::jthread thread;
    std::optional<ChildProcess> process;
    Channel channel;
    std::optional<std::string> address;  // while it waits in an exchange
    std::string result;
    bool joined = false;  // whether it has its transport
    bool returned = false;
    bool reported = false;
    bool ended = false;
  };

  static std::string describe(const Suspect& suspect) {
    return concat(suspect.preface(), "rank ", suspect.rank, " ", suspect.account);
  }

  void start_ranks() {
    const auto ranks = static_cast<rlim_t>(plan_.size);
    constexpr rlim_t per_rank = 16;
    constexpr rlim_t for_the_program = 512;
    make_room_for_descriptors((plan_.threads ? ranks * (ranks + per_rank) : 3 * ranks) + for_the_program);
    // Asking the log first also has it read its level once, not in each rank.
    if (log_enabled(LogLevel::warning) && !plan_.threads && count_threads() > 1) {
      log_message(LogLevel::warning,
                  "run_on_local_network forks, and this process has other threads, whose locks the ranks may inherit "
                  "held. Set .threads = true, or start the program with `rankmesh run`.");
    }
    for (int number = 0; number < plan_.size; ++number) {
      Rank& rank = ranks_[static_cast<std::size_t>(number)];
      Channel far_end;
      std::tie(rank.channel, far_end) = Channel::make_pair();
      if (plan_.threads) {
        rank.thread = std::jthread(run_local_rank, std::cref(plan_), number, std::move(far_end));
      } else {
        ChildProcess process([&] {
          forget_siblings();
          return run_local_rank(plan_, number, std::move(far_end));
        });
        rank.process.emplace(std::move(process));
      }
    }
  }

  /// In a child: closes the launcher's descriptors, which would hide the launcher's end from the siblings.
  void forget_siblings() {
    for (Rank& rank : ranks_) {
      if (rank.process) {
        rank.process->disown();
      }
    }
    ranks_.clear();
  }

  /// Gives the ranks that may have some.
  std::vector<int> wait_for_news() {
    Clock::time_point deadline = std::min(is_ending() ? stop_at_ : exchange_deadline_, continue_at_);
    std::vector<pollfd> watched;
    std::vector<int> owners;
    for (int number = 0; const Rank& rank : ranks_) {
      if (!rank.ended && !rank.channel.ended()) {
        watched.push_back({rank.channel.descriptor(), POLLIN, 0});
      }
      if (!rank.ended && rank.process) {
        watched.push_back({rank.process->exit_event(), POLLIN, 0});
        if (rank.process->exit_event() < 0) {
          deadline = std::min(deadline, Clock::now() + std::chrono::milliseconds(10));
        }
      }
      owners.resize(watched.size(), number++);
    }
    poll_until(watched, deadline);
    std::vector<int> with_news;
    for (std::size_t index = 0; index < watched.size(); ++index) {
      if (watched[index].revents != 0 || watched[index].fd < 0) {
        with_news.push_back(owners[index]);
      }
    }
    return with_news;
  }

  void attend_to(int number) {
    Rank& rank = ranks_[static_cast<std::size_t>(number)];
    if (rank.ended) {
      return;
    }
    // The status comes first, so that everything a dead process wrote is read before its silence is judged.
    const ExitStatus* status = rank.process ? rank.process->status() : nullptr;
    while (std::optional<Note> note = rank.channel.receive()) {
      hear(number, std::move(*note));
    }
    rank.ended = rank.process ? status != nullptr : rank.channel.ended();
    if (rank.ended && !rank.reported) {
      const std::string how = status ? status->describe() : "ended";
      const char* stage = rank.joined ? "its worker returned" : "it joined the job";
      on_failure({number, status && status->signal != 0 ? how : concat(how, " before ", stage)});
    } else if (status && status->signal != 0 && rank.returned) {
      log_message(LogLevel::warning, concat("rank ", number, " ", status->describe(), " after its worker returned"));
    }
  }

  void hear(int number, Note note) {
    Rank& rank = ranks_[static_cast<std::size_t>(number)];
    if (note.kind == NoteKind::exchange) {
      rank.address = std::move(note.body);
      return;
    }
    if (note.kind == NoteKind::greeting) {
      rank.joined = true;
      return;
    }
    rank.reported = true;
    if (note.kind == NoteKind::result) {
      rank.returned = true;
      rank.result = std::move(note.body);
      continue_at_ = std::min(continue_at_, tolerance_.time_to_continue_ranks());
    } else if (note.kind == NoteKind::abort) {
      blame_.note_abort(decode_payload<JobAbort>(bytes_of_text(note.body)));
    } else {
      const auto failure = decode_payload<RankFailure>(bytes_of_text(note.body));
      on_failure({number, "threw: " + failure.text, failure.is_echo, Clock::time_point(Clock::duration(failure.time)),
                  failure.culprit});
    }
  }

  /// Even a tolerant job cannot connect without one of its ranks.
  void on_failure(Suspect suspect) {
    if (!ranks_[static_cast<std::size_t>(suspect.rank)].joined || !tolerance_.absorb(suspect.rank)) {
      end_job(std::move(suspect));
    } else if (!is_ending()) {
      log_message(LogLevel::warning, describe(suspect) + "; the job goes on without it");
    }
  }

  void end_job(Suspect suspect) {
    if (!is_ending()) {
      stop_at_ = deadline_after(plan_.grace);
    }
    blame_.accuse(std::move(suspect));
  }

  bool is_ending() const noexcept { return blame_.abort() || blame_.first_cause() != nullptr; }

  void hasten_after_abort() {
    if (const std::optional<JobAbort>& abort = blame_.abort()) {
      const auto caller = static_cast<std::size_t>(abort->rank);
      stop_at_ = std::min(stop_at_, stop_time_after_abort(caller < ranks_.size() && !ranks_[caller].ended));
    }
  }

  void continue_stopped_ranks() {
    if (Clock::now() < continue_at_) {
      return;
    }
    continue_at_ = Clock::time_point::max();
    for (const Rank& rank : ranks_) {
      if (rank.process) {
        rank.process->signal(SIGCONT);
      }
    }
  }

  void relay_addresses() {
    std::vector<std::string_view> addresses;
    std::vector<int> missing;
    for (int number = 0; number < plan_.size; ++number) {
      const Rank& rank = ranks_[static_cast<std::size_t>(number)];
      rank.address ? addresses.push_back(*rank.address) : missing.push_back(number);
    }
    if (addresses.empty()) {
      return;
    }
    exchange_deadline_ = std::min(exchange_deadline_, deadline_after(plan_.settings.startup_timeout));
    if (!missing.empty() && !is_ending() && Clock::now() >= exchange_deadline_) {
      end_job({missing.front(),
               concat("did not start within ", plan_.settings.startup_timeout, "; missing ranks: ", missing)});
    }
    if (!missing.empty() && !is_ending()) {
      return;
    }
    const Payload answer(addresses);
    const Suspect* cause = blame_.first_cause();
    const std::string refusal = cause != nullptr ? describe(*cause) : "another rank failed";
    const NoteKind kind = is_ending() ? NoteKind::failure : NoteKind::exchange;
    const ConstBytes body = is_ending() ? bytes_of_text(refusal) : answer.bytes();
    for (Rank& rank : ranks_) {
      if (std::exchange(rank.address, std::nullopt) && !rank.channel.send(kind, body, exchange_deadline_)) {
        rank.channel.hang_up();
      }
    }
    exchange_deadline_ = Clock::time_point::max();
  }

  const LocalPlan& plan_;
  std::vector<Rank> ranks_;
  Blame blame_;
  Tolerance tolerance_;
  Clock::time_point continue_at_ = Clock::time_point::max();
  Clock::time_point stop_at_ = Clock::time_point::max();
  Clock::time_point exchange_deadline_ = Clock::time_point::max();
};

}  // namespace rankmesh::detail
