// Opens a shared library when it is first needed, and hands out typed symbols that keep it open.
#pragma once

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// How a `LazyLoader` opens its library.
struct LoaderOptions {
  bool global = false;  ///< Lets libraries that are loaded later use this one's symbols (`RTLD_GLOBAL`).
};

namespace detail::loading {

class Library;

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
  RANKMESH_DECL explicit LazyLoader(std::vector<std::string> candidates, LoaderOptions options = {});

  RANKMESH_DECL explicit LazyLoader(std::string name, LoaderOptions options = {});

  // Without this one, `{"a", "b"}` could also be read as a string made from two iterators.
  RANKMESH_DECL explicit LazyLoader(std::initializer_list<const char*> candidates, LoaderOptions options = {});

  // Declared so that moving copies, and no loader is ever left empty.
  LazyLoader(const LazyLoader&) = default;
  LazyLoader& operator=(const LazyLoader&) = default;

  /// Whether the library can be used. Opens it to find out.
  [[nodiscard]] RANKMESH_DECL bool available() const;

  /// Whether this loader has opened the library. Never opens it.
  [[nodiscard]] RANKMESH_DECL bool loaded() const noexcept;

  /// The function or variable `name`, as in `symbol<double(double)>("cos")`. `T` is taken on trust.
  /// Throws an `Error`, with the loader's reasons, if the library or the symbol is missing.
  template <class T>
  [[nodiscard]] Symbol<T> symbol(std::string_view name) const {
    static_assert(std::is_function_v<T> || std::is_object_v<T>, "a symbol is a function or a variable");
    return Symbol<T>{address_of(name)};
  }

  /// The names that the library itself exports, sorted. Throws an `Error` if it cannot be opened.
  [[nodiscard]] RANKMESH_DECL std::vector<std::string> exported_symbols() const;

 private:
  /// It shares ownership of the library.
  RANKMESH_DECL std::shared_ptr<void> address_of(std::string_view name) const;

  std::shared_ptr<detail::loading::Library> library_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/util/detail/lazy_loader.ipp>
#endif
