// All that a launcher in a process of its own, such as the `rankmesh` command, takes from the library's insides.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/blame.hpp>
#include <rankmesh/launch/detail/environment/interfaces.hpp>
#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/launch/detail/tolerance.hpp>
#include <rankmesh/launch/job_config.hpp>
#include <rankmesh/mesh/detail/hangs/status_page.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail::launching {

// Settings, and the text of messages.
using detail::concat;
using detail::environment_variable;
using detail::kibibyte;
using detail::mebibyte;
using detail::parse_time_limit;
using detail::throw_bad_setting;

// Processes, descriptors and deadlines.
using detail::ChildProcess;
using detail::Clock;
using detail::deadline_after;
using detail::Descriptor;
using detail::ExitStatus;
using detail::make_room_for_descriptors;
using detail::poll_until;
using detail::retry_interrupted;
using detail::throw_system_error;

// Whom to blame.
using detail::Blame;
using detail::describe_abort;
using detail::JobAbort;
using detail::stop_time_after_abort;
using detail::Suspect;
using detail::Tolerance;

// What a rank is doing.
using detail::list_ranks;
using detail::RankStatus;

// What this host has.
using detail::interface_addresses;
using detail::transport_names;

/// Text that nobody can guess, for `RANKMESH_JOB` and `RANKMESH_TOKEN`.
RANKMESH_DECL std::string make_secret();

struct MasterAddress {
  std::string host;
  std::optional<int> port;
};

/// Reads it as a rank reads `MASTER_ADDR`. `name` is for the error.
RANKMESH_DECL MasterAddress parse_master_address(std::string_view name, std::string_view text);

/// The launcher that a rank would recognize in this environment.
RANKMESH_DECL std::string_view launcher_name();

/// How a rank would join its job.
struct JobSummary {
  std::string transport;
  std::string rendezvous;
  bool has_token = false;
};

RANKMESH_DECL JobSummary summarize(const JobConfig& config);

/// Comes to the rendezvous as the rank that this environment describes, only to call start-up off. The ranks that wait
/// there get `peer_lost`, with the reason. Blocks until they have all come.
RANKMESH_DECL void call_off_start_up(const std::string& reason);

/// Receives what the ranks report whose `RANKMESH_JOB` is `job`.
class ReportInbox {
 public:
  RANKMESH_DECL explicit ReportInbox(std::string job);

  /// Readable when there is a report.
  int descriptor() const noexcept { return socket_.get(); }

  /// Passes on each report that has come, without blocking. A suspect's account is " after it threw: " and the text.
  RANKMESH_DECL void deliver_to(Blame& blame);

  /// How many jobs the rank has begun to join, and the most that any has.
  int joins_of(int rank) const { return joins_.contains(rank) ? joins_.at(rank) : 0; }
  int most_joins() const noexcept { return most_joins_; }

  /// For a rank in whose name start-up is being called off: counts it as joining, and drops its reports.
  void excuse(int rank) {
    joins_[rank] = most_joins_;
    excused_.insert(rank);
  }

 private:
  RANKMESH_DECL void deliver(ConstBytes datagram, Blame& blame);

  std::string job_;
  Descriptor socket_;
  std::map<int, int> joins_;
  int most_joins_ = 0;
  std::set<int> excused_;
};

}  // namespace rankmesh::detail::launching

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/launcher.ipp>
#endif
