// One user's type of each kind that the serializer tells apart.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/wire/detail/shape.hpp>

enum class Color : std::uint8_t { red, green };
using Step = rankmesh::TaggedEnum<"READY", rankmesh::Enumerator{"EXIT", 10}>;

struct Empty {
  bool operator==(const Empty&) const = default;
};

struct Point {
  float x;
  float y;
  bool operator==(const Point&) const = default;
};

struct Padded {
  char letter;
  double number;
  bool flag;
  bool operator==(const Padded&) const = default;
};

struct Branch {
  int label = 0;
  std::vector<Branch> children;
  bool operator==(const Branch&) const = default;
};

class Grid {
 public:
  explicit Grid(std::vector<int> cells) : cells_(std::move(cells)) {}
  std::span<const int> cells() const { return cells_; }
  bool operator==(const Grid&) const = default;

 private:
  std::vector<int> cells_;
};

template <>
struct rankmesh::Serializer<Grid> {
  static constexpr std::string_view name = "Grid";
  static std::span<const int> save(const Grid& grid) { return grid.cells(); }
  static Grid load(std::span<const int> cells) { return Grid({cells.begin(), cells.end()}); }
};
