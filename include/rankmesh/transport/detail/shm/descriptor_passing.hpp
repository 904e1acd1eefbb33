// Passes the descriptor of the shared memory over a Unix socket.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// A message of one byte with room for one descriptor.
struct DescriptorParcel {
  DescriptorParcel() noexcept {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  DescriptorParcel(const DescriptorParcel&) = delete;

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

inline void send_descriptor(const Descriptor& socket, const Descriptor& file, int peer) {
  DescriptorParcel parcel;
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = file.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof(number));
  if (::sendmsg(socket.get(), &parcel.message, MSG_NOSIGNAL) < 0) {
    if (errno != EPIPE && errno != ECONNRESET) {
      throw_system_error("pass shared memory to a peer");
    }
    throw Error(Errc::peer_lost, concat("rank ", peer, " went away during start-up"), peer);
  }
}

inline Descriptor receive_descriptor(const Descriptor& socket, int peer, Clock::time_point deadline) {
  if (!poll_until(socket.get(), POLLIN, deadline)) {
    throw Error(Errc::timeout, concat("start-up timed out; no shared memory from rank ", peer), peer);
  }
  DescriptorParcel parcel;
  if (::recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC) <= 0) {
    throw Error(Errc::peer_lost, concat("rank ", peer, " went away during start-up"), peer);
  }
  const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  if (header == nullptr) {
    throw_system_error("receive shared memory", EMFILE);  // the kernel drops a descriptor that has no room
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof(number));
  return Descriptor(number);
}

}  // namespace rankmesh::detail
