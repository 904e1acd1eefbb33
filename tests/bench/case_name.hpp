// What a case's name says: KIND:BYTES, then optionally :subgroup, and :started, :plain or :by_value.
#pragma once

#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>

#include <rankmesh/util/tagged_enum.hpp>

namespace bench {

using Kind = rankmesh::TaggedEnum<"round_trip", "message_rate", "recv_any", "sendrecv", "halo", "four_requests",
                                  "many_requests", "plain_requests", "split", "barrier", "broadcast", "allreduce",
                                  "allreduce_in_place", "reduce", "scan", "reduce_scatter", "gather", "scatter",
                                  "allgather", "alltoall", "allgather_uneven", "alltoall_uneven">;

/// How rankmesh is called, and what a peer does to match:
///
///   awaited   co_await in a coroutine                 the blocking call
///   started   comm.start, and the request's wait      the non-blocking call, and a wait
///   plain     comm.wait in a plain worker             the blocking call
///   by_value  co_await of a form that gives a vector  the blocking call, into a new vector
using Way = rankmesh::TaggedEnum<"awaited", "started", "plain", "by_value">;

/// A rank's number in a group, and the size of that group.
struct Place {
  int rank = 0;
  int size = 0;

  bool operator==(const Place&) const = default;

  /// The even ranks make one subgroup and the odd ranks another, unless there are only two. Both are in reverse order.
  int subgroup_count() const { return size > 2 ? 2 : 1; }
  int color() const { return rank % subgroup_count(); }
  int key() const { return -rank; }
  Place in_subgroup() const {
    const int later = (size - 1 - rank) / subgroup_count();
    return {.rank = later, .size = later + 1 + rank / subgroup_count()};
  }
};

struct Case {
  Kind kind;
  std::size_t bytes = 0;  // of one message, or of the whole buffer if a collective cuts that into parts
  bool subgroup = false;
  Way way;

  static Case parse(const std::string& name) {
    const auto require = [&](bool valid) {
      if (!valid) {
        throw std::invalid_argument("there is no case " + name);
      }
    };
    Case parsed;
    std::istringstream words(name);
    std::string word;
    require(std::getline(words, word, ':') && Kind::parse(word));
    parsed.kind = *Kind::parse(word);
    require(std::getline(words, word, ':') && std::istringstream(word) >> parsed.bytes);
    while (std::getline(words, word, ':')) {
      require(word == "subgroup" || Way::parse(word));
      parsed.subgroup = parsed.subgroup || word == "subgroup";
      parsed.way = Way::parse(word).value_or(parsed.way);
    }
    require(parsed.has_way());
    return parsed;
  }

  /// Whether it is of any of these kinds.
  template <rankmesh::Enumerator... Names>
  bool is() const {
    return ((kind == Kind::of<Names>) || ...);
  }

 private:
  bool has_way() const {
    const bool collective = kind >= Kind::of<"barrier">;
    switch (way) {
      case Way::of<"started">:
        return collective;
      case Way::of<"plain">:
        return collective || is<"round_trip", "sendrecv">();
      case Way::of<"by_value">:
        return is<"allreduce", "reduce", "scan", "reduce_scatter", "gather", "scatter", "allgather", "alltoall">();
      default:
        return true;
    }
  }
};

}  // namespace bench
