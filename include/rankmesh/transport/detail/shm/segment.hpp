// Finds the ranks that share this host, and gives them one segment of memory.
//
// Two ranks share a host if one can reach the other's abstract Unix socket. The lowest rank of a host makes a memfd,
// which is passed on over connections between the ranks. So there is no file to clean up, and the size of /dev/shm does
// not matter.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/shm/board.hpp>
#include <rankmesh/transport/detail/shm/card.hpp>
#include <rankmesh/transport/detail/shm/descriptor_passing.hpp>
#include <rankmesh/transport/detail/shm/rank_socket.hpp>
#include <rankmesh/transport/detail/shm/ring.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/detail/posix/mapping.hpp>

namespace rankmesh::detail {

/// A rank has a connection to this many of its host's ranks before it, and as many after it.
inline constexpr std::size_t connected_each_way = 16;

/// One rank's part of the segment: its window, and a ring from each neighbour.
struct ShmRegion {
  static constexpr std::size_t page = 64 * kibibyte;  // the largest in common use

  int rank = 0;
  ShmCard card{};
  std::size_t offset = 0;
  std::size_t window_size = 0;

  std::size_t ring_offset(std::size_t writer) const noexcept {
    return offset + window_size + writer * RingEnd::footprint(card.ring_bytes);
  }
};

struct ShmSegment {
  std::vector<ShmRegion> regions;   // of the ranks on this host, this one included, in rank order
  std::size_t own_place = 0;        // among those
  std::vector<Descriptor> sockets;  // by rank
  Descriptor datagrams;
  Mapping memory;
};

/// Places each region, and gives the size of the segment. Windows and default rings shrink as ranks multiply.
inline std::size_t lay_out(std::vector<ShmRegion>& regions) {
  constexpr std::size_t most_communicators = 32;
  const auto room_of = [](const ShmRegion& region) { return region.card.room_for_windows; };
  const std::size_t room = room_of(*std::ranges::min_element(regions, {}, room_of));
  const std::size_t communicators =
      std::clamp<std::size_t>(room / regions.size() / window_bytes, 1, most_communicators);
  const auto default_ring_bytes = static_cast<std::uint32_t>(
      std::clamp(std::bit_floor(4 * mebibyte / regions.size()), 32 * kibibyte, 256 * kibibyte));
  std::size_t size = round_up(ShmBoard::footprint(regions.size()), ShmRegion::page);
  for (ShmRegion& region : regions) {
    region.card.ring_bytes = region.card.ring_bytes > 0 ? region.card.ring_bytes : default_ring_bytes;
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

inline SocketAddress address_of(const ShmCard& card) noexcept {
  const RankSocket name(card.socket_name);
  SocketAddress address{.size = name.size()};
  std::memcpy(&address.storage, name.address(), name.size());
  return address;
}

inline Descriptor open_datagram_socket() {
  return {::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket"};
}

/// The lowest rank whose socket is on this host.
inline int find_leader(int rank, const std::vector<ShmCard>& cards) {
  const auto name_of = [&](int peer) { return cards[static_cast<std::size_t>(peer)].socket_name; };
  const Descriptor probe = open_datagram_socket();
  for (int peer = 0; peer < rank && name_of(rank) != 0; ++peer) {
    if (name_of(peer) != 0 && !RankSocket(name_of(peer)).is_absent(probe.get())) {
      return peer;
    }
  }
  return rank;
}

inline void find_neighbours(const Bootstrap& bootstrap, const std::vector<ShmCard>& cards, ShmSegment& segment) {
  const int leader = find_leader(bootstrap.rank, cards);
  for (int rank = 0; const int theirs : exchange_cards(bootstrap, leader)) {
    if (theirs == leader) {
      segment.own_place += rank < bootstrap.rank ? 1 : 0;
      segment.regions.push_back({rank, cards[static_cast<std::size_t>(rank)]});
    }
    ++rank;
  }
}

inline void connect_to_nearest(const Bootstrap& bootstrap, const std::vector<ShmCard>& cards,
                               const Descriptor& listener, ShmSegment& segment) {
  const std::size_t own = segment.own_place;
  segment.sockets = std::vector<Descriptor>(cards.size());
  Admission admission(listener, segment.regions[own].card.secret, segment.sockets);
  const int farthest = std::min(bootstrap.size - 1, static_cast<int>(connected_each_way));
  dial_in_rounds(bootstrap, cards, admission, farthest, [&](int distance) {
    if (std::cmp_greater(distance, own)) {
      return;
    }
    const ShmRegion& peer = segment.regions[own - static_cast<std::size_t>(distance)];
    SocketOutcome dialled = dial(address_of(peer.card), bootstrap.deadline);
    if (dialled.error == ECONNREFUSED) {
      throw Error(Errc::peer_lost, concat("rank ", peer.rank, " went away during start-up"), peer.rank);
    }
    if (!dialled.socket) {
      throw_system_error(concat("connect to rank ", peer.rank), dialled.error);
    }
    introduce(dialled.socket, bootstrap.rank, peer.rank, peer.card.secret);
    segment.sockets[static_cast<std::size_t>(peer.rank)] = std::move(dialled.socket);
  });
  std::vector<int> higher;
  for (const ShmRegion& region : slice(std::span(segment.regions), own + 1, connected_each_way)) {
    higher.push_back(region.rank);
  }
  admission.await(higher, bootstrap.deadline);
}

/// Each rank gets the file from the lowest that it is connected to.
inline void map_segment(const Bootstrap& bootstrap, ShmSegment& segment) {
  const std::size_t size = lay_out(segment.regions);
  const std::size_t own = segment.own_place;
  const auto giver_of = [](std::size_t place) { return place - std::min(place, connected_each_way); };
  const auto socket_to = [&](int rank) -> const Descriptor& { return segment.sockets[static_cast<std::size_t>(rank)]; };
  const int giver = segment.regions[giver_of(own)].rank;
  const Descriptor file =
      own == 0 ? create_memory_file(size) : receive_descriptor(socket_to(giver), giver, bootstrap.deadline);
  for (std::size_t place = own + 1; place < segment.regions.size() && giver_of(place) <= own; ++place) {
    if (const int rank = segment.regions[place].rank; giver_of(place) == own) {
      send_descriptor(socket_to(rank), file, rank);
    }
  }
  segment.memory = map_shared(file, size);
  ::madvise(segment.memory.get(), size, MADV_DONTDUMP);  // a core dump would fill in every page that is unused
}

/// Every rank of the job must call it.
inline ShmSegment share_segment(const Bootstrap& bootstrap) {
  check_bootstrap(bootstrap);
  const ShmCard mine = make_shm_card(bootstrap);
  ShmSegment segment;
  segment.datagrams = open_datagram_socket();
  Descriptor listener;
  if (mine.socket_name != 0) {
    const SocketAddress address = address_of(mine);
    listener = listen_on({address}, "a Unix socket");
    if (::bind(segment.datagrams.get(), address.get(), address.size) != 0) {
      throw_system_error("name a Unix socket");
    }
  }
  const std::vector<ShmCard> cards = exchange_cards(bootstrap, mine);
  find_neighbours(bootstrap, cards, segment);
  connect_to_nearest(bootstrap, cards, listener, segment);
  map_segment(bootstrap, segment);
  return segment;
}

}  // namespace rankmesh::detail
