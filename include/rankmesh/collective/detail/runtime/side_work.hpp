// Work that goes on beside an operation for as long as that runs, and that can fail it.
#pragma once

#include <exception>

#include <rankmesh/mesh/detail/protocol/completion.hpp>

namespace rankmesh::detail {

class SideWork {
 public:
  /// Takes a step of limited length; true if anything moved.
  virtual bool advance() = 0;
  /// A world rank without which it cannot go on, or -1.
  virtual int awaited_peer() noexcept = 0;
  /// The operation has ended.
  virtual void stop(bool succeeded) noexcept = 0;

  FailurePtr failure;
  std::exception_ptr thrown;  // by the program's own code, if that is the failure

 protected:
  ~SideWork() = default;
};

}  // namespace rankmesh::detail
