// How each kind of case cuts a rank's input and result into parts, and where each part of the result comes from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "case_name.hpp"

namespace bench {

/// The parts of a buffer, in elements. They are `int`s, as MPI wants them.
struct Parts {
  std::vector<int> counts;
  std::vector<int> starts;
  int total = 0;

  void add(int count) {
    counts.push_back(count);
    starts.push_back(total);
    total += count;
  }

  std::size_t size() const { return counts.size(); }
};

/// A part of the result is the sum of the inputs of `ranks` ranks from `first_rank` on, read from the element `start`.
struct Origin {
  int first_rank = 0;  // counted from the root, if the case deals out the root's input
  int ranks = 1;
  int start = 0;
};

/// A rank's neighbours in a ring. Of the pieces that they exchange, the even ones go up and the odd ones down.
struct Ring {
  explicit Ring(Place place)
      : below((place.rank + place.size - 1) % place.size), above((place.rank + 1) % place.size) {}

  int source(std::size_t piece) const { return piece % 2 == 0 ? below : above; }
  int target(std::size_t piece) const { return piece % 2 == 0 ? above : below; }

  int below;
  int above;
};

class Layout {
 public:
  Layout(const Case& which, Place place)
      : whole_(std::max(static_cast<int>(which.bytes / sizeof(float)), 1)),
        share_(std::max(whole_ / place.size, 1)),
        uneven_(which.is<"allgather_uneven", "alltoall_uneven">()) {
    if (which.is<"sendrecv", "plain_requests">()) {
      ring(place, 1);
    } else if (which.is<"halo", "four_requests">()) {
      ring(place, 2);
    } else if (which.is<"many_requests">()) {
      ring(place, 32);
    } else if (which.is<"allreduce", "allreduce_in_place", "reduce">()) {
      single({.ranks = place.size});
    } else if (which.is<"scan">()) {
      single({.ranks = place.rank + 1});
    } else if (which.is<"gather", "allgather", "allgather_uneven">()) {
      gathered(place);
    } else if (which.is<"scatter", "reduce_scatter">()) {
      dealt(place, which.is<"scatter">() ? 1 : place.size);
    } else if (which.is<"alltoall", "alltoall_uneven">()) {
      transposed(place);
    } else {
      single({});
    }
  }

  Parts in;
  Parts out;
  std::vector<Origin> origins;  // one for each part of `out`

 private:
  // Uneven parts are half a share and one and a half shares, by turns.
  int count_between(int from, int to) const {
    return uneven_ ? (share_ * ((from + to) % 2 == 0 ? 1 : 3) + 1) / 2 : share_;
  }

  void receive(int count, Origin origin) {
    out.add(count);
    origins.push_back(origin);
  }

  void single(Origin origin) {
    in.add(whole_);
    receive(whole_, origin);
  }

  void ring(Place place, std::size_t pieces) {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      in.add(whole_);
      receive(whole_, {.first_rank = Ring(place).source(piece), .start = in.starts.back()});
    }
  }

  void gathered(Place place) {
    in.add(count_between(place.rank, 0));
    for (int source = 0; source < place.size; ++source) {
      receive(count_between(source, 0), {.first_rank = source});
    }
  }

  void dealt(Place place, int sources) {
    for (int target = 0; target < place.size; ++target) {
      in.add(share_);
    }
    receive(share_, {.ranks = sources, .start = place.rank * share_});
  }

  void transposed(Place place) {
    for (int peer = 0; peer < place.size; ++peer) {
      in.add(count_between(place.rank, peer));
      int start = 0;
      for (int earlier = 0; earlier < place.rank; ++earlier) {
        start += count_between(peer, earlier);
      }
      receive(count_between(peer, place.rank), {.first_rank = peer, .start = start});
    }
  }

  int whole_;
  int share_;
  bool uneven_;
};

}  // namespace bench
