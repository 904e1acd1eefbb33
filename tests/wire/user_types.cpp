// Aggregates with built-in arrays and bit-fields, and ranges that are not the standard's own.
#include <doctest/doctest.h>

#include <memory_resource>
#include <valarray>

#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>

#include <rankmesh/wire/detail/payload.hpp>

#include "sample_types.hpp"
#include "support/expect.hpp"

namespace {

using rankmesh::detail::fingerprint;
using rankmesh::detail::is_only_its_elements;

template <class T>
T after_trip(const T& value) {
  rankmesh::detail::ValueSink<T> sink;
  sink.fill(rankmesh::detail::Payload(value).bytes());
  return sink.take();
}

struct Position {
  double x[3];
  bool operator==(const Position&) const = default;
};

struct PositionInStdArray {
  std::array<double, 3> x;
};

struct Particle {
  char name[6];
  std::string labels[2];
  Position corners[2];
  bool mask[2][3];
  int id;
  bool operator==(const Particle&) const = default;
};

struct Lattice {
  float cells[100][100];
};

struct Flags {
  unsigned low : 3;
  int high : 5;
  std::uint64_t count;
  bool operator==(const Flags&) const = default;
};

struct WideFlags {
  unsigned low;
  int high;
  std::uint64_t count;
};

struct WithoutDefault {
  int id;
  Grid grid;
  bool operator==(const WithoutDefault&) const = default;
};

template <class Base, class... Extra>
struct Derived : Base {
  using Base::Base;
  [[no_unique_address]] std::tuple<Extra...> extra;
};

template <class Container, class... Extra>
class Wrapper {
 public:
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  void push_back(int item) { items_.insert(items_.end(), item); }

 private:
  Container items_;
  [[no_unique_address]] std::tuple<Extra...> extra_;
};

struct Image {
  Image() = default;
  const int* begin() const { return pixels.data(); }
  const int* end() const { return pixels.data() + pixels.size(); }
  void push_back(int pixel) { pixels.push_back(pixel); }

  std::vector<int> pixels;
  int width = 0;
};

struct Direction {
  bool operator()(int left, int right) const { return descending ? right < left : left < right; }
  bool descending = false;
};

using SmallVector = boost::container::small_vector<int, 8>;

template <class... Ranges>
constexpr int count_rebuildable = (0 + ... + (is_only_its_elements<Ranges>() ? 1 : 0));

static_assert(
    count_rebuildable<std::pmr::vector<int>, std::valarray<double>, std::set<int, std::greater<>>, SmallVector,
                      boost::container::static_vector<int, 9>, boost::container::flat_map<int, int>> == 6);
static_assert(count_rebuildable<Derived<std::vector<int>>, Derived<std::string>, Derived<std::map<int, int>>,
                                Wrapper<std::vector<int>>, Wrapper<std::deque<int>>, Wrapper<std::set<int>>,
                                Wrapper<std::unordered_map<int, int>>> == 7);
static_assert(count_rebuildable<Derived<std::vector<int>, std::string>, Derived<std::string, char>,
                                Derived<std::map<int, int>, int>, Derived<SmallVector, std::string>,
                                Derived<std::valarray<int>, int>, Wrapper<std::vector<int>, int>,
                                Wrapper<std::list<int>, bool>, Image> == 0);
static_assert(count_rebuildable<std::set<int, Direction>, std::map<int, int, bool (*)(int, int)>,
                                std::unordered_set<int, std::function<std::size_t(int)>>> == 0);

}  // namespace

TEST_CASE("a member that is a built-in array travels like a std::array") {
  CHECK(after_trip(Position{{1, 2, 3}}) == Position{{1, 2, 3}});
  CHECK(rankmesh::detail::Flat<Position>);
  CHECK(fingerprint<Position> == fingerprint<PositionInStdArray>);
  const std::vector<Particle> particles{
      {{'a', 0, 'b'}, {"one", "two"}, {{{1, 2, 3}}, {{4, 5, 6}}}, {{true, false, true}, {false, true, true}}, 7}};
  CHECK(after_trip(particles) == particles);
  std::vector<Lattice> lattices(1);
  lattices[0].cells[99][99] = 5;
  CHECK(after_trip(lattices)[0].cells[99][99] == 5);
}

TEST_CASE("bit-fields arrive, and match no wider members") {
  CHECK(after_trip(Flags{5, -9, 1}) == Flags{5, -9, 1});
  CHECK(fingerprint<Flags> != fingerprint<WideFlags>);
}

TEST_CASE("a member needs no default constructor") {
  const WithoutDefault value{1, Grid({2})};
  CHECK(after_trip(value) == value);
}

TEST_CASE("a range that is only its elements arrives whole") {
  CHECK(after_trip(SmallVector{1, 2}) == SmallVector{1, 2});
  CHECK(after_trip(Derived<std::vector<int>>{3, 4})[1] == 4);
  Wrapper<std::deque<int>> wrapper;
  wrapper.push_back(5);
  CHECK(*after_trip(wrapper).begin() == 5);
}

TEST_CASE("a container that drops its elements is an error") {
  const boost::circular_buffer<int> ring(3, 1);
  CHECK_NOTHROW(expect_error([&] { after_trip(ring); }, Errc::truncated, "kept 0 of 3...Serializer"));
}
