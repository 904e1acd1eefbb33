// The words for two types that differ.
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <map>

#include <rankmesh/wire/detail/type_contrast.hpp>

#include "sample_types.hpp"

namespace contrasts {

using namespace rankmesh::detail;
using std::optional;
using std::string;
using std::tuple;
using std::variant;
using std::vector;

template <class First, class Second, class Third>
struct Three {
  First first;
  Second second;
  Third third;
};

struct Twig {
  unsigned label;
  vector<Twig> children;
};

struct Bits {
  unsigned low : 3;
  unsigned high : 5;
};

string words_for(std::uint64_t first, std::uint64_t second) {
  const TypeContrast types = contrast({first}, {second});
  return concat(types.first, " / ", types.second, types.remark);
}

template <class First, class Second>
string words() {
  return words_for(fingerprint<First>, fingerprint<Second>);
}

template <class First, class Second>
string remark() {
  return contrast({fingerprint<First>}, {fingerprint<Second>}).remark;
}

/// `Foreign` stays out of the table, as if another program had sent it.
template <class Foreign, class Own>
TypeContrast contrast_with_foreign() {
  constexpr std::uint64_t foreign = message_structure<Foreign>()->fingerprint;
  REQUIRE(structure_table.find(foreign) == nullptr);
  return contrast({foreign}, {fingerprint<Own>});
}

/// Builds types at run time that would be slow to compile.
const Structure* listed_struct(const vector<const Structure*>& members) {
  return structure_table.enter(make_structure(TypeCode::aggregate, 0, members));
}

constexpr const Structure* an_int = nested_structure<int>();
constexpr const Structure* a_float = nested_structure<float>();
constexpr const Structure* a_double = nested_structure<double>();

const string words_before_main = words<tuple<char, bool>, tuple<char, char>>();

TEST_CASE("a contrast shows both structures and the first member that differs") {
  using Wide = vector<Three<int, double, string>>;
  using Narrow = vector<Three<int, float, string>>;
  CHECK(words<Wide, Narrow>() ==
        "sequence of struct {int32, double, string} / sequence of struct {int32, float, string}; they first differ in "
        "member 2: double and float");
  CHECK(contrast({fingerprint<Wide>, 3}, {fingerprint<Narrow>}).first == "3 x struct {int32, double, string}");
  CHECK(remark<Point, Padded>() == "; they first differ in member 1: float and char");
  CHECK(remark<Three<int, vector<Point>, int>, Three<int, vector<Three<float, int, int>>, char>>() ==
        "; they first differ in member 2 of member 2: float and int32");
  CHECK(remark<std::map<int, variant<int, Color>>, std::map<int, variant<int, optional<Color>>>>() ==
        "; they first differ in alternative 2 of member 2: enum of uint8 and optional enum of uint8");
  CHECK(remark<tuple<std::array<int, 2>>, tuple<std::array<int, 3>>>() ==
        "; they first differ in member 1: 2-element array of int32 and 3-element array of int32");
}

TEST_CASE("a missing member is named") {
  CHECK(remark<Point, Three<float, float, string>>() == "; they first differ in member 3: none and string");
  CHECK(words<Point, Empty>() == "struct {float, float} / struct {}; they first differ in member 1: float and none");
}

TEST_CASE("types that differ before any member need no remark") {
  CHECK(words<int, vector<float>>() == "int32 / sequence of float");
  CHECK(words<tuple<float, float>, Point>() == "tuple {float, float} / struct {float, float}");
  CHECK(words<vector<vector<vector<int>>>, vector<vector<string>>>() ==
        "sequence of sequence of sequence of int32 / sequence of sequence of string");
  CHECK(words_for(as_character_array(fingerprint<std::u16string>), fingerprint<std::u32string>) ==
        "sequence of char16 / sequence of char32");
}

TEST_CASE("stand-ins, bit-fields and recursion are shown") {
  CHECK(words<Grid, Step>() == "\"Grid\" as sequence of int32 / \"rankmesh::TaggedEnum\" as int64");
  CHECK(remark<std::chrono::duration<double>, std::chrono::duration<float>>() ==
        "; they first differ in member 1: double and float");
  CHECK(words<Bits, int>() == "struct with bit-fields {uint32, uint32} / int32");
  CHECK(words<Branch, Twig>() ==
        "struct {int32, sequence of itself (2 levels up)} / struct {uint32, sequence of itself (2 levels up)}; they "
        "first differ in member 1: int32 and uint32");
}

TEST_CASE("a wide type is cut around the member that differs") {
  const auto wide = [](const Structure* odd) {
    vector<const Structure*> members(100, an_int);
    members[70] = odd;
    return listed_struct(members)->fingerprint;
  };
  const string eight = "int32, int32, int32, int32, int32, int32, int32, int32";
  const TypeContrast types = contrast({wide(a_double)}, {wide(a_float)});
  CHECK(types.first == concat("struct {... 62 more, ", eight, ", double, ", eight, ", ... 21 more}"));
  CHECK(types.remark == "; they first differ in member 71: double and float");
}

TEST_CASE("a type of any depth has a short text") {
  const Structure* same = an_int;
  const Structure* first = a_double;
  const Structure* second = a_float;
  for (int depth = 0; depth < 60; ++depth) {
    first = listed_struct({same, same, first});
    second = listed_struct({same, same, second});
    same = listed_struct({same, same, same});
    const string text = words_for(first->fingerprint, second->fingerprint);
    CHECK(text.size() < 1100);
    CHECK(text.ends_with(": double and float"));
  }
  CHECK(words_for(~same->fingerprint, same->fingerprint).size() < 600);
}

TEST_CASE("a long name is cut between characters") {
  CHECK(abridged("a\xC3\xA9z", 2) == "a...");
  CHECK(abridged("a\xC3\xA9z", 3) == "a\xC3\xA9...");
}

TEST_CASE("another program's type is found if it differs in one small way") {
  using Floats = std::array<float, 3>;
  using Own = vector<Three<short, Floats, Color>>;
  CHECK(contrast_with_foreign<vector<Three<short, std::array<double, 3>, Color>>, Own>().remark ==
        "; they first differ in member 2: 3-element array of double and 3-element array of float");
  CHECK(contrast_with_foreign<vector<Three<short, std::array<float, 4>, Color>>, Own>().first ==
        "sequence of struct {int16, 4-element array of float, enum of uint8}");
  CHECK(contrast_with_foreign<vector<Three<Color, Floats, short>>, Own>().remark ==
        "; they first differ in member 1: enum of uint8 and int16");
  using Pair = tuple<short, Color>;
  CHECK(contrast_with_foreign<tuple<string, short, Color>, Pair>().first == "tuple {string, int16, enum of uint8}");
  CHECK(contrast_with_foreign<tuple<short, bool, Color>, Pair>().first == "tuple {int16, bool, enum of uint8}");
  CHECK(contrast_with_foreign<tuple<short, Color, char>, Pair>().first == "tuple {int16, enum of uint8, char}");
  CHECK(contrast_with_foreign<tuple<Color>, Pair>().first == "tuple {enum of uint8}");
}

TEST_CASE("another program's type that differs more is shown as far as its fingerprint spells it") {
  const TypeContrast types = contrast_with_foreign<vector<Three<bool, bool, bool>>, vector<Point>>();
  CHECK(types.first == "sequence of struct");
  CHECK(types.second == "sequence of struct {float, float}");
  CHECK(types.remark.find("another program") != string::npos);
  CHECK(contrast({~std::uint64_t{0}}, {fingerprint<Point>}).first == "unknown type");
}

TEST_CASE("types are known to static initializers") {
  CHECK(words_before_main == "tuple {char, bool} / tuple {char, char}; they first differ in member 2: bool and char");
}

TEST_CASE("a library's types are known from its loading, and after it is closed") {
  void* const library = ::dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  const std::uint64_t type = reinterpret_cast<std::uint64_t (*)()>(::dlsym(library, "plugin_type"))();
  ::dlclose(library);
  CHECK(words_for(type, fingerprint<int>) == "struct {int16, complex double, optional char} / int32");
}

}  // namespace contrasts
