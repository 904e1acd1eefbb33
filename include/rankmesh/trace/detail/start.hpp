// Starts a job's recording: the ranks agree on its name and its time zero, and each opens its trace.
#pragma once

#include <cxxabi.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include <rankmesh/collective/allgather.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>
#include <rankmesh/trace/detail/folder.hpp>
#include <rankmesh/trace/detail/recorder.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

inline std::optional<std::string> trace_folder_setting() {
  return environment_variable("RANKMESH_TRACE");
}

/// A rank's clocks, in nanoseconds.
struct ClockCard {
  std::string clock;  // the same for ranks whose steady clocks are one
  std::int64_t steady = 0;
  std::int64_t calendar = 0;
  std::int64_t offset = 0;
  std::int64_t uncertainty = 0;
};

inline std::int64_t steady_nanoseconds() noexcept {
  return EventTime::clock::now().time_since_epoch().count();
}

[[gnu::cold]] inline ClockCard read_clocks() {
  struct stat time_namespace{};
  ::stat("/proc/thread-self/ns/time", &time_namespace);
  return {concat(read_kernel_file("/proc/sys/kernel/random/boot_id"), time_namespace.st_ino), steady_nanoseconds(),
          std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()};
}

inline int first_rank_on_clock(const std::vector<ClockCard>& cards, int rank) {
  const std::string& clock = cards[static_cast<std::size_t>(rank)].clock;
  return static_cast<int>(std::ranges::find(cards, clock, &ClockCard::clock) - cards.begin());
}

/// Like "20250131T120000.123456Z".
[[gnu::cold]] inline std::string job_name(std::int64_t calendar_nanoseconds) {
  constexpr std::int64_t million = 1'000'000;
  const std::int64_t microseconds = calendar_nanoseconds / 1000;
  const time_t seconds = microseconds / million;
  tm fields{};
  std::array<char, 32> text{};
  ::strftime(text.data(), text.size(), "%Y%m%dT%H%M%S", ::gmtime_r(&seconds, &fields));
  return concat(text.data(), ".", concat(million + microseconds % million).substr(1), "Z");
}

/// "mpi" for `rankmesh::MpiTransport`, and likewise for a user's own class.
[[gnu::cold]] inline std::string transport_label(const std::type_info& type) {
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> full(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr));
  std::string_view name = full != nullptr ? full.get() : type.name();
  name = name.substr(0, name.find('<'));
  name.remove_prefix(name.rfind(':') + 1);
  std::string label(name.substr(0, name.find("Transport", 1)));
  for (char& letter : label) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return label;
}

[[gnu::cold]] inline void open_trace(Engine& engine, const TraceFolder& folder, const ClockCard& first,
                                     const ClockCard& own) {
  AnyTransport& transport = engine.transport();
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  TraceHeader header{.job = job_name(first.calendar),
                     .host = host.data(),
                     .rank = transport.rank(),
                     .transports = {},
                     .origin = EventTime(std::chrono::nanoseconds(first.steady - own.offset)),
                     .clock_offset = own.offset,
                     .clock_uncertainty = own.uncertainty};
  const std::string label = transport_label(transport.target_type());
  for (int peer = 0; peer < transport.size(); ++peer) {
    header.transports.push_back(peer == header.rank ? "self" : transport.window(peer).empty() ? label : "shm");
  }
  const int rank = header.rank;
  auto recorder = Recorder::start(folder.create_trace(rank), folder.path_of(rank), std::move(header));
  engine.events().attach(std::move(recorder), engine.calls(), transport.size());
  engine.loop().long_waits().trace().attach(engine.events());
}

inline constexpr int clock_round_trips = 24;

/// Rank 0's answer was true at some moment of the round trip, so the quickest trip gives the offset to within half its
/// length.
inline asio::awaitable<void> measure_clock_offset(GroupPtr lobby, ClockCard& mine) {
  mine.uncertainty = std::numeric_limits<std::int64_t>::max();
  for (int trip = 0; trip < clock_round_trips; ++trip) {
    const std::int64_t asked = steady_nanoseconds();
    co_await send_value<std::int64_t>({}, lobby, 0, asked, {});
    const std::int64_t answer = co_await receive_value<std::int64_t>({}, lobby, 0, {});
    if (const std::int64_t half_trip = (steady_nanoseconds() - asked + 1) / 2; half_trip < mine.uncertainty) {
      mine.uncertainty = half_trip;
      mine.offset = answer - (asked + half_trip);
    }
  }
}

/// Every rank of `lobby` calls it if any is to record. Only the first rank on each clock measures it against rank 0's,
/// so that the ranks of one host agree exactly.
inline asio::awaitable<void> start_tracing(GroupPtr lobby) {
  ClockCard mine = read_clocks();
  std::vector<ClockCard> cards = co_await allgather_value<const ClockCard&>({}, lobby, mine, CallKind::connect);
  const int leader = first_rank_on_clock(cards, lobby->rank);
  for (int asker = 1; lobby->rank == 0 && asker < lobby->size; ++asker) {
    const int trips = first_rank_on_clock(cards, asker) == asker ? clock_round_trips : 0;
    for (int trip = 0; trip < trips; ++trip) {
      co_await receive_value<std::int64_t>({}, lobby, asker, {});
      co_await send_value<std::int64_t>({}, lobby, asker, steady_nanoseconds(), {});
    }
  }
  if (lobby->rank == leader && leader != 0) {
    co_await measure_clock_offset(lobby, mine);
  }

  std::optional<TraceFolder> folder;
  if (const std::optional<std::string> path = trace_folder_setting()) {
    folder.emplace(*path, job_name(cards.front().calendar));
    if (lobby->rank == leader) {
      folder->set_earlier_traces_aside();
    }
  }
  cards = co_await allgather_value<const ClockCard&>({}, lobby, mine, CallKind::connect);
  if (folder) {
    open_trace(Engine::of(*lobby->mesh), *folder, cards.front(), cards[static_cast<std::size_t>(leader)]);
  }
}

}  // namespace rankmesh::detail
