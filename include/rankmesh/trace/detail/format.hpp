// Turns events into the text of a trace. docs/reference/trace-format.md describes it, and stored traces depend on every
// name here.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/trace/detail/json_text.hpp>
#include <rankmesh/trace/detail/usage.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

inline constexpr int trace_version = 1;

/// What a trace says of its rank.
struct TraceHeader {
  std::string job;
  std::string host;
  int rank = 0;
  std::vector<std::string> transports;  // to each rank of the job
  EventTime origin;                     // the job's time zero, on this rank's clock
  std::int64_t clock_offset = 0;        // rank 0's clock less this one, in nanoseconds
  std::int64_t clock_uncertainty = 0;
};

class TraceFormatter {
 public:
  /// Closes the text, after any event.
  static constexpr std::string_view trailer = "\n]}\n";

  TraceFormatter(TraceHeader header, JsonText& text)
      : header_(std::move(header)), text_(text), process_(concat(R"(,"pid":)", header_.rank)) {}

  [[gnu::cold]] void begin() {
    for (const std::string& transport : header_.transports) {
      JsonText peer;
      peer.raw(R"(,"peer":)").integer(peers_.size()).raw(R"(,"transport":)").string(transport);
      peers_.emplace_back(peer.view());
    }
    text_.raw(R"({"rankmesh":{"version":)").integer(trace_version).raw(R"(,"job":)").string(header_.job);
    text_.raw(R"(,"rank":)").integer(header_.rank).raw(R"(,"size":)").integer(header_.transports.size());
    text_.raw(R"(,"host":)").string(header_.host).raw(R"(,"clock_offset_ns":)").integer(header_.clock_offset);
    text_.raw(R"(,"clock_uncertainty_ns":)").integer(header_.clock_uncertainty).raw("},\n\"traceEvents\":[\n");
    text_.raw(R"({"ph":"M","name":"process_name")").raw(process_);
    text_.raw(R"(,"args":{"name":"rank )").integer(header_.rank).raw("\"}}");
    instant("start", started_);
  }

  void end() { instant("end", EventTime::clock::now()); }

  /// `site` is empty, or one of the `SiteTexts`. `thread` numbers the process's threads from 0.
  void add(const Event& event, std::string_view name, std::string_view site, std::uint32_t thread) {
    start_ = std::max(event.start, started_);
    end_ = std::max(event.end, start_);
    name_ = name;
    site_ = site;
    thread_ = thread;
    std::visit([this](const auto& details) { write(details); }, event.details);
  }

  [[gnu::cold]] void add(const UsageSample& usage) {
    const auto rounded = [](double percent) { return std::round(percent * 10) / 10; };
    open_point("C", "rank", "cpu", usage.time).raw(R"(,"args":{"process_pct":)").real(rounded(usage.process_cpu));
    if (usage.system_cpu) {
      text_.raw(R"(,"system_pct":)").real(rounded(*usage.system_cpu));
    }
    if (usage.without_core) {
      text_.raw(R"(,"no_core_pct":)").real(rounded(*usage.without_core));
    }
    text_.raw("}}");
    if (usage.process_memory && usage.system_memory) {
      open_point("C", "rank", "memory", usage.time).raw(R"(,"args":{"process_bytes":)").integer(*usage.process_memory);
      text_.raw(R"(,"system_bytes":)").integer(*usage.system_memory);
      text_.raw(R"(,"total_bytes":)").integer(*usage.total_memory).raw("}}");
    }
  }

 private:
  /// Viewers need the events of one track to nest, so operations in flight together go on tracks of their own.
  struct Tracks {
    std::string_view label;
    std::size_t first_id;
    std::vector<EventTime> busy_until{};
  };

  static constexpr std::size_t track_families = 3;

  void write(const MarkEvent& mark) {
    static constexpr auto names =
        std::to_array<std::string_view>({"", "step", "forward", "backward", "data_loading", "parallel_mode", "wait"});
    static constexpr auto amounts = std::to_array<std::string_view>({"flops", "model", "", "", "queue_size", "", ""});
    const auto index = static_cast<std::size_t>(mark.kind);
    const bool is_region = mark.kind == MarkKind::region;
    open_span(thread_track());
    (is_region ? text_.raw(R"(,"cat":"region","name":)") : text_.raw(R"(,"cat":"mark","name":)"))
        .string(is_region ? name_ : names[index]);
    if (mark.kind == MarkKind::parallel_mode) {
      text_.raw(R"(,"args":{"mode":)").string(name_).raw("}");
    } else if (!amounts[index].empty() && mark.amount >= 0 && std::isfinite(mark.amount)) {
      text_.raw(R"(,"args":{")").raw(amounts[index]).raw("\":").real(mark.amount).raw("}");
    }
    text_.raw("}");
  }

  void write(const TaskEvent& task) {
    static constexpr auto outcomes = std::to_array<std::string_view>({"done", "failed", "cancelled"});
    open_span(thread_track()).raw(R"(,"cat":"task","name":"task")");
    text_.raw(R"(,"args":{"index":)").integer(task.index).raw(R"(,"attempt":)").integer(task.attempt);
    text_.raw(R"(,"outcome":")").raw(outcomes[static_cast<std::size_t>(task.outcome)]).raw("\"}}");
  }

  void write(const MessageEvent& message) {
    static constexpr auto tag_keys =
        std::to_array<std::string_view>({",\"tag\":", ",\"sequence\":", ",\"farm_call\":"});
    open_span(free_track(messages_)).raw(R"(,"cat":"message","name":)").raw(message.sending ? "\"send\"" : "\"recv\"");
    text_.raw(R"(,"args":{"group":)").integer(message.group);
    text_.raw(tag_keys[static_cast<std::size_t>(message.use)]).integer(message.tag);
    if (message.peer >= 0) {
      text_.raw(peers_[static_cast<std::size_t>(message.peer)]);
    }
    close_operation(message.bytes, message.background, !message.delivered);
  }

  void write(const CollectiveEvent& collective) {
    open_span(free_track(collectives_)).raw(R"(,"cat":"collective","name":)").string(name_);
    text_.raw(R"(,"args":{"group":)").integer(collective.group).raw(R"(,"sequence":)").integer(collective.sequence);
    text_.raw(R"(,"size":)").integer(collective.size);
    if (collective.peer >= 0) {
      text_.raw(R"(,"peer":)").integer(collective.peer);
    }
    close_operation(collective.bytes, collective.background, collective.failed);
  }

  void write(const WindowEvent& window) {
    open_span(free_track(messages_)).raw(R"(,"cat":"window","name":"read")");
    text_.raw(R"(,"args":{"group":)").integer(window.group).raw(R"(,"sequence":)").integer(window.sequence);
    text_.raw(R"(,"peer":)").integer(window.first_peer).raw(R"(,"last_peer":)").integer(window.last_peer);
    close_operation(window.bytes, false, false);
  }

  /// Viewers show a beginning that has no end as unfinished.
  [[gnu::cold]] void write(const WaitEvent& wait) {
    open_point(wait.is_over ? "e" : "b", "waiting", take_line(), start_).raw(R"(,"id":)").integer(wait.id);
    if (wait.is_over) {
      text_.raw("}");
      return;
    }
    const std::string_view ranks = take_line();
    if (wait.peer >= 0) {
      text_.raw(R"(,"args":{"peer":)").integer(wait.peer);
    } else {
      text_.raw(R"(,"args":{"any_of":)").string(ranks);
    }
    if (!name_.empty()) {
      text_.raw(R"(,"queued":)").string(name_);
    }
    if (wait.is_collective) {
      text_.raw(R"(,"collective":true)");
    }
    if (wait.may_end) {
      text_.raw(R"(,"may_end":true)");
    }
    close_arguments();
  }

  [[gnu::cold]] void write(const ErrorEvent& error) {
    open_point("i", "error", name_, start_).raw(R"(,"s":"t","args":{"code":)").string(code_name(error.code));
    if (error.peer >= 0) {
      text_.raw(R"(,"peer":)").integer(error.peer);
    }
    close_arguments();
  }

  [[gnu::cold]] void write(const FailureEvent& /*failure*/) {
    open_point("i", "rank", "failed", start_).raw(R"(,"s":"p","args":{"reason":)").string(name_).raw("}}");
  }

  static std::string_view code_name(Errc code) noexcept {
    switch (code) {
      case Errc::timeout:
        return "timeout";
      case Errc::deadlock:
        return "deadlock";
      case Errc::peer_lost:
        return "peer_lost";
      case Errc::closed:
        return "closed";
      case Errc::revoked:
        return "revoked";
      case Errc::cancelled:
        return "cancelled";
      case Errc::mismatch:
        return "mismatch";
      default:
        return "other";
    }
  }

  std::string_view take_line() noexcept {
    const std::string_view line = name_.substr(0, name_.find('\n'));
    name_.remove_prefix(std::min(name_.size(), line.size() + 1));
    return line;
  }

  JsonText& open_span(std::size_t track) {
    text_.raw(",\n{\"ph\":\"X\"").raw(process_);
    text_.raw(R"(,"tid":)").integer(track).raw(R"(,"ts":)").microseconds((start_ - header_.origin).count());
    return text_.raw(R"(,"dur":)").microseconds((end_ - start_).count());
  }

  void close_operation(std::uint64_t bytes, bool background, bool failed) {
    text_.raw(R"(,"bytes":)").integer(bytes);
    if (background) {
      text_.raw(R"(,"background":true)");
    }
    if (failed) {
      text_.raw(R"(,"failed":true)");
    }
    close_arguments();
  }

  void close_arguments() {
    if (!site_.empty()) {
      text_.raw(site_);
    }
    text_.raw("}}");
  }

  [[gnu::cold]] JsonText& open_point(std::string_view phase, std::string_view category, std::string_view name,
                                     EventTime time) {
    text_.raw(",\n{\"ph\":\"").raw(phase).raw(R"(","cat":")").raw(category);
    text_.raw(R"(","name":)").string(name).raw(process_);
    return text_.raw(R"(,"tid":1,"ts":)").microseconds((time - header_.origin).count());
  }

  void instant(std::string_view name, EventTime time) { open_point("i", "rank", name, time).raw(R"(,"s":"p"})"); }

  static std::size_t track_id(const Tracks& tracks, std::size_t index) noexcept {
    return tracks.first_id + index * track_families;
  }

  std::size_t thread_track() const noexcept { return 1 + thread_ * track_families; }

  /// Events come in the order of their ends, so a track is free if its last one ended before this one began.
  std::size_t free_track(Tracks& tracks) {
    std::size_t index = 0;
    while (index < tracks.busy_until.size() && tracks.busy_until[index] > start_) {
      ++index;
    }
    if (index == tracks.busy_until.size()) {
      add_track(tracks);
    }
    tracks.busy_until[index] = end_;
    return track_id(tracks, index);
  }

  [[gnu::cold]] void add_track(Tracks& tracks) {
    text_.raw(",\n{\"ph\":\"M\",\"name\":\"thread_name\"").raw(process_);
    text_.raw(R"(,"tid":)").integer(track_id(tracks, tracks.busy_until.size()));
    text_.raw(R"(,"args":{"name":)").string(tracks.label).raw("}}");
    tracks.busy_until.emplace_back();
  }

  TraceHeader header_;
  JsonText& text_;
  std::string process_;
  std::vector<std::string> peers_;  // the arguments that name each
  EventTime started_ = EventTime::clock::now();
  Tracks collectives_{"collectives", 2};
  Tracks messages_{"messages", 3};
  // The event being written.
  EventTime start_;
  EventTime end_;
  std::string_view name_;
  std::string_view site_;
  std::size_t thread_ = 0;
};

}  // namespace rankmesh::detail
