// Checks that what a peer has posted belongs to the call that this rank is in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/window/window.hpp>

namespace rankmesh::detail {

/// Finds the call in which a peer's posts first differ from this rank's calls, and fails from there on.
[[gnu::cold, gnu::noinline]] inline void report_divergence(Call& call, const Window& window, int peer) {
  CollectiveLog& log = call.group().context.collective_log;
  const int own = window.world_rank(window.rank());
  const int other = window.world_rank(peer);
  const std::uint64_t current = call.entry().number;
  if (window.member(peer).is_reused()) {
    const std::string text = concat("rank ", other, " has destroyed the communicator");
    call.report(current, make_failure(Errc::cancelled, other, text, text));
    return;
  }
  for (std::uint64_t back = std::min<std::uint64_t>(window.step(), Window::slot_count); back-- > 0;) {
    const Window::Slot& slot = window.slot(peer, window.step() - back);
    const std::uint64_t number =
        current - static_cast<std::uint32_t>(static_cast<std::uint32_t>(current) - slot.number);
    if (slot.step.load() == window.step() - back && log.find(number) != nullptr) {
      if (const FailurePtr mismatch = log.audit(own, {other, number, slot.signature})) {
        call.report(number, mismatch);
        return;
      }
    }
  }
  const std::string text = concat("ranks ", other, " and ", own, " have not called the same collectives");
  call.report(current, make_failure(Errc::mismatch, other, text, text));
}

/// Whether the slot that `peer` has posted belongs to this very call. If not, the call has failed.
inline bool slot_agrees(Call& call, const Window& window, int peer) {
  if (window.agrees(peer, call.entry())) [[likely]] {
    return true;
  }
  report_divergence(call, window, peer);
  return false;
}

}  // namespace rankmesh::detail
