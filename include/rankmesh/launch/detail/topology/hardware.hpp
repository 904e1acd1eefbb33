// This machine's PCI devices as hwloc sees them.
#pragma once

#include <hwloc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>

static_assert(HWLOC_API_VERSION >= 0x00020100, "rankmesh needs hwloc 2.1 or later");

namespace rankmesh::detail {

/// The domain, bus, device and function.
using PciAddress = std::array<unsigned, 4>;

inline PciAddress pci_address_of(hwloc_obj_t device) noexcept {
  const auto& pci = device->attr->pcidev;
  return {pci.domain, pci.bus, pci.dev, pci.func};
}

/// As Linux writes it.
inline std::string pci_address_text(hwloc_obj_t device) {
  const auto [domain, bus, slot, function] = pci_address_of(device);
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", domain, bus, slot, function);
  return text.data();
}

/// Reads "[domain:]bus:device.function", in hexadecimal of any width and letter case.
inline std::optional<PciAddress> parse_pci_address(std::string_view text) {
  constexpr std::string_view separators = "::.";
  PciAddress address{};
  for (std::size_t field = std::ranges::count(text, ':') == 1 ? 1 : 0; field < address.size(); ++field) {
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), address[field], 16);
    text.remove_prefix(static_cast<std::size_t>(rest - text.data()));
    const std::string_view separator = separators.substr(field, 1);
    if (error != std::errc() || !text.starts_with(separator)) {
      return std::nullopt;
    }
    text.remove_prefix(separator.size());
  }
  return text.empty() ? std::optional(address) : std::nullopt;
}

/// Owns the objects that it gives.
class Hardware {
 public:
  Hardware() {
    hwloc_topology_t made = nullptr;
    if (::hwloc_topology_init(&made) != 0) {
      throw_system_error("start hwloc");
    }
    topology_.reset(made);
    ::hwloc_topology_set_io_types_filter(made, HWLOC_TYPE_FILTER_KEEP_ALL);
    // These would start drivers and contact displays for nothing. The call fails, harmlessly, if one is not built in.
    for (const char* backend : {"opencl", "gl"}) {
      ::hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, backend);
    }
    // hwloc reads this variable itself, but would describe this machine in silence if the file were unreadable.
    const std::optional<std::string> file = environment_variable("HWLOC_XMLFILE");
    from_file_ = file.has_value();
    if (file && (::hwloc_topology_set_xml(made, file->c_str()) != 0 || ::hwloc_topology_load(made) != 0)) {
      throw_bad_setting("HWLOC_XMLFILE", *file, "a readable hwloc topology");
    }
    if (!file && ::hwloc_topology_load(made) != 0) {
      throw_system_error("discover this machine's devices with hwloc");
    }
  }

  bool from_file() const noexcept { return from_file_; }

  std::vector<hwloc_obj_t> all(hwloc_obj_type_t type) const {
    std::vector<hwloc_obj_t> objects;
    for (hwloc_obj_t next = ::hwloc_get_next_obj_by_type(topology_.get(), type, nullptr); next != nullptr;
         next = next->next_cousin) {
      objects.push_back(next);
    }
    return objects;
  }

  /// The operating system's named devices of one kind that sit on a PCI device, which is their `parent`.
  std::vector<hwloc_obj_t> os_devices(hwloc_obj_osdev_type_t kind) const {
    std::vector<hwloc_obj_t> devices = all(HWLOC_OBJ_OS_DEVICE);
    std::erase_if(devices, [&](hwloc_obj_t device) {
      return device->attr->osdev.type != kind || device->name == nullptr ||
             device->parent->type != HWLOC_OBJ_PCI_DEVICE;
    });
    return devices;
  }

  /// Display controllers and processing accelerators, in the order of their addresses.
  std::vector<hwloc_obj_t> gpus() const {
    constexpr int display = 0x03;
    constexpr int accelerator = 0x12;
    std::vector<hwloc_obj_t> devices = all(HWLOC_OBJ_PCI_DEVICE);
    std::erase_if(devices, [](hwloc_obj_t device) {
      const int base_class = device->attr->pcidev.class_id >> 8;
      return base_class != display && base_class != accelerator;
    });
    std::sort(devices.begin(), devices.end(),
              [](hwloc_obj_t left, hwloc_obj_t right) { return pci_address_of(left) < pci_address_of(right); });
    return devices;
  }

 private:
  struct Destroy {
    void operator()(hwloc_topology_t topology) const noexcept { ::hwloc_topology_destroy(topology); }
  };

  std::unique_ptr<hwloc_topology, Destroy> topology_;
  bool from_file_ = false;
};

/// Empty if the object has no such attribute.
inline std::string_view hwloc_info(hwloc_obj_t object, const std::string& name) {
  const char* value = ::hwloc_obj_get_info_by_name(object, name.c_str());
  return value != nullptr ? value : "";
}

/// How many levels above `from` the smallest part of the machine lies that holds both. hwloc's own search compares
/// depths, which mean nothing for I/O objects.
inline int levels_to_common_ancestor(hwloc_obj_t from, hwloc_obj_t other) noexcept {
  int levels = 0;
  for (; from != nullptr; from = from->parent, ++levels) {
    for (hwloc_obj_t above = other; above != nullptr; above = above->parent) {
      if (above == from) {
        return levels;
      }
    }
  }
  return levels;
}

}  // namespace rankmesh::detail
