// Opens a shared library when it is first needed, and hands out typed symbols that keep it open.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/posix/elf_exports.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// How a `LazyLoader` opens its library.
struct LoaderOptions {
  bool global = false;  ///< Lets libraries that are loaded later use this one's symbols (`RTLD_GLOBAL`).
};

namespace detail::loading {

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
  Library(std::vector<std::string> candidates, LoaderOptions options)
      : candidates_(std::move(candidates)), options_(options) {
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
      handle_ = ::dlopen(candidate.c_str(), RTLD_NOW | (options_.global ? RTLD_GLOBAL : RTLD_LOCAL));
      if (is_open()) {
        return;
      }
      failures.append("\n  ").append(candidate).append(": ").append(last_loader_error("no reason given"));
    }
    failures_ = std::move(failures);
  }

  const std::vector<std::string> candidates_;
  const LoaderOptions options_;
  std::atomic<void*> handle_ = nullptr;
  std::mutex mutex_;  // Guards the members below. The two strings never change after the one attempt to open.
  std::string opened_name_;
  std::string failures_;
  std::map<std::string, void*, std::less<>> addresses_;
};

// Points at a symbol, and shares ownership of its library.
template <class T>
class OwningPointer {
 public:
  [[nodiscard]] T* get() const noexcept { return reinterpret_cast<T*>(address_.get()); }
  T& operator*() const noexcept { return *get(); }
  T* operator->() const noexcept { return get(); }

 protected:
  explicit OwningPointer(std::shared_ptr<void> address) noexcept : address_(std::move(address)) {}

 private:
  std::shared_ptr<void> address_;
};

// For a function, adds a call operator with that function's own parameters, so that arguments convert at the call
// site exactly as they would for the function.
template <class T, class Signature = T>
struct SymbolAccess : OwningPointer<T> {
  using OwningPointer<T>::OwningPointer;
};

template <class T, class Result, class... Parameters, bool NoThrow>
struct SymbolAccess<T, Result(Parameters...) noexcept(NoThrow)> : OwningPointer<T> {
  using OwningPointer<T>::OwningPointer;

  Result operator()(Parameters... arguments) const noexcept(NoThrow) {
    return this->get()(std::forward<Parameters>(arguments)...);
  }
};

template <class T, class Result, class... Parameters, bool NoThrow>
struct SymbolAccess<T, Result(Parameters..., ...) noexcept(NoThrow)> : OwningPointer<T> {
  using OwningPointer<T>::OwningPointer;

  template <class... Rest>
  Result operator()(Parameters... arguments, Rest... rest) const noexcept(NoThrow) {
    return this->get()(std::forward<Parameters>(arguments)..., rest...);
  }
};

}  // namespace detail::loading

/// A function or variable of type `T` in a shared library, which stays open while this or any copy lives. Call a
/// function directly, and reach a variable with `*` or `->`. `get()` gives the plain pointer, which owns nothing.
template <class T>
class Symbol : public detail::loading::SymbolAccess<T> {
  friend class LazyLoader;
  explicit Symbol(std::shared_ptr<void> address) noexcept : detail::loading::SymbolAccess<T>(std::move(address)) {}
};

/// A shared library that is opened at first use, once, whether that succeeds or not. Any thread may call any member,
/// and copies share the library.
class LazyLoader {
 public:
  /// Remembers the names to try, in order, and opens nothing. Each is a soname or a path, as for `dlopen`.
  /// Throws `std::invalid_argument` if there is none, or one is empty.
  explicit LazyLoader(std::vector<std::string> candidates, LoaderOptions options = {})
      : library_(std::make_shared<detail::loading::Library>(std::move(candidates), options)) {}

  explicit LazyLoader(std::string name, LoaderOptions options = {})
      : LazyLoader(std::vector{std::move(name)}, options) {}

  // Without this one, `{"a", "b"}` could also be read as a string made from two iterators.
  explicit LazyLoader(std::initializer_list<const char*> candidates, LoaderOptions options = {})
      : LazyLoader(to_strings(candidates), options) {}

  // Declared so that moving copies, and no loader is ever left empty.
  LazyLoader(const LazyLoader&) = default;
  LazyLoader& operator=(const LazyLoader&) = default;

  /// Whether the library can be used. Opens it to find out.
  [[nodiscard]] bool available() const { return library_->try_open(); }

  /// Whether this loader has opened the library. Never opens it.
  [[nodiscard]] bool loaded() const noexcept { return library_->is_open(); }

  /// The function or variable `name`, as in `symbol<double(double)>("cos")`. `T` is taken on trust.
  /// Throws an `Error`, with the loader's reasons, if the library or the symbol is missing.
  template <class T>
  [[nodiscard]] Symbol<T> symbol(std::string_view name) const {
    static_assert(std::is_function_v<T> || std::is_object_v<T>, "a symbol is a function or a variable");
    return Symbol<T>{std::shared_ptr<void>{library_, library_->address_of(name)}};
  }

  /// The names that the library itself exports, sorted. Throws an `Error` if it cannot be opened.
  [[nodiscard]] std::vector<std::string> exported_symbols() const {
    return detail::elf::exported_names(library_->handle());
  }

 private:
  static std::vector<std::string> to_strings(std::initializer_list<const char*> names) {
    std::vector<std::string> strings;
    for (const char* const name : names) {
      strings.emplace_back(name == nullptr ? "" : name);
    }
    return strings;
  }

  std::shared_ptr<detail::loading::Library> library_;
};

}  // namespace rankmesh
