// A 3-D stencil with 26 neighbours, whose receives are posted a step in advance: rankmesh run -n RANKS stencil_rankmesh
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include "nas/stopwatch.hpp"
#include "stencil_halo.hpp"
#include "stencil_problem.hpp"

namespace rm = rankmesh;

namespace {

class Exchange {
 public:
  Exchange(rm::Communicator& comm, std::vector<stencil::Border>& borders, nas::Stopwatch& stopwatch)
      : comm_(comm), borders_(borders), stopwatch_(stopwatch) {}

  void post_receives() {
    const nas::Stopwatch::Communicating timed(stopwatch_);
    for (stencil::Border& border : borders_) {
      requests_.emplace_back(comm_.start(comm_.recv_into(border.peer, border.incoming, border.incoming_tag)));
    }
  }

  asio::awaitable<void> send_and_wait() {
    const nas::Stopwatch::Communicating timed(stopwatch_);
    for (const stencil::Border& border : borders_) {
      requests_.push_back(comm_.start(comm_.send(border.peer, border.outgoing, border.outgoing_tag)));
    }
    co_await rm::wait_all(requests_);
    requests_.clear();
  }

 private:
  rm::Communicator& comm_;
  std::vector<stencil::Border>& borders_;
  nas::Stopwatch& stopwatch_;
  std::vector<rm::Request<>> requests_;
};

asio::awaitable<int> smooth_wave(rm::Communicator& comm) {
  const stencil::Torus torus(comm.rank(), comm.size());
  stencil::Field field = stencil::initial_field(torus);
  std::vector<stencil::Border> borders = stencil::borders_of(torus);
  nas::Stopwatch stopwatch;
  Exchange exchange(comm, borders, stopwatch);

  exchange.post_receives();
  for (int step = 0; step < stencil::steps; ++step) {
    if (step == stencil::warm_up_steps) {
      co_await rm::barrier(comm);
      stopwatch.restart();
    }
    stencil::pack(field, borders);
    co_await exchange.send_and_wait();
    stencil::unpack(borders, field);
    if (step + 1 < stencil::steps) {
      exchange.post_receives();
    }
    field.smooth();
  }

  const nas::Times own_times = stopwatch.read();
  const auto times = co_await rm::gather(comm, own_times, 0);
  const double error = co_await rm::allreduce(comm, stencil::largest_error(torus, field), rm::max);
  co_return times ? stencil::report(error, *times) : 0;
}

}  // namespace

int main() {
  return rm::run(smooth_wave);
}
