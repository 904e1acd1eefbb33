// Watches for what a soak's jobs leave behind: processes, shared memory and temporary files.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/expect.hpp"

namespace bench {

/// Moves this process to an empty folder, and makes it the parent of any rank that outlives its launcher.
class LeftoverWatch {
 public:
  LeftoverWatch() {
    ::expect(::mkdtemp(scratch_.data()) != nullptr && ::chdir(scratch_.c_str()) == 0 &&
                 ::setenv("TMPDIR", scratch_.c_str(), 1) == 0 && ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0,
             "the soak can watch for leftovers");
  }
  LeftoverWatch(const LeftoverWatch&) = delete;
  ~LeftoverWatch() { ::rmdir(scratch_.c_str()); }

  template <std::invocable Job>
  int count_after(Job job) const {
    const std::ptrdiff_t segments = count_segments();
    job();
    int orphans = 0;
    while (::waitpid(-1, nullptr, 0) > 0) {
      ++orphans;
    }
    return orphans + (count_segments() > segments ? 1 : 0) + (std::filesystem::is_empty(scratch_) ? 0 : 1);
  }

 private:
  static std::ptrdiff_t count_segments() {
    return std::ranges::distance(std::filesystem::directory_iterator("/dev/shm"));
  }

  std::string scratch_ = std::filesystem::temp_directory_path() / "rankmesh-soak-XXXXXX";
};

}  // namespace bench
