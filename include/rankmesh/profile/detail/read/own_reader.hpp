// Reads the events of rankmesh's own traces, as docs/reference/trace-format.md describes them. What it does not know it
// passes over.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>
#include <rankmesh/profile/detail/read/record.hpp>

namespace rankmesh::detail::profiling {

class OwnReader {
 public:
  static constexpr int newest_version = 1;

  OwnReader(RankTrace& trace, Names& names, const Record& header) : trace_(trace), names_(names) {
    const auto version = need<int>(header, Field::of<"version">, 1);
    if (version > newest_version) {
      refuse(trace.path, " has version ", version, " of the trace format, and this rankmesh reads up to version ",
             newest_version);
    }
    trace.is_ours = true;
    trace.job_size = need<int>(header, Field::of<"size">, 1, most_ranks);
    trace.rank = need<int>(header, Field::of<"rank">, 0, trace.job_size - 1);
    trace.job = header.text(Field::of<"job">);
    trace.host = header.text(Field::of<"host">);
    trace.clock_uncertainty = need<Nanos>(header, Field::of<"clock_uncertainty_ns">, 0, an_hour);
  }

  void take(const Record& event) {
    ++count_;
    const std::string_view category = event.text(Field::of<"cat">);
    const std::string_view name = event.text(Field::of<"name">);
    if (category == "message" || category == "collective") {
      take_exchange(event, category == "collective" ? Role::collective : name == "send" ? Role::send : Role::receive);
    } else if (category == "region" || category == "task") {
      take_span(event, Work::region, event.number<double>(Field::of<"flops">));
    } else if (category == "window") {
      take_window_read(event);
    } else if (category == "mark") {
      take_mark(event, name);
    } else if (category == "rank") {
      take_point(event, name);
    } else if (category == "waiting") {
      take_long_wait(event);
    } else if (category == "error") {
      take_error(event);
    }
  }

  void finish() {
    trace_.ends_early = !ended_;
    if (!ended_) {
      trace_.warnings.push_back(concat(trace_.path, " ends early: rank ", trace_.rank,
                                       " was killed or is still running, or the file was cut short"));
    }
  }

 private:
  static constexpr int most_ranks = 1 << 24;
  static constexpr Nanos an_hour = 3'600'000'000'000;

  template <class Number>
  Number need(const Record& record, Field field, Number least = 0,
              Number most = std::numeric_limits<Number>::max()) const {
    const std::optional<Number> value = record.number<Number>(field);
    if (!value || *value < least || *value > most) {
      reject(concat("\"", field.name(), "\""));
    }
    return *value;
  }

  [[noreturn]] void reject(std::string_view what) const {
    refuse(trace_.path, " is corrupt: ", count_ == 0 ? "its header" : concat("event ", count_), " has no valid ", what);
  }

  int peer_in(const Record& event, Field field) const { return need<int>(event, field, 0, trace_.job_size - 1); }

  NameId name_in(const Record& event, Field field) {
    return event.has(field) ? names_.intern(event.text(field)) : Names::empty;
  }

  /// From a list like "1, 2, 4-7", which may end in "and 5 more".
  std::vector<std::pair<int, int>> runs_in(const Record& event, Field field) const {
    std::string_view rest = event.text(field).substr(0, event.text(field).find(" and "));
    const auto skip = [&](std::string_view text) {
      const bool is_next = rest.starts_with(text);
      rest.remove_prefix(is_next ? text.size() : 0);
      return is_next;
    };
    const auto next_rank = [&](int least) {
      int rank = -1;
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), rank);
      if (error != std::errc() || rank < least || rank >= trace_.job_size) {
        reject(concat("\"", field.name(), "\""));
      }
      rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
      return rank;
    };
    std::vector<std::pair<int, int>> runs;
    do {
      const int first = next_rank(runs.empty() ? 0 : runs.back().second + 1);
      runs.emplace_back(first, skip("-") ? next_rank(first) : first);
    } while (skip(", ") || !rest.empty());
    return runs;
  }

  Interval time_of(const Record& event) {
    const std::optional<Interval> time = event.interval();
    if (!time) {
      reject(R"("ts" and "dur")");
    }
    trace_.life.widen(*time);
    return *time;
  }

  void take_span(const Record& event, Work work, std::optional<double> amount = std::nullopt) {
    trace_.spans.push_back({time_of(event), amount.value_or(-1), names_.intern(event.text(Field::of<"name">)), work});
  }

  void take_exchange(const Record& event, Role role) {
    const bool is_message = role != Role::collective;
    Exchange exchange{time_of(event)};
    exchange.role = role;
    exchange.in_collective = is_message && event.has(Field::of<"sequence">);
    exchange.in_farm = event.has(Field::of<"farm_call">);
    exchange.background = event.flag(Field::of<"background">);
    exchange.failed = event.flag(Field::of<"failed">);
    exchange.bytes = need<std::uint64_t>(event, Field::of<"bytes">);
    const Field tag = exchange.in_farm ? Field::of<"farm_call"> : Field::of<"tag">;
    exchange.number = need<std::uint64_t>(event, is_message && !exchange.in_collective ? tag : Field::of<"sequence">);
    exchange.group = names_.intern(event.text(Field::of<"group">));
    exchange.name = names_.intern(event.text(is_message ? Field::of<"transport"> : Field::of<"name">));
    exchange.site = name_in(event, Field::of<"site">);
    if (event.has(Field::of<"peer">) || (is_message && !exchange.failed)) {
      exchange.peer = peer_in(event, Field::of<"peer">);
    }
    trace_.exchanges.push_back(exchange);
  }

  void take_window_read(const Record& event) {
    trace_.window_reads.push_back({time_of(event).start, need<std::uint64_t>(event, Field::of<"sequence">),
                                   need<std::uint64_t>(event, Field::of<"bytes">),
                                   names_.intern(event.text(Field::of<"group">)), peer_in(event, Field::of<"peer">),
                                   peer_in(event, Field::of<"last_peer">)});
  }

  /// The operations of one wait begin together and end together.
  void take_long_wait(const Record& event) {
    const Interval time = time_of(event);
    std::vector<LongWait>& waits = trace_.long_waits;
    const bool is_open = !waits.empty() && !waits.back().is_over;
    if (event.text(Field::of<"ph">) != "b") {
      if (is_open) {
        waits.back().widen(time);
        waits.back().is_over = true;
      }
      return;
    }
    if (!is_open) {
      waits.push_back({time});
    }
    Awaited operation{.call = name_in(event, Field::of<"name">),
                      .site = name_in(event, Field::of<"site">),
                      .queued = name_in(event, Field::of<"queued">),
                      .is_collective = event.flag(Field::of<"collective">),
                      .may_end = event.flag(Field::of<"may_end">)};
    if (event.has(Field::of<"any_of">)) {
      operation.any_of = runs_in(event, Field::of<"any_of">);
    } else {
      operation.peer = peer_in(event, Field::of<"peer">);
    }
    waits.back().operations.push_back(std::move(operation));
  }

  /// Other errors, such as a mismatch, are no sign that the rank was kept waiting.
  void take_error(const Record& event) {
    const Nanos time = time_of(event).start;
    const std::string_view code = event.text(Field::of<"code">);
    const int peer = event.has(Field::of<"peer">) ? peer_in(event, Field::of<"peer">) : -1;
    const bool is_loss =
        (code == "peer_lost" || code == "closed" || code == "cancelled") && peer >= 0 && peer != trace_.rank;
    if (is_loss || code == "timeout" || code == "deadlock") {
      const Cause cause = is_loss ? Cause::loss : code == "timeout" ? Cause::timeout : Cause::deadlock;
      trace_.errors.push_back(
          {time, cause, name_in(event, Field::of<"name">), name_in(event, Field::of<"site">), peer});
    }
  }

  void take_mark(const Record& event, std::string_view name) {
    if (name == "step") {
      const auto model = need<double>(event, Field::of<"model">, 0, std::numeric_limits<int>::max());
      trace_.steps.push_back({time_of(event), Interval::none(), static_cast<int>(model)});
    } else if (name == "forward" || name == "backward") {
      take_span(event, name == "forward" ? Work::forward : Work::backward);
    } else if (name == "data_loading") {
      take_span(event, Work::loading, event.number<double>(Field::of<"queue_size">));
    } else if (name == "wait") {
      take_span(event, Work::wait);
    } else if (name == "parallel_mode") {
      trace_.parallel_mode = event.text(Field::of<"mode">);
    }
  }

  void take_point(const Record& event, std::string_view name) {
    const Interval time = time_of(event);
    ended_ = ended_ || name == "end";
    if (name == "failed") {
      trace_.failed_at = time.start;
      trace_.failure = name_in(event, Field::of<"reason">);
    }
    if (name != "cpu" && name != "memory") {
      return;
    }
    if (trace_.samples.empty() || trace_.samples.back().end != time.end) {
      trace_.samples.push_back({time});
    }
    Sample& sample = trace_.samples.back();
    if (name == "cpu") {
      sample.process_cpu = event.number<double>(Field::of<"process_pct">);
      sample.system_cpu = event.number<double>(Field::of<"system_pct">);
      sample.without_core = event.number<double>(Field::of<"no_core_pct">);
    } else {
      sample.process_memory = event.number<double>(Field::of<"process_bytes">);
      sample.system_memory = event.number<double>(Field::of<"system_bytes">);
      sample.total_memory = event.number<double>(Field::of<"total_bytes">);
    }
  }

  RankTrace& trace_;
  Names& names_;
  std::size_t count_ = 0;
  bool ended_ = false;
};

}  // namespace rankmesh::detail::profiling
