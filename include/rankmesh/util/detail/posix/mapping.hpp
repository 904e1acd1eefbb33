// Owns a shared memory mapping.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

struct Unmap {
  std::size_t size;
  void operator()(std::byte* address) const noexcept { ::munmap(address, size); }
};

using Mapping = std::unique_ptr<std::byte, Unmap>;

inline Mapping map_shared(const Descriptor& file, std::size_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) {
    const int number = errno;
    throw_system_error(concat("map ", size, " bytes of shared memory"), number);
  }
  return {static_cast<std::byte*>(address), Unmap{size}};
}

}  // namespace rankmesh::detail
