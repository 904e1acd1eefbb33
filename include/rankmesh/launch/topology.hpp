// Finds the network devices nearest to a GPU, with hwloc. See docs/reference/topology.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/topology/cuda_devices.hpp>
#include <rankmesh/launch/detail/topology/hardware.hpp>
#include <rankmesh/launch/detail/topology/net_devices.hpp>

namespace rankmesh {

/// The OpenFabrics port and the network interface nearest to a GPU, as a value for `UCX_NET_DEVICES` such as
/// "mlx5_0:1,ib0". The index is the one that `cudaSetDevice` takes in this process.
inline std::string get_closest_net_devices(int cuda_index) {
  const detail::Hardware hardware;
  const auto root = hardware.from_file() ? std::nullopt : std::optional<std::string>("");
  return detail::closest_net_devices(hardware, detail::find_cuda_device(hardware, cuda_index, root));
}

/// The same for a GPU of any make, by its PCI address, such as "0000:3b:00.0".
inline std::string get_closest_net_devices(std::string_view pci_address) {
  const auto address = detail::parse_pci_address(detail::trim_blanks(pci_address));
  if (!address) {
    detail::throw_bad_setting("the GPU's PCI address", pci_address, "one such as 0000:3b:00.0");
  }
  const detail::Hardware hardware;
  std::vector<std::string> known;
  for (hwloc_obj_t gpu : hardware.gpus()) {
    if (detail::pci_address_of(gpu) == *address) {
      return detail::closest_net_devices(hardware, gpu);
    }
    known.push_back(detail::pci_address_text(gpu));
  }
  throw Error(Errc::invalid_argument,
              detail::concat("there is no GPU at PCI address ", pci_address, "; ",
                             known.empty() ? "this machine has none" : detail::concat("there are ", known)));
}

}  // namespace rankmesh
