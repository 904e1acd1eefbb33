// Where a farm meets the user's types: encodes tasks, runs them, and decodes results.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <ranges>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/typed/invoke.hpp>

namespace rankmesh::detail {

/// The type in which a task reaches its worker.
template <class Tasks>
using TaskOf = Owned<ElementOf<std::remove_cvref_t<Tasks>>>;

template <class Tasks>
concept TaskList = std::ranges::forward_range<Tasks>;

template <class Function, class Tasks>
using ResultOf = Owned<typename Awaited<TaskReturn<std::remove_reference_t<Function>, TaskOf<Tasks>>>::Type>;

/// A call as the program has written it. It owns the name, since an operation may start after its caller's statement.
class FarmRequest {
 public:
  FarmRequest(FarmForm form, FarmCallOptions options, std::source_location place)
      : form_(form), name_(options.name), site_{place} {}

  template <class Function>
  FarmRequest(FarmForm form, FarmCallOptions options, std::source_location place, const Function& function)
      : FarmRequest(form, options, place) {
    site_.function_type = typeid(std::decay_t<Function>).name();
    if constexpr (std::is_function_v<std::remove_pointer_t<Function>>) {
      site_.function_address = reinterpret_cast<std::uintptr_t>(function);
    }
  }

  FarmWork work(const FarmOptions& options, std::uint64_t task_type, std::uint64_t result_type) const {
    return {.terms = {form_, task_type, result_type, options.cpus_per_task, options.use_all_cpus, name_},
            .site = site_};
  }

 private:
  FarmForm form_;
  std::string name_;
  CallSite site_;
};

/// Borrows `tasks`, which only the root looks at.
template <class Result, TaskList Tasks>
FarmWork describe_work(const FarmState& farm, const FarmRequest& request, Tasks& tasks) {
  using Element = std::ranges::range_value_t<Tasks>;
  FarmWork work = request.work(farm.options, encoded_fingerprint<TaskOf<Tasks>>, encoded_fingerprint<Storable<Result>>);
  if (farm.group->rank != 0) {
    return work;
  }
  work.task_count = static_cast<std::size_t>(std::ranges::distance(tasks));
  if constexpr (std::ranges::random_access_range<Tasks>) {
    work.encode_task = [first = std::ranges::begin(tasks)](std::size_t index, ByteBuffer& out) {
      encode<Element>(out, first[static_cast<std::ranges::range_difference_t<Tasks>>(index)]);
    };
  } else {
    std::vector<std::ranges::iterator_t<Tasks>> places;
    for (auto place = std::ranges::begin(tasks); place != std::ranges::end(tasks); ++place) {
      places.push_back(place);
    }
    work.encode_task = [places = std::move(places)](std::size_t index, ByteBuffer& out) {
      encode<Element>(out, *places[index]);
    };
  }
  return work;
}

inline void encode_no_result(ByteBuffer& out) {
  encode(out, std::monostate());
}

template <class Task, class Function>
asio::awaitable<FarmOutcome> run_tasks(std::shared_ptr<FarmState> farm, FarmWork& work, Function& function) {
  using Returned = TaskReturn<Function, Task>;
  constexpr bool is_coroutine = is_instance_of<Returned, asio::awaitable>;
  const std::unique_ptr<FarmCall> call = begin_farm_call(std::move(farm), std::move(work));
  while (true) {
    Attempt* const attempt = call->begin_attempt();
    if (attempt == nullptr) {
      const bool more = co_await call->fetch();
      if (!more) {
        co_return call->take_outcome();
      }
      continue;
    }
    try {
      Task task = decode_whole<Task>(attempt->task().bytes);
      if constexpr (std::is_void_v<typename Awaited<Returned>::Type>) {
        if constexpr (is_coroutine) {
          co_await invoke_task(function, task, *attempt);
        } else {
          invoke_task(function, task, *attempt);
        }
        attempt->succeed(encode_no_result);
      } else if constexpr (is_coroutine) {
        const auto result = co_await invoke_task(function, task, *attempt);
        attempt->succeed([&](ByteBuffer& out) { encode(out, result); });
      } else {
        const auto& result = invoke_task(function, task, *attempt);
        attempt->succeed([&](ByteBuffer& out) { encode(out, result); });
      }
    } catch (...) {
      attempt->fail(std::current_exception());
    }
  }
}

/// Calls `visit(bytes, failure)` for each task in order; the failure is null if the bytes are its result.
template <std::invocable<ConstBytes, const TaskFailure*> Visit>
void for_each_outcome(const FarmOutcome& outcome, Visit visit) {
  if (!outcome.results) {
    return;
  }
  const ConstBytes entries = outcome.results->bytes();
  std::vector<std::size_t> offsets(outcome.verdict.task_count, entries.size());
  for (ByteReader in(entries); in.left() > 0;) {
    const std::size_t offset = entries.size() - in.left();
    offsets.at(FarmEntry::read(in).label) = offset;
  }
  auto failure = outcome.verdict.failures.begin();
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    if (failure != outcome.verdict.failures.end() && failure->index == index) {
      visit({}, &*failure++);
    } else {
      ByteReader in(entries.subspan(offsets[index]));
      visit(FarmEntry::read(in).bytes, nullptr);
    }
  }
}

template <class Result>
using MapResult = std::conditional_t<std::is_void_v<Result>, void, std::vector<Storable<Result>>>;

template <class Result, class Function, class Tasks>
asio::awaitable<MapResult<Result>> map_tasks(std::shared_ptr<FarmState> farm, FarmRequest request, Function function,
                                             Tasks tasks) {
  FarmWork work = describe_work<Result>(*farm, request, tasks);
  [[maybe_unused]] const FarmOutcome outcome = co_await run_tasks<TaskOf<Tasks>>(farm, work, function);
  if constexpr (!std::is_void_v<Result>) {
    std::vector<Result> results;
    results.reserve(outcome.results ? outcome.verdict.task_count : 0);
    for_each_outcome(outcome, [&](ConstBytes bytes, const TaskFailure* /*failure*/) {
      results.push_back(decode_whole<Result>(bytes));
    });
    co_return results;
  }
}

template <class Result, class Function, class Tasks>
asio::awaitable<std::vector<TaskResult<Result>>> try_tasks(std::shared_ptr<FarmState> farm, FarmRequest request,
                                                           Function function, Tasks tasks) {
  FarmWork work = describe_work<Result>(*farm, request, tasks);
  const FarmOutcome outcome = co_await run_tasks<TaskOf<Tasks>>(farm, work, function);
  std::vector<TaskResult<Result>> results;
  results.reserve(outcome.results ? outcome.verdict.task_count : 0);
  for_each_outcome(outcome, [&](ConstBytes bytes, const TaskFailure* failure) {
    if (failure != nullptr) {
      results.emplace_back(*failure);
    } else {
      results.emplace_back(std::in_place, decode_whole<Storable<Result>>(bytes));
    }
  });
  co_return results;
}

template <class Callback, class Result>
concept ResultCallback = (std::is_void_v<Result> && Takes<Callback, std::tuple<std::size_t>>) ||
                         (!std::is_void_v<Result> && Takes<Callback, std::tuple<std::size_t, Storable<Result>>>);

template <class Callback, class... Values>
void notify(Callback& callback, Values... values) {
  static_assert(!is_instance_of<decltype(hand_over(callback, std::tie(values...))), asio::awaitable>,
                "rankmesh: the callback of stream cannot be a coroutine, since the root may not wait while it serves.");
  hand_over(callback, std::tie(values...));
}

template <class Result, class Function, class Tasks, class Callback>
asio::awaitable<void> stream_tasks(std::shared_ptr<FarmState> farm, FarmRequest request, Function function, Tasks tasks,
                                   Callback callback) {
  FarmWork work = describe_work<Result>(*farm, request, tasks);
  work.stream = [&callback](std::size_t index, [[maybe_unused]] ConstBytes bytes) {
    if constexpr (std::is_void_v<Result>) {
      notify(callback, index);
    } else {
      notify(callback, index, decode_whole<Result>(bytes));
    }
  };
  co_await run_tasks<TaskOf<Tasks>>(farm, work, function);
}

}  // namespace rankmesh::detail
