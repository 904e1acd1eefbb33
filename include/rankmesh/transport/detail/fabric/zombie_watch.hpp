// Finds the peers on this host that have died, but that their parents have yet to reap.
//
// Over shared memory, UCX takes a peer for alive as long as /proc lists its process.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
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
        neighbours_.push_back({static_cast<int>(rank), concat("/proc/", cards[rank].id, "/status")});
      }
    }
  }

  /// Gives each rank once. It looks only now and then, and so is cheap enough to call whenever there is nothing to do.
  std::vector<int> take_dead() {
    std::vector<int> dead;
    if (ticks_.ticked() && Clock::now() >= next_look_) {
      next_look_ = deadline_after(interval);
      std::erase_if(neighbours_, [&dead](const Neighbour& neighbour) {
        const bool has_died = is_zombie(neighbour);
        if (has_died) {
          dead.push_back(neighbour.rank);
        }
        return has_died;
      });
    }
    return dead;
  }

 private:
  static constexpr std::chrono::milliseconds interval{250};

  struct Neighbour {
    int rank;
    std::string status_path;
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
