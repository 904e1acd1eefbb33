// Finds the GPU that a CUDA index means to this process, without linking CUDA.
//
// An hwloc that was built with CUDA has asked the runtime. Most are not, and then CUDA's numbering is worked out: the
// NVIDIA GPUs that this process may open, in the order of their addresses, filtered by CUDA_VISIBLE_DEVICES.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/topology/hardware.hpp>

namespace rankmesh::detail {

/// A line of what NVIDIA's driver says about a GPU, or nothing. `root` is where /proc and /dev are.
inline std::string nvidia_driver_fact(const std::string& root, hwloc_obj_t gpu, std::string_view label) {
  std::ifstream information(concat(root, "/proc/driver/nvidia/gpus/", pci_address_text(gpu), "/information"));
  for (std::string line; std::getline(information, line);) {
    if (line.starts_with(label)) {
      return std::string(trim_blanks(std::string_view(line).substr(label.size())));
    }
  }
  return {};
}

/// The GPUs that hwloc's CUDA backend numbered, or none.
inline std::vector<hwloc_obj_t> gpus_numbered_by_cuda(const Hardware& hardware) {
  const std::vector<hwloc_obj_t> devices = hardware.os_devices(HWLOC_OBJ_OSDEV_COPROC);
  std::vector<hwloc_obj_t> gpus;
  while (true) {
    const std::string name = concat("cuda", gpus.size());
    const auto found = std::ranges::find_if(devices, [&](hwloc_obj_t device) { return device->name == name; });
    if (found == devices.end()) {
      return gpus;
    }
    gpus.push_back((*found)->parent);
  }
}

inline std::vector<hwloc_obj_t> gpus_numbered_by_address(const Hardware& hardware,
                                                         const std::optional<std::string>& root) {
  constexpr int nvidia = 0x10de;
  std::vector<hwloc_obj_t> gpus = hardware.gpus();
  std::erase_if(gpus, [](hwloc_obj_t gpu) { return gpu->attr->pcidev.vendor_id != nvidia; });

  // In a container or a batch job the PCI bus shows every GPU, but CUDA counts only those that it can open. If there
  // are none, the device files may not have been made yet.
  std::vector<hwloc_obj_t> granted;
  for (hwloc_obj_t gpu : gpus) {
    const std::string minor = root ? nvidia_driver_fact(*root, gpu, "Device Minor:") : "";
    if (!minor.empty() && ::access(concat(*root, "/dev/nvidia", minor).c_str(), R_OK | W_OK) == 0) {
      granted.push_back(gpu);
    }
  }
  if (!granted.empty()) {
    gpus = std::move(granted);
  }

  const auto differ = [](hwloc_obj_t left, hwloc_obj_t right) {
    return left->attr->pcidev.device_id != right->attr->pcidev.device_id;
  };
  if (std::ranges::adjacent_find(gpus, differ) != gpus.end() &&
      environment_variable("CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
    throw Error(Errc::invalid_argument,
                "the GPUs are of several models, which CUDA numbers by speed, and hwloc has no CUDA backend to ask; "
                "set CUDA_DEVICE_ORDER=PCI_BUS_ID, or give the GPU's PCI address");
  }
  return gpus;
}

/// From hwloc's NVML backend, or else from the driver; empty if neither knows.
inline std::string uuid_of_gpu(hwloc_obj_t gpu, const std::optional<std::string>& root) {
  for (hwloc_obj_t child = gpu->io_first_child; child != nullptr; child = child->next_sibling) {
    if (const std::string_view uuid = hwloc_info(child, "NVIDIAUUID"); !uuid.empty()) {
      return std::string(uuid);
    }
  }
  return root ? nvidia_driver_fact(*root, gpu, "GPU UUID:") : "";
}

/// The GPU that one entry of CUDA_VISIBLE_DEVICES names, or null if CUDA would find the entry invalid.
inline hwloc_obj_t gpu_named_by(std::string_view entry, const std::vector<hwloc_obj_t>& gpus,
                                const std::optional<std::string>& root) {
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
    std::size_t index = 0;
    const auto [rest, error] = std::from_chars(entry.data(), entry.data() + entry.size(), index);
    return error == std::errc() && rest == entry.data() + entry.size() && index < gpus.size() ? gpus[index] : nullptr;
  }
  // One form of a MIG instance's name holds its GPU's: MIG-GPU-<uuid>/<instance>/<instance>.
  const std::string_view prefix = entry.starts_with("MIG-") ? entry.substr(0, entry.find('/')).substr(4) : entry;
  std::vector<hwloc_obj_t> matches = gpus;
  std::erase_if(matches, [&](hwloc_obj_t gpu) { return !uuid_of_gpu(gpu, root).starts_with(prefix); });
  if (matches.size() != 1 || prefix.empty()) {
    throw Error(Errc::invalid_argument, concat("CUDA_VISIBLE_DEVICES has \"", entry,
                                               "\", which is not the UUID of exactly one GPU, as far as they are "
                                               "known; give the GPU's PCI address"));
  }
  return matches.front();
}

/// `root` is where this machine's /proc and /dev are, or nothing if `hardware` may describe another machine.
inline hwloc_obj_t find_cuda_device(const Hardware& hardware, int index, const std::optional<std::string>& root) {
  std::vector<hwloc_obj_t> gpus = gpus_numbered_by_cuda(hardware);
  const bool runtime_has_filtered = root && !gpus.empty();
  if (gpus.empty()) {
    gpus = gpus_numbered_by_address(hardware, root);
  }

  // Set but empty, it hides every GPU. An invalid entry hides the rest.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && !runtime_has_filtered) {
    std::vector<hwloc_obj_t> shown;
    for (std::string_view rest = visible; !rest.empty() && (index < 0 || std::cmp_less_equal(shown.size(), index));) {
      const std::string_view entry = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
      hwloc_obj_t gpu = gpu_named_by(trim_blanks(entry), gpus, root);
      if (gpu == nullptr) {
        break;
      }
      shown.push_back(gpu);
    }
    gpus = std::move(shown);
  }

  if (index < 0 || std::cmp_greater_equal(index, gpus.size())) {
    throw Error(Errc::invalid_argument,
                concat("there is no GPU with CUDA index ", index, "; this process sees ", gpus.size(),
                       visible != nullptr ? concat(" with CUDA_VISIBLE_DEVICES=\"", visible, "\"") : ""));
  }
  return gpus[static_cast<std::size_t>(index)];
}

}  // namespace rankmesh::detail
