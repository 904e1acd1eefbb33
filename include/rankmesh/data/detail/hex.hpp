// Writes hashes as text of one width.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

namespace rankmesh::detail::data {

inline constexpr int hex_base = 16;

inline std::string to_hex(std::uint64_t number) {
  std::array<char, 2 * sizeof(number)> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number, hex_base).ptr;
  std::string text(digits.data(), end);
  return text.insert(0, digits.size() - text.size(), '0');
}

}  // namespace rankmesh::detail::data
