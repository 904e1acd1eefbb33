// Reads the events of the PyTorch profiler's traces.
//
// They come in any order, so device work is tied to its launch only at the end. The launch tells which step the work
// belongs to and, for a collective's kernel, which annotation says what it moved.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>
#include <rankmesh/profile/detail/read/record.hpp>

namespace rankmesh::detail::profiling {

inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lowered;
}

/// `shape` is a list of extents with blanks between. `type` is a C++ or a PyTorch name.
inline std::uint64_t tensor_bytes(std::string_view shape, std::string_view type) {
  static const std::map<std::string_view, std::uint64_t> sizes{
      {"bool", 1},     {"byte", 1},      {"char", 1},          {"signed char", 1}, {"unsigned char", 1}, {"half", 2},
      {"short", 2},    {"short int", 2}, {"bfloat16", 2},      {"float", 4},       {"int", 4},           {"long", 8},
      {"long int", 8}, {"double", 8},    {"float8_e4m3fn", 1}, {"float8_e5m2", 1}};
  const auto size = sizes.find(lower_case(type.substr(type.rfind(':') + 1)));
  if (size == sizes.end() || shape.empty()) {
    return Exchange::unknown_bytes;
  }
  std::uint64_t bytes = size->second;
  for (std::size_t at = 0; at < shape.size();) {
    std::uint64_t extent = 0;
    const auto [rest, error] = std::from_chars(shape.data() + at, shape.data() + shape.size(), extent);
    if (error != std::errc() || __builtin_mul_overflow(bytes, extent, &bytes)) {
      return Exchange::unknown_bytes;
    }
    at = static_cast<std::size_t>(rest - shape.data()) + 1;
  }
  return bytes;
}

class PytorchReader {
 public:
  PytorchReader(RankTrace& trace, Names& names) noexcept : trace_(trace), names_(names) {}

  void take(const Record& event) {
    if (event.text(Field::of<"ph">) != "X") {
      return;
    }
    const std::optional<Interval> time = event.interval();
    // Older releases capitalize these, and call them otherwise.
    const std::string category = lower_case(event.text(Field::of<"cat">));
    if (!time) {
      ++timeless_;
    } else if (category == "kernel" || category == "mtia_ccp_events") {
      take_device_work(event, *time, Work::kernel);
    } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
      take_device_work(event, *time, Work::device_copy);
    } else if (category.ends_with("runtime") || category.ends_with("_driver")) {
      launches_.push_back({correlation_of(event), time->start, names_.intern(event.text(Field::of<"tid">))});
    } else if (category == "user_annotation" || category == "cpu_op" || category == "operator") {
      take_host_work(event, *time, category == "user_annotation");
    } else if (event.has(Field::of<"device">) && event.has(Field::of<"correlation">) && category != "cuda_sync") {
      unknown_work_ = category;
    }
  }

  /// Whether any event was one of PyTorch's.
  bool recognized() const noexcept { return trace_.life.exists(); }

  void finish(const Record& header) {
    constexpr int most_ranks = 1 << 24;
    constexpr Nanos latest_base = 4'000'000'000'000'000'000;
    trace_.rank = header_number(header, Field::of<"rank">, -1, most_ranks);
    trace_.job_size = header_number(header, Field::of<"world_size">, 0, most_ranks);
    trace_.base = header_number<Nanos>(header, Field::of<"baseTimeNanoseconds">, 0, latest_base);
    if (timeless_ > 0) {
      trace_.warnings.push_back(
          concat(trace_.path, ": left out ", timeless_, R"( events with no valid "ts" and "dur")"));
    }
    if (!unknown_work_.empty()) {
      trace_.warnings.push_back(
          concat(trace_.path, ": left out a device's events of the unknown category \"", unknown_work_, "\""));
    }
    std::ranges::sort(launches_, {}, &Launch::correlation);
    sort_by_start(trace_.steps);
    for (auto& [thread, calls] : device_calls_) {
      sort_by_start(calls);
    }
    for (const DeviceWork& work : device_work_) {
      tie_to_launch(work);
    }
    for (Exchange& exchange : trace_.exchanges) {
      if (const Step* step = exchange.on_host ? running_at(trace_.steps, exchange.start) : nullptr) {
        exchange.step_number = static_cast<int>(step->number);
      }
      if (const std::string& name = names_[exchange.name]; name.starts_with("send") || name.starts_with("recv")) {
        exchange.role = name.starts_with("send") ? Role::send : Role::receive;
      }
    }
  }

 private:
  struct Launch {
    std::int64_t correlation;
    Nanos time;
    NameId thread;
  };

  struct DeviceWork : Interval {
    std::int64_t correlation;
    Exchange* exchange;
  };

  static std::int64_t correlation_of(const Record& event) noexcept {
    return event.number<std::int64_t>(Field::of<"correlation">).value_or(-1);
  }

  /// `least` if it is absent.
  template <class Number>
  Number header_number(const Record& header, Field field, Number least, Number most) const {
    const std::optional<Number> value = header.has(field) ? header.number<Number>(field) : least;
    if (!value || *value < least || *value > most) {
      refuse(trace_.path, " is corrupt: its \"", field.name(), "\" is ", header.text(field));
    }
    return *value;
  }

  /// Like "ncclDevKernel_AllReduce(...)" or "void rcclGenericKernel<1>(...)".
  static bool is_collective_kernel(const Record& event) noexcept {
    constexpr std::string_view result = "void ";
    std::string_view name = event.text(Field::of<"name">);
    name.remove_prefix(name.starts_with(result) ? result.size() : 0);
    return name.starts_with("nccl") || name.starts_with("rccl") || name.starts_with("msccl") ||
           event.has(Field::of<"Collective name">);
  }

  void take_group(const Record& event, Exchange& exchange) {
    exchange.group = names_.intern(event.text(Field::of<"Process Group Name">));
    exchange.members = names_.intern(event.text(Field::of<"Process Group Ranks">));
  }

  void take_device_work(const Record& event, Interval time, Work work) {
    const std::string_view name = event.text(Field::of<"name">);
    const std::string_view device = event.text(Field::of<"device">);
    if (!device.empty() && std::ranges::find(trace_.devices, device) == trace_.devices.end()) {
      trace_.devices.emplace_back(device);
    }
    trace_.life.widen(time);
    trace_.on_device.widen(time);
    device_work_.push_back({time, correlation_of(event), nullptr});
    if (work != Work::kernel || !is_collective_kernel(event)) {
      trace_.spans.push_back({time, -1, names_.intern(name), work});
      return;
    }
    Exchange& exchange = trace_.exchanges.emplace_back(Exchange{time});
    device_work_.back().exchange = &exchange;
    const std::string_view collective = event.text(Field::of<"Collective name">);
    exchange.name = names_.intern(collective.empty() ? name.substr(0, name.find('(')) : collective);
    take_group(event, exchange);
    exchange.bytes = tensor_bytes(event.text(Field::of<"In msg nelems">), event.text(Field::of<"dtype">));
  }

  void take_host_work(const Record& event, Interval time, bool is_annotation) {
    constexpr std::string_view step_prefix = "ProfilerStep#";
    const std::string_view name = event.text(Field::of<"name">);
    const double flops = event.number<double>(Field::of<"flops">).value_or(-1);
    trace_.life.widen(time);
    if (name.starts_with(step_prefix)) {
      Step& step = trace_.steps.emplace_back(Step{time});
      std::from_chars(name.data() + step_prefix.size(), name.data() + name.size(), step.number);
    } else if (name.starts_with("nccl:") || name.starts_with("xccl:") || name.starts_with("gloo:")) {
      Exchange call{time};
      call.name = names_.intern(name.substr(name.find(':') + 1));
      call.bytes = tensor_bytes(event.text(Field::of<"Input Dims">), event.text(Field::of<"Input type">));
      if (name.starts_with("gloo:")) {
        take_group(event, call);
        call.group = call.group == Names::empty ? names_.intern(unnamed_host_group) : call.group;
        call.on_host = true;
        trace_.exchanges.push_back(call);
      } else {
        device_calls_[names_.intern(event.text(Field::of<"tid">))].push_back(call);
      }
    } else if (const Work work = work_called(name); is_annotation || flops > 0 || work == Work::loading) {
      trace_.spans.push_back({time, flops, names_.intern(name), work});
    }
  }

  /// Programs mark their passes as "forward" or "## forward ##".
  static Work work_called(std::string_view name) noexcept {
    if (name.starts_with("enumerate(DataLoader)")) {
      return Work::loading;
    }
    if (name == "forward" || name == "## forward ##") {
      return Work::forward;
    }
    return name == "backward" || name == "## backward ##" ? Work::backward : Work::region;
  }

  /// The last of `items` to start by `time`, if it had not ended by then.
  template <class Item>
  static Item* running_at(std::vector<Item>& items, Nanos time) noexcept {
    const auto next = std::ranges::upper_bound(items, time, {}, &Item::start);
    return next != items.begin() && time <= next[-1].end ? &next[-1] : nullptr;
  }

  void tie_to_launch(const DeviceWork& work) {
    const auto launch = std::ranges::lower_bound(launches_, work.correlation, {}, &Launch::correlation);
    const bool known = work.correlation >= 0 && launch != launches_.end() && launch->correlation == work.correlation;
    if (Step* step = running_at(trace_.steps, known ? launch->time : work.start)) {
      step->on_device.widen(work);
      if (work.exchange != nullptr) {
        work.exchange->step_number = static_cast<int>(step->number);
      }
    }
    if (work.exchange == nullptr || !known) {
      return;
    }
    if (const Exchange* call = running_at(device_calls_[launch->thread], launch->time)) {
      work.exchange->name = call->name;
      work.exchange->bytes = work.exchange->bytes == Exchange::unknown_bytes ? call->bytes : work.exchange->bytes;
    }
  }

  RankTrace& trace_;
  Names& names_;
  std::vector<Launch> launches_;
  std::deque<DeviceWork> device_work_;
  std::map<NameId, std::vector<Exchange>> device_calls_;  // of collectives, by thread
  std::string unknown_work_;
  std::size_t timeless_ = 0;
};

}  // namespace rankmesh::detail::profiling
