// Every kind of value survives the trip, and bytes that are no such value are refused.
#include <doctest/doctest.h>

#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include <rankmesh/wire/detail/payload.hpp>

#include "sample_types.hpp"
#include "support/expect.hpp"

using namespace rankmesh::detail;

namespace {

template <class T>
T received(rm::ConstBytes body) {
  ValueSink<T> sink;
  sink.fill(body);
  return sink.take();
}

template <class... Values>
ByteBuffer encoded(const Values&... values) {
  ByteBuffer buffer;
  (encode(buffer, values), ...);
  return buffer;
}

/// As a whole message, and inside another value, where no proper prefix of it may pass for a value.
template <class T>
void check_trip(const T& value) {
  expect(received<T>(Payload(value).bytes()) == value, "the message is the same");
  const ByteBuffer nested = encoded(value);
  ByteReader whole(nested.bytes());
  expect(decode<T>(whole) == value && whole.left() == 0, "the nested value is the same");
  for (std::size_t length = 0; length < nested.size(); ++length) {
    ByteReader in(nested.bytes().first(length));
    CHECK_THROWS_AS(decode<T>(in), rm::Error);
  }
}

template <class T>
void check_refused(const ByteBuffer& body, Errc code, std::string_view pattern) {
  CHECK_NOTHROW(expect_error([&] { received<T>(body.bytes()); }, code, pattern));
}

Branch chain(int depth) {
  Branch branch;
  for (int level = 1; level < depth; ++level) {
    Branch parent{level, {}};
    parent.children.push_back(std::move(branch));
    branch = std::move(parent);
  }
  return branch;
}

}  // namespace

TEST_CASE("numbers and enumerations") {
  check_trip(true);
  check_trip(std::tuple('x', std::byte{200}, U'\u00e9', std::int8_t{-5}, ~std::uint64_t{0}, 1.5F, -2.5L));
  check_trip(std::complex(1.0, -2.0));
  check_trip(Color::green);
  check_trip(Step::of<"EXIT">);
  check_trip(std::chrono::milliseconds(-15));
}

TEST_CASE("strings and containers") {
  check_trip(std::string("a\0b", 3));
  check_trip(std::vector<double>());
  check_trip(std::vector{true, false, true});
  check_trip(std::vector<std::string>{"", "two"});
  check_trip(std::array<std::string, 2>{"one", ""});
  check_trip(std::array<int, 0>{});
  check_trip(std::tuple(std::deque{1, 2}, std::list{3, 4}, std::forward_list{5, 6}, std::multiset{7, 7}));
  check_trip(std::map<std::string, std::vector<int>>{{"a", {1}}, {"b", {}}});
  check_trip(std::unordered_map<int, char>{{1, 'a'}, {2, 'b'}});
}

TEST_CASE("optionals, variants and aggregates") {
  using Choice = std::variant<std::monostate, int, std::string, int>;
  check_trip(std::vector<std::optional<std::optional<int>>>{std::nullopt, std::optional<int>(), 3});
  check_trip(std::vector{Choice(), Choice("text"), Choice(std::in_place_index<3>, 4)});
  check_trip(std::vector<Empty>(3));
  check_trip(std::vector<Point>{{1, 2}, {3, 4}});
  check_trip(Padded{'c', 2.5, true});
  check_trip(Branch{1, {{2, {}}, {3, {{4, {}}}}}});
}

TEST_CASE("a customized type needs no default constructor, wherever it is") {
  check_trip(Grid({1, 2}));
  check_trip(std::array{Grid({1}), Grid({})});
  check_trip(std::pair(std::optional(Grid({3})), std::vector{Grid({4})}));
}

TEST_CASE("flat values are sent from where they lie, and padding is never sent") {
  const std::vector<Point> points(3);
  CHECK(Payload(points).bytes().data() == static_cast<const void*>(points.data()));
  CHECK(Payload(points).count() == 3);
  CHECK(Payload(Padded{}).bytes().size() == sizeof(char) + sizeof(double) + sizeof(bool));
  CHECK(Payload("four").count() == 4);
}

TEST_CASE("a detached payload keeps its bytes, whether it had borrowed them or made them") {
  std::string text = "borrowed";
  Payload borrowed(text);
  borrowed.detach_from(bytes_of_text(text));
  text.assign(text.size(), '-');
  CHECK(text_of(borrowed.bytes()) == "borrowed");

  const std::vector<std::string> words{"made"};
  Payload made(words);
  made.detach_from(made.bytes());
  CHECK(received<std::vector<std::string>>(made.bytes()) == words);
}

TEST_CASE("an absurd length is refused before anything is allocated for it") {
  for (const std::uint64_t length : {std::uint64_t{9}, std::uint64_t{1} << 61, ~std::uint64_t{0}}) {
    const ByteBuffer body = encoded(length, 1.0);
    check_refused<std::tuple<std::vector<double>>>(body, Errc::truncated, "8 are left");
    check_refused<std::tuple<std::vector<Empty>>>(body, Errc::truncated, "8 are left");
  }
}

TEST_CASE("bytes that no value has are refused") {
  check_refused<bool>(encoded(std::uint8_t{2}), Errc::protocol, "a bool holds 2");
  check_refused<std::variant<int, char>>(encoded(2, 0), Errc::protocol, "no alternative 2");
  check_refused<std::optional<int>>(encoded(false, 0), Errc::protocol, "4 bytes are left over");
  check_refused<double>(encoded(0), Errc::protocol, "4 bytes are not the expected double");
  check_refused<std::vector<double>>(encoded(0, 0, 0), Errc::protocol, "12 bytes");
  check_refused<Step>(encoded(std::int64_t{3}), Errc::mismatch, "no value 3");
  check_refused<std::chrono::seconds>(encoded(std::chrono::milliseconds(1)), Errc::mismatch, "another unit");
}

TEST_CASE("nesting has a limit") {
  CHECK(received<Branch>(encoded(chain(max_nesting)).bytes()) == chain(max_nesting));
  check_refused<Branch>(encoded(chain(max_nesting + 1)), Errc::protocol, "nested more than");
}

TEST_CASE("a span is never written past its end") {
  std::array<int, 3> numbers{};
  SpanSink<int> flat({numbers.data(), 2});
  CHECK_THROWS_AS(flat.fill(encoded(1, 2, 3).bytes()), rm::Error);
  CHECK(numbers[2] == 0);

  std::array<bool, 2> flags{};
  DecodingSink decoded(std::span(flags.data(), 1));
  decoded.fill(encoded(true, true).bytes());
  CHECK_THROWS_AS(decoded.take(), rm::Error);
  CHECK_FALSE(flags[1]);
}
