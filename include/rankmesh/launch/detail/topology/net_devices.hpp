// Ranks a machine's network devices by how near they are to a GPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/topology/hardware.hpp>

namespace rankmesh::detail {

/// A port of an OpenFabrics device, or a network interface.
struct NetDevice {
  hwloc_obj_t card = nullptr;  // the PCI function
  std::string name;
  std::string port;  // empty if unknown

  bool operator==(const NetDevice&) const = default;
};

struct FabricPorts {
  std::vector<NetDevice> active;
  std::vector<NetDevice> down;
};

inline FabricPorts fabric_ports(const Hardware& hardware) {
  constexpr std::string_view active_state = "4";  // IBV_PORT_ACTIVE
  FabricPorts ports;
  for (hwloc_obj_t device : hardware.os_devices(HWLOC_OBJ_OSDEV_OPENFABRICS)) {
    for (int port = 1;; ++port) {
      // A device of whose ports nothing is known is taken to have one that works.
      const std::string_view state = hwloc_info(device, concat("Port", port, "State"));
      if (state.empty() && port > 1) {
        break;
      }
      std::vector<NetDevice>& list = state.empty() || state == active_state ? ports.active : ports.down;
      list.push_back({device->parent, concat(device->name, ":", port), concat(port)});
    }
  }
  return ports;
}

/// hwloc gives the port only of an InfiniBand interface.
inline bool may_run_on(const NetDevice& interface, const NetDevice& port) noexcept {
  return interface.card == port.card && (interface.port.empty() || interface.port == port.port);
}

/// All but those that can only be on a port that is down.
inline std::vector<NetDevice> network_interfaces(const Hardware& hardware, const FabricPorts& ports) {
  std::vector<NetDevice> interfaces;
  for (hwloc_obj_t device : hardware.os_devices(HWLOC_OBJ_OSDEV_NETWORK)) {
    NetDevice interface{device->parent, device->name, std::string(hwloc_info(device, "Port"))};
    const auto carries = [&](const NetDevice& port) { return may_run_on(interface, port); };
    if (std::ranges::any_of(ports.active, carries) || std::ranges::none_of(ports.down, carries)) {
      interfaces.push_back(std::move(interface));
    }
  }
  return interfaces;
}

/// The nearest, and of those the ones on the fastest PCI link. `devices` is not empty.
inline std::vector<NetDevice> best_for(hwloc_obj_t gpu, std::vector<NetDevice> devices) {
  const auto cost = [&](const NetDevice& device) {
    return std::pair(levels_to_common_ancestor(gpu, device.card), -device.card->attr->pcidev.linkspeed);
  };
  const auto least = cost(*std::ranges::min_element(devices, {}, cost));
  std::erase_if(devices, [&](const NetDevice& device) { return cost(device) > least; });
  return devices;
}

/// GPUs that have the same best devices take them in turn, so that no card idles while another is shared.
inline NetDevice choose_for(hwloc_obj_t gpu, const Hardware& hardware, const std::vector<NetDevice>& devices) {
  const std::vector<NetDevice> best = best_for(gpu, devices);
  std::size_t turn = 0;
  for (hwloc_obj_t other : hardware.gpus()) {
    if (pci_address_of(other) < pci_address_of(gpu) && other->attr->pcidev.vendor_id == gpu->attr->pcidev.vendor_id &&
        best_for(other, devices) == best) {
      ++turn;
    }
  }
  return best[turn % best.size()];
}

inline std::string closest_net_devices(const Hardware& hardware, hwloc_obj_t gpu) {
  const FabricPorts ports = fabric_ports(hardware);
  const std::vector<NetDevice> interfaces = network_interfaces(hardware, ports);
  if (ports.active.empty() && interfaces.empty()) {
    throw Error(Errc::system, "hwloc finds no active OpenFabrics port and no network interface on the PCI bus");
  }
  if (ports.active.empty()) {
    return choose_for(gpu, hardware, interfaces).name;
  }
  const NetDevice port = choose_for(gpu, hardware, ports.active);
  if (interfaces.empty()) {
    return port.name;
  }
  const auto own = std::ranges::find_if(interfaces, [&](const NetDevice& each) { return may_run_on(each, port); });
  return concat(port.name, ",", own != interfaces.end() ? own->name : choose_for(gpu, hardware, interfaces).name);
}

}  // namespace rankmesh::detail
