// Times the round trip on bare UCX: on_ucx here|hosts MILLISECONDS round_trip:BYTES...
//
// It asks to hear of dead peers, as the adapter does. With "hosts", its ranks enter the two hosts of network.py.
#include <fcntl.h>
#include <sched.h>
#include <ucp/api/ucp.h>

#include <string>
#include <string_view>

#include <rankmesh/launch/detail/channel.hpp>
#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/transport/detail/fabric/ucx_worker.hpp>
#include <rankmesh/util/detail/settings.hpp>

#include "bare_pair.hpp"

namespace {

namespace detail = rankmesh::detail;

class UcxLink {
 public:
  explicit UcxLink(detail::Channel& channel) : worker_(rankmesh::Bootstrap{.size = 2}) {
    channel.send(detail::NoteKind::exchange, detail::bytes_of_text(worker_.address()));
    const std::string address = channel.await(detail::Clock::time_point::max()).value().body;
    ucp_ep_params_t parameters{};
    parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE;
    parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
    parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    detail::check_ucx(ucp_ep_create(worker_.get(), &parameters, &endpoint_), "connect");
  }

  void send(std::span<const float> values) {
    wait(ucp_tag_send_nbx(endpoint_, values.data(), values.size_bytes(), 0, &plain_));
  }

  void receive(std::span<float> values) {
    wait(ucp_tag_recv_nbx(worker_.get(), values.data(), values.size_bytes(), 0, ~ucp_tag_t{0}, &plain_));
  }

 private:
  void wait(ucs_status_ptr_t request) {
    bench::expect(!UCS_PTR_IS_ERR(request));
    if (request != nullptr) {
      while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucp_worker_progress(worker_.get());
      }
      ucp_request_free(request);
    }
  }

  detail::UcxWorker worker_;
  ucp_ep_h endpoint_ = nullptr;
  ucp_request_param_t plain_{};
};

/// BENCH_HOSTS has an entry ADDRESS=PROCESS for each.
void enter_host(int rank) {
  const std::string hosts = detail::environment_variable("BENCH_HOSTS").value_or("");
  const int holder = std::stoi(hosts.substr((rank == 0 ? hosts.find('=') : hosts.rfind('=')) + 1));
  for (const char* kind : {"net", "mnt"}) {
    const detail::Descriptor space(::open(detail::concat("/proc/", holder, "/ns/", kind).c_str(), O_RDONLY),
                                   "open a host");
    bench::expect(::setns(space.get(), 0) == 0);
  }
}

int time_bare_ucx(std::span<char*> arguments, int rank, detail::Channel& channel, bool on_hosts) {
  if (on_hosts) {
    enter_host(rank);
  }
  UcxLink link(channel);
  bench::time_round_trips(link, rank, arguments);
  // Neither may leave while the other still needs it.
  channel.send(detail::NoteKind::result, {});
  return channel.await(detail::Clock::time_point::max()) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const bool on_hosts = std::string_view(arguments[1]) == "hosts";
  auto channels = detail::Channel::make_pair();
  const detail::ChildProcess other([&] { return time_bare_ucx(arguments.subspan(2), 1, channels.second, on_hosts); });
  channels.second = detail::Channel();
  return time_bare_ucx(arguments.subspan(2), 0, channels.first, on_hosts);
}
