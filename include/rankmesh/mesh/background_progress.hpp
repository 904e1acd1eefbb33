// Lets a thread advance a rank's requests while the program computes.
#pragma once

#include <memory>
#include <utility>

#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/transport/concepts.hpp>

namespace rankmesh {

template <Transport T>
class BasicCommunicator;

/// The guard that `Communicator::progress_in_background` gives.
///
/// While it lives, a thread advances the operations that were started before it, and any call that would start or await
/// one throws. The thread runs reduction functions and serializers, but never a coroutine or an Asio handler.
class [[nodiscard]] BackgroundProgress {
 public:
  /// Guards nothing.
  BackgroundProgress() = default;
  BackgroundProgress(BackgroundProgress&&) noexcept = default;

  BackgroundProgress& operator=(BackgroundProgress&& other) noexcept {
    BackgroundProgress taken(std::move(other));
    std::swap(mesh_, taken.mesh_);
    return *this;
  }

  /// Waits for the thread to finish the step that it is taking, and never for another rank.
  ~BackgroundProgress() {
    if (mesh_ != nullptr) {
      mesh_->end_guard();
    }
  }

 private:
  template <Transport T>
  friend class BasicCommunicator;

  explicit BackgroundProgress(std::shared_ptr<detail::Mesh> mesh) : mesh_(std::move(mesh)) { mesh_->begin_guard(); }

  std::shared_ptr<detail::Mesh> mesh_;
};

}  // namespace rankmesh
