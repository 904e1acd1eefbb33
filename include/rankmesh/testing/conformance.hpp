// Checks a transport against the rules of its concepts, without the mesh. See docs/reference/conformance.md.
#pragma once

#include <chrono>
#include <utility>

#include <rankmesh/testing/detail/refinement_trials.hpp>
#include <rankmesh/testing/detail/stream_trials.hpp>
#include <rankmesh/testing/detail/thread_job.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {

/// A transport that is already connected uses only `patience`.
struct ConformanceOptions {
  int ranks = 3;
  /// How long a rank waits while nothing moves, before that counts as a broken rule.
  std::chrono::milliseconds patience = std::chrono::seconds(10);
  /// False for a transport whose peers cannot tell that it was destroyed without `close()`.
  bool reports_death = true;
  /// Given to every rank's factory.
  TransportOptions transport_options{};
};

namespace detail::conformance {

inline void try_all_but_death(Probe& probe) {
  try_reading_nothing(probe);
  try_streams(probe);
  try_full_links(probe);
  try_waking(probe);
  try_windows(probe);
  if (probe.subject.moves_bulk()) {
    try_bulk(probe);
    try_release(probe);
  }
  try_closing(probe);
}

inline void check_arguments(int ranks, std::chrono::milliseconds patience) {
  if (ranks < 2) {
    throw Error(Errc::invalid_argument, concat("check_transport: the check needs at least 2 ranks, not ", ranks));
  }
  if (patience.count() <= 0) {
    throw Error(Errc::invalid_argument, concat("check_transport: patience is ", patience, "; it must be positive"));
  }
}

}  // namespace detail::conformance

/// Connects ranks that are threads of this process, by a transport's name or factory, and tries every rule. Throws
/// `Errc::protocol`, naming the first rule that was broken, or whatever the factory threw.
inline void check_transport(const TransportChoice& transport, const ConformanceOptions& options = {}) {
  namespace kit = detail::conformance;
  kit::check_arguments(options.ranks, options.patience);
  const kit::JobSetup setup{transport.factory(), options.ranks, options.transport_options,
                            detail::to_time_limit(options.patience)};
  kit::ThreadJob::run(setup, kit::try_all_but_death);
  if (options.reports_death) {
    kit::ThreadJob::run(setup, kit::try_death);
  }
}

/// The same for a connected and unused transport, which it closes; every rank must call it. It tries every rule but
/// "death", and cannot interrupt a call that blocks. On a failure, a transport that has `abort` is aborted.
inline void check_transport(AnyTransport transport, const ConformanceOptions& options = {}) {
  namespace kit = detail::conformance;
  kit::check_arguments(transport.size(), options.patience);
  kit::Watch watch(1);
  kit::Probe probe(std::move(transport), watch, watch.calls_of(0), detail::to_time_limit(options.patience));
  try {
    if (probe.rank() < 0 || probe.rank() >= probe.size()) {
      probe.subject.fail(kit::rules::identity,
                         detail::concat("it claims to be rank ", probe.rank(), " of ", probe.size()));
    }
    probe.run(kit::try_all_but_death);
  } catch (const Error& error) {
    probe.subject.call("abort()", &AnyTransport::abort, error.what());
    throw;
  }
}

}  // namespace rankmesh
