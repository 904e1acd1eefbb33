// Tagged messages over UCX, with one endpoint for each peer.
#pragma once

#include <ucp/api/ucp.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/fabric/fabric.hpp>
#include <rankmesh/transport/detail/fabric/ucx_worker.hpp>
#include <rankmesh/transport/detail/fabric/zombie_watch.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>

namespace rankmesh::detail {

/// A tag is a channel in its high bits and the sender's rank in its low ones.
class UcxFabric {
 public:
  /// Null, an error or a request, as UCX gives them.
  using Request = ucs_status_ptr_t;

  explicit UcxFabric(const Bootstrap& bootstrap)
      : worker_(LibraryThreads::adopt_from([&] { return UcxWorker(bootstrap); })),
        rank_(bootstrap.rank),
        peers_(static_cast<std::size_t>(bootstrap.size)) {}

  UcxFabric(const UcxFabric&) = delete;

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return static_cast<int>(peers_.size()); }
  int descriptor() const noexcept { return worker_.descriptor(); }
  bool has_lost(int peer) const noexcept { return peers_[static_cast<std::size_t>(peer)].lost; }
  bool is_known_dead(int peer) const { return zombies_.has_exited(peer); }

  std::span<const int> lost_peers() const noexcept { return lost_; }

  void connect(const Bootstrap& bootstrap, const std::vector<int>& peers) {
    lost_.reserve(peers.size());
    const std::vector<std::string> addresses = exchange_cards(bootstrap, worker_.address());
    zombies_.watch(exchange_cards(bootstrap, ProcessCard::here()));
    for (const int peer : peers) {
      Peer& to = peers_[static_cast<std::size_t>(peer)];
      to.fabric = this;
      ucp_ep_params_t parameters{};
      parameters.field_mask =
          UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
      parameters.address = reinterpret_cast<const ucp_address_t*>(addresses[static_cast<std::size_t>(peer)].data());
      parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
      parameters.err_handler = {[](void* lost, ucp_ep_h, ucs_status_t) { static_cast<Peer*>(lost)->lose(); }, &to};
      check_ucx(::ucp_ep_create(worker_.get(), &parameters, &to.endpoint), concat("reach rank ", peer));
    }
    greet(peers, bootstrap.deadline);
  }

  void make_progress() {
    if (!progress()) {
      drop_zombies();
    }
  }

  bool arm() {
    armed_ = false;
    armed_ = !progress() && ::ucp_worker_arm(worker_.get()) == UCS_OK;
    return armed_;
  }

  Request send(int peer, std::uint64_t channel, ConstBytes bytes) {
    const ucp_request_param_t plain{};
    Peer& to = peers_[static_cast<std::size_t>(peer)];
    if (to.endpoint == nullptr) {
      return UCS_STATUS_PTR(UCS_ERR_NOT_CONNECTED);  // NOLINT(performance-no-int-to-ptr): as UCX gives errors
    }
    const Request request = ::ucp_tag_send_nbx(to.endpoint, bytes.data(), bytes.size(), tag_of(channel, rank_), &plain);
    if (UCS_PTR_IS_ERR(request)) {
      to.lose();
    }
    return request;
  }

  Request receive(int peer, std::uint64_t channel, Bytes into) const {
    return receive_matching(tag_of(channel, peer), ~ucp_tag_t{0}, into);
  }

  static RequestOutcome test(Request& request) {
    const ucs_status_t status = UCS_PTR_IS_PTR(request) ? ::ucp_request_check_status(request) : UCS_PTR_STATUS(request);
    if (status == UCS_INPROGRESS) {
      return RequestOutcome::pending;
    }
    if (UCS_PTR_IS_PTR(request)) {
      ::ucp_request_free(request);
    }
    request = nullptr;
    return status == UCS_OK ? RequestOutcome::done : RequestOutcome::failed;
  }

  bool cancel(Request& request) {
    if (UCS_PTR_IS_PTR(request)) {
      ::ucp_request_cancel(worker_.get(), request);
    }
    return wait(request) != RequestOutcome::done;
  }

  std::optional<Packet> poll_packet(Bytes landing) {
    if (next_packet_ == nullptr) {
      const Request request = receive_matching(tag_of(0, 0), ~rank_mask, landing);
      check_ucx(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK, "post a receive");
      next_packet_ = request;
    }
    ucp_tag_recv_info_t info{};
    ucs_status_t status = ::ucp_tag_recv_request_test(next_packet_, &info);
    while (status == UCS_INPROGRESS) {
      if (!progress() && !drop_zombies()) {
        return std::nullopt;
      }
      status = ::ucp_tag_recv_request_test(next_packet_, &info);
    }
    ::ucp_request_free(std::exchange(next_packet_, nullptr));
    check_ucx(status, "receive");
    const std::uint64_t source = info.sender_tag & rank_mask;
    if (source >= peers_.size()) {
      throw Error(Errc::protocol, concat("a packet claims to come from rank ", source));
    }
    return Packet{static_cast<int>(source), info.length};
  }

  /// Drops the endpoints, and with them whatever is still on its way.
  void disconnect() {
    for (Peer& peer : peers_) {
      drop(peer);
    }
    cancel(next_packet_);
  }

 private:
  static constexpr int rank_bits = 24;
  static constexpr ucp_tag_t rank_mask = (ucp_tag_t{1} << rank_bits) - 1;
  static constexpr std::uint64_t greeting_channel = ~std::uint64_t{0};

  struct Peer {
    void lose() noexcept {
      if (fabric != nullptr && !std::exchange(lost, true)) {
        fabric->lost_.push_back(static_cast<int>(this - fabric->peers_.data()));
      }
    }

    UcxFabric* fabric = nullptr;  // null for a rank that is reached in another way
    ucp_ep_h endpoint = nullptr;
    bool lost = false;
  };

  static ucp_tag_t tag_of(std::uint64_t channel, int source) noexcept {
    return channel << rank_bits | static_cast<ucp_tag_t>(source);
  }

  /// Progress on one peer's behalf can consume the news of another, which must still wake a mesh that is about to
  /// sleep.
  bool progress() {
    const bool moved = ::ucp_worker_progress(worker_.get()) != 0;
    if (moved && std::exchange(armed_, false)) {
      ::ucp_worker_signal(worker_.get());
    }
    return moved;
  }

  /// Fails whatever is on its way to or from the peer.
  void drop(Peer& peer) {
    if (peer.endpoint != nullptr) {
      ucp_request_param_t at_once{};
      at_once.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
      at_once.flags = UCP_EP_CLOSE_FLAG_FORCE;
      Request request = ::ucp_ep_close_nbx(std::exchange(peer.endpoint, nullptr), &at_once);
      wait(request);
    }
    peer.lose();
  }

  /// True if there was one. UCX's keepalive timer wakes a sleeping rank, and so brings it here.
  bool drop_zombies() {
    const std::vector<int> dead = zombies_.take_dead();
    for (const int peer : dead) {
      while (progress()) {  // what it sent before it died
      }
      drop(peers_[static_cast<std::size_t>(peer)]);
    }
    if (!dead.empty()) {
      ::ucp_worker_signal(worker_.get());
    }
    return !dead.empty();
  }

  Request receive_matching(ucp_tag_t tag, ucp_tag_t mask, Bytes into) const {
    ucp_request_param_t always_a_request{};
    always_a_request.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    return ::ucp_tag_recv_nbx(worker_.get(), into.data(), into.size(), tag, mask, &always_a_request);
  }

  RequestOutcome wait(Request& request, Clock::time_point deadline = Clock::time_point::max()) {
    RequestOutcome outcome = test(request);
    while (outcome == RequestOutcome::pending && Clock::now() < deadline) {
      if (!progress()) {
        std::this_thread::yield();
      }
      outcome = test(request);
    }
    return outcome;
  }

  /// UCX connects at the first message, with the help of both ends. Later a peer may be too busy for that.
  void greet(const std::vector<int>& peers, Clock::time_point deadline) {
    std::vector<std::pair<int, Request>> requests;
    for (const int peer : peers) {
      requests.emplace_back(peer, send(peer, greeting_channel, {}));
      requests.emplace_back(peer, receive(peer, greeting_channel, {}));
    }
    for (auto& [peer, request] : requests) {
      while (wait(request, Clock::now() + std::chrono::milliseconds(10)) == RequestOutcome::pending) {
        drop_zombies();
        if (has_lost(peer) || Clock::now() > deadline) {
          throw Error(has_lost(peer) ? Errc::peer_lost : Errc::timeout, concat("UCX cannot reach rank ", peer), peer);
        }
      }
    }
  }

  UcxWorker worker_;
  int rank_;
  std::vector<Peer> peers_;
  std::vector<int> lost_;
  ZombieWatch zombies_;
  Request next_packet_ = nullptr;
  bool armed_ = false;
};

}  // namespace rankmesh::detail
