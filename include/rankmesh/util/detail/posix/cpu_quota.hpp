// The share of processor time that a process's control group allows it, as a container's CPU limit does.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <limits>
#include <sstream>
#include <string>

#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

struct CpuQuota {
  double cores = std::numeric_limits<double>::max();
  std::uint64_t group = 0;  // on one kernel, the same for processes that share it

  static CpuQuota of_this_process() { return find(read_kernel_file("/proc/self/cgroup"), "/sys/fs/cgroup"); }

  /// The tightest of all the groups above a process. `memberships` has lines of "number:controllers:path".
  static CpuQuota find(const std::string& memberships, const std::string& mount) {
    CpuQuota tightest;
    std::istringstream lines(memberships);
    for (std::string number, controllers, path;
         std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
      if (controllers.empty()) {
        tightest.tighten_along(mount, path);
      } else if (concat(",", controllers, ",").find(",cpu,") != std::string::npos) {
        tightest.tighten_along(mount + "/cpu", path);
      }
    }
    return tightest;
  }

 private:
  /// In a container, the path may be one that only the host has. Its own group is then the root.
  void tighten_along(const std::string& root, std::string path) {
    tighten(root);
    for (; path.size() > 1 && path.front() == '/'; path.erase(path.rfind('/'))) {
      tighten(root + path);
    }
  }

  /// The second version has the quota and its period in one file, and the first in two. No limit is "max" or -1.
  void tighten(const std::string& folder) {
    std::stringstream numbers;
    for (const char* file : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
      numbers << read_kernel_file((folder + file).c_str());
    }
    double quota = 0;
    double period = 0;
    struct stat status{};
    if (numbers >> quota >> period && quota > 0 && quota / period < cores && ::stat(folder.c_str(), &status) == 0) {
      cores = quota / period;
      group = status.st_ino;
    }
  }
};

}  // namespace rankmesh::detail
