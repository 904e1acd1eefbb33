// Holds a transport of any type, so that ordinary code needs no templates.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/peer_memory.hpp>

namespace rankmesh {

/// Owns any `Transport`, and passes on its refinements.
class AnyTransport {
 public:
  template <class T>
    requires(!std::same_as<T, AnyTransport> && Transport<T>)
  AnyTransport(T transport)
      : rank_(transport.rank()),
        size_(transport.size()),
        moves_bulk_(BulkTransport<detail::Principal<T>>),
        least_bulk_bytes_(least_bulk_bytes_of(detail::principal_of(transport))),
        held_(std::make_unique<Model<T>>(std::move(transport))) {}

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  IoResult write(int peer, ConstBytes head, ConstBytes body) { return held_->write(peer, head, body); }
  IoResult read(int peer, Bytes into) { return held_->read(peer, into); }
  bool arm() { return held_->arm(); }
  int descriptor() { return held_->descriptor(); }
  bool close() { return held_->close(); }
  void ready(std::vector<int>& peers) { held_->ready(peers); }
  void expect_write(int peer) { held_->expect_write(peer); }
  Bytes window(int peer) { return held_->window(peer); }
  void wake(int peer) { held_->wake(peer); }
  bool is_known_dead(int peer) { return held_->is_known_dead(peer); }
  /// These two are for the mesh. They give null except in the built-in transports that share memory.
  detail::PeerMemory* peer_memory() noexcept { return held_->peer_memory(); }
  detail::ShmLink* shm_link(int peer) noexcept { return held_->shm_link(peer); }

  /// For the mesh too. Throws if the transport inside may be called only by the thread that made it.
  void check_second_thread() const { held_->check_second_thread(); }

  void abort(std::string_view reason) { held_->abort(reason); }

  /// Whether the transport inside is a `BulkTransport`. Only then may the calls below be made.
  bool moves_bulk() const noexcept { return moves_bulk_; }
  std::size_t least_bulk_bytes() const noexcept { return least_bulk_bytes_; }
  void start_send(BulkTransfer transfer, ConstBytes bytes) { held_->start_send(transfer, bytes); }
  void start_receive(BulkTransfer transfer, Bytes into) { held_->start_receive(transfer, into); }
  void collect(std::vector<BulkResult>& done) { held_->collect(done); }
  void release(BulkTransfer transfer) { held_->release(transfer); }

  /// The transport inside, or null if it is not a `T`.
  template <Transport T>
  T* target() noexcept {
    return target_type() == typeid(T) ? static_cast<T*>(held_->address()) : nullptr;
  }

  /// The type of the transport inside.
  const std::type_info& target_type() const noexcept { return held_->type(); }

 private:
  template <class T>
  static std::size_t least_bulk_bytes_of([[maybe_unused]] const T& transport) noexcept {
    constexpr std::size_t least = 16 * detail::kibibyte;
    if constexpr (requires { transport.packet_bytes(); }) {
      return std::max(least, transport.packet_bytes());
    } else {
      return least;
    }
  }

  struct Interface {
    virtual ~Interface() = default;
    virtual const std::type_info& type() const noexcept = 0;
    virtual void* address() noexcept = 0;
    virtual IoResult write(int peer, ConstBytes head, ConstBytes body) = 0;
    virtual IoResult read(int peer, Bytes into) = 0;
    virtual bool arm() = 0;
    virtual int descriptor() = 0;
    virtual bool close() = 0;
    virtual void ready(std::vector<int>& peers) = 0;
    virtual void expect_write(int peer) = 0;
    virtual Bytes window(int peer) = 0;
    virtual void wake(int peer) = 0;
    virtual bool is_known_dead(int peer) = 0;
    virtual detail::PeerMemory* peer_memory() noexcept = 0;
    virtual detail::ShmLink* shm_link(int peer) noexcept = 0;
    virtual void check_second_thread() = 0;
    virtual void abort(std::string_view reason) = 0;
    virtual void start_send(BulkTransfer transfer, ConstBytes bytes) = 0;
    virtual void start_receive(BulkTransfer transfer, Bytes into) = 0;
    virtual void collect(std::vector<BulkResult>& done) = 0;
    virtual void release(BulkTransfer transfer) = 0;
  };

  template <class T>
  struct Model final : Interface {
    using Principal = detail::Principal<T>;

    explicit Model(T&& moved) : transport(std::move(moved)) {}

    Principal& principal() noexcept { return detail::principal_of(transport); }
    const std::type_info& type() const noexcept override { return typeid(Principal); }
    void* address() noexcept override { return std::addressof(principal()); }
    IoResult write(int peer, ConstBytes head, ConstBytes body) override { return transport.write(peer, head, body); }
    IoResult read(int peer, Bytes into) override { return transport.read(peer, into); }
    bool arm() override { return transport.arm(); }
    int descriptor() override { return transport.descriptor(); }
    bool close() override { return transport.close(); }

    void ready(std::vector<int>& peers) override {
      if constexpr (SelectiveTransport<T>) {
        transport.ready(peers);
      } else {
        for (int peer = 0; peer < transport.size(); ++peer) {
          if (peer != transport.rank()) {
            peers.push_back(peer);
          }
        }
      }
    }

    void expect_write([[maybe_unused]] int peer) override {
      if constexpr (AnticipatingTransport<T>) {
        transport.expect_write(peer);
      }
    }

    Bytes window([[maybe_unused]] int peer) override {
      if constexpr (WindowTransport<T>) {
        return transport.window(peer);
      } else {
        return {};
      }
    }

    void wake([[maybe_unused]] int peer) override {
      if constexpr (WindowTransport<T>) {
        transport.wake(peer);
      }
    }

    bool is_known_dead([[maybe_unused]] int peer) override {
      if constexpr (DiagnosingTransport<Principal>) {
        return principal().is_known_dead(peer);
      } else {
        return false;
      }
    }

    detail::PeerMemory* peer_memory() noexcept override {
      if constexpr (detail::offers_peer_memory<T>) {
        return transport.peer_memory();
      } else {
        return nullptr;
      }
    }

    detail::ShmLink* shm_link([[maybe_unused]] int peer) noexcept override {
      if constexpr (detail::offers_shm_links<T>) {
        return transport.shm_link(peer);
      } else {
        return nullptr;
      }
    }

    void check_second_thread() override {
      if constexpr (requires { std::as_const(principal()).check_second_thread(); }) {
        std::as_const(principal()).check_second_thread();
      }
    }

    void abort([[maybe_unused]] std::string_view reason) override {
      if constexpr (AbortingTransport<Principal>) {
        principal().abort(reason);
      }
    }

    void start_send([[maybe_unused]] BulkTransfer transfer, [[maybe_unused]] ConstBytes bytes) override {
      if constexpr (BulkTransport<Principal>) {
        principal().start_send(transfer, bytes);
      }
    }

    void start_receive([[maybe_unused]] BulkTransfer transfer, [[maybe_unused]] Bytes into) override {
      if constexpr (BulkTransport<Principal>) {
        principal().start_receive(transfer, into);
      }
    }

    void collect([[maybe_unused]] std::vector<BulkResult>& done) override {
      if constexpr (BulkTransport<Principal>) {
        principal().collect(done);
      }
    }

    void release([[maybe_unused]] BulkTransfer transfer) override {
      if constexpr (BulkTransport<Principal>) {
        principal().release(transfer);
      }
    }

    T transport;
  };

  int rank_;
  int size_;
  bool moves_bulk_;
  std::size_t least_bulk_bytes_;
  std::unique_ptr<Interface> held_;
};

}  // namespace rankmesh
