// Starts the suites' jobs with run_on_local_network, in the way that RANKMESH_TEST_VARIANT names.
#include "support/choppy_transport.hpp"
#include "support/crowding.hpp"
#include "support/hosts.hpp"
#include "support/job.hpp"

namespace {

std::string variant_name() {
  return rm::detail::environment_variable("RANKMESH_TEST_VARIANT").value_or("shm");
}

rm::LocalOptions options_for(int ranks, const rm::MeshOptions& mesh) {
  const std::string variant = variant_name();
  rm::LocalOptions options{.mesh = mesh};
  if (variant == "shm" || variant == "tcp" || variant == "ucx" || variant == "tls") {
    options.transport = variant;
  } else if (variant == "uncrowded") {
    options.transport = "shm";
  } else if (variant == "threads") {
    options.transport = "shm";
    options.threads = true;
  } else if (variant == "mixed") {
    for (int rank = 0; rank < ranks; ++rank) {
      options.rank_options.push_back({{"shared_memory", rank % 3 == 1 ? "off" : "on"}, {"ring_bytes", "16KiB"}});
    }
  } else if (variant == "two_hosts") {
    std::vector<int> hosts(at(ranks));
    for (int rank = 0; rank < ranks; ++rank) {
      hosts[at(rank)] = ranks == 7 ? rank % 2 : 2 * rank / ranks;  // one job has its hosts' ranks interleaved
    }
    options.transport = on_hosts(hosts).transport;
  } else if (variant == "custom" || variant == "polled") {
    options.transport = [polled = variant == "polled"](rm::Bootstrap& bootstrap) {
      return ChoppyTransport(bootstrap, polled);
    };
  } else {
    fail_check(concat("RANKMESH_TEST_VARIANT is \"", variant, "\"; see tests/CMakeLists.txt for the variants"));
  }
  return options;
}

template <class Worker>
void run_variant(int ranks, const Worker& worker, const rm::MeshOptions& options) {
  expect(ranks <= most_ranks, "every launcher can start this many ranks");
  const auto prepared = [&worker, uncrowded = variant_name() == "uncrowded"](Communicator& comm) {
    if (uncrowded) {
      set_crowding(comm, false);
    }
    return worker(comm);
  };
  rm::run_on_local_network(ranks, prepared, options_for(ranks, options));
}

}  // namespace

void run_job(int ranks, const CoroutineWorker& worker, const rm::MeshOptions& options) {
  run_variant(ranks, worker, options);
}

void run_plain_job(int ranks, const PlainWorker& worker, const rm::MeshOptions& options) {
  run_variant(ranks, worker, options);
}
