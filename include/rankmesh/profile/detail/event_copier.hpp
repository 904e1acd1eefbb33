// Copies the events of each rank's trace into a merged one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/read/load.hpp>
#include <rankmesh/trace/detail/json_text.hpp>

namespace rankmesh::detail::profiling {

/// Copies the events of one trace after another. Processes and flows get new numbers, since each rank has its own.
class EventCopier final : public ScalarsAsText {
 public:
  explicit EventCopier(OutputFile& output) noexcept : output_(output) {}

  void copy(const RankTrace& trace) {
    trace_ = &trace;
    processes_.clear();
    for (const Cycle& cycle : trace.cycles) {
      depth_ = 0;
      shift_ = cycle.shift;
      flows_.clear();
      InputFile file(cycle.path, cycle.has_bad_strings);
      // It has been read once, so all that can stop this is the cut in a killed rank's trace.
      stream_json(file, *this);
    }
    for (const auto& [original, number] : processes_) {
      name_process(original, number);
    }
  }

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == event_depth && in_events_) {
      text_.shorten_to(0);
      needs_comma_ = false;
      is_metadata_ = false;
      names_process_ = false;
    }
    return open("{");
  }

  bool end_object() override {
    close("}");
    if (depth_-- == event_depth && in_events_ && !(is_metadata_ && names_process_)) {
      emit();
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    ++depth_;
    return open("[");
  }

  bool end_array() override {
    close("]");
    --depth_;
    return true;
  }

  bool key(std::string& name) override {
    in_events_ = depth_ == 1 ? name == "traceEvents" : in_events_;
    if (is_copying()) {
      separate().string(name).raw(":");
      needs_comma_ = false;
      member_ = depth_ == event_depth ? name : "";
    }
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int event_depth = 3;

  bool is_copying() const noexcept { return in_events_ && depth_ >= event_depth; }

  JsonText& separate() { return text_.raw(std::exchange(needs_comma_, true) ? "," : ""); }

  bool open(std::string_view bracket) {
    if (is_copying()) {
      separate().raw(bracket);
      needs_comma_ = false;
      member_.clear();
    }
    return true;
  }

  void close(std::string_view bracket) {
    if (is_copying()) {
      text_.raw(bracket);
      needs_comma_ = true;
    }
  }

  bool take(std::string_view text, Kind kind) override {
    if (!is_copying()) {
      return true;
    }
    const std::optional<Nanos> time = member_ == "ts" && shift_ != 0 ? parse_microseconds(text) : std::nullopt;
    if (time) {
      separate().microseconds(*time + shift_);
    } else if (member_ == "pid" || member_ == "id") {
      separate().integer(member_ == "pid" ? renumber(processes_, last_process_, text)
                                          : renumber(flows_, last_flow_, text));
    } else {
      kind == Kind::string ? separate().string(text) : separate().raw(text);
    }
    is_metadata_ = member_ == "ph" ? text == "M" : is_metadata_;
    names_process_ = member_ == "name" ? text == "process_name" || text == "process_sort_index" : names_process_;
    return true;
  }

  static std::uint64_t renumber(std::map<std::string, std::uint64_t>& numbers, std::uint64_t& last,
                                std::string_view original) {
    const auto [entry, is_new] = numbers.emplace(original, last + 1);
    last += is_new ? 1 : 0;
    return entry->second;
  }

  void name_process(const std::string& original, std::uint64_t number) {
    const std::string name = concat("rank ", trace_->rank, processes_.size() > 1 ? concat(" (", original, ")") : "");
    text_.shorten_to(0);
    text_.raw(R"({"ph":"M","name":"process_name","pid":)").integer(number).raw(R"(,"args":{"name":)").string(name);
    text_.raw("}},\n").raw(R"({"ph":"M","name":"process_sort_index","pid":)").integer(number);
    text_.raw(R"(,"args":{"sort_index":)").integer(number).raw("}}");
    emit();
  }

  void emit() {
    output_.write(std::exchange(any_emitted_, true) ? ",\n" : "\n");
    output_.write(text_.view());
  }

  OutputFile& output_;
  const RankTrace* trace_ = nullptr;
  Nanos shift_ = 0;
  std::map<std::string, std::uint64_t> processes_;
  std::map<std::string, std::uint64_t> flows_;
  std::uint64_t last_process_ = 0;
  std::uint64_t last_flow_ = 0;
  JsonText text_;       // of the event being copied
  std::string member_;  // of that event, whose value comes next
  int depth_ = 0;
  bool in_events_ = false;
  bool needs_comma_ = false;
  bool is_metadata_ = false;
  bool names_process_ = false;  // which the copier does afresh
  bool any_emitted_ = false;
};

}  // namespace rankmesh::detail::profiling
