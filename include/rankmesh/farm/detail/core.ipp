// The ways from a farm's typed side into its core.
#pragma once

#include <memory>
#include <utility>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/core/call.hpp>

namespace rankmesh::detail {

RANKMESH_DECL std::unique_ptr<FarmCall> begin_farm_call(std::shared_ptr<FarmState> farm, FarmWork work) {
  return std::make_unique<CoreFarmCall>(std::move(farm), std::move(work));
}

RANKMESH_DECL void leave_farm_by_exception(const FarmState& farm) {
  if (farm.common_error.expired() && farm.group->size > 1 && !belongs_to_attempt(*farm.group)) {
    fail_rank_soon(*farm.group, "an exception left the scope of its TaskManager");
  }
}

}  // namespace rankmesh::detail
