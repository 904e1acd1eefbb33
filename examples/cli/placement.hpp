// Works out from the command line what each rank of this host runs, and which of them gets the input.
#pragma once

#include <unistd.h>

#include <charconv>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/util/error.hpp>

#include "commands.hpp"
#include "library.hpp"
#include "words.hpp"

namespace rankmesh::cli {

struct RankPlace {
  int rank = 0;
  int local_rank = 0;
  std::string prefix;
  /// Whether standard input and the terminal are this rank's. At most one has them.
  bool gets_input = false;
  /// The words that go before the program's.
  std::vector<std::string> wrapper{};
  /// Whether it is wrapped and reads the terminal, so that a person may be sitting at a debugger's prompt.
  bool is_interactive = false;

  /// In the rank's own process.
  void set_variables() const {
    ::setenv("RANK", std::to_string(rank).c_str(), 1);
    ::setenv("LOCAL_RANK", std::to_string(local_rank).c_str(), 1);
  }
};

/// Reads a rank that an option names, and gives its number among those of this host.
inline int parse_local_rank(std::string_view option, std::string_view text, const RunArguments& arguments) {
  const int size = arguments.nodes * arguments.ranks_per_node;
  int rank = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), rank);
  if (error != std::errc() || rest != text.data() + text.size() || rank < 0 || rank >= size) {
    throw_bad_setting(concat("the rank for ", option), text, concat("a number from 0 to ", size - 1));
  }
  if (const int node = rank / arguments.ranks_per_node; node != arguments.node_rank) {
    throw Error(Errc::invalid_argument, concat(option, " names rank ", rank, ", which is not on this host; give it to ",
                                               "the command that has --node-rank ", node));
  }
  return rank % arguments.ranks_per_node;
}

/// `text` is the value of one --wrap.
inline void add_wrapper(std::vector<RankPlace>& places, std::string_view text, const RunArguments& arguments) {
  constexpr std::string_view form = "RANK:COMMAND, such as '1:gdb --args'";
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    throw_bad_setting("--wrap", text, form);
  }
  RankPlace& place = places[static_cast<std::size_t>(parse_local_rank("--wrap", text.substr(0, colon), arguments))];
  std::optional<std::vector<std::string>> words = split_words(text.substr(colon + 1));
  if (!words) {
    throw_bad_setting("--wrap", text, "each quote to be closed, and a character after each backslash");
  }
  if (words->empty() || words->front().empty()) {
    throw_bad_setting("--wrap", text, form);
  }
  if (!place.wrapper.empty()) {
    throw Error(Errc::invalid_argument, concat("--wrap names rank ", place.rank, " twice"));
  }
  place.wrapper = std::move(*words);
  place.is_interactive = place.gets_input && ::tcgetpgrp(STDIN_FILENO) >= 0;
}

inline std::vector<RankPlace> place_ranks(const RunArguments& arguments) {
  const int first = arguments.node_rank * arguments.ranks_per_node;
  const int reader = arguments.input_rank ? first + parse_local_rank("--stdin", *arguments.input_rank, arguments) : 0;
  std::vector<RankPlace> places;
  places.reserve(static_cast<std::size_t>(arguments.ranks_per_node));
  for (int rank = first; rank < first + arguments.ranks_per_node; ++rank) {
    places.push_back({rank, rank - first, arguments.prefix ? concat("[", rank, "] ") : "", rank == reader});
  }
  for (const std::string& text : arguments.wrappers) {
    add_wrapper(places, text, arguments);
  }
  return places;
}

}  // namespace rankmesh::cli
