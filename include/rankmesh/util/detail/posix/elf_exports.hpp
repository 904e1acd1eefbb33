// Lists what a loaded shared library exports, by reading the ELF tables that the dynamic loader has mapped.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <rankmesh/util/error.hpp>

// The few layouts and constants needed are part of the ELF ABI. They are spelled out here because <link.h> would add
// thousands of short macros, such as EV_NONE and PT_LOAD, to every program that includes rankmesh.
namespace rankmesh::detail::elf {

enum class Table : std::intptr_t {
  end = 0,
  sysv_hash = 4,
  strings = 5,
  symbols = 6,
  gnu_hash = 0x6ffffef5,
  versions = 0x6ffffff0,
};

struct DynamicEntry {
  Table table;
  std::uintptr_t address;
};

// The leading members of the loader's `link_map`.
struct LoadedObject {
  std::uintptr_t base;
  const char* path;
  const DynamicEntry* dynamic;
};

struct SymbolEntry32 {
  std::uint32_t name;
  std::uint32_t value;
  std::uint32_t size;
  std::uint8_t binding_and_type;
  std::uint8_t visibility;
  std::uint16_t section;
};

struct SymbolEntry64 {
  std::uint32_t name;
  std::uint8_t binding_and_type;
  std::uint8_t visibility;
  std::uint16_t section;
  std::uint64_t value;
  std::uint64_t size;
};

using SymbolEntry = std::conditional_t<sizeof(void*) == sizeof(std::uint64_t), SymbolEntry64, SymbolEntry32>;

struct SysvHashHeader {
  std::uint32_t bucket_count;
  std::uint32_t symbol_count;
};

// Followed by a Bloom filter, the first symbol of each bucket, and one chain word for each hashed symbol.
struct GnuHashHeader {
  std::uint32_t bucket_count;
  std::uint32_t first_hashed_symbol;
  std::uint32_t bloom_words;
  std::uint32_t bloom_shift;
};

template <class Entry>
const Entry* find_table(const LoadedObject& object, Table table) {
  for (const DynamicEntry* entry = object.dynamic; entry->table != Table::end; ++entry) {
    if (entry->table == table) {
      // glibc relocates these entries in place where it can write to them; elsewhere they remain offsets.
      const std::uintptr_t address = entry->address < object.base ? object.base + entry->address : entry->address;
      return reinterpret_cast<const Entry*>(address);  // NOLINT(performance-no-int-to-ptr): ELF stores integers
    }
  }
  return nullptr;
}

// The GNU table holds no count: the symbols end where its last chain does, which is marked by a set low bit.
inline std::size_t count_symbols(const GnuHashHeader* header) {
  const auto* const bloom = reinterpret_cast<const std::uintptr_t*>(header + 1);
  const auto* const buckets = reinterpret_cast<const std::uint32_t*>(bloom + header->bloom_words);
  const std::uint32_t* const chains = buckets + header->bucket_count;
  std::uint32_t last = 0;
  for (const std::uint32_t first_in_bucket : std::span{buckets, chains}) {
    last = std::max(last, first_in_bucket);
  }
  if (last < header->first_hashed_symbol) {
    return 0;
  }
  while ((chains[last - header->first_hashed_symbol] & 1U) == 0) {
    ++last;
  }
  return std::size_t{last} + 1;
}

inline std::size_t count_symbols(const LoadedObject& object) {
  if (const auto* const header = find_table<GnuHashHeader>(object, Table::gnu_hash)) {
    return count_symbols(header);
  }
  const auto* const header = find_table<SysvHashHeader>(object, Table::sysv_hash);
  return header == nullptr ? 0 : header->symbol_count;
}

// Leaves out what dlsym would not find: imports, local symbols, version labels and superseded versions.
inline bool is_exported(const SymbolEntry& symbol, std::uint16_t version) {
  constexpr std::uint16_t undefined_section = 0;
  constexpr std::uint16_t absolute_section = 0xfff1;
  constexpr std::uint8_t binding_bits = 0xf0;
  constexpr std::uint16_t superseded_bit = 0x8000;
  const bool local = (symbol.binding_and_type & binding_bits) == 0;
  const bool version_label = symbol.section == absolute_section && symbol.value == 0;
  return symbol.section != undefined_section && !local && !version_label && (version & superseded_bit) == 0;
}

// The sorted names that the library behind a dlopen handle defines.
inline std::vector<std::string> exported_names(void* handle) {
  const LoadedObject* object = nullptr;
  if (::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) {
    throw Error(Errc::system, std::string{"cannot list the symbols of a library: "} + ::dlerror());
  }
  const auto* const symbols = find_table<SymbolEntry>(*object, Table::symbols);
  const auto* const strings = find_table<char>(*object, Table::strings);
  const auto* const versions = find_table<std::uint16_t>(*object, Table::versions);
  const std::size_t count = count_symbols(*object);

  std::vector<std::string> names;
  for (std::size_t index = 0; index < count; ++index) {
    if (is_exported(symbols[index], versions == nullptr ? std::uint16_t{0} : versions[index])) {
      names.emplace_back(strings + symbols[index].name);
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace rankmesh::detail::elf
