// Passes each call of a `LazyLoader` to the library that its copies share.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/posix/elf_exports.hpp>
#include <rankmesh/util/detail/posix/library.hpp>
#include <rankmesh/util/lazy_loader.hpp>

namespace rankmesh {
namespace detail::loading {

inline std::vector<std::string> to_strings(std::initializer_list<const char*> names) {
  std::vector<std::string> strings;
  for (const char* const name : names) {
    strings.emplace_back(name == nullptr ? "" : name);
  }
  return strings;
}

}  // namespace detail::loading

RANKMESH_DECL LazyLoader::LazyLoader(std::vector<std::string> candidates, LoaderOptions options)
    : library_(std::make_shared<detail::loading::Library>(std::move(candidates), options.global)) {}

RANKMESH_DECL LazyLoader::LazyLoader(std::string name, LoaderOptions options)
    : LazyLoader(std::vector{std::move(name)}, options) {}

RANKMESH_DECL LazyLoader::LazyLoader(std::initializer_list<const char*> candidates, LoaderOptions options)
    : LazyLoader(detail::loading::to_strings(candidates), options) {}

RANKMESH_DECL bool LazyLoader::available() const {
  return library_->try_open();
}

RANKMESH_DECL bool LazyLoader::loaded() const noexcept {
  return library_->is_open();
}

RANKMESH_DECL std::vector<std::string> LazyLoader::exported_symbols() const {
  return detail::elf::exported_names(library_->handle());
}

RANKMESH_DECL std::shared_ptr<void> LazyLoader::address_of(std::string_view name) const {
  return {library_, library_->address_of(name)};
}

}  // namespace rankmesh
