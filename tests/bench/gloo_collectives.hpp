// The collective cases that Gloo has.
#pragma once

#include <gloo/allgather.h>
#include <gloo/allgatherv.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/alltoallv.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/math.h>
#include <gloo/reduce.h>
#include <gloo/scatter.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "cases.hpp"

namespace bench::on_gloo {

using Context = std::shared_ptr<gloo::Context>;
using Combine = void (*)(void*, const void*, const void*, std::size_t);

/// For the collectives whose options take whole buffers, and perhaps a root and an operator.
template <class Options, class Function>
void call(Function function, const Context& context, Data& data, int iteration) {
  Options options(context);
  if (!data.is<"allreduce_in_place", "broadcast">()) {
    options.setInput(data.in.data(), data.in.size());
  }
  options.setOutput(data.out.data(), data.out.size());
  if constexpr (requires { options.setRoot(0); }) {
    options.setRoot(data.root(iteration));
  }
  if constexpr (requires { options.setReduceFunction(Combine{}); }) {
    options.setReduceFunction(static_cast<Combine>(gloo::sum<float>));
  }
  function(options);
}

template <class Count>
std::vector<Count> counts_of(const Parts& parts) {
  return {parts.counts.begin(), parts.counts.end()};
}

inline void scatter(const Context& context, Data& data, int iteration) {
  gloo::ScatterOptions options(context);
  if (data.rank == data.root(iteration)) {
    std::vector<float*> parts(data.layout.in.size());
    for (std::size_t part = 0; part < parts.size(); ++part) {
      parts[part] = data.in_part(part).data();
    }
    options.setInputs(parts.data(), parts.size(), data.out.size());
  }
  options.setOutput(data.out.data(), data.out.size());
  options.setRoot(data.root(iteration));
  gloo::scatter(options);
}

inline void allgather_uneven(const Context& context, Data& data) {
  gloo::AllgathervOptions options(context);
  options.setInput(data.in.data(), data.in.size());
  options.setOutput(data.out.data(), counts_of<std::size_t>(data.layout.out));
  gloo::allgatherv(options);
}

inline void alltoall_uneven(const Context& context, Data& data) {
  gloo::AlltoallvOptions options(context);
  options.setInput(data.in.data(), counts_of<std::int64_t>(data.layout.in));
  options.setOutput(data.out.data(), counts_of<std::int64_t>(data.layout.out));
  gloo::alltoallv(options);
}

inline void barrier(const Context& context) {
  gloo::BarrierOptions options(context);
  gloo::barrier(options);
}

inline void collective(const Context& context, Data& data, int iteration) {
  switch (data.kind) {
    case Kind::of<"barrier">:
      return barrier(context);
    case Kind::of<"broadcast">:
      return call<gloo::BroadcastOptions>(gloo::broadcast, context, data, iteration);
    case Kind::of<"allreduce">:
    case Kind::of<"allreduce_in_place">:
      return call<gloo::AllreduceOptions>(gloo::allreduce, context, data, iteration);
    case Kind::of<"reduce">:
      return call<gloo::ReduceOptions>(gloo::reduce, context, data, iteration);
    case Kind::of<"gather">:
      return call<gloo::GatherOptions>(gloo::gather, context, data, iteration);
    case Kind::of<"scatter">:
      return scatter(context, data, iteration);
    case Kind::of<"allgather">:
      return call<gloo::AllgatherOptions>(gloo::allgather, context, data, iteration);
    case Kind::of<"alltoall">:
      return call<gloo::AlltoallOptions>(gloo::alltoall, context, data, iteration);
    case Kind::of<"allgather_uneven">:
      return allgather_uneven(context, data);
    case Kind::of<"alltoall_uneven">:
      return alltoall_uneven(context, data);
    default:
      throw std::invalid_argument("Gloo has no " + std::string(data.kind.name()));
  }
}

}  // namespace bench::on_gloo
