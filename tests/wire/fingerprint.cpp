// Which types share a fingerprint, how they are named in errors, and the values that are part of the wire format.
#include <doctest/doctest.h>

#include <list>
#include <map>
#include <set>

#include <rankmesh/wire/detail/call_difference.hpp>
#include <rankmesh/wire/detail/frame.hpp>
#include <rankmesh/wire/detail/payload.hpp>

#include "sample_types.hpp"

using namespace rankmesh::detail;

namespace {

template <class... Types>
std::size_t distinct_fingerprints() {
  return std::set{fingerprint<Types>...}.size();
}

template <class... Types>
bool all_differ() {
  return distinct_fingerprints<Types...>() == sizeof...(Types);
}

struct Size {
  float width;
  float height;
};

}  // namespace

TEST_CASE("views share the fingerprint of the containers that they are received in") {
  CHECK(distinct_fingerprints<std::vector<int>, std::span<const int>, std::array<int, 3>, std::list<int>>() == 1);
  CHECK(distinct_fingerprints<std::string, std::string_view, const std::string&>() == 1);
  CHECK(Payload("literal").type() == fingerprint<std::string>);
}

TEST_CASE("structure counts, and names do not") {
  CHECK(fingerprint<Point> == fingerprint<Size>);
  CHECK(fingerprint<std::int64_t> == fingerprint<long long>);
  CHECK(fingerprint<std::map<int, char>> == fingerprint<std::vector<std::pair<int, char>>>);
  CHECK(all_differ<bool, char, signed char, unsigned char, std::byte, Color, char16_t, char32_t, short, int, unsigned,
                   std::int64_t, float, double, std::complex<float>, Point, Padded, Empty, Branch, Grid, Step>());
  CHECK(all_differ<std::tuple<int, float>, std::tuple<float, int>, std::variant<int, float>, std::optional<int>,
                   std::tuple<int>, std::vector<int>, std::vector<std::vector<int>>, std::vector<std::array<int, 2>>,
                   std::vector<std::array<int, 3>>, Grid>());
}

// Ranks built by different compilers must agree on these. A change here needs a new wire_version.
TEST_CASE("fingerprints are pinned") {
  CHECK(fingerprint<int> == 0xB8B4'C297'7E00'0007);
  CHECK(fingerprint<std::vector<double>> == 0xA037'CB26'3D00'111B);
  CHECK(fingerprint<std::string> == 0xC360'2455'7800'021B);
  CHECK(fingerprint<Padded> == 0x5817'8761'8700'0014);
  CHECK(fingerprint<Branch> == 0xCE46'EF66'BB00'0014);
  CHECK(fingerprint<Grid> == 0x4DCA'89D0'5C00'0016);
  CHECK(fingerprint<std::map<Color, std::variant<Step, std::optional<std::complex<float>>>>> == 0x1B8A'7329'4700'131B);
}

TEST_CASE("a fingerprint names its type") {
  CHECK(describe_type(fingerprint<std::string>) == "string");
  CHECK(describe_type(fingerprint<Color>) == "enum of uint8");
  CHECK(describe_type(fingerprint<std::optional<std::complex<double>>>) == "optional complex double");
  CHECK(describe_values(fingerprint<std::vector<float>>, 100) == "100 x float");
  CHECK(describe_values(fingerprint<std::vector<std::string>>, 2) == "2 x string");
  CHECK(describe_type(~std::uint64_t{0}) == "unknown type");
}

TEST_CASE("two signatures are told apart by the first respect in which they differ") {
  const Signature ours{fingerprint<Point>, 1, 0, CallKind::reduce, ReductionKind::sum};
  const auto words = [&](const Signature& theirs) {
    const Difference difference = difference_between(theirs, ours);
    return concat(difference.verb, " ", difference.theirs, " / ", difference.ours);
  };
  Signature theirs = ours;
  theirs.type = fingerprint<Padded>;
  CHECK(words(theirs) == "passed struct {char, double, bool} / struct {float, float}");
  theirs.reduction = ReductionKind::max;
  CHECK(words(theirs) == "passed max / sum");
  theirs.root = 2;
  CHECK(words(theirs) == "passed root 2 / root 0");
  theirs.call = CallKind::gather;
  CHECK(words(theirs) == "called gather / reduce");
}

TEST_CASE("a frame's size must be possible for its kind") {
  CHECK(is_well_formed({.kind = FrameKind::message, .size = max_chunk_bytes}));
  CHECK(is_well_formed({.kind = FrameKind::offer, .size = max_message_bytes}));
  CHECK_FALSE(is_well_formed({.kind = FrameKind::message, .size = max_chunk_bytes + 1}));
  CHECK_FALSE(is_well_formed({.kind = FrameKind::offer, .size = max_message_bytes + 1}));
  CHECK_FALSE(is_well_formed({.kind = FrameKind::abort, .size = max_reason_bytes + 1}));
  CHECK_FALSE(is_well_formed({.kind = FrameKind::grant, .size = 1}));
  CHECK_FALSE(is_well_formed({}));
}
