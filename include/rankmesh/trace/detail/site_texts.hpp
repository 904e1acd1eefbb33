// The words for the call sites in a trace, each made once.
#pragma once

#include <bit>
#include <cstdint>
#include <new>
#include <string>
#include <unordered_map>

#include <rankmesh/trace/detail/json_text.hpp>
#include <rankmesh/util/detail/call_site.hpp>

namespace rankmesh::detail {

/// A site is read while its call is recorded and never later, when the library that made the call may be unloaded.
class SiteTexts {
 public:
  /// Like `,"site":"solver.cpp:12"`, or null. The text never moves or changes, so any thread may read it.
  const std::string* argument_for(Site site) noexcept {
    if (!is_known(site)) {
      return nullptr;
    }
    const auto found = texts_.find(key_of(site));
    return found != texts_.end() ? &found->second : add(site);
  }

 private:
  static std::uintptr_t key_of(Site site) noexcept { return std::bit_cast<std::uintptr_t>(site); }

  [[gnu::cold, gnu::noinline]] const std::string* add(Site site) noexcept {
    try {
      JsonText text;
      text.raw(R"(,"site":)").string(concat(file_of(site), ":", site.line()));
      return &texts_.emplace(key_of(site), text.view()).first->second;
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  std::unordered_map<std::uintptr_t, std::string> texts_;
};

}  // namespace rankmesh::detail
