// The transport that the conformance kit examines, and the error that says which rule it broke.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::conformance {

/// The names that docs/reference/conformance.md explains.
namespace rules {
inline constexpr std::string_view identity = "identity";
inline constexpr std::string_view no_blocking = "no blocking";
inline constexpr std::string_view would_block = "would-block";
inline constexpr std::string_view order = "order";
inline constexpr std::string_view partial_writes = "partial writes";
inline constexpr std::string_view buffer_lifetime = "buffer lifetime";
inline constexpr std::string_view waking_for_reads = "waking for reads";
inline constexpr std::string_view waking_for_writes = "waking for writes";
inline constexpr std::string_view close = "close";
inline constexpr std::string_view death = "death";
inline constexpr std::string_view ready = "ready";
inline constexpr std::string_view window = "window";
inline constexpr std::string_view wake = "wake";
inline constexpr std::string_view bulk = "bulk";
inline constexpr std::string_view release = "release";
}  // namespace rules

class BrokenRule : public Error {
 public:
  BrokenRule(int rank, std::string_view rule, std::string_view evidence, int about = -1)
      : Error(Errc::protocol, concat("rank ", rank, ": the transport broke the rule \"", rule, "\": ", evidence),
              about) {}
};

/// Shows another thread which call a rank is inside.
class CallLog {
 public:
  class Entry {
   public:
    Entry(CallLog& log, const char* name) noexcept : log_(log) {
      ++log_.count_;
      log_.current_ = name;
    }
    Entry(const Entry&) = delete;
    ~Entry() { log_.current_ = nullptr; }

   private:
    CallLog& log_;
  };

  static constexpr const char* factory = "the factory";
  static constexpr const char* destructor = "the destructor";

  const char* current() const noexcept { return current_; }
  std::uint64_t count() const noexcept { return count_; }

 private:
  std::atomic<const char*> current_ = nullptr;
  std::atomic<std::uint64_t> count_ = 0;
};

/// What ranks that are threads know of each other. A rank that is a process has one to itself.
struct Watch {
  explicit Watch(int ranks) : calls(static_cast<std::size_t>(ranks)) {}

  CallLog& calls_of(int rank) noexcept { return calls[static_cast<std::size_t>(rank)]; }

  void throw_if_stopped() const {
    if (stopped) {
      throw Error(Errc::cancelled, "another rank has failed");
    }
  }

  std::vector<CallLog> calls;
  std::atomic<bool> stopped = false;
  std::atomic<bool> first_rank_gone = false;
};

class Subject {
 public:
  Subject(AnyTransport transport, CallLog& log)
      : rank_(transport.rank()), size_(transport.size()), transport_(std::move(transport)), log_(log) {
    for (int peer = 0; peer < size_; ++peer) {
      if (peer != rank_) {
        peers_.push_back(peer);
      }
    }
  }

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  const std::vector<int>& peers() const noexcept { return peers_; }
  bool moves_bulk() const noexcept { return transport_->moves_bulk(); }

  /// Makes one call on the transport, under the name by which it is reported if it never returns.
  template <class Member, class... Arguments>
  auto call(const char* name, Member member, Arguments&&... arguments) {
    const CallLog::Entry entry(log_, name);
    return (*transport_.*member)(std::forward<Arguments>(arguments)...);
  }

  void destroy() noexcept {
    const CallLog::Entry entry(log_, CallLog::destructor);
    transport_.reset();
  }

  /// The rule being tried, which takes the blame for whatever has no plainer cause.
  std::string_view rule() const noexcept { return rule_; }
  void set_rule(std::string_view rule) noexcept { rule_ = rule; }

  [[noreturn]] void fail(std::string_view rule, std::string_view evidence, int peer = -1) const {
    throw BrokenRule(rank_, rule, evidence, peer);
  }

 private:
  int rank_;
  int size_;
  std::vector<int> peers_;
  std::optional<AnyTransport> transport_;
  CallLog& log_;
  std::string_view rule_ = rules::order;
};

}  // namespace rankmesh::detail::conformance
