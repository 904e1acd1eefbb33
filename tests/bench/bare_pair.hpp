// The round trip between two ranks over a library that only sends and receives.
#pragma once

#include <algorithm>
#include <span>

#include "cases.hpp"

namespace bench {

/// Both calls block.
template <class Link>
concept BareLink = requires(Link& link, std::span<const float> out, std::span<float> in) {
  link.send(out);
  link.receive(in);
};

template <BareLink Link>
struct BarePair {
  Link& link;

  void repeat(Data& data, int iterations) {
    repeat_blocking(data, iterations, [&](int /*iteration*/) {
      data.rank == 0 ? link.send(data.in) : link.receive(data.out);
      data.rank == 0 ? link.receive(data.out) : link.send(data.out);
    });
  }

  double longest(double time) {
    auto value = static_cast<float>(time);
    float theirs = 0;
    link.send(std::span(&value, 1));
    link.receive(std::span(&theirs, 1));
    return std::max(value, theirs);
  }
};

template <BareLink Link>
void time_round_trips(Link& link, int rank, std::span<char*> arguments) {
  BarePair<Link> pair{link};
  time_cases(pair, rank, 2, arguments);
}

}  // namespace bench
