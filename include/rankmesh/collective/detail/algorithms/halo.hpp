// The exchange of a halo: one message to each neighbour and one from it, all at once.
#pragma once

#include <cstddef>
#include <vector>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/runtime/halo_messages.hpp>

namespace rankmesh::detail {

inline void wrap_around(const HaloPlan::Neighbour& itself, Bytes field, std::size_t cell_size) noexcept {
  const auto first_of = [&](const Box& box) { return field.data() + static_cast<std::size_t>(box.start) * cell_size; };
  for (std::size_t index = 0; index < itself.edges.boxes.size(); ++index) {
    const Box& edge = itself.edges.boxes[index];
    if (edge.size > 0) {
      copy_box(first_of(itself.ghosts.boxes[index]), first_of(edge), edge.axes, edge.size, cell_size);
    }
  }
}

inline Task halo_steps(Call& call, const HaloPlan& plan, Bytes field, std::size_t cell_size) {
  const int own_rank = call.world_rank(call.rank());
  if (!plan.fault.empty()) {
    throw Error(Errc::invalid_argument, concat("the part of rank ", own_rank, " ", plan.fault), own_rank);
  }
  std::vector<HaloMessages>& messages = call.workspace().halo_messages;
  messages.resize(plan.neighbours.size());
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const HaloPlan::Neighbour& neighbour = plan.neighbours[index];
    messages[index].aim(plan, neighbour, {own_rank, call.world_rank(neighbour.rank)}, field, cell_size);
    call.receive(neighbour.rank, messages[index]);
    call.send(neighbour.rank, messages[index].edges());
  }
  wrap_around(plan.itself, field, cell_size);
  co_await call.messages();
  for (const HaloMessages& done : messages) {
    done.check_shape();
  }
}

}  // namespace rankmesh::detail
