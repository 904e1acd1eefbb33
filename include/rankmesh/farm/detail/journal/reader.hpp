// Finds the whole records in a journal of any version.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/farm/detail/journal/format.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>
#include <rankmesh/wire/detail/type_contrast.hpp>

namespace rankmesh::detail {

/// A record, and where in its file it is.
struct StoredResult {
  JournalRecord record;
  std::uint64_t offset = 0;
};

/// Reads a journal from its start. It never allocates for more bytes than the file has.
class JournalReader {
 public:
  struct Found {
    StoredResult stored;
    ConstBytes result;  // until the next call
  };

  JournalReader(int file, std::string path) : file_(file), path_(std::move(path)) {
    struct stat status{};
    if (::fstat(file, &status) != 0) {
      throw_system_error(concat("examine the journal ", path_));
    }
    if (!S_ISREG(status.st_mode)) {
      refuse("is not a regular file");
    }
    size_ = static_cast<std::uint64_t>(status.st_size);
    read_header();
  }

  /// Nothing if the file ends within its header, as it does if a job was killed while making it.
  const std::optional<std::string>& label() const noexcept { return label_; }
  std::uint32_t version() const noexcept { return version_; }
  /// Where the last whole record so far ends.
  std::uint64_t whole_size() const noexcept { return whole_size_; }
  /// Whether anything follows that.
  bool has_torn_end() const noexcept { return size_ > whole_size_; }
  /// How many bytes so far belong to no whole record, not counting one that the end of the file cuts short.
  std::uint64_t damaged_bytes() const noexcept { return damaged_bytes_; }

  /// Skips damage, so that it costs only the results that it has touched.
  std::optional<Found> next() {
    for (std::uint64_t offset = whole_size_; label_; ++offset) {
      JournalRecord record;
      const ConstBytes head = read(offset, sizeof(record));
      if (head.size() < sizeof(record)) {
        break;
      }
      copy_bytes(writable_bytes_of(record).data(), head);
      if (record.checksum != record.checksum_at(offset) || record.size > size_ - offset - sizeof(record)) {
        continue;
      }
      const ConstBytes result = read(offset + sizeof(record), record.size);
      if (record.stands_for(result)) {
        damaged_bytes_ += offset - whole_size_;
        whole_size_ = offset + sizeof(record) + record.size;
        return Found{{record, offset}, result};
      }
    }
    if (label_ && !ends_in_torn_record()) {
      damaged_bytes_ += size_ - whole_size_;
    }
    return std::nullopt;
  }

  /// Reads a record's result again, until the next call. Nothing if the file no longer has it.
  std::optional<ConstBytes> result_of(const StoredResult& stored) {
    const std::uint64_t start = stored.offset + sizeof(JournalRecord);
    size_ = std::max(size_, start + stored.record.size);  // it may have been written since this reader was made
    const ConstBytes result = read(start, stored.record.size);
    return stored.record.stands_for(result) ? std::optional(result) : std::nullopt;
  }

  /// To be called once the file has been changed.
  void forget_bytes() noexcept { window_.trim(read_ahead); }

  void check_type(const JournalRecord& record, std::uint64_t wanted, std::string_view call_name = {}) const {
    if (record.result_type != wanted) {
      const TypeContrast types = contrast({record.result_type}, {wanted});
      refuse(concat("holds results of ", types.first, ", not ", types.second,
                    call_name.empty() ? "" : concat(", under the name \"", call_name, "\""), types.remark),
             Errc::mismatch);
    }
  }

  [[noreturn]] void refuse(std::string_view reason, Errc code = Errc::invalid_argument) const {
    throw Error(code, concat("the journal ", path_, " ", reason));
  }

 private:
  /// It is small, since each result that is read again out of order costs this much.
  static constexpr std::size_t read_ahead = 16 * kibibyte;

  void read_header() {
    constexpr std::size_t fixed_size = 16;
    const ConstBytes fixed = read(0, fixed_size);
    if (!journal_magic.starts_with(text_of(slice(fixed, 0, journal_magic.size())))) {
      refuse("is some other kind of file");
    }
    if (fixed.size() < fixed_size) {
      return;
    }
    ByteReader in(fixed.subspan(journal_magic.size()));
    version_ = decode<std::uint32_t>(in);
    if (version_ < first_journal_version || version_ > journal_version) {
      refuse(concat("has format version ", version_, ", and this rankmesh reads versions up to ", journal_version),
             Errc::mismatch);
    }
    const std::size_t label_size = decode<std::uint32_t>(in);
    const std::size_t header_size = fixed_size + label_size + sizeof(std::uint64_t);
    if (size_ < header_size && !has_a_record()) {
      return;
    }
    const ConstBytes header = read(0, header_size);
    ByteReader last(slice(header, fixed_size + label_size, sizeof(std::uint64_t)));
    if (header.size() < header_size ||
        decode<std::uint64_t>(last) != header_checksum(text_of(header.subspan(fixed_size, label_size)))) {
      refuse("has a damaged header", Errc::protocol);
    }
    label_ = text_of(header.subspan(fixed_size, label_size));
    whole_size_ = header_size;
  }

  bool ends_in_torn_record() {
    JournalRecord record;
    const ConstBytes head = read(whole_size_, sizeof(record));
    copy_bytes(writable_bytes_of(record).data(), head);
    return head.size() < sizeof(record) ||
           (record.checksum == record.checksum_at(whole_size_) && record.size > size_ - whole_size_ - sizeof(record));
  }

  /// Tells a damaged length of the label from a file that was cut short.
  bool has_a_record() {
    label_.emplace();
    const bool found = next().has_value();
    label_.reset();
    damaged_bytes_ = 0;
    return found;
  }

  /// Gives fewer bytes at the end of the file, which another process may have moved.
  ConstBytes read(std::uint64_t offset, std::uint64_t count) {
    count = std::min(count, size_ - std::min(offset, size_));
    if (offset < window_offset_ || offset + count > window_offset_ + window_.size()) {
      window_offset_ = offset;
      const Bytes room = window_.reset(std::max<std::uint64_t>(count, read_ahead));
      std::size_t filled = 0;
      for (ssize_t got = 1; got > 0 && filled < room.size(); filled += static_cast<std::size_t>(got)) {
        got = retry_interrupted([&] {
          return ::pread(file_, room.data() + filled, room.size() - filled, static_cast<off_t>(offset + filled));
        });
        if (got < 0) {
          throw_system_error(concat("read the journal ", path_));
        }
      }
      window_.resize(filled);
    }
    return slice(std::as_const(window_).bytes(), offset - window_offset_, count);
  }

  int file_;
  std::string path_;
  std::uint64_t size_ = 0;
  std::uint32_t version_ = journal_version;
  std::optional<std::string> label_;
  std::uint64_t whole_size_ = 0;
  std::uint64_t damaged_bytes_ = 0;
  ByteBuffer window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace rankmesh::detail
