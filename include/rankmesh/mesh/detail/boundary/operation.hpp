// One send, receive, collective or wait in progress, as the typed interface sees it.
#pragma once

#include <atomic>
#include <concepts>
#include <memory>

#include <rankmesh/util/detail/containers/recycler.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

class Mesh;

/// It is under way from when it is made. Destroying it ends its use of the memory that it borrowed.
class Operation : public Recycled {
 public:
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  Mesh& mesh() const noexcept { return mesh_; }
  bool done() const noexcept { return stage_ != Stage::running; }
  bool failed() const noexcept { return stage_ == Stage::failed; }

  /// The one question that may be asked while another thread has the engine.
  bool seems_done() noexcept { return std::atomic_ref(stage_).load(std::memory_order_relaxed) != Stage::running; }

  /// Takes the outcome of an operation that is done: throws if it failed.
  void collect() {
    if (failed()) {
      throw_failure();
    }
    stage_ = Stage::collected;
  }

  /// Calls `decode`, and says in any `Error` from it which operation this was.
  template <std::invocable Decode>
  auto conclude(Decode decode) const {
    try {
      return decode();
    } catch (const Error& error) {
      throw in_context(error);
    }
  }

 protected:
  enum class Stage { running, succeeded, failed, collected };

  explicit Operation(Mesh& mesh) noexcept : mesh_(mesh) {}

  bool collected() const noexcept { return stage_ == Stage::collected; }
  void set_stage(Stage stage) noexcept { std::atomic_ref(stage_).store(stage, std::memory_order_relaxed); }

  virtual void throw_failure() const = 0;
  virtual Error in_context(const Error& error) const = 0;

 private:
  Mesh& mesh_;
  Stage stage_ = Stage::running;
};

using OperationPtr = std::unique_ptr<Operation>;

/// `Operation::conclude`, for a call that may have ended at once. It does so only if `decode` can throw no `Error`.
template <std::invocable Decode>
auto conclude(const OperationPtr& operation, Decode decode) {
  return operation ? operation->conclude(decode) : decode();
}

}  // namespace rankmesh::detail
