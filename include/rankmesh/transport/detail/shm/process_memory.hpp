// Reads the memory of this host's other ranks with process_vm_readv, wherever the kernel allows that.
//
// Nothing here asks for more rights than the processes have. A pair that lacks them goes through its ring.
#pragma once

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/peer_memory.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail {

/// All zeros for a rank that takes no part in single copies.
struct ReadableProcess {
  static ReadableProcess here() noexcept {
    static const char byte = 0;
    struct stat numbering{};
    ::stat("/proc/self/ns/pid", &numbering);
    return {numbering.st_ino, ::getpid(), reinterpret_cast<std::uintptr_t>(&byte)};
  }

  std::uint64_t numbering = 0;  // the same for processes that know each other by the same ids
  std::int64_t id = 0;
  std::uint64_t address = 0;  // of any byte, which will do to find out whether the process can be read
};

class ProcessMemory final : public PeerMemory {
 public:
  explicit ProcessMemory(std::size_t ranks) : neighbours_(ranks) {}

  /// Each of two neighbours says in a shared flag whether it can read the other.
  void add(int peer, std::atomic<bool>& own_flag, const std::atomic<bool>& peers_flag) noexcept {
    neighbour(peer) = {0, &own_flag, &peers_flag};
  }

  void probe(int peer, const ReadableProcess& own, const ReadableProcess& theirs) noexcept {
    if (own.numbering != 0 && own.numbering == theirs.numbering) {
      char byte = 0;
      const iovec here{&byte, 1};
      const iovec there = remote(theirs.address, 1);
      neighbour(peer).process = static_cast<pid_t>(theirs.id);
      neighbour(peer).reads->store(::process_vm_readv(neighbour(peer).process, &here, 1, &there, 1, 0) == 1);
    }
  }

  bool can_read(int peer) const noexcept override { return is_set(neighbours_[static_cast<std::size_t>(peer)].reads); }

  bool is_readable_by(int peer) const noexcept override {
    return is_set(neighbours_[static_cast<std::size_t>(peer)].is_read);
  }

  std::uint64_t new_loan_key() noexcept override { return ++last_key_; }

  bool read(int peer, const Loan& loan, std::size_t offset, Bytes into) noexcept override {
    if (!can_read(peer)) {
      return false;
    }
    std::uint64_t key = 0;
    const std::array<iovec, 2> here{{{into.data(), into.size()}, {&key, sizeof(key)}}};
    const std::array there{remote(loan.address + offset, into.size()), remote(loan.key_address, sizeof(key))};
    const ssize_t got =
        ::process_vm_readv(neighbour(peer).process, here.data(), here.size(), there.data(), there.size(), 0);
    if (got < 0 && errno != EFAULT && errno != ENOMEM) {
      neighbour(peer).reads->store(false);  // the peer has changed its rights, or is gone
    }
    return std::cmp_equal(got, into.size() + sizeof(key)) && key == loan.key;
  }

 private:
  struct Neighbour {
    pid_t process = 0;
    std::atomic<bool>* reads = nullptr;
    const std::atomic<bool>* is_read = nullptr;
  };

  static bool is_set(const std::atomic<bool>* flag) noexcept {
    return flag != nullptr && flag->load(std::memory_order_relaxed);
  }

  static iovec remote(std::uint64_t address, std::size_t size) noexcept {
    return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr): only the kernel uses it
  }

  Neighbour& neighbour(int peer) noexcept { return neighbours_[static_cast<std::size_t>(peer)]; }

  std::vector<Neighbour> neighbours_;
  std::uint64_t last_key_ = random_secret()[0] / 2;
};

}  // namespace rankmesh::detail
