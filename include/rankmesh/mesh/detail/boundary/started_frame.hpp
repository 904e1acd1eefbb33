// The coroutine behind one of the library's calls, when the library runs it by itself, without Asio.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

#include <rankmesh/mesh/detail/boundary/operation.hpp>

namespace rankmesh::detail {

/// The coroutine has two parts. The first checks its arguments and makes an `Operation`; the second, once that is done,
/// turns what it has received into the result.
class StartedFrame {
 public:
  struct Destroy {
    void operator()(StartedFrame* frame) const noexcept { frame->handle.destroy(); }
  };

  /// Runs the first part, and gives the operation that it made; null if it has ended without one.
  Operation* begin(Mesh& mesh) {
    starter = &mesh;
    handle.resume();
    return awaited;
  }

  /// The operation, if it has yet to end.
  Operation* running() const noexcept { return awaited != nullptr && !awaited->done() ? awaited : nullptr; }

  /// `running`, while another thread may have the engine.
  bool seems_running() const noexcept { return awaited != nullptr && !awaited->seems_done(); }

  /// The mesh of its operation, which need not be the one that has begun it.
  Mesh& mesh() const noexcept { return awaited != nullptr ? awaited->mesh() : *starter; }

  bool has_failed() const noexcept { return awaited != nullptr ? awaited->failed() : error != nullptr; }

  /// Runs the second part, unless that has been done. The operation must be done.
  void finish() {
    if (std::exchange(awaited, nullptr) != nullptr) {
      handle.resume();
    }
  }

  /// Finishes, and throws what the coroutine threw.
  void check() {
    finish();
    if (error) {
      std::rethrow_exception(error);
    }
  }

 protected:
  std::coroutine_handle<> handle;
  Mesh* starter = nullptr;  // null if Asio runs the coroutine
  Operation* awaited = nullptr;
  std::exception_ptr error;
};

using FramePtr = std::unique_ptr<StartedFrame, StartedFrame::Destroy>;

}  // namespace rankmesh::detail
