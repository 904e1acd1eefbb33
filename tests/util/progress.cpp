// The progress bar, on a real terminal and in a file.
#include <doctest/doctest.h>

#include <fcntl.h>

#include <cstdlib>
#include <thread>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/progress_bar.hpp>

#include "support/scratch_file.hpp"

namespace {

using namespace rm::detail;
using namespace std::chrono_literals;

void show_progress_on(const std::string& path, const char* setting) {
  const Descriptor saved(::dup(STDERR_FILENO), "save standard error");
  const Descriptor target(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0600), "open the target");
  ::setenv("RANKMESH_PROGRESS", setting, 1);
  ::dup2(target.get(), STDERR_FILENO);
  {
    ProgressBar bar("tasks", 10);
    std::this_thread::sleep_for(300ms);
    bar.update(5, 1);
    bar.update(10, 1);
  }
  ::dup2(saved.get(), STDERR_FILENO);
  ::unsetenv("RANKMESH_PROGRESS");
}

}  // namespace

TEST_CASE("progress gives the rate and the time left, by what was done in this run") {
  CHECK(Progress{400, 120, 2, 0}.describe(10s) == "120/400 (30%), 12.0/s, 0:23 left, 2 failed");
  CHECK(Progress{400, 301, 0, 300}.describe(600s) == "301/400 (75%), 6.0/h, 16:30:00 left");
  CHECK(Progress{400, 300, 0, 300}.describe(5s) == "300/400 (75%)");
  CHECK(Progress{400, 400, 0, 0}.describe(2s) == "400/400 (100%), 200/s, took 0:02");
}

TEST_CASE("a file gets plain lines, and none for short work") {
  const ScratchFile file;
  show_progress_on(file.path(), "100ms");
  CHECK(mentions(file.read(), "tasks: 5/10 (50%)... left, 1 failed\ntasks: 10/10 (100%)...1 failed\n"));
  CHECK(file.read().find_first_of("\r\x1b") == std::string::npos);
  show_progress_on(file.path(), "");
  CHECK(file.read().empty());
}

TEST_CASE("a terminal gets a bar that is drawn over") {
  const Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY), "open a terminal");
  REQUIRE(::unlockpt(terminal.get()) == 0);
  show_progress_on(::ptsname(terminal.get()), "");
  std::string shown;
  for (char letter = 0; ::read(terminal.get(), &letter, 1) == 1;) {
    shown += letter;
  }
  CHECK(mentions(shown, "\rtasks [##########..........] 5/10...\rtasks [####################] 10/10...\n"));
}
