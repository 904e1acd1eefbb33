// The small utilities, each from its own header.
#include <chrono>
#include <map>
#include <sstream>
#include <utility>

#include <rankmesh/util/lazy_loader.hpp>
#include <rankmesh/util/log.hpp>
#include <rankmesh/util/perf_timer.hpp>
#include <rankmesh/util/split_ranks.hpp>
#include <rankmesh/util/tagged_enum.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

// The variable is read at first use, so this case comes before any other that logs.
CASE(the_log_has_a_level_and_a_sink) {
  const Variable level("RANKMESH_LOG_LEVEL", "info");
  require(rm::log_enabled(rm::LogLevel::info) && !rm::log_enabled(rm::LogLevel::debug));
  std::vector<std::string> lines;
  const rm::LogSink previous =
      rm::set_log_sink([&](rm::LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); });
  rm::log_message(rm::LogLevel::warning, "the disk is nearly full");
  rm::set_log_level(rm::LogLevel::off);
  rm::log_message(rm::LogLevel::error, "hidden");
  rm::set_log_level(rm::LogLevel::warning);
  rm::set_log_sink(previous);
  require(lines.size() == 1 && lines[0].ends_with("] RANKMESH WARNING the disk is nearly full"));
}

CASE(ranks_are_split_into_groups) {
  using Ends = std::vector<std::pair<int, int>>;
  const auto ends_of = [](const auto& groups) {
    Ends ends;
    for (const auto [index, ranks] : groups) {
      require(std::cmp_equal(index, ends.size()));
      ends.emplace_back(ranks.front(), ranks.back());
    }
    return ends;
  };
  require(ends_of(rm::split_ranks(12, 4)) == Ends{{1, 4}, {5, 8}, {9, 10}});
  require(ends_of(rm::split_ranks(12, 4, true)) == Ends{{1, 6}, {7, 11}});
  static_assert(rm::split_ranks(8, 4).size() == 2);
  const rm::RankGroup second = rm::split_ranks(8, 4)[1];
  require(second.index == 1 && second.ranks.size() == 2);
  require_throws<std::invalid_argument>([&] { ends_of(rm::split_ranks(0, 1)); });
}

CASE(a_tagged_enum_knows_its_names) {
  using Step = rm::TaggedEnum<"READY", "DONE", rm::Enumerator{"EXIT", 10}, "START">;
  std::ostringstream text;
  for (const Step step : Step::values()) {
    switch (step) {
      case Step::of<"DONE">:
        break;
      default:
        text << step << step.value();
    }
  }
  require(text.str() == "READY0EXIT10START11");
  require(Step{}.name() == "READY" && Step::parse("EXIT") == Step::of<"EXIT"> && !Step::parse("exit"));
  require(Step::from_value(11) == Step::of<"START"> && !Step::from_value(2));
  require(std::map<Step, int>{{Step::of<"DONE">, 5}}.at(Step::of<"DONE">) == 5);
}

struct ManualClock {
  using duration = std::chrono::nanoseconds;
  using time_point = std::chrono::time_point<ManualClock, duration>;
  static time_point now() { return time_point(time); }
  static inline duration time{};
};

CASE(a_timer_logs_once) {
  std::vector<std::string> messages;
  const rm::LogSink sink = [&](rm::LogLevel /*level*/, std::string_view message) { messages.emplace_back(message); };
  {
    rm::BasicPerfTimer<ManualClock> timer{"load", 10ms, true, sink};
    ManualClock::time += 25ms;
    require(timer.above_threshold() && timer.stop() == 25ms);
    ManualClock::time += 1s;
    require(timer.elapsed() == 25ms);
    const rm::BasicPerfTimer<ManualClock> quick{"save", 10ms, true, sink};
    const rm::PerfTimer quiet{"quiet", 1h, false, sink};
    ManualClock::time += 2500us;
  }
  require(messages == std::vector<std::string>{"[PERF WARN] load took 25.000 ms, over its threshold of 10.000 ms",
                                               "[PERF] save took 2.500 ms"});
  rm::PerfTimer first{"defaults"};
  const rm::PerfTimer moved = std::move(first);
  require_throws<std::invalid_argument>([] { const rm::PerfTimer negative{"negative", -1s}; });
}

CASE(a_library_is_opened_at_first_use) {
  const rm::LazyLoader libm{{"libm.so.999", "libm.so.6"}};
  require(!libm.loaded());
  const rm::Symbol<double(double)> root = libm.symbol<double(double)>("sqrt");
  require(libm.loaded() && root(9) == 3 && root.get()(4) == 2);
  require(!libm.exported_symbols().empty());
  require_error(rm::Errc::system, [&] { require(*libm.symbol<int>("no_such_symbol") == 0); });

  const rm::LazyLoader libc{"libc.so.6", {.global = true}};
  require(*libc.symbol<int>("opterr") == 1);
  const std::vector<std::string> names{"libm.so.999"};
  require(!rm::LazyLoader{names, rm::LoaderOptions{false}}.available());
}

}  // namespace
