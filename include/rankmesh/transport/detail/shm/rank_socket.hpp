// The name of a rank's abstract Unix sockets. Any process of its host can wake the rank by it, or see that it is gone.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace rankmesh::detail {

class RankSocket {
 public:
  explicit RankSocket(std::uint64_t number) noexcept {
    constexpr std::string_view prefix = "rankmesh-";
    address_.sun_family = AF_UNIX;
    char* const digits = address_.sun_path + 1 + prefix.copy(address_.sun_path + 1, prefix.size());
    const char* const end = std::to_chars(digits, std::end(address_.sun_path), number).ptr;
    size_ = static_cast<socklen_t>(end - reinterpret_cast<const char*>(&address_));
  }

  const sockaddr* address() const noexcept { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const noexcept { return size_; }

  /// In these two, `socket` is one for datagrams.
  bool is_absent(int socket) const noexcept {
    return ::connect(socket, address(), size_) != 0 && errno == ECONNREFUSED;
  }

  /// What a socket has sent counts against its buffer until it is read, so a few hundred sleepers can fill that.
  void wake(int socket) const noexcept {
    if (!send_byte(socket) && errno == EAGAIN) {
      const int spare = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      send_byte(spare);
      ::close(spare);
    }
  }

 private:
  bool send_byte(int socket) const noexcept { return ::sendto(socket, "", 1, MSG_NOSIGNAL, address(), size_) == 1; }

  sockaddr_un address_{};
  socklen_t size_;
};

}  // namespace rankmesh::detail
