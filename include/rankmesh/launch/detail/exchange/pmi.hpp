// Speaks version 1 of the Process Management Interface, over the socket that the launcher has left in PMI_FD.
//
// A request and its answer are one line each, of fields such as `cmd=get`. An MPI library may use the same socket
// before and afterwards, so nothing is read beyond an answer, and the socket stays open until the process exits.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/launch/detail/environment/variables.hpp>
#include <rankmesh/launch/detail/exchange/launcher_exchange.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

class PmiClient final : public LauncherExchange {
 public:
  /// Whether PMI_FD is still one end of a pair of sockets that another process has made.
  static bool is_offered() {
    const int socket = number_in("PMI_FD").value_or(-1);
    sockaddr_storage peer{};
    socklen_t peer_size = sizeof(peer);
    ucred maker{};
    socklen_t maker_size = sizeof(maker);
    pollfd end{socket, POLLRDHUP, 0};
    return ::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0 && peer.ss_family == AF_UNIX &&
           peer_size == sizeof(sa_family_t) &&
           ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &maker_size) == 0 && maker.pid != ::getpid() &&
           ::poll(&end, 1, 0) == 0;
  }

  /// A process has one, which remembers the socket.
  static PmiClient& instance() {
    if (made == nullptr) {
      made = new PmiClient(number_in("PMI_FD").value_or(-1), number_in("PMI_SIZE").value_or(1));
    }
    return *made;
  }

  std::string_view name() const noexcept override { return "PMI"; }
  int job_size() override { return size_; }

  /// A value is short, and only text. So the bytes go as several, in hexadecimal, and all but the last end in a dash.
  std::string broadcast(int rank, const std::string& bytes, Clock::time_point deadline) override {
    constexpr std::size_t digits_per_value = 200;
    deadline_ = deadline;
    begin();
    const auto key_of = [&](std::size_t start) { return concat(" kvsname=", store_, " key=rankmesh-", start); };
    std::string digits = rank == 0 ? to_hexadecimal(bytes) : "";
    for (std::size_t start = 0; start < digits.size(); start += digits_per_value) {
      const bool is_last = start + digits_per_value >= digits.size();
      ask(concat("cmd=put", key_of(start), " value=", digits.substr(start, digits_per_value), is_last ? "" : "-"));
    }
    ask("cmd=barrier_in");
    for (bool has_more = rank != 0; has_more;) {
      const std::string value = field(ask("cmd=get" + key_of(digits.size())), "value");
      has_more = value.ends_with('-');
      digits += value.substr(0, digits_per_value);
    }
    return from_hexadecimal(digits);
  }

  /// MPICH's launcher ends the job if a process that has spoken exits without a farewell. Once MPI has been
  /// initialized, that is MPI's to give.
  static void finalize_at_exit() noexcept try {
    if (made == nullptr || made->store_.empty() || made->process_ != ::getpid() || linked_mpi_has_begun()) {
      return;
    }
    made->store_.clear();
    made->deadline_ = deadline_after(std::chrono::seconds(1));
    made->ask("cmd=finalize");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the launcher has gone first
  }

 private:
  static constexpr int base = 16;

  PmiClient(int socket, int size) noexcept : socket_(socket), inode_(inode_of(socket)), size_(size) {}

  static ino_t inode_of(int descriptor) noexcept {
    struct stat status{};
    ::fstat(descriptor, &status);
    return status.st_ino;
  }

  static std::string to_hexadecimal(std::string_view bytes) {
    constexpr std::string_view symbols = "0123456789abcdef";
    std::string digits;
    for (const char byte : bytes) {
      digits += {symbols[static_cast<unsigned char>(byte) / base], symbols[static_cast<unsigned char>(byte) % base]};
    }
    return digits;
  }

  static std::string from_hexadecimal(std::string_view digits) {
    std::string bytes;
    for (; digits.size() >= 2; digits.remove_prefix(2)) {
      const std::string_view pair = digits.substr(0, 2);
      unsigned char byte = 0;
      std::from_chars(pair.data(), pair.data() + pair.size(), byte, base);
      bytes += static_cast<char>(byte);
    }
    return bytes;
  }

  /// Empty if the answer has none of that name.
  static std::string field(std::string_view answer, std::string_view name) {
    const std::size_t found = answer.find(concat(" ", name, "="));
    const std::string_view rest = found == std::string_view::npos ? "" : answer.substr(found + name.size() + 2);
    return std::string(rest.substr(0, rest.find(' ')));
  }

  void begin() {
    if (store_.empty()) {
      ask("cmd=init pmi_version=1 pmi_subversion=1");
      store_ = field(ask("cmd=get_my_kvsname"), "kvsname");
      process_ = ::getpid();
    }
  }

  std::string ask(const std::string& request) {
    const std::string line = request + "\n";
    if (is_overdue_ || inode_of(socket_) != inode_ ||
        std::cmp_not_equal(::send(socket_, line.data(), line.size(), MSG_NOSIGNAL), line.size())) {
      throw_closed();
    }
    std::string answer = read_line();
    if (const std::string code = field(answer, "rc"); !code.empty() && code != "0") {
      throw Error(Errc::protocol, concat("the launcher's PMI server has refused ", request.substr(0, request.find(' ')),
                                         " with \"", answer, "\""));
    }
    return answer;
  }

  std::string read_line() {
    std::string line;
    for (char letter = 0; letter != '\n'; line += letter) {
      if (!poll_until(socket_, POLLIN, deadline_)) {
        is_overdue_ = true;  // so a late answer is not taken for the next
        throw_timeout();
      }
      if (::recv(socket_, &letter, 1, 0) != 1) {
        throw_closed();
      }
    }
    line.pop_back();
    return line;
  }

  [[noreturn]] static void throw_closed() {
    throw Error(Errc::closed,
                "the connection to the launcher's PMI server has ended, as it does in MPI_Finalize; give "
                "every rank MASTER_ADDR=host:port, with rank 0's host and a free port");
  }

  static inline constinit PmiClient* made = nullptr;

  int socket_;
  ino_t inode_;
  int size_;
  pid_t process_ = 0;
  std::string store_;  // the name of the job's keys and values, from the first use on
  Clock::time_point deadline_;
  bool is_overdue_ = false;
};

/// This runs after the program's own exit handlers and destructors, any of which may yet start or end MPI.
[[gnu::destructor]] inline void finalize_pmi() noexcept {
  PmiClient::finalize_at_exit();
}

}  // namespace rankmesh::detail
