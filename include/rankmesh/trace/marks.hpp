// The calls by which a program tells its trace what it is doing. While nothing records, they do next to nothing.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/perf_timer.hpp>

namespace rankmesh {
namespace trace {

class Mark;

}  // namespace trace

namespace detail {

inline trace::Mark open_mark(MarkEvent mark, std::string_view name = {});

}  // namespace detail

namespace trace {

/// Marks the time until `end()` or its destruction. It may be held across `co_await`.
class [[nodiscard]] Mark {
 public:
  Mark(Mark&& other) noexcept
      : mark_(other.mark_), name_(std::move(other.name_)), start_(std::exchange(other.start_, {})) {}
  Mark& operator=(Mark&&) = delete;

  ~Mark() { end(); }

  /// Later calls do nothing.
  void end() noexcept { detail::report_event(std::exchange(start_, {}), mark_, name_.view()); }

 private:
  friend Mark detail::open_mark(detail::MarkEvent mark, std::string_view name);

  Mark(detail::MarkEvent mark, std::string_view name) : mark_(mark), name_(name) {}

  detail::MarkEvent mark_;
  detail::timing::RegionName name_;
  detail::EventTime start_ = detail::event_start();
};

/// One pass of the main loop. A program with several such loops gives each a `model` number, from 0.
inline Mark step(int model = 0) {
  if (model < 0) {
    throw Error(Errc::invalid_argument, detail::concat("trace::step: the model is ", model, "; it must be 0 or more"));
  }
  return detail::open_mark({detail::MarkKind::step, static_cast<double>(model)});
}

/// A forward pass.
inline Mark forward() {
  return detail::open_mark({detail::MarkKind::forward});
}

/// A backward pass.
inline Mark backward() {
  return detail::open_mark({detail::MarkKind::backward});
}

/// A wait for input. `queue_size` is the number of items that were ready when it began.
inline Mark data_loading(std::optional<std::size_t> queue_size = std::nullopt) {
  return detail::open_mark({detail::MarkKind::data_loading, queue_size ? static_cast<double>(*queue_size) : -1});
}

/// A named region, like a `PerfTimer` that logs nothing, which does `flops` floating-point operations of its own.
inline Mark region(std::string_view name, double flops = 0) {
  if (!(flops >= 0) || std::isinf(flops)) {
    throw Error(Errc::invalid_argument,
                detail::concat("trace::region \"", name, "\": flops must be a finite number, 0 or more"));
  }
  return detail::open_mark({detail::MarkKind::region, flops > 0 ? flops : -1}, name);
}

/// How the work is divided among the ranks, which decides the advice that `parallel_tuning` gives.
enum class ParallelMode { data, model, pipeline };

/// To be called in the worker. Without it, the mode is `data`.
inline void set_parallel_mode(ParallelMode mode) noexcept {
  const char* name = mode == ParallelMode::model ? "model" : mode == ParallelMode::pipeline ? "pipeline" : "data";
  detail::report_event(detail::event_start(), detail::MarkEvent{detail::MarkKind::parallel_mode}, name);
}

}  // namespace trace

inline trace::Mark detail::open_mark(MarkEvent mark, std::string_view name) {
  return {mark, name};
}

}  // namespace rankmesh
