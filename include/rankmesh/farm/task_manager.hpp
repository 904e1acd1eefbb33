// A task farm: rank 0 hands out tasks on demand, and the other ranks run them in groups.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <source_location>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/typed/typed_call.hpp>
#include <rankmesh/farm/task_loop.hpp>
#include <rankmesh/util/detail/stored_argument.hpp>

namespace rankmesh {

/// Every rank of the communicator makes one, and makes the same calls on it, one at a time. Only the root's tasks
/// count.
///
/// A task's function is `function(task)` or `function(task, group)`, plain or a coroutine; a tuple or pair is unpacked
/// into arguments. All ranks of a group call it, and the first one's result counts. A call owns rvalue arguments, and
/// borrows lvalues until it completes. Its `place` is for the journal; leave it out.
class TaskManager {
 public:
  /// Does not communicate. Throws `invalid_argument` if an option is wrong, or no group can be formed.
  explicit TaskManager(const Communicator& comm, FarmOptions options = {})
      : farm_(std::make_shared<detail::FarmState>(detail::Access::group(comm), std::move(options))) {
    if (const int idle = farm_->layout.left_over(); idle > 0 && is_root()) {
      log_message(LogLevel::warning,
                  detail::concat("TaskManager: with cpus_per_task = ", farm_->options.cpus_per_task, ", ", idle, " of ",
                                 comm.size(), " ranks will have no work; set use_all_cpus to give them some"));
    }
  }

  TaskManager(const TaskManager&) = delete;
  TaskManager& operator=(const TaskManager&) = delete;

  /// An exception that leaves the farm's scope ends the job, unless the farm threw it on every rank.
  ~TaskManager() {
    if (std::uncaught_exceptions() > exceptions_before_) {
      detail::leave_farm_by_exception(*farm_);
    }
  }

  bool is_root() const noexcept { return farm_->group->rank == 0; }
  /// Whether this rank is in a group.
  bool is_worker() const noexcept { return group_index() >= 0; }
  /// The number of groups, and so of tasks that run at once.
  int workers() const noexcept { return static_cast<int>(farm_->layout.groups().size()); }
  /// This rank's group, from 0; -1 if it has none.
  int group_index() const noexcept { return farm_->layout.group_of(farm_->group->rank); }

  /// Inside a task: the communicator of the ranks that run it. Each attempt has a new one.
  Communicator& group() const { return running("group").group(); }
  /// Inside a task: its place in the list.
  std::size_t task_index() const { return running("task_index").task().label; }

  /// Runs every task, and gives their results in task order; nothing if the function returns void. If tasks fail, the
  /// others still run, and then every rank throws a `TaskError` for the first.
  template <class Function, detail::TaskList Tasks>
    requires detail::TaskFunction<Function, detail::TaskOf<Tasks>>
  asio::awaitable<detail::MapResult<detail::ResultOf<Function, Tasks>>> map(
      Function&& function, Tasks&& tasks, FarmCallOptions options = {},
      std::source_location place = std::source_location::current()) const {
    detail::FarmRequest request(detail::FarmForm::of<"map">, options, place, function);
    return detail::map_tasks<detail::ResultOf<Function, Tasks>, detail::StoredArgument<Function>,
                             detail::StoredArgument<Tasks>>(farm_, std::move(request), std::forward<Function>(function),
                                                            std::forward<Tasks>(tasks));
  }

  /// Like `map`, but gives each task's result or failure.
  template <class Function, detail::TaskList Tasks>
    requires detail::TaskFunction<Function, detail::TaskOf<Tasks>>
  asio::awaitable<std::vector<TaskResult<detail::ResultOf<Function, Tasks>>>> try_map(
      Function&& function, Tasks&& tasks, FarmCallOptions options = {},
      std::source_location place = std::source_location::current()) const {
    detail::FarmRequest request(detail::FarmForm::of<"try_map">, options, place, function);
    return detail::try_tasks<detail::ResultOf<Function, Tasks>, detail::StoredArgument<Function>,
                             detail::StoredArgument<Tasks>>(farm_, std::move(request), std::forward<Function>(function),
                                                            std::forward<Tasks>(tasks));
  }

  /// Like `map`, but keeps nothing: the root calls `on_result(index, result)` as each arrives, or is in the journal.
  /// If the function returns void, that is `on_result(index)`.
  template <class Function, detail::TaskList Tasks, class Callback>
    requires detail::TaskFunction<Function, detail::TaskOf<Tasks>> &&
             detail::ResultCallback<Callback, detail::ResultOf<Function, Tasks>>
  asio::awaitable<void> stream(Function&& function, Tasks&& tasks, Callback&& on_result, FarmCallOptions options = {},
                               std::source_location place = std::source_location::current()) const {
    detail::FarmRequest request(detail::FarmForm::of<"stream">, options, place, function);
    return detail::stream_tasks<detail::ResultOf<Function, Tasks>, detail::StoredArgument<Function>,
                                detail::StoredArgument<Tasks>, detail::StoredArgument<Callback>>(
        farm_, std::move(request), std::forward<Function>(function), std::forward<Tasks>(tasks),
        std::forward<Callback>(on_result));
  }

  /// Gives each worker its tasks in a loop: a range-for in a plain worker, or `co_await loop.next()` in a coroutine.
  template <detail::TaskList Tasks>
  TaskLoop<Tasks> iterate(Tasks&& tasks, FarmCallOptions options = {},
                          std::source_location place = std::source_location::current()) const {
    const detail::FarmRequest request(detail::FarmForm::of<"iterate">, options, place);
    return TaskLoop<Tasks>(farm_, request, std::forward<Tasks>(tasks));
  }

 private:
  detail::Attempt& running(std::string_view call) const {
    if (farm_->attempt == nullptr) {
      farm_->group->reject_at({}, detail::concat("TaskManager::", call), "this rank is not running a task");
    }
    return *farm_->attempt;
  }

  std::shared_ptr<detail::FarmState> farm_;
  int exceptions_before_ = std::uncaught_exceptions();
};

}  // namespace rankmesh
