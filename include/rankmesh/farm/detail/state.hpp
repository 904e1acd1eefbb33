// What a farm keeps from one call to the next, and what a call needs to know of the user's types.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/farm/journal.hpp>
#include <rankmesh/farm/options.hpp>
#include <rankmesh/mesh/detail/group/group.hpp>

namespace rankmesh::detail {

class FarmWorker;

struct FarmState {
  FarmState(GroupPtr all_ranks, FarmOptions given)
      : group(std::move(all_ranks)), options(checked(std::move(given))), layout(group->size(), options) {}

  /// Throws an error that every rank of the farm gets, and that therefore need not end the job.
  template <std::derived_from<Error> Thrown>
  [[noreturn]] void throw_everywhere(const Thrown& error) {
    struct Marked : Thrown {
      explicit Marked(const Thrown& plain) : Thrown(plain) {}
      std::shared_ptr<bool> mark = std::make_shared<bool>();
    };
    Marked marked(error);
    common_error = marked.mark;
    throw Marked(std::move(marked));
  }

  [[noreturn]] void raise(std::string_view call, const Breakdown& breakdown) {
    const Error error(breakdown.code, concat("rank ", group->own_world_rank(), ": ", call, ": ", breakdown.text),
                      breakdown.peer);
    throw_everywhere(error);
  }

  /// Logs a rank's death, once.
  void mourn(int rank, std::string_view how) {
    if (std::ranges::count(dead_ranks, rank) == 0) {
      dead_ranks.push_back(rank);
      log_message(LogLevel::warning, concat("TaskManager: ", how, "; the farm goes on without ",
                                            layout.group_of(rank) == FarmLayout::no_group ? "it" : "its group"));
    }
  }

  GroupPtr group;
  FarmOptions options;
  FarmLayout layout;
  std::uint32_t calls = 0;
  FarmWorker* worker = nullptr;      // during a call
  std::weak_ptr<bool> common_error;  // lives as long as the exception does
  // On the root.
  std::optional<Journal> journal;
  std::vector<int> dead_ranks;

 private:
  static FarmOptions checked(FarmOptions options) {
    check_farm_options(options);
    return options;
  }
};

/// One call, with its types erased. Only the root uses more than the terms.
struct FarmWork {
  FarmTerms terms;
  std::size_t task_count = 0;
  std::function<void(std::size_t index, ByteBuffer& out)> encode_task{};
  /// Takes each result as it comes. If this is empty, the results are kept, except by `iterate`.
  std::function<void(std::size_t index, ConstBytes result)> stream{};
};

/// How a call has ended on this rank.
struct FarmOutcome {
  FarmVerdict verdict;
  std::optional<ByteBuffer> results;
};

}  // namespace rankmesh::detail
