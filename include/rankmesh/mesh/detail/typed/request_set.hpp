// Holds on to the requests of one wait, whatever becomes of their owners and of the container that they were in.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/detail/boundary/request_state.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// Used as: `add` each request, await `watch()` unless it is null, then `check()`.
class RequestSet {
 public:
  using Until = AwaitedRequests::Until;

  RequestSet(const char* call, Until until) noexcept : requests_{call, until} {}
  RequestSet(const RequestSet&) = delete;

  ~RequestSet() {
    for (RequestState& state : requests_.list) {
      state.awaited_with = nullptr;
      state.hook.unlink();
      const RequestRef last_use(&state);
    }
  }

  /// Throws if the request is empty.
  void add(const RequestRef& request, std::size_t position = 0) {
    if (!request.has_result_to_give() || request->awaited_with != nullptr) [[unlikely]] {
      refuse(request.get() != nullptr && request->dropped);
    }
    request->frame->mesh().calls().check_unguarded(requests_.call);
    ++request->references;
    request->awaited_with = &requests_;
    request->position = position;
    requests_.list.push_back(*request.get());
  }

  /// Without a brief poll first, for a caller that has tried that.
  OperationPtr watch_at_once() { return requests_.list.front()->mesh->watch(requests_); }

  OperationPtr watch() {
    if (requests_.list.empty()) {
      return nullptr;
    }
    Mesh& mesh = *requests_.list.front()->mesh;
    return are_ready(mesh) && !mesh.turn_is_due() ? nullptr : mesh.watch(requests_);
  }

  void check() const {
    if (requests_.one_was_dropped) [[unlikely]] {
      refuse(true);
    }
  }

  /// Has each request make its result, as `done()` does; true if none has failed.
  bool finish_all() {
    bool succeeded = true;
    for (RequestState& state : requests_.list) {
      state.frame->finish();
      succeeded = succeeded && !state.frame->has_failed();
    }
    return succeeded;
  }

  /// Empties the first request that has failed, and throws its failure. The others keep their results.
  void throw_first_failure() {
    for (RequestState& state : requests_.list) {
      if (state.frame->has_failed()) {
        std::exchange(state.frame, nullptr)->check();
      }
    }
  }

  std::optional<std::size_t> finish_first_done() {
    for (RequestState& state : requests_.list) {
      if (state.running() == nullptr) {
        state.frame->finish();
        return state.position;
      }
    }
    return std::nullopt;
  }

  auto begin() noexcept { return requests_.list.begin(); }
  auto end() noexcept { return requests_.list.end(); }

 private:
  bool are_ready(Mesh& mesh) {
    const bool needs_all = requests_.until == Until::all_done;
    for (const RequestState& state : requests_.list) {
      Operation* operation = state.running();
      if (const bool is_done = operation == nullptr || (needs_all && mesh.poll_briefly(*operation));
          is_done != needs_all) {
        return is_done;
      }
    }
    return needs_all;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(bool dropped) const {
    if (dropped) {
      throw Error(Errc::cancelled, concat(requests_.call, ": the request was destroyed while it was awaited"));
    }
    throw Error(Errc::invalid_argument,
                concat(requests_.call, ": the request is already awaited, was moved from, or was never started"));
  }

  AwaitedRequests requests_;
};

}  // namespace rankmesh::detail
