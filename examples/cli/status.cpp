// `rankmesh status`: what each rank of a job on this host is doing, read from its memory without its help.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "commands.hpp"
#include "library.hpp"
#include "process.hpp"

namespace rankmesh::cli {
namespace {

namespace fs = std::filesystem;

struct FoundRank {
  pid_t process;
  std::unique_ptr<RankStatus> status;
};

/// What is in a folder of /proc, as far as that lasts while it is read.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code gone;
  for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator(); entry.increment(gone)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool is_ours(const fs::path& process) {
  struct stat facts{};
  return ::stat(process.c_str(), &facts) == 0 && facts.st_uid == ::geteuid();
}

/// Null if the rank has ended, or has yet to fill the page in.
std::unique_ptr<RankStatus> read_status(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  auto status = std::make_unique<RankStatus>();
  const bool has_version = ::pread(file.get(), status.get(), sizeof(RankStatus), 0) > 0 && status->version != 0;
  return has_version ? std::move(status) : nullptr;
}

std::vector<FoundRank> find_our_ranks() {
  const std::string wanted = concat("/memfd:", RankStatus::file_name, " (deleted)");
  std::vector<FoundRank> ranks;
  for (const fs::path& process : entries_of("/proc")) {
    const std::string name = process.filename();
    if (name.find_first_not_of("0123456789") != std::string::npos || !is_ours(process)) {
      continue;
    }
    for (const fs::path& descriptor : entries_of(process / "fd")) {
      std::error_code closed;
      if (auto status = fs::read_symlink(descriptor, closed) == wanted ? read_status(descriptor) : nullptr) {
        ranks.push_back({std::stoi(name), std::move(status)});
      }
    }
  }
  return ranks;
}

std::string describe_activity(const RankStatus& status, bool is_stopped) {
  const std::string call(status.calls.latest_text());
  if (status.is_waiting != 0) {
    const std::string peer = status.awaited_peer >= 0 ? concat(" for rank ", status.awaited_peer) : "";
    const std::string brief = concat("waits", peer, call.empty() ? "" : ", and its latest call is ", call);
    const bool is_away = Clock::now() - status.attended > std::chrono::milliseconds(1500);
    return concat(is_stopped ? "is stopped, and "
                  : is_away  ? "is computing, while a coroutine "
                             : "",
                  status.wait_text().empty() ? brief : status.wait_text());
  }
  const std::string doing = concat(is_stopped ? "is stopped" : "is computing",
                                   status.calls.is_guarded() ? " with progress in the background" : "");
  if (call.empty()) {
    return doing + ", before its first call";
  }
  if (status.calls.has_failed()) {
    return concat(doing, ", after its ", call, " has failed");
  }
  return concat(doing, is_stopped ? ", in or after its " : ", after its ", call);
}

void print_job(const std::map<int, const FoundRank*>& ranks) {
  using Tenths = std::chrono::duration<std::int64_t, std::deci>;
  for (const auto& [rank, found] : ranks) {
    const std::string state = process_fact(found->process, "State:");
    const std::int64_t tenths = std::chrono::round<Tenths>(Clock::now() - found->status->since).count();
    std::cout << concat("rank ", rank, " (pid ", found->process, ", for ", tenths / 10, ".", tenths % 10, " s) ",
                        describe_activity(*found->status, state.starts_with('T') || state.starts_with('t')), "\n");
  }
  std::vector<int> absent;
  for (int rank = 0; rank < ranks.begin()->second->status->size; ++rank) {
    if (!ranks.contains(rank)) {
      absent.push_back(rank);
    }
  }
  if (!absent.empty()) {
    std::cout << concat(absent.size() == 1 ? "rank " : "ranks ", list_ranks(absent), ": ended, or on another host\n");
  }
}

/// The jobs that the process is a rank of, or has started a rank of.
std::map<std::uint64_t, std::map<int, const FoundRank*>> jobs_of(pid_t process, const std::vector<FoundRank>& ranks) {
  std::map<std::uint64_t, std::map<int, const FoundRank*>> jobs;
  for (const FoundRank& found : ranks) {
    if (found.process != process && !is_descendant(found.process, process)) {
      continue;
    }
    if (found.status->version != RankStatus::this_version) {
      throw Error(Errc::mismatch, concat("process ", found.process, " was built with another release of rankmesh; ",
                                         "use that release's command"));
    }
    jobs[found.status->job][found.status->rank] = &found;
  }
  for (const FoundRank& found : ranks) {
    if (const RankStatus& status = *found.status;
        status.version == RankStatus::this_version && status.job != 0 && jobs.contains(status.job)) {
      jobs[status.job][status.rank] = &found;
    }
  }
  return jobs;
}

}  // namespace

int status_command(int process) {
  const fs::path folder = concat("/proc/", process);
  if (!fs::exists(folder)) {
    throw Error(Errc::system, concat("there is no process ", process, " on this host"));
  }
  if (!is_ours(folder)) {
    throw Error(Errc::system, concat("process ", process, " belongs to another user"));
  }
  const std::vector<FoundRank> ranks = find_our_ranks();
  const auto jobs = jobs_of(process, ranks);
  if (jobs.empty()) {
    throw Error(Errc::system, concat("process ", process, " is no rank, and has started none that has joined a job; ",
                                     "under srun, give the id of a rank"));
  }
  std::string_view separator;
  for (const auto& [job, members] : jobs) {
    std::cout << std::exchange(separator, "\n");
    print_job(members);
  }
  return 0;
}

}  // namespace rankmesh::cli
