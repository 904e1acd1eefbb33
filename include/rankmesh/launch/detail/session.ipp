// A rank's own event loop, and the beginning and end of its mesh.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/launch/connect.hpp>
#include <rankmesh/launch/worker.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

RANKMESH_DECL RankSession::RankSession() : io_(1) {}

/// The worker may have kept a copy of its communicator.
RANKMESH_DECL RankSession::~RankSession() {
  if (world_ != nullptr) {
    Engine::of(*world_->mesh).disconnect();
  }
}

RANKMESH_DECL void RankSession::connect(AnyTransport transport, const MeshSettings& settings) {
  const auto world = std::make_shared<std::optional<GroupPtr>>();
  const auto run = CoroutineRun::start(
      io_.get_executor(), store_result(connect_world(io_.get_executor(), std::move(transport), settings), world));
  while (!run->has_ended) {
    io_.run_one();
  }
  io_.restart();
  if (run->error) {
    std::rethrow_exception(run->error);
  }
  world_ = **world;
}

RANKMESH_DECL void RankSession::close() {
  block_on(*world_->mesh, close_mesh({}, world_));
}

RANKMESH_DECL void RankSession::abort(std::string_view reason) {
  if (world_ != nullptr) {
    world_->mesh->recall();
    Shutdown& shutdown = Engine::of(*world_->mesh).shutdown();
    shutdown.fail(reason);
    shutdown.deliver_last_words();
  }
}

RANKMESH_DECL RankFailure RankSession::current_failure() const {
  if (world_ == nullptr) {
    return detail::current_failure();
  }
  world_->mesh->recall();
  RankFailure failure = detail::current_failure(world_->calls.culprit());
  failure.is_echo = failure.is_echo || Engine::of(*world_->mesh).protocol().links().any_peer_died();
  return failure;
}

}  // namespace rankmesh::detail
