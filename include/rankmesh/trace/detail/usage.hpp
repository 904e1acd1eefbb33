// Samples how much of the processors and the memory this process and its host use.
#pragma once

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

/// The percentages cover the time since the sample before. What the kernel does not tell is left empty.
struct UsageSample {
  EventTime time;
  double process_cpu = 0;              // percent of one core
  std::optional<double> system_cpu;    // percent of all cores
  std::optional<double> without_core;  // percent of the time in which the rank's thread was ready to run
  std::optional<std::uint64_t> process_memory;
  std::optional<std::uint64_t> system_memory;
  std::optional<std::uint64_t> total_memory;
};

/// To be made on the rank's thread.
class UsageSampler {
 public:
  UsageSample sample() {
    constexpr double percent = 100;
    const Counters now = Counters::read(scheduling_);
    UsageSample usage;
    usage.time = now.time;
    if (now.time > last_.time) {
      usage.process_cpu = percent * (now.process_time - last_.process_time) / (now.time - last_.time);
    }
    if (now.time > last_.time && now.queued && last_.queued) {
      usage.without_core = percent * (*now.queued - *last_.queued) / (now.time - last_.time);
    }
    if (now.all_ticks > last_.all_ticks && now.busy_ticks >= last_.busy_ticks) {
      usage.system_cpu = percent * static_cast<double>(now.busy_ticks - last_.busy_ticks) /
                         static_cast<double>(now.all_ticks - last_.all_ticks);
    }
    last_ = now;

    const std::string memory = read_kernel_file("/proc/meminfo");
    const std::optional<std::uint64_t> available = size_after(memory, "MemAvailable:");
    usage.total_memory = size_after(memory, "MemTotal:");
    if (usage.total_memory && available) {
      usage.system_memory = *usage.total_memory - *available;
    }
    usage.process_memory = size_after(read_kernel_file("/proc/self/status"), "VmRSS:");
    return usage;
  }

 private:
  struct Counters {
    static Counters read(const Descriptor& scheduling) {
      // The first line of /proc/stat: user, nice, system, idle, iowait, irq, softirq, steal.
      constexpr int columns = 8;
      constexpr int idle_column = 3;
      constexpr int iowait_column = 4;
      Counters counters;
      timespec used{};
      ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
      counters.time = EventTime::clock::now();
      counters.process_time = std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
      std::string text = read_kernel_file("/proc/stat");
      if (text.starts_with("cpu ")) {
        char* cursor = text.data() + text.find(' ');
        for (int column = 0; column < columns; ++column) {
          const std::uint64_t ticks = std::strtoull(cursor, &cursor, 10);
          counters.all_ticks += ticks;
          counters.busy_ticks += column == idle_column || column == iowait_column ? 0 : ticks;
        }
      }
      // The nanoseconds on a core, and those in the queue for one.
      if (KernelText times{}; ::pread(scheduling.get(), times.data(), times.size() - 1, 0) > 0) {
        char* cursor = times.data();
        std::strtoll(cursor, &cursor, 10);
        counters.queued = std::chrono::nanoseconds(std::strtoll(cursor, nullptr, 10));
      }
      return counters;
    }

    EventTime time;
    std::chrono::duration<double> process_time{};
    std::optional<std::chrono::duration<double>> queued;
    std::uint64_t busy_ticks = 0;
    std::uint64_t all_ticks = 0;
  };

  /// In bytes, from a line such as "VmRSS:   1234 kB".
  static std::optional<std::uint64_t> size_after(const std::string& text, std::string_view label) {
    const std::size_t found = text.find(label);
    if (found == std::string::npos) {
      return std::nullopt;
    }
    return std::strtoull(text.c_str() + found + label.size(), nullptr, 10) * kibibyte;
  }

  Descriptor scheduling_{::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)};
  Counters last_ = Counters::read(scheduling_);
};

}  // namespace rankmesh::detail
