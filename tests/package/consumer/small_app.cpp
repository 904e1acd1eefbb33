// Needs each dependency and the language's version, but has no mesh, and so compiles in seconds. It prints "2 1".
#include <asio/awaitable.hpp>

#include <rankmesh/util/hash64bits.hpp>
#include <rankmesh/util/split_ranks.hpp>

#include <concepts>
#include <iostream>

static_assert(std::move_constructible<asio::awaitable<int>>);

struct Point {
  int x;
  int y;
};

int main() {
  const bool differ = rankmesh::hash64bits(Point{1, 2}) != rankmesh::hash64bits(Point{2, 1});
  std::cout << std::ranges::distance(rankmesh::split_ranks(5, 2)) << ' ' << differ << '\n';
}
