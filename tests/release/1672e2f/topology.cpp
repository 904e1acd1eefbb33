// The devices nearest to a GPU, on a machine that is described to hwloc.
#include <rankmesh/launch/topology.hpp>

#include "checks.hpp"

namespace {

CASE(each_gpu_gets_the_card_on_its_bridge) {
  const Variable machine("HWLOC_XMLFILE", std::filesystem::path(stored).replace_filename("two_gpus.xml"));
  const Variable order("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  require(rankmesh::get_closest_net_devices(0) == "mlx5_0:1,ib0");
  require(rankmesh::get_closest_net_devices("0000:21:00.0") == "mlx5_1:1,ib1");
  require(rankmesh::get_closest_net_devices("11:00.0") == "mlx5_0:1,ib0");
  const Variable visible("CUDA_VISIBLE_DEVICES", "1");
  require(rankmesh::get_closest_net_devices(0) == "mlx5_1:1,ib1");
  require_error(rankmesh::Errc::invalid_argument, [] { rankmesh::get_closest_net_devices(1); });
}

}  // namespace
