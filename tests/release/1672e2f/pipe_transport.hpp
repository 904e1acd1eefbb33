// The manual's example of a whole transport: a pipe each way between every two ranks of one host.
#pragma once

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/rankmesh.hpp>

class PipeTransport {
 public:
  explicit PipeTransport(const rankmesh::Bootstrap& bootstrap) : rank_(bootstrap.rank) {
    // Each rank makes the pipes that it reads, and publishes the paths under which the writers can open them.
    std::vector<File> inlets;
    std::string paths;
    for (int peer = 0; peer < bootstrap.size; ++peer) {
      std::array<int, 2> ends{};
      in_.emplace_back(::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0 ? ends[0] : -1);
      inlets.emplace_back(ends[1]);
      events_.watch(ends[0]);
      paths += "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(ends[1]) + " ";
    }
    for (const std::string& published : bootstrap.exchange(paths)) {
      std::istringstream words(published);
      std::string path;
      for (int skipped = 0; skipped <= rank_; ++skipped) {
        words >> path;
      }
      events_.watch(out_.emplace_back(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)).number);
      idle_readers_.emplace_back(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    }
    bootstrap.exchange("");  // once all have opened theirs, the inlets can go
  }

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(in_.size()); }

  rankmesh::IoResult write(int peer, rankmesh::ConstBytes head, rankmesh::ConstBytes body) {
    const std::array<iovec, 2> parts{
        {{const_cast<std::byte*>(head.data()), head.size()}, {const_cast<std::byte*>(body.data()), body.size()}}};
    return outcome(::writev(out_[static_cast<std::size_t>(peer)].number, parts.data(), parts.size()));
  }

  rankmesh::IoResult read(int peer, rankmesh::Bytes into) {
    const ssize_t got = ::read(in_[static_cast<std::size_t>(peer)].number, into.data(), into.size());
    return got == 0 ? rankmesh::IoResult{0, rankmesh::LinkState::closed} : outcome(got);
  }

  bool arm() {
    events_.clear();
    return true;
  }

  int descriptor() const { return events_.descriptor(); }
  bool close() { return true; }  // what a pipe holds outlives its writer

 private:
  struct File {
    explicit File(int opened) : number(opened) {
      if (number < 0) {
        throw std::system_error(errno, std::generic_category(), "cannot open a pipe");
      }
    }
    File(File&& other) noexcept : number(std::exchange(other.number, -1)) {}
    ~File() {
      if (number >= 0) {
        ::close(number);
      }
    }
    int number;
  };

  static rankmesh::IoResult outcome(ssize_t moved) {
    if (moved < 0) {
      return {0, errno == EAGAIN ? rankmesh::LinkState::open : rankmesh::LinkState::lost};
    }
    return {static_cast<std::size_t>(moved)};
  }

  int rank_;
  std::vector<File> in_;
  std::vector<File> out_;
  std::vector<File> idle_readers_;  // so that writing to a dead peer raises no SIGPIPE; reading tells of the death
  rankmesh::WaitSet events_;
};
