// Opens a shared library once, and looks up its symbols.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::loading {

inline std::string last_loader_error(const char* otherwise) {
  const char* const reason = ::dlerror();
  return reason == nullptr ? otherwise : reason;
}

// To dlopen, an empty name means the program itself; and the C interface would cut a name short at a NUL.
inline void check_name(std::string_view name, const std::string& kind) {
  if (name.empty() || name.find('\0') != std::string_view::npos) {
    throw std::invalid_argument("LazyLoader: a " + kind + " name is empty or contains a NUL character");
  }
}

// What the copies of a loader and all of their symbols share. The last of them to go closes the library.
class Library {
 public:
  Library(std::vector<std::string> candidates, bool global) : candidates_(std::move(candidates)), global_(global) {
    if (candidates_.empty()) {
      throw std::invalid_argument("LazyLoader: no library name was given");
    }
    for (const std::string& candidate : candidates_) {
      check_name(candidate, "library");
    }
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  ~Library() {
    if (is_open()) {
      ::dlclose(handle_);
    }
  }

  bool is_open() const noexcept { return handle_ != nullptr; }

  bool try_open() {
    const std::lock_guard lock{mutex_};
    if (!is_open() && failures_.empty()) {
      open_first_candidate();
    }
    return is_open();
  }

  void* handle() {
    if (!is_open() && !try_open()) {
      throw Error(Errc::system, "LazyLoader: no library could be opened; tried:" + failures_);
    }
    return handle_;
  }

  void* address_of(std::string_view name) {
    void* const library = handle();
    const std::lock_guard lock{mutex_};
    if (const auto cached = addresses_.find(name); cached != addresses_.end()) {
      return cached->second;
    }
    check_name(name, "symbol");
    std::string key{name};
    ::dlerror();  // Forgets any earlier error of this thread.
    void* const address = ::dlsym(library, key.c_str());
    if (address == nullptr) {
      const std::string reason = last_loader_error("its address is null");
      throw Error(Errc::system, "LazyLoader: no symbol \"" + key + "\" in " + opened_name_ + ": " + reason);
    }
    addresses_.emplace(std::move(key), address);
    return address;
  }

 private:
  // RTLD_NOW makes an unresolved dependency an error here, instead of the end of the process at some later call.
  void open_first_candidate() {
    std::string failures;
    for (const std::string& candidate : candidates_) {
      opened_name_ = candidate;
      handle_ = ::dlopen(candidate.c_str(), RTLD_NOW | (global_ ? RTLD_GLOBAL : RTLD_LOCAL));
      if (is_open()) {
        return;
      }
      failures.append("\n  ").append(candidate).append(": ").append(last_loader_error("no reason given"));
    }
    failures_ = std::move(failures);
  }

  const std::vector<std::string> candidates_;
  const bool global_;
  std::atomic<void*> handle_ = nullptr;
  std::mutex mutex_;  // Guards the members below. The two strings never change after the one attempt to open.
  std::string opened_name_;
  std::string failures_;
  std::map<std::string, void*, std::less<>> addresses_;
};

}  // namespace rankmesh::detail::loading
