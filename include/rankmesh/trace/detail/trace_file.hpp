// One rank's trace on disk. After each flush it is whole JSON, since the next flush writes over the closing brackets.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/trace/detail/format.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

/// Every call throws `Error` if the file cannot be written. It then ends with the flush before.
class TraceFile {
 public:
  TraceFile(Descriptor file, std::string path, TraceHeader header)
      : file_(std::move(file)), path_(std::move(path)), formatter_(std::move(header), text_) {
    formatter_.begin();
    flush();
  }

  TraceFile(const TraceFile&) = delete;

  void add(const Event& event, std::string_view name, std::string_view site, std::uint32_t thread) {
    constexpr std::size_t text_that_stays_in_cache = 256 * kibibyte;
    formatter_.add(event, name, site, thread);
    if (text_.size() >= text_that_stays_in_cache) {
      flush();
    }
  }

  void add(const UsageSample& usage) { formatter_.add(usage); }
  void add_end() { formatter_.end(); }
  void close() noexcept { file_ = Descriptor(); }

  void flush() {
    const auto length = static_cast<off_t>(text_.size());
    if (!write_at_end(text_.raw(TraceFormatter::trailer).view())) {
      const int cause = errno;
      if (end_ > 0 && ::ftruncate(file_.get(), end_ + static_cast<off_t>(TraceFormatter::trailer.size())) == 0) {
        write_at_end(TraceFormatter::trailer);
      }
      throw_system_error(concat("write ", path_, " for RANKMESH_TRACE"), cause);
    }
    end_ += length;
    text_.shorten_to(0);
  }

 private:
  bool write_at_end(std::string_view text) noexcept {
    for (off_t offset = end_; !text.empty();) {
      const ssize_t written =
          retry_interrupted([&] { return ::pwrite(file_.get(), text.data(), text.size(), offset); });
      if (written <= 0) {
        return false;
      }
      text.remove_prefix(static_cast<std::size_t>(written));
      offset += written;
    }
    return true;
  }

  Descriptor file_;
  std::string path_;
  off_t end_ = 0;  // of the last event
  JsonText text_;
  TraceFormatter formatter_;
};

}  // namespace rankmesh::detail
