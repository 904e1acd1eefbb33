// Decodes any bytes as values of every shape. What is accepted must survive another round trip.
#include <algorithm>
#include <chrono>
#include <deque>
#include <forward_list>
#include <map>
#include <set>

#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/wire/detail/payload.hpp>

#include "input.hpp"

namespace {

struct Tree {
  std::optional<std::int16_t> weight;
  std::vector<Tree> branches;
};

struct Mixture {
  bool flag;
  std::variant<std::monostate, std::string, std::vector<bool>> choice;
  std::array<std::pair<char, std::uint64_t>, 2> pairs;
  std::chrono::milliseconds time;
};

template <class T>
void round_trip(ConstBytes input) {
  std::optional<T> value;
  if (accepts([&] { value = decode_payload<T>(input); })) {
    const Payload once(*value);
    const T again = decode_payload<T>(once.bytes());
    insist(std::ranges::equal(once.bytes(), Payload(again).bytes()));
  }
}

}  // namespace

void fuzz_values(ConstBytes input) {
  constexpr std::array targets{round_trip<Tree>,
                               round_trip<Mixture>,
                               round_trip<std::map<std::string, std::vector<double>>>,
                               round_trip<std::deque<std::set<std::int8_t>>>,
                               round_trip<std::forward_list<std::vector<std::monostate>>>,
                               round_trip<FarmVerdict>};
  const std::size_t choice = take_choice(input);
  targets.at(choice % targets.size())(input);
}
