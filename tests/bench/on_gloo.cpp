// Times cases on Gloo over TCP on loopback: on_gloo RANKS MILLISECONDS CASE...
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <thread>

#include "cases.hpp"
#include "forked.hpp"
#include "gloo_collectives.hpp"

namespace {

class Gloo {
 public:
  Gloo(int rank, int ranks, const std::string& folder) {
    auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
    gloo::rendezvous::FileStore store(folder);
    const auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
    context->connectFullMesh(store, device);
    context_ = context;
  }

  void repeat(bench::Data& data, int iterations) {
    if (data.subgroup || data.way != bench::Way::of<"awaited">) {
      throw std::invalid_argument("Gloo has only blocking calls of all ranks");
    }
    if (data.is<"round_trip", "message_rate">()) {
      pair_messages(data, iterations);
    } else if (data.is<"sendrecv", "halo", "four_requests", "many_requests">()) {
      ring_requests(data, iterations);
    } else {
      bench::repeat_blocking(data, iterations,
                             [&](int iteration) { bench::on_gloo::collective(context_, data, iteration); });
    }
  }

  double longest(double time) {
    gloo::AllreduceOptions options(context_);
    options.setOutput(&time, 1);
    options.setReduceFunction(static_cast<bench::on_gloo::Combine>(gloo::max<double>));
    gloo::allreduce(options);
    return time;
  }

 private:
  using Buffer = std::unique_ptr<gloo::transport::UnboundBuffer>;

  Buffer buffer_of(std::span<float> values) {
    return context_->createUnboundBuffer(values.data(), values.size_bytes());
  }

  void pair_messages(bench::Data& data, int iterations) {
    const Buffer in = buffer_of(data.in);
    const Buffer out = buffer_of(data.out);
    const auto send = [&](const Buffer& from, std::size_t floats) {
      from->send(1 - data.rank, 0, 0, floats * sizeof(float));
      from->waitSend();
    };
    const auto receive = [&](std::size_t floats) {
      out->recv(1 - data.rank, 0, 0, floats * sizeof(float));
      out->waitRecv();
    };
    bench::repeat_blocking(data, iterations, [&](int iteration) {
      data.rank == 0 ? send(in, data.in.size()) : receive(data.in.size());
      if (data.is<"round_trip">() || bench::is_answered(iteration)) {
        const std::size_t answer = data.is<"round_trip">() ? data.in.size() : 1;
        data.rank == 0 ? receive(answer) : send(out, answer);
      }
    });
  }

  void ring_requests(bench::Data& data, int iterations) {
    const std::size_t pieces = data.layout.in.size();
    const std::size_t bytes = data.in_part(0).size_bytes();
    const bench::Ring ring(data);
    const Buffer in = buffer_of(data.in);
    const Buffer out = buffer_of(data.out);
    bench::repeat_blocking(data, iterations, [&](int /*iteration*/) {
      for (std::size_t piece = 0; piece < pieces; ++piece) {
        out->recv(ring.source(piece), piece, piece * bytes, bytes);
      }
      for (std::size_t piece = 0; piece < pieces; ++piece) {
        in->send(ring.target(piece), piece, piece * bytes, bytes);
      }
      for (std::size_t piece = 0; piece < pieces; ++piece) {
        out->waitRecv();
        in->waitSend();
      }
    });
  }

  bench::on_gloo::Context context_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const int ranks = std::stoi(arguments[1]);
  std::string folder = std::filesystem::temp_directory_path() / "gloo-XXXXXX";
  bench::expect(::mkdtemp(folder.data()) != nullptr);
  const int status = bench::on_forked_ranks(ranks, [&](int rank) {
    Gloo gloo(rank, ranks, folder);
    bench::time_cases(gloo, rank, ranks, arguments.subspan(2));
    // Gloo takes a peer's closing for a failure, even after the last operation.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  std::filesystem::remove_all(folder);
  return status;
}
