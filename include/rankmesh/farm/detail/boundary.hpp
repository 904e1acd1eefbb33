// What a farm's typed side and its core share: the state that lasts from call to call, and a call without its types.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <set>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/layout.hpp>
#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class JournalSession;
class SideDelivery;

/// What all farms on one communicator share, since their calls are one sequence.
struct FarmHistory {
  std::uint64_t calls = 0;
  bool in_call = false;
  // On the root: whom the last call has left behind, and what is still on its way to such ranks.
  std::vector<int> stuck_ranks;
  std::vector<int> absent_ranks;
  std::vector<std::shared_ptr<SideDelivery>> deliveries;
};

/// One attempt at a task on this rank. It lasts until `succeed` has returned, or `fail` is called.
class Attempt {
 public:
  virtual const FarmEntry& task() const noexcept = 0;
  /// The ranks that run it.
  virtual Communicator& group() = 0;
  /// `encode_result(buffer)` is called on the group's first rank. If it throws, the attempt goes on.
  virtual void succeed(const std::function<void(ByteBuffer&)>& encode_result) = 0;
  virtual void fail(const std::exception_ptr& error) = 0;

 protected:
  ~Attempt() = default;
};

struct FarmState {
  FarmState(GroupPtr all_ranks, FarmOptions given)
      : group(std::move(all_ranks)),
        options(checked(std::move(given))),
        layout(group->size, options),
        history(group->attachments.get<FarmHistory>()) {}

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

  [[noreturn]] void raise(std::string_view call, Site site, const Breakdown& breakdown) {
    const Error error(breakdown.code,
                      with_site(concat("rank ", group->own_world_rank, ": ", call, ": ", breakdown.text), site),
                      breakdown.peer);
    throw_everywhere(error);
  }

  /// Logs a rank's death, once.
  void note_death(int rank, std::string_view how) {
    if (dead_ranks.insert(rank).second) {
      log_message(LogLevel::warning, concat("TaskManager: ", how, "; the farm goes on without ",
                                            layout.group_of(rank) == FarmLayout::no_group ? "it" : "its group"));
    }
  }

  GroupPtr group;
  FarmOptions options;
  FarmLayout layout;
  FarmHistory& history;
  std::uint32_t unnamed_calls = 0;
  bool has_named_calls = false;
  Attempt* attempt = nullptr;        // while this rank runs a task
  std::weak_ptr<bool> common_error;  // lives as long as the exception does
  // On the root.
  std::size_t tasks = 0;  // of all calls so far
  std::shared_ptr<JournalSession> journal;
  std::set<int> dead_ranks;

 private:
  static FarmOptions checked(FarmOptions options) {
    check_farm_options(options);
    return options;
  }
};

/// What tells one call from another, besides its tasks.
struct CallSite {
  std::source_location place;
  std::string_view function_type{};     // as the compiler spells it
  std::uintptr_t function_address = 0;  // of a plain function, whose type says too little
};

/// One call, with its types erased. Only the root uses more than the terms.
struct FarmWork {
  FarmTerms terms;
  CallSite site;
  std::size_t task_count = 0;
  std::function<void(std::size_t index, ByteBuffer& out)> encode_task{};
  /// Takes each result as it comes. If this is empty, the results are kept, except by `iterate`.
  std::function<void(std::size_t index, ConstBytes result)> stream{};
};

/// How a call has ended on this rank.
struct FarmOutcome {
  FarmVerdict verdict;
  std::shared_ptr<const ByteBuffer> results;  // null if this rank gets none
};

/// Used as: while `fetch()` gives true, run what `begin_attempt()` begins; then `take_outcome()`. A rank that destroys
/// it earlier tells the others, so that nobody waits for it.
class FarmCall {
 public:
  virtual ~FarmCall() = default;

  /// Null if it is time to fetch.
  virtual Attempt* begin_attempt() = 0;
  /// Reports, and waits for more tasks for this rank. False at the end of the call.
  virtual asio::awaitable<bool> fetch() = 0;
  /// Throws if a task has failed, unless the call is one that gives failures as values.
  virtual FarmOutcome take_outcome() = 0;
};

RANKMESH_DECL std::unique_ptr<FarmCall> begin_farm_call(std::shared_ptr<FarmState> farm, FarmWork work);

/// Ends the job, unless the farm threw the exception on every rank, or runs inside a task of another farm.
RANKMESH_DECL void leave_farm_by_exception(const FarmState& farm);

}  // namespace rankmesh::detail
