// The bytes of a farm's journal, and a reader that finds its whole records. docs/reference/journal.md is the
// specification. Users keep these files, so every later release must read each version that was ever written.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>

namespace rankmesh::detail {

inline constexpr std::string_view journal_magic = "RMJOURN\n";
inline constexpr std::uint32_t journal_version = 1;

inline std::uint64_t checksum_of(ConstBytes bytes) noexcept {
  return hashing::digest_bytes(bytes.data(), bytes.size());
}

inline std::uint64_t task_hash(std::uint64_t task_type, ConstBytes encoded_task) noexcept {
  return hashing::digest_of<std::uint64_t>(task_type, checksum_of(encoded_task));
}

inline void encode_journal_header(ByteBuffer& out, std::string_view label) {
  out.append(bytes_of_text(journal_magic));
  encode(out, journal_version);
  encode(out, static_cast<std::uint32_t>(label.size()));
  out.append(bytes_of_text(label));
  encode(out, checksum_of(out.bytes()));
}

/// Comes before each result.
struct JournalRecord {
  std::uint64_t index = 0;
  std::uint64_t task_hash = 0;
  std::uint64_t result_type = 0;
  std::uint64_t size = 0;
  std::uint64_t result_checksum = 0;
  std::uint32_t call = 0;
  std::uint32_t checksum = 0;

  /// It depends on where the record is, so that one inside a result is never taken for the next.
  std::uint32_t checksum_at(std::uint64_t offset) const noexcept {
    const std::uint64_t fields = checksum_of(bytes_of(*this).first(offsetof(JournalRecord, checksum)));
    return static_cast<std::uint32_t>(fields + offset);
  }
};

static_assert(sizeof(JournalRecord) == 48);

/// Reads a journal from its start. It never allocates for more bytes than the file has.
class JournalReader {
 public:
  struct Found {
    JournalRecord record;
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
  /// Where the last whole record so far ends.
  std::uint64_t whole_size() const noexcept { return whole_size_; }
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
      if (result.size() == record.size && checksum_of(result) == record.result_checksum) {
        damaged_bytes_ += offset - whole_size_;
        whole_size_ = offset + sizeof(record) + record.size;
        return Found{record, result};
      }
    }
    if (label_ && !ends_in_torn_record()) {
      damaged_bytes_ += size_ - whole_size_;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse(std::string_view reason, Errc code = Errc::invalid_argument) const {
    throw Error(code, concat("the journal ", path_, " ", reason));
  }

 private:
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
    if (const auto version = decode<std::uint32_t>(in); version != journal_version) {
      refuse(concat("has format version ", version, ", and this rankmesh reads version ", journal_version),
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
        decode<std::uint64_t>(last) != checksum_of(header.first(fixed_size + label_size))) {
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
      const Bytes room = window_.reset(std::max<std::uint64_t>(count, 256 * kibibyte));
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
  std::optional<std::string> label_;
  std::uint64_t whole_size_ = 0;
  std::uint64_t damaged_bytes_ = 0;
  ByteBuffer window_;
  std::uint64_t window_offset_ = 0;
};

/// Calls `visit` with each whole record of one call, whose results must have this type.
template <std::invocable<const JournalReader::Found&> Visit>
void for_each_record(JournalReader& reader, std::uint32_t call, std::uint64_t result_type, Visit visit) {
  while (const auto found = reader.next()) {
    const std::uint64_t stored_type = found->record.result_type;
    if (found->record.call == call && stored_type != result_type) {
      reader.refuse(concat("holds results of ", describe_type(stored_type), ", not ", describe_type(result_type),
                           hidden_difference(result_type, stored_type)),
                    Errc::mismatch);
    }
    if (found->record.call == call) {
      visit(*found);
    }
  }
}

}  // namespace rankmesh::detail
