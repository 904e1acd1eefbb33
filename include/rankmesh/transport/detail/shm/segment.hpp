// Finds the ranks that share this host, and gives them one segment of memory.
//
// Two ranks share a host if one can reach the other's abstract Unix socket. The lowest rank of a host makes a memfd and
// passes it over those sockets, so there is no file to clean up, and the size of /dev/shm does not matter.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/shm/process_memory.hpp>
#include <rankmesh/transport/detail/shm/ring.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/detail/socket/rounds.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/detail/posix/mapping.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

/// One rank's part of the segment: its flags, its window, and a ring from each neighbour.
struct ShmRegion {
  static constexpr std::size_t page = 64 * kibibyte;  // the largest in common use

  int rank = 0;
  std::uint32_t ring_bytes = 0;
  std::uint64_t address_to_probe = 0;  // 0 if the rank takes no part in single copies
  std::size_t offset = 0;
  std::size_t window_size = 0;

  std::size_t window_offset() const noexcept { return offset + page; }
  std::size_t ring_offset(std::size_t writer) const noexcept {
    return window_offset() + window_size + writer * RingEnd::footprint(ring_bytes);
  }
};

struct ShmSegment {
  std::vector<ShmRegion> regions;   // of the ranks on this host, this one included, in rank order
  std::vector<Descriptor> sockets;  // by rank
  Mapping memory;
};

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

struct ShmCard {
  std::string socket_name;  // empty if the rank shares no memory
  Secret secret;
  std::uint32_t ring_bytes;  // 0 for the default
  std::uint64_t address_to_probe;
  std::uint64_t room_for_windows;
  std::int32_t backlog;
};

/// How much address space the windows of all this host's ranks may take. Only what is used of it takes memory.
inline std::uint64_t room_for_windows() noexcept {
  constexpr std::uint64_t most = 2048 * mebibyte;
  constexpr std::uint64_t share_of_a_limit = 16;
  rlimit space{};
  rlimit file{};
  ::getrlimit(RLIMIT_AS, &space);
  ::getrlimit(RLIMIT_FSIZE, &file);
  return std::min(most, std::min(space.rlim_cur, file.rlim_cur) / share_of_a_limit);
}

inline bool is_switched_on(std::string_view setting, const std::optional<std::string>& text) {
  if (text && *text != "on" && *text != "off") {
    throw_bad_setting(setting, *text, "on or off");
  }
  return text != "off";
}

inline ShmCard make_shm_card(const Bootstrap& bootstrap) {
  const bool sharing = is_switched_on("the option shared_memory", find_option(bootstrap, "shared_memory"));
  const std::optional<std::string> option = find_option(bootstrap, "single_copy");
  const bool single_copy = option
                               ? is_switched_on("the option single_copy", option)
                               : is_switched_on("RANKMESH_SINGLE_COPY", environment_variable("RANKMESH_SINGLE_COPY"));
  std::size_t ring_bytes = 0;
  if (const auto text = find_option(bootstrap, "ring_bytes")) {
    ring_bytes = std::bit_ceil(parse_size("the option ring_bytes", *text, 4 * kibibyte, 256 * mebibyte));
  }
  const Secret name = random_secret();
  return {sharing ? concat("rankmesh-", name[0], "-", name[1]) : "",
          random_secret(),
          static_cast<std::uint32_t>(ring_bytes),
          single_copy ? ProcessMemory::address_to_probe() : 0,
          room_for_windows(),
          backlog_limit()};
}

/// Places each region, and gives the size of the segment. Windows and default rings shrink as ranks multiply.
inline std::size_t lay_out(std::vector<ShmRegion>& regions, std::size_t room) {
  constexpr std::size_t most_communicators = 32;
  const std::size_t communicators =
      std::clamp<std::size_t>(room / regions.size() / window_bytes, 1, most_communicators);
  const std::size_t default_ring_bytes =
      std::clamp(std::bit_floor(4 * mebibyte / regions.size()), 32 * kibibyte, 256 * kibibyte);
  std::size_t size = 0;
  for (ShmRegion& region : regions) {
    region.ring_bytes = region.ring_bytes > 0 ? region.ring_bytes : static_cast<std::uint32_t>(default_ring_bytes);
    region.offset = size;
    region.window_size = communicators * window_bytes;
    size = round_up(region.ring_offset(regions.size()), ShmRegion::page);
  }
  return size;
}

/// The kernel counts it as a file, and kills a process that makes one larger than its limit.
inline Descriptor create_memory_file(std::size_t size) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error(Errc::system, concat("cannot create ", size, " bytes of shared memory: ulimit -f allows a file only ",
                                     limit.rlim_cur, " bytes; raise it, or use the transport \"tcp\""));
  }
  Descriptor file(::memfd_create("rankmesh", MFD_CLOEXEC), "create shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw_system_error("size the shared memory");
  }
  return file;
}

/// Every rank of the job must call it.
inline ShmSegment share_segment(const Bootstrap& bootstrap) {
  check_bootstrap(bootstrap);
  const ShmCard mine = make_shm_card(bootstrap);
  const bool sharing = !mine.socket_name.empty();
  const Descriptor listener = sharing ? listen_on({abstract_address(mine.socket_name)}, "a Unix socket") : Descriptor();
  const std::vector<ShmCard> cards = exchange_cards(bootstrap, mine);

  ShmSegment segment;
  segment.sockets = std::vector<Descriptor>(cards.size());
  int leader = bootstrap.rank;
  Admission admission(listener, mine.secret, segment.sockets);
  dial_in_rounds(bootstrap, cards, admission, [&](int peer) {
    const ShmCard& card = cards[static_cast<std::size_t>(peer)];
    if (!sharing || card.socket_name.empty()) {
      return;
    }
    SocketOutcome dialled = dial(abstract_address(card.socket_name), bootstrap.deadline);
    if (dialled.socket) {
      introduce(dialled.socket, bootstrap.rank, peer, card.secret);
      segment.sockets[static_cast<std::size_t>(peer)] = std::move(dialled.socket);
      leader = std::min(leader, peer);
    } else if (dialled.error != ECONNREFUSED) {
      throw_system_error(concat("connect to rank ", peer), dialled.error);
    }
  });

  const std::vector<int> leaders = exchange_cards(bootstrap, leader);
  std::vector<int> higher;
  std::uint64_t room = mine.room_for_windows;
  for (int rank = 0; rank < bootstrap.size; ++rank) {
    if (leaders[static_cast<std::size_t>(rank)] == leader) {
      const ShmCard& card = cards[static_cast<std::size_t>(rank)];
      segment.regions.push_back({rank, card.ring_bytes, card.address_to_probe});
      room = std::min(room, card.room_for_windows);
      if (rank > bootstrap.rank) {
        higher.push_back(rank);
      }
    }
  }
  admission.await(higher, bootstrap.deadline);

  const std::size_t size = lay_out(segment.regions, room);
  Descriptor file;
  if (leader == bootstrap.rank) {
    file = create_memory_file(size);
    for (const int peer : higher) {
      send_descriptor(segment.sockets[static_cast<std::size_t>(peer)], file, peer);
    }
  } else {
    file = receive_descriptor(segment.sockets[static_cast<std::size_t>(leader)], leader, bootstrap.deadline);
  }
  segment.memory = map_shared(file, size);
  ::madvise(segment.memory.get(), size, MADV_DONTDUMP);  // a core dump would fill in every page that is unused
  return segment;
}

}  // namespace rankmesh::detail
