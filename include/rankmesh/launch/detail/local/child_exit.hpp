// Ends a forked process as exit() would, but only with the handlers and destructors that it has registered itself.
//
// exit() goes through two lists, newest first: the thread's destructors, and then the process's handlers and static
// destructors. A mark at the head of each, made just after the fork, divides the child's entries from its parent's.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

namespace rankmesh::detail {

inline void flush_standard_streams() {
  std::cout.flush();
  std::clog.flush();
  std::wcout.flush();
  std::wclog.flush();
  std::fflush(nullptr);
}

class ChildExit {
 public:
  /// To be called first in the child.
  static void mark_inherited_handlers() {
    chosen_status.reset();
    abi::__cxa_thread_atexit(&skip_inherited_thread_objects, nullptr, &chosen_status);
#if defined(__GLIBC__)
    ::on_exit([](int status, void* /*argument*/) { end_now(status); }, nullptr);  // if the program calls exit() itself
#endif
    std::atexit(&skip_inherited_handlers);
  }

  [[noreturn]] static void leave(int status) {
    chosen_status = status;
    std::exit(status);
  }

 private:
  [[noreturn]] static void end_now(int status) {
    flush_standard_streams();
    ::_exit(status);
  }

  /// Goes on to the second list, and never returns from it.
  static void skip_inherited_thread_objects(void* /*argument*/) {
    if (chosen_status) {
      abi::__cxa_finalize(nullptr);
    }
  }

  static void skip_inherited_handlers() {
    if (chosen_status) {
      end_now(*chosen_status);
    }
  }

  static inline constinit std::optional<int> chosen_status;
};

}  // namespace rankmesh::detail
