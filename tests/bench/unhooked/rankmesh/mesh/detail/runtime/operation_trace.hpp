// Takes the place of the real header, to give the benchmark a mesh with no event hook at all.
#pragma once

#include <string_view>

#include <rankmesh/util/detail/events.hpp>

namespace rankmesh::detail {

struct OperationTrace {
  OperationTrace(const auto&... /*arguments*/) noexcept {}
  ~OperationTrace() {}  // not trivial, so that none counts as unused

  void set_site(const auto&... /*arguments*/) noexcept {}
  void watch(const auto&... /*arguments*/) noexcept {}
  void leave_sends() noexcept {}
  void count_posted(const auto&... /*arguments*/) noexcept {}
  void count_read(const auto&... /*arguments*/) noexcept {}
  void end_collective(const auto&... /*arguments*/) noexcept {}
};

using WaitTrace = OperationTrace;

struct MeshEvents {
  void detach() noexcept {}
  void detach_after_failure(std::string_view /*reason*/) noexcept {}
  void tell(const Event& /*event*/, std::string_view /*name*/) const noexcept {}
  static constexpr bool are_heard() noexcept { return false; }
  static OperationTrace in_background() noexcept { return {}; }
};

}  // namespace rankmesh::detail
