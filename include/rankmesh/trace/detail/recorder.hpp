// Records one rank's events in bounded memory.
//
// The rank only copies each event into a batch. A thread of the recorder's own formats and writes the batch when it is
// full, and ten times a second, so a rank that computes or hangs is still sampled and flushed. If the disk falls behind
// by a whole batch the rank waits for it: no event is dropped.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/trace/detail/site_texts.hpp>
#include <rankmesh/trace/detail/trace_file.hpp>
#include <rankmesh/trace/detail/usage.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class Recorder final : public EventSink {
 public:
  static constexpr std::size_t longest_name = kibibyte;

  /// The recorder also hears PerfTimer and the marks. It finishes the trace when the result's last copy goes.
  [[gnu::cold]] static std::shared_ptr<EventSink> start(Descriptor file, std::string path, TraceHeader header) {
    const auto recorder = std::make_shared<Recorder>(std::move(file), std::move(path), std::move(header));
    std::shared_ptr<EventSink> handle(recorder.get(), [recorder](EventSink* /*sink*/) { recorder->finish(); });
    Audience::subscribe(recorder, true);
    return handle;
  }

  Recorder(Descriptor file, std::string path, TraceHeader header)
      : rank_(header.rank), file_(std::move(file), std::move(path), std::move(header)) {
    writer_ = start_without_signals(&Recorder::run_writer, this, "RANKMESH_TRACE");
  }

  void record(const Event& event, std::string_view name) noexcept override {
    std::unique_lock lock(mutex_);
    while (filling_.is_full() && !stopped_) [[unlikely]] {
      changed_.notify_all();
      changed_.wait(lock);
    }
    if (stopped_) {
      return;
    }
    name = name.substr(0, longest_name);
    filling_.entries.push_back(
        {event, sites_.argument_for(event.site), static_cast<std::uint32_t>(name.size()), thread_number()});
    filling_.names.append(name);
    if (filling_.entries.size() == Batch::most_entries / 2) {
      lock.unlock();
      changed_.notify_all();
    }
  }

 private:
  static constexpr auto flush_interval = std::chrono::milliseconds(100);

  struct Entry {
    Event event;
    const std::string* site;
    std::uint32_t name_size;
    std::uint32_t thread;
  };

  /// Never allocates once it is made.
  struct Batch {
    static constexpr std::size_t most_entries = 16 * kibibyte;
    static constexpr std::size_t most_name_bytes = 512 * kibibyte;

    Batch() {
      entries.reserve(most_entries);
      names.reserve(most_name_bytes + longest_name);
    }

    bool is_full() const noexcept { return entries.size() == most_entries || names.size() >= most_name_bytes; }
    bool is_worth_writing() const noexcept { return entries.size() >= most_entries / 2 || is_full(); }

    std::vector<Entry> entries;
    std::string names;
  };

  static std::uint32_t thread_number() noexcept {
    static constinit std::atomic<std::uint32_t> threads{0};
    static constinit thread_local std::uint32_t counted = 0;
    counted = counted != 0 ? counted : ++threads;
    return counted - 1;
  }

  static void* run_writer(void* self) noexcept {
    auto& recorder = *static_cast<Recorder*>(self);
    const LogRankScope log_rank(recorder.rank_);
    const LibraryThreads::Membership membership;
    try {
      recorder.write_until_stopped();
    } catch (const std::exception& error) {
      recorder.stop();
      log_message(LogLevel::warning, concat(error.what(), "; the job goes on, and the trace ends here"));
    }
    return nullptr;
  }

  void write_until_stopped() {
    EventTime next_sample = EventTime::clock::now() + flush_interval;
    for (bool last = false; !last;) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait_until(lock, next_sample, [&] { return stopped_ || filling_.is_worth_writing(); });
        std::swap(filling_, writing_);
        last = stopped_;
      }
      changed_.notify_all();
      write_batch();
      if (const EventTime now = EventTime::clock::now(); now >= next_sample || last) {
        file_.add(sampler_.sample());
        next_sample = now + flush_interval;
      }
      if (last) {
        file_.add_end();
      }
      file_.flush();
    }
  }

  void write_batch() {
    std::string_view names = writing_.names;
    for (const Entry& entry : writing_.entries) {
      file_.add(entry.event, names.substr(0, entry.name_size), entry.site != nullptr ? *entry.site : std::string_view(),
                entry.thread);
      names.remove_prefix(entry.name_size);
    }
    writing_.entries.clear();
    writing_.names.clear();
  }

  void stop() noexcept {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  /// In a process that the rank has forked there is no writer, and the trace is the parent's.
  void finish() noexcept {
    if (::getpid() == process_) {
      Audience::unsubscribe(*this);
      stop();
      ::pthread_join(writer_, nullptr);
      file_.close();
    }
  }

  int rank_;
  pid_t process_ = ::getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  Batch filling_;
  SiteTexts sites_;
  bool stopped_ = false;
  // The rest is the writer's, on cache lines of its own.
  alignas(cache_line) Batch writing_;
  TraceFile file_;
  UsageSampler sampler_;
  pthread_t writer_{};
};

}  // namespace rankmesh::detail
