#include <rankmesh/util/hash64bits.hpp>

#include <doctest/doctest.h>

#include <bitset>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include <rankmesh/util/split_ranks.hpp>
#include <rankmesh/util/tagged_enum.hpp>

#include "allocation_count.hpp"

namespace {

using namespace std::literals;
using rankmesh::hash64bits;

template <class... Values>
bool all_agree(const Values&... values) {
  return std::set{hash64bits(values)...}.size() == 1;
}

template <class... Values>
bool all_differ(const Values&... values) {
  return std::set{hash64bits(values)...}.size() == sizeof...(Values);
}

struct Sample {
  std::string name;
  std::optional<double> weight;
  std::vector<int> shape;
};

struct Tree {
  int value;
  std::vector<Tree> children;
};

struct Fieldless {};

// An aggregate and a range, but its operator<< comes first.
struct Reading {
  int count;
  double level;
  const int* begin() const { return &count; }
  const int* end() const { return &count + 1; }
  friend std::ostream& operator<<(std::ostream& stream, const Reading& reading) {
    return stream << reading.count << ' ' << reading.level << std::hex;
  }
};

struct Unprintable {
  friend std::ostream& operator<<(std::ostream& stream, Unprintable /*value*/) {
    stream.setstate(std::ios::failbit);
    return stream;
  }
};

// A stream would print this as 0 or 1.
struct Flagged {
  int id;
  operator bool() const { return id != 0; }
};

class Pair {
 public:
  template <std::size_t Index>
  int get() const {
    return static_cast<int>(Index) + first_;
  }

 private:
  int first_ = 1;
};

enum Plain { plain_two = 2 };
enum Small : unsigned char { small_two = 2 };
enum class Scoped : short { two = 2 };
enum Named { named_two = 2 };

template <class Stream>
Stream& operator<<(Stream& stream, Named /*value*/) {
  return stream << "two";
}

struct GermanNumbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

using rankmesh::detail::hashing::Shape;

template <Shape Expected, class... Types>
constexpr bool have_shape = ((rankmesh::detail::hashing::shape_of<Types>() == Expected) && ...);

// rejected.cpp shows that these two shapes do not compile.
static_assert(have_shape<Shape::pointer, int*, const void*, const unsigned char*, char**, std::nullptr_t, int(),
                         int (*)(), int Tree::*, std::unique_ptr<int>, std::unique_ptr<char[]>, std::shared_ptr<char>>);
static_assert(have_shape<Shape::unsupported, decltype([] {}), std::variant<int>, std::weak_ptr<int>>);

}  // namespace

template <>
struct std::tuple_size<Pair> : std::integral_constant<std::size_t, 2> {};

TEST_CASE("hash64bits: boundaries, order and kind all matter") {
  CHECK(hash64bits("ab", "c") != hash64bits("a", "bc"));
  CHECK(hash64bits(1, 2) != hash64bits(2, 1));
  CHECK(hash64bits(1, 2) != hash64bits(std::tuple{1, 2}));
  CHECK(hash64bits() != hash64bits(""));
  CHECK(all_differ(1, "1", 1.0, true, std::vector{1}, std::optional{1}, std::unordered_set{1}, std::complex{1.0}));
  CHECK(all_differ(0, "", 0.0, false, std::vector<int>{}, std::nullopt, std::unordered_set<int>{}));
  using Nested = std::vector<std::vector<int>>;
  CHECK(all_differ(Nested{{1, 2}, {3}}, Nested{{1}, {2, 3}}, Nested{{1, 2, 3}}, Nested{{1, 2, 3}, {}}));
}

TEST_CASE("hash64bits: every spelling of a string agrees") {
  char buffer[16] = "a b";
  const char full[3] = {'a', ' ', 'b'};
  CHECK(all_agree("a b", "a b"s, "a b"sv, +"a b", +buffer, buffer, full, u8"a b", u8"a b"s,
                  std::filesystem::path{"a b"}, std::vector{'a', ' ', 'b'}, std::list{'a', ' ', 'b'},
                  std::as_bytes(std::span{full}), "b a"sv | std::views::reverse));
  CHECK(all_agree('x', u8'x', "x"));
  CHECK(all_agree("", ""s, std::string_view{}, std::list<char>{}));
  CHECK(all_agree(L"ab", L"ab"s, +u"ab", U"ab"sv, std::tuple{u'a', L'b'}));
  CHECK(all_agree("a\0b", "a"));
  CHECK(all_differ("a\0b"sv, "a\0c"sv, "a"));
}

TEST_CASE("hash64bits: text that arrives in pieces agrees with text in one piece, at every length") {
  std::string text;
  std::list<char> pieces;
  for (int length = 0; length < 3200; ++length) {
    REQUIRE(all_agree(text, pieces));
    text.push_back(static_cast<char>(length * 7));
    pieces.push_back(text.back());
  }
}

TEST_CASE("hash64bits: a null string is an error") {
  const char* const nothing = nullptr;
  CHECK_THROWS_WITH_AS((void)hash64bits(nothing), "hash64bits: a null character pointer is not a string",
                       std::invalid_argument);
}

TEST_CASE("hash64bits: integers agree exactly when they are equal") {
  const volatile int changing = 2;
  CHECK(
      all_agree(2, 2U, 2LL, 2ULL, short{2}, std::int8_t{2}, std::uint8_t{2}, __int128_t{2}, __uint128_t{2}, changing));
  CHECK(all_agree(-1, -1LL, std::int8_t{-1}, __int128_t{-1}));
  CHECK(all_agree(UINT64_MAX, __int128_t{UINT64_MAX}));
  CHECK(all_agree(__int128_t{1} << 100, __uint128_t{1} << 100));
  CHECK(all_differ(-1, UINT8_MAX, UINT32_MAX, UINT64_MAX, ~__uint128_t{0}));
  CHECK(all_differ(__uint128_t{1} << 127, static_cast<__int128_t>(__uint128_t{1} << 127), 0));
}

TEST_CASE("hash64bits: floating-point numbers agree exactly when they are equal, or both NaN") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  CHECK(all_agree(0.5F, 0.5, 0.5L));
  CHECK(all_agree(0.0, -0.0, -0.0F, -0.0L));
  CHECK(all_agree(nan, -nan, std::nan("7"), std::nanf(""), std::nanl("")));
  CHECK(all_agree(infinity, std::numeric_limits<long double>::infinity()));
  CHECK(all_differ(0.1F, 0.1, 0.1L, -0.1L, nan, infinity, -infinity, std::numeric_limits<long double>::max()));
  for (const double value : {0.0, 0.1, 1.0, 1e300}) {
    const double next = std::nextafter(value, infinity);
    CHECK(all_differ(value, next, std::nextafter(static_cast<long double>(value), 1e301L)));
    CHECK(all_differ(std::complex{1.0, value}, std::complex{1.0, next}));
    CHECK(all_differ(Reading{1, value}, Reading{1, next}));
  }
}

TEST_CASE("hash64bits: an enum is its number, unless it has its own operator<<") {
  CHECK(all_agree(2, plain_two, small_two, Scoped::two, std::byte{2}));
  CHECK(all_agree("two", named_two, rankmesh::TaggedEnum<"one", "two">::of<"two">));
}

TEST_CASE("hash64bits: operator<< comes before ranges and aggregates") {
  CHECK(all_agree(Reading{12, 0.5}, "12 0.5"));
  CHECK(all_agree(std::bitset<4>{5}, "0101"));
  CHECK(hash64bits(Reading{12, 0.5}, Reading{12, 0.5}) == hash64bits("12 0.5", "12 0.5"));
  CHECK(all_agree(Flagged{7}, std::tuple{7}));
  CHECK_THROWS_WITH_AS((void)hash64bits(Unprintable{}), "hash64bits: the operator<< of an argument failed",
                       std::invalid_argument);
}

TEST_CASE("hash64bits: the global locale does not matter") {
  const std::locale previous = std::locale::global({std::locale::classic(), new GermanNumbers});
  std::ostringstream local_text;
  local_text << Reading{1234567, 0.5};
  const std::uint64_t hash = hash64bits(Reading{1234567, 0.5});
  std::locale::global(previous);
  REQUIRE(local_text.str() == "1.234.567 0,5");
  CHECK(hash == hash64bits("1234567 0.5"));
}

TEST_CASE("hash64bits: ranges, tuples and aggregates with equal elements agree") {
  const int built_in[] = {1, 2};
  const auto is_small = [](int value) { return value < 3; };
  CHECK(all_agree(built_in, std::vector{1L, 2L}, std::array{1, 2}, std::forward_list{1, 2}, std::set{2, 1},
                  std::pair{1, 2U}, std::tuple{1, 2}, Pair{}, std::views::iota(1, 3),
                  std::views::iota(1, 9) | std::views::filter(is_small)));
  CHECK(all_agree(std::vector{true, false}, std::array{true, false}));
  CHECK(all_agree(Fieldless{}, std::tuple{}, std::vector<int>{}));
  CHECK(all_agree(Sample{"x", 0.5, {3}}, std::tuple{"x", std::optional{0.5}, std::list{3}}));
  CHECK(all_agree(Tree{1, {{2, {}}}}, std::pair{1, std::tuple<std::pair<int, Fieldless>>{{2, {}}}}));
  CHECK(all_agree(std::map<std::string, int>{{"b", 2}, {"a", 1}}, std::array{std::pair{"a", 1}, std::pair{"b", 2}}));
  CHECK(all_agree(rankmesh::split_ranks(3, 2), std::array{std::pair{0, std::array{1, 2}}}));
}

TEST_CASE("hash64bits: optionals") {
  using Inner = std::optional<int>;
  CHECK(all_agree(std::nullopt, Inner{}, std::optional<std::string>{}));
  CHECK(all_differ(Inner{}, Inner{0}, std::optional<Inner>{Inner{}}, std::optional<Inner>{Inner{0}}));
}

TEST_CASE("hash64bits: equal unordered containers agree") {
  std::unordered_map<int, std::string> forwards;
  std::unordered_map<int, std::string> backwards(4096);
  for (int key = 0; key < 100; ++key) {
    forwards[key] = std::to_string(key);
    backwards[99 - key] = std::to_string(99 - key);
  }
  REQUIRE(*forwards.begin() != *backwards.begin());
  CHECK(all_agree(forwards, backwards));
  std::swap(backwards[1], backwards[2]);
  CHECK(all_differ(forwards, backwards));

  using Bag = std::unordered_multiset<char>;
  CHECK(all_agree(Bag{'a', 'b', 'a'}, Bag{'b', 'a', 'a'}));
  CHECK(all_differ(Bag{}, Bag{'a', 'a'}, Bag{'b', 'b'}, Bag{'a', 'b'}));
}

TEST_CASE("hash64bits: allocates nothing unless it calls operator<<") {
  const std::string text(100'000, 'x');
  const std::filesystem::path path{text};
  const Sample sample{text, 1.0, std::vector<int>(10'000)};
  const std::unordered_set set{1, 2, 3};
  const auto hash_all = [&] { return hash64bits(1, 2.5, 0.1L, "literal", text, path, sample, set, Scoped::two); };
  std::uint64_t hash = 0;
  CHECK(allocations_in([&] { hash = hash_all(); }) == 0);
  CHECK(hash == hash_all());
}

TEST_CASE("an aggregate may have built-in arrays and bit-fields") {
  struct Cell {
    double x[2];
    unsigned kind : 2;
  };
  CHECK(rankmesh::hash64bits(Cell{{1, 2}, 3}) == rankmesh::hash64bits(std::tuple(std::array{1.0, 2.0}, 3)));
}
