// The most memory that this process has had resident.
#pragma once

#include <string>

#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace bench {

/// Unlike getrusage's peak, this leaves out the script that the process was forked from.
inline long peak_kibibytes() {
  const std::string status = rankmesh::detail::read_kernel_file("/proc/self/status");
  return std::stol(status.substr(status.find(':', status.find("VmHWM")) + 1));
}

}  // namespace bench
