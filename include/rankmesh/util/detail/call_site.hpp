// The place in a program's source at which it has called the library, and the words for it.
#pragma once

#include <concepts>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// One pointer, to constants. It is empty for the library's own calls.
using Site = std::source_location;

/// An argument that notes where it was passed. Unlike a further parameter, it leaves a member function callable through
/// a pointer with the arguments that it has always had.
template <class T>
struct WithSite {
  WithSite(Site where = Site::current()) noexcept : site(where) {}

  /// By value, so that a lambda can pass a constant without capturing it.
  template <std::convertible_to<T> Argument>
    requires std::is_scalar_v<Argument>
  WithSite(Argument argument, Site where = Site::current()) : value(static_cast<T>(argument)), site(where) {}

  template <class Argument>
    requires std::is_class_v<Argument> && std::convertible_to<const Argument&, T>
  WithSite(const Argument& argument, Site where = Site::current()) : value(static_cast<T>(argument)), site(where) {}

  T value{};
  Site site;
};

inline bool is_known(Site site) noexcept {
  return site.line() != 0;
}

inline std::string_view file_of(Site site) noexcept {
  const std::string_view path = site.file_name();
  return path.substr(path.rfind('/') + 1);
}

/// Like " at solver.cpp:12", or nothing.
[[gnu::cold]] inline std::string at_site(Site site) {
  return is_known(site) ? concat(" at ", file_of(site), ":", site.line()) : std::string();
}

/// Ends `text` with something like " (at solver.cpp:12)".
[[gnu::cold, gnu::noinline]] inline std::string with_site(const std::string& text, Site site) {
  return is_known(site) ? concat(text, " (", at_site(site).substr(1), ")") : text;
}

}  // namespace rankmesh::detail
