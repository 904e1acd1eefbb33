// The file of a file:// rendezvous, in which rank 0 says where it listens.
//
// At first that is only a Unix socket. A rank on another host asks for more by adding a byte to the file, and rank 0
// then listens on the network too. Each run has a random name, so a stale file leads nowhere until it is replaced.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/rendezvous/listener_card.hpp>

namespace rankmesh::detail {

inline constexpr std::string_view rendezvous_file_heading = "rankmesh rendezvous file\n";

/// One look at the file. Opening it anew each time is what makes NFS show changes.
class FileReading {
 public:
  explicit FileReading(const MeetingPlace& place)
      : file_(::open(place.path.c_str(), O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
    if (!file_ && (errno == ENOENT || errno == ESTALE)) {
      return;
    }
    if (!file_ && errno != EISDIR) {
      throw_system_error("open " + place.describe());
    }
    if (struct stat status{}; !file_ || (::fstat(file_.get(), &status) == 0 && !S_ISREG(status.st_mode))) {
      throw Error(Errc::invalid_argument, concat(place.describe(), " is not a regular file"));
    }
    std::string text(64 * kibibyte, '\0');
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(::read(file_.get(), text.data(), text.size()), 0)));
    if (text.starts_with(rendezvous_file_heading)) {
      parse(bytes_of_text(text).subspan(rendezvous_file_heading.size()));
    }
  }

  const std::optional<ListenerCard>& card() const noexcept { return card_; }
  bool network_wanted() const noexcept { return network_wanted_; }

  void ask_for_network() const noexcept {
    if (!network_wanted_) {
      [[maybe_unused]] const ssize_t written = ::write(file_.get(), "?", 1);  // the next look tries again
    }
  }

 private:
  void parse(ConstBytes bytes) {
    try {
      ByteReader in(bytes);
      card_ = decode<ListenerCard>(in);
      network_wanted_ = in.left() > 0;
    } catch (const Error&) {
      card_.reset();
    }
  }

  Descriptor file_;
  std::optional<ListenerCard> card_;
  bool network_wanted_ = false;
};

/// Rank 0's side: writes the file, and removes it at the end.
class RendezvousFile {
 public:
  RendezvousFile(const Ticket& ticket, std::vector<Descriptor>& listeners)
      : ticket_(ticket), card_(ListenerCard::open(listeners)) {
    publish();
  }
  RendezvousFile(const RendezvousFile&) = delete;
  ~RendezvousFile() { ::unlink(ticket_.place.path.c_str()); }

  const ListenerCard& card() const noexcept { return card_; }

  /// Adds listeners on the network, once a rank has asked.
  void attend(std::vector<Descriptor>& listeners) {
    if (!card_.endpoints.empty() || !FileReading(ticket_.place).network_wanted()) {
      return;
    }
    card_.add(listen_on_port(outward_addresses(ticket_.chosen_address), 0, ticket_.place), listeners);
    publish();
  }

 private:
  void publish() const {
    ByteBuffer contents;
    contents.append(bytes_of_text(rendezvous_file_heading));
    encode(contents, card_);
    const std::string action = "write " + ticket_.place.describe();
    std::string draft = ticket_.place.path + ".XXXXXX";
    const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC), action);
    errno = ENOSPC;  // what a short write means
    if (std::cmp_not_equal(::write(file.get(), contents.bytes().data(), contents.size()), contents.size()) ||
        std::rename(draft.c_str(), ticket_.place.path.c_str()) != 0) {
      const int error = errno;
      ::unlink(draft.c_str());
      throw_system_error(action, error);
    }
  }

  const Ticket& ticket_;
  ListenerCard card_;
};

}  // namespace rankmesh::detail
