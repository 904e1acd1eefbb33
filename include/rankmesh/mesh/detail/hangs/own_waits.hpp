// What the search for hangs needs to know of its own rank, and can do to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <rankmesh/mesh/detail/hangs/wait_report.hpp>

namespace rankmesh::detail {

class OwnWaits {
 public:
  /// Grows whenever the program makes a call or is resumed.
  virtual std::uint64_t program_steps() const noexcept = 0;
  /// Also grows whenever the engine does something that could end another rank's wait.
  virtual std::uint64_t steps() const noexcept = 0;

  // These two are asked only when the engine has done all that it can.
  virtual WaitState state() = 0;
  /// Nothing if it cannot tell yet, in which case it must be asked again in the next turn.
  virtual std::optional<WaitReport> detailed_report() = 0;

  /// Fails whatever the program waits for.
  virtual void fail_with_deadlock(const std::string& text) = 0;

 protected:
  ~OwnWaits() = default;
};

}  // namespace rankmesh::detail
