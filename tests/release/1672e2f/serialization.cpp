// What can be sent, and which types match.
#include <array>
#include <chrono>
#include <complex>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <variant>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

class Grid {
 public:
  Grid(int width, std::vector<double> cells) : width_(width), cells_(std::move(cells)) {}

  int width() const { return width_; }
  std::span<const double> cells() const { return cells_; }
  bool operator==(const Grid&) const = default;

 private:
  int width_;
  std::vector<double> cells_;
};

// `Grid` is looked up in rankmesh first, so this also fails if the library takes that name.
template <>
struct rankmesh::Serializer<Grid> {
  static constexpr std::string_view name = "Grid";
  static std::pair<int, std::span<const double>> save(const Grid& grid) { return {grid.width(), grid.cells()}; }
  static Grid load(std::pair<int, std::vector<double>> saved) { return Grid(saved.first, std::move(saved.second)); }
};

namespace {

enum class Colour { red, green };
using Stage = rm::TaggedEnum<"EARLY", "LATE">;

struct Tree {
  std::string name;
  std::vector<Tree> children;
  bool operator==(const Tree&) const = default;
};

struct Everything {
  std::tuple<bool, char, std::byte, float, std::complex<double>> numbers;
  std::pair<Colour, Stage> names;
  std::chrono::milliseconds duration;
  std::array<short, 2> array;
  std::deque<std::optional<int>> optionals;
  std::unordered_map<std::string, std::variant<int, std::string>> variants;
  Tree tree;
  bool operator==(const Everything&) const = default;
};

struct Point {
  int x;
  int y;
};

struct Size {
  int width;
  int height;
};

template <class Received, class Sent>
Received arrives_as(rm::Communicator& comm, const Sent& value) {
  comm.wait(comm.send(1 - comm.rank(), value));
  return comm.wait(comm.recv<Received>(1 - comm.rank()));
}

template <class Received, class Sent>
void require_mismatch(rm::Communicator& comm, const Sent& value) {
  require_error(rm::Errc::mismatch, [&] { arrives_as<Received>(comm, value); });
  comm.wait(comm.recv<Sent>(1 - comm.rank()));
}

CASE(standard_types_and_aggregates_need_no_registration) {
  const Everything sample{{true, 'c', std::byte{7}, 0.5F, {1.0, -2.0}},
                          {Colour::green, Stage::of<"LATE">},
                          3ms,
                          {4, 5},
                          {6, std::nullopt},
                          {{"number", 7}, {"text", "eight"}},
                          {"root", {{"left", {}}, {"right", {}}}}};
  const auto worker = [&](rm::Communicator& comm) { return arrives_as<Everything>(comm, sample); };
  require(rm::run_on_local_network(2, worker) == std::vector{sample, sample});
}

CASE(a_serializer_sends_a_stand_in) {
  const Grid grid(2, {0.5, 1.5});
  const auto worker = [&](rm::Communicator& comm) {
    require_mismatch<std::pair<int, std::vector<double>>>(comm, grid);
    return arrives_as<Grid>(comm, grid);
  };
  require(rm::run_on_local_network(2, worker).at(1) == grid);
}

CASE(types_match_by_structure) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    require(arrives_as<long long>(comm, 1L) == 1);
    require(arrives_as<std::list<int>>(comm, std::set{2, 1}) == std::list{1, 2});
    require(arrives_as<std::vector<int>>(comm, std::array{1, 2}) == std::vector{1, 2});
    require(arrives_as<std::string>(comm, "literal") == "literal");
    require(arrives_as<std::vector<std::tuple<int, int>>>(comm, std::map<int, int>{{1, 2}}).at(0) == std::tuple{1, 2});
    require(arrives_as<Size>(comm, Point{3, 4}).height == 4);

    require_mismatch<unsigned>(comm, 1);
    require_mismatch<Colour>(comm, 1);
    require_mismatch<std::tuple<int, int>>(comm, Point{3, 4});
  });
}

}  // namespace
