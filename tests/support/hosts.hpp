// Spreads a local job over the two hosts that the script launch/two_hosts makes of network namespaces.
#pragma once

#include <fcntl.h>
#include <sched.h>

#include <string>
#include <vector>

#include "support/job.hpp"

/// Each rank moves into its host's namespace before its transport is made.
inline rm::LocalOptions on_hosts(const std::vector<int>& host_of_rank, const std::string& transport = "auto") {
  const auto factory = [=](rm::Bootstrap& bootstrap) {
    const int host = host_of_rank[static_cast<std::size_t>(bootstrap.rank)];
    const auto path = rm::detail::environment_variable(concat("RANKMESH_TEST_HOST_", host).c_str());
    const rm::detail::Descriptor network(::open(path.value_or("").c_str(), O_RDONLY | O_CLOEXEC), "open a namespace");
    expect(::setns(network.get(), CLONE_NEWNET) == 0, "the rank enters its host");
    bootstrap.address = concat("10.77.0.", host + 1);
    return rm::TransportChoice(transport).factory()(bootstrap);
  };
  return {.transport = factory};
}
