// Puts a structure into words, and shortens a large one around the part that matters.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/structure.hpp>

namespace rankmesh::detail {

/// Leads down into a structure, by the index of a part at each level.
using PartPath = std::span<const std::size_t>;

/// At most `longest` bytes of `text`, in whole characters, and dots if there is more.
inline std::string abridged(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) {
    return std::string(text);
  }
  while (longest > 0 && (static_cast<unsigned char>(text[longest]) & 0xC0) == 0x80) {
    --longest;
  }
  return concat(text.substr(0, longest), "...");
}

class StructureWriter {
 public:
  /// How much is shown, apart from the parts on the path.
  struct Limits {
    std::size_t depth;       ///< of lists within lists
    std::size_t neighbours;  ///< on each side of the part on the path, or after the first part
  };

  /// It stops soon after `longest` bytes.
  StructureWriter(Limits limits, std::size_t longest) noexcept : limits_(limits), longest_(longest) {}

  std::string text_of(const Structure& structure, PartPath path) && {
    write(structure, path, 0);
    return std::move(text_);
  }

 private:
  static constexpr std::size_t longest_name = 60;

  static std::string heading_of(const Structure& structure) {
    const std::uint64_t detail = structure.detail;
    const std::string_view name = name_of(structure.code());
    switch (structure.code()) {
      case TypeCode::wide_character:
        return concat("char", 8 * detail);
      case TypeCode::float16:
      case TypeCode::long_double:
        return concat(name, " (", detail, "-bit significand)");
      case TypeCode::aggregate:
        return concat(name, detail == 0 ? "" : " with bit-fields");
      case TypeCode::custom:
        return concat("\"", abridged(structure.name, longest_name), "\" as ");
      case TypeCode::recursion:
        return concat(name, " (", detail, detail == 1 ? " level up)" : " levels up)");
      case TypeCode::array:
        return concat(detail, "-element array of ");
      default:
        return std::string(name);
    }
  }

  void write(const Structure& structure, PartPath path, std::size_t depth) {
    if (text_.size() > longest_) {
      return;
    }
    if (is_spelled_out(structure.fingerprint)) {
      text_ += describe_type(structure.fingerprint);
      return;
    }
    text_ += heading_of(structure);
    if (structure.is_list()) {
      text_ += " {";
      write_list(structure.parts, path, depth);
      text_ += "}";
    } else if (!structure.parts.empty()) {
      write(*structure.parts[0], path.empty() ? path : path.subspan(1), depth);
    }
  }

  void write_list(Structure::Parts parts, PartPath path, std::size_t depth) {
    if (path.empty() && depth >= limits_.depth) {
      text_ += parts.empty() ? "" : "...";
      return;
    }
    const std::size_t centre = path.empty() ? 0 : path[0];
    const std::size_t first = centre - std::min(centre, limits_.neighbours);
    const std::size_t end = std::min(parts.size(), centre + limits_.neighbours + 1);
    std::string_view separator;
    const auto begin_item = [&] { text_ += std::exchange(separator, ", "); };
    const auto skip = [&](std::size_t count) {
      if (count > 0) {
        begin_item();
        text_ += concat("... ", count, " more");
      }
    };
    skip(first);
    for (std::size_t index = first; index < end; ++index) {
      begin_item();
      const bool is_on_path = !path.empty() && index == centre;
      write(*parts[index], is_on_path ? path.subspan(1) : PartPath(), is_on_path ? 0 : depth + 1);
    }
    skip(parts.size() - end);
  }

  Limits limits_;
  std::size_t longest_;
  std::string text_;
};

/// Like "struct {int32, string}". What would take more than `longest` bytes is left out, the part on `path` last.
inline std::string describe_structure(const Structure& structure, PartPath path, std::size_t longest) {
  const auto attempts = std::to_array<StructureWriter::Limits>(
      {{longest, longest}, {3, longest}, {2, longest}, {2, 8}, {1, longest}, {1, 8}, {1, 3}, {1, 1}, {1, 0}, {0, 0}});
  std::string text;
  for (const StructureWriter::Limits& limits : attempts) {
    text = StructureWriter(limits, longest).text_of(structure, path);
    if (text.size() <= longest) {
      break;
    }
  }
  return abridged(text, longest);
}

}  // namespace rankmesh::detail
