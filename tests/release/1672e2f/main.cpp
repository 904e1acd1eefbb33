// Runs every case of a program, or the case or role that its argument names.
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <iostream>

#include "checks.hpp"

namespace {

namespace fs = std::filesystem;

constexpr unsigned deadline_seconds = 120;

class EmptyWorkingFolder {
 public:
  EmptyWorkingFolder() {
    if (::mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
    }
    fs::current_path(path_);
  }

  EmptyWorkingFolder(const EmptyWorkingFolder&) = delete;

  ~EmptyWorkingFolder() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
    fs::remove_all(path_, ignored);
  }

 private:
  fs::path before_ = fs::current_path();
  std::string path_ = fs::temp_directory_path() / "rankmesh-release-XXXXXX";
};

bool passes(const Case& one) {
  ::alarm(deadline_seconds);
  try {
    if (one.is_role) {
      one.function();
    } else {
      std::cout << one.name << '\n' << std::flush;
      const EmptyWorkingFolder folder;
      one.function();
    }
    return true;
  } catch (const std::exception& error) {
    std::cerr << "FAILED: " << one.name << ": " << error.what() << '\n';
    return false;
  }
}

}  // namespace

int main(int argc, char** argv) {
  int tried = 0;
  int passed = 0;
  for (const Case& one : all_cases) {
    if (argc > 1 ? one.name == argv[1] : !one.is_role) {
      ++tried;
      passed += passes(one) ? 1 : 0;
    }
  }
  return tried > 0 && passed == tried ? EXIT_SUCCESS : EXIT_FAILURE;
}
