// Advances the started operations, for `Communicator::progress`.
#pragma once

#include <string>

#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>

namespace rankmesh::detail {

/// It is done from the start, so awaiting it only gives the executor its turn when one is due.
class ProgressOperation final : public EngineOperation {
 public:
  ProgressOperation(Mesh& owner, ProgressLoop& loop, MeshEvents& events)
      : EngineOperation(owner, forever), trace_(events) {
    constexpr int most_passes = 64;
    for (int pass = 0; pass < most_passes && loop.serve_all(); ++pass) {
    }
    finish(nullptr);
  }

  bool poll() override { return false; }

 private:
  std::string describe() const override { return "progress"; }

  WaitTrace trace_;
};

}  // namespace rankmesh::detail
