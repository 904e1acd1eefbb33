// Finds the peers on this host that have died, but that their parents have yet to reap.
//
// Over shared memory, UCX takes a peer for alive as long as /proc lists its process.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

struct ProcessCard {
  std::string numbering;  // the same for processes that know each other by the same ids
  std::int32_t id;

  static ProcessCard here() {
    struct stat space{};
    ::stat("/proc/self/ns/pid", &space);
    return {concat(read_kernel_file("/proc/sys/kernel/random/boot_id"), space.st_ino), ::getpid()};
  }
};

class ZombieWatch {
 public:
  /// `cards` are in rank order.
  void watch(const std::vector<ProcessCard>& cards) {
    const ProcessCard mine = ProcessCard::here();
    for (std::size_t rank = 0; rank < cards.size(); ++rank) {
      if (cards[rank].numbering == mine.numbering && cards[rank].id != mine.id) {
        neighbours_.push_back({static_cast<int>(rank), cards[rank].id, concat("/proc/", cards[rank].id, "/status")});
      }
    }
  }

  /// Gives each rank once. It looks only now and then, and so is cheap enough to call whenever there is nothing to do.
  std::vector<int> take_dead() {
    std::vector<int> dead;
    if (ticks_.ticked() && Clock::now() >= next_look_) {
      next_look_ = deadline_after(interval);
      for (Neighbour& neighbour : neighbours_) {
        if (!neighbour.was_given && is_zombie(neighbour)) {
          neighbour.was_given = true;
          dead.push_back(neighbour.rank);
        }
      }
    }
    return dead;
  }

  /// Whether the rank was on this host, and is gone or going. The kernel takes a process's memory before its sockets.
  bool has_exited(int rank) const {
    const auto neighbour = std::ranges::find(neighbours_, rank, &Neighbour::rank);
    if (neighbour == neighbours_.end()) {
      return false;
    }
    const bool has_no_memory = read_kernel_file(concat("/proc/", neighbour->id, "/statm").c_str()).starts_with("0 ");
    return has_no_memory || (::kill(neighbour->id, 0) != 0 && errno == ESRCH);
  }

 private:
  static constexpr std::chrono::milliseconds interval{250};

  struct Neighbour {
    int rank;
    pid_t id;
    std::string status_path;
    bool was_given = false;
  };

  /// The state is that of the first thread, which may end before the others do.
  static bool is_zombie(const Neighbour& neighbour) {
    KernelText text{};
    const std::string_view status = read_kernel_file(neighbour.status_path.c_str(), text);
    return status.find("\nState:\tZ") != std::string::npos && status.find("\nThreads:\t1\n") != std::string::npos;
  }

  std::vector<Neighbour> neighbours_;
  TickDetector ticks_;
  Clock::time_point next_look_;
};

}  // namespace rankmesh::detail
