// What a rank knows of the machine that it runs on.
#pragma once

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include <rankmesh/util/detail/posix/cpu_quota.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

inline long count_threads() {
  const std::string status = read_kernel_file("/proc/self/status");
  const std::string_view label = "\nThreads:";
  const std::size_t found = status.find(label);
  return found == std::string::npos ? 1 : std::strtol(status.c_str() + found + label.size(), nullptr, 10);
}

struct HostFacts {
  std::string kernel;         // the same for ranks that compete for cores
  std::uint64_t network = 0;  // with the kernel, the same for ranks that share a host
  std::vector<std::uint16_t> cores;
  CpuQuota quota;

  static HostFacts here() {
    HostFacts facts;
    facts.kernel = read_kernel_file("/proc/sys/kernel/random/boot_id");
    if (struct stat status{}; ::stat("/proc/thread-self/ns/net", &status) == 0) {
      facts.network = status.st_ino;
    }
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    ::sched_getaffinity(0, sizeof(allowed), &allowed);
    for (std::uint16_t core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) {
        facts.cores.push_back(core);
      }
    }
    facts.quota = CpuQuota::of_this_process();
    return facts;
  }

  /// How many cores this rank and its rivals can keep busy.
  int usable_cores() const noexcept {
    return static_cast<int>(std::clamp(quota.cores, 1.0, std::max(1.0, static_cast<double>(cores.size()))));
  }

  bool shares_quota_with(const HostFacts& other) const noexcept {
    return kernel == other.kernel && quota.group == other.quota.group;
  }

  bool competes_with(const HostFacts& other) const noexcept {
    return kernel == other.kernel && std::ranges::find_first_of(cores, other.cores) != cores.end();
  }
};

}  // namespace rankmesh::detail
