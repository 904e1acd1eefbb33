// The messages between a farm's root and its other ranks.
//
// Each rank sends READY when it enters a call. The root sends START, with tasks, to every rank of a group, and each
// answers DONE. At the end the root sends EXIT to all, with the verdict, and then the results if they are wanted. These
// travel in a lane of their own, with the number of the call for a tag.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/collective/detail/window/area.hpp>
#include <rankmesh/farm/outcome.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/tagged_enum.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>

namespace rankmesh::detail {

using FarmTag = TaggedEnum<"READY", "START", "DONE", "EXIT">;

using FarmForm = TaggedEnum<"map", "try_map", "stream", "iterate">;

/// What all ranks of one call must agree on.
struct FarmTerms {
  FarmForm form;
  std::uint64_t task_type = 0;
  std::uint64_t result_type = 0;
  int cpus_per_task = 1;
  bool use_all_cpus = false;
  std::string name{};

  bool operator==(const FarmTerms&) const = default;
};

/// Where one member of a task's group takes its messages, and posts for its collectives. For a group of one, the
/// area is that of its `TaskMark`.
struct GroupPlace {
  std::uint32_t context = 0;
  AreaId area{};
};

/// Follows READY, before the terms, and DONE, before an entry for each attempt.
struct ReportHead {
  std::int64_t nanoseconds = 0;  // that the attempts took
  GroupPlace next_place{};       // for the group's next attempt
  std::uint32_t leaving = 0;     // the rank takes no more part in this call
};

/// Follows START, before an entry for each task.
struct OrderHead {
  int attempt = 1;
  std::vector<GroupPlace> places;  // of the members; empty for a group of one
};

/// An error that ends a call before its tasks are over.
struct Breakdown {
  Errc code;
  int peer;
  std::string text;
};

/// Follows EXIT.
struct FarmVerdict {
  FarmTerms terms;
  std::optional<Breakdown> breakdown;
  std::uint64_t task_count = 0;
  std::vector<TaskFailure> failures;  // by index
  bool results_follow = false;        // as an entry for each, in the order in which they came
};

enum class AttemptStatus : std::uint8_t {
  succeeded,  ///< the bytes are the result, from the group's first rank
  threw,      ///< the bytes are the message
  echo,       ///< it threw because of another member's failure
  left,       ///< the program left its loop in this task
};

/// Bytes under a label, which is a task's index or an attempt's status.
struct FarmEntry {
  std::uint64_t label = 0;
  ConstBytes bytes;

  static FarmEntry read(ByteReader& in) {
    const auto label = decode<std::uint64_t>(in);
    return {label, in.take(decode<std::uint64_t>(in))};
  }

  /// Appends an entry whose bytes are whatever `fill()` appends. If that throws, `out` is left as it was.
  template <std::invocable Fill>
  static void write(ByteBuffer& out, std::uint64_t label, Fill fill) {
    const std::size_t start = out.size();
    const std::size_t body = out.resize(start + 2 * sizeof(std::uint64_t)).size();
    try {
      fill();
    } catch (...) {
      out.resize(start);
      throw;
    }
    const std::array<std::uint64_t, 2> head{label, out.size() - body};
    copy_bytes(out.bytes().data() + start, bytes_of(head));
  }

  void write(ByteBuffer& out) const {
    write(out, label, [&] { out.append(bytes); });
  }
};

}  // namespace rankmesh::detail
