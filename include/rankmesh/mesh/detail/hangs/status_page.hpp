// What a rank is doing, in memory that `rankmesh status` reads without the rank's help.
//
// The memory is an anonymous file. Only the same user can open it, through /proc, and it goes with the process.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rankmesh/mesh/detail/boundary/call_record.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>
#include <rankmesh/util/detail/posix/mapping.hpp>

namespace rankmesh::detail {

struct RankStatus {
  static constexpr const char* file_name = "rankmesh-status";
  /// The command and the program may be of different releases, so this changes with the layout.
  static constexpr std::uint32_t this_version = 1;

  std::string_view wait_text() const noexcept {
    return {wait.data(), static_cast<std::size_t>(std::ranges::find(wait, '\0') - wait.begin())};
  }

  void set_wait_text(std::string_view text) noexcept { wait[text.copy(wait.data(), wait.size() - 1)] = '\0'; }

  std::uint32_t version = this_version;
  std::int32_t rank = 0;
  std::int32_t size = 0;
  std::int32_t awaited_peer = -1;
  std::uint64_t job = 0;  // the same on all its ranks; 0 until they have met
  std::uint32_t is_waiting = 0;
  Clock::time_point since = Clock::now();  // when that last changed, or within a tick of the latest call
  Clock::time_point attended = since;      // once a second during a wait, unless a handler keeps the event loop
  std::array<char, 2048> wait{};           // once it has lasted
  CallRecord calls;
};

static_assert(std::is_trivially_copyable_v<RankStatus>);

class StatusPage {
 public:
  /// Where the system refuses the file, the job runs without being visible.
  [[gnu::cold]] StatusPage(int rank, int size) : file_(make_file()) {
    void* const address = ::mmap(nullptr, sizeof(RankStatus), PROT_READ | PROT_WRITE,
                                 file_ ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file_.get(), 0);
    if (address == MAP_FAILED) {
      throw std::bad_alloc();
    }
    mapping_ = Mapping(static_cast<std::byte*>(address), Unmap{sizeof(RankStatus)});
    status_ = new (address) RankStatus;
    status_->rank = rank;
    status_->size = size;
    if (file_) {
      shield_.add(file_.get());
    }
  }

  RankStatus& status() const noexcept { return *status_; }

 private:
  static Descriptor make_file() noexcept {
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    Descriptor file(limit.rlim_cur >= sizeof(RankStatus) ? ::memfd_create(RankStatus::file_name, MFD_CLOEXEC) : -1);
    return file && ::ftruncate(file.get(), sizeof(RankStatus)) == 0 ? std::move(file) : Descriptor();
  }

  Descriptor file_;
  ForkShield shield_;
  Mapping mapping_;
  RankStatus* status_ = nullptr;
};

}  // namespace rankmesh::detail
