// Keeps a farm's results in a file as they arrive, and gives them back to a rerun.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <rankmesh/farm/detail/journal/format.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

/// A journal that is open for appending, and locked against other jobs for as long.
class Journal {
 public:
  Journal(std::string path, std::string label)
      : path_(std::move(path)), label_(std::move(label)), file_(open_locked(path_)) {
    shield_.add(file_.get());  // or a child would keep the lock after the job has ended
  }

  /// Starts a call by showing `visit` what earlier runs of it have left. A refused file is not changed.
  template <std::invocable<const JournalReader::Found&> Visit>
  void resume(std::uint32_t call, std::uint64_t result_type, Visit visit) {
    JournalReader reader(file_.get(), path_);
    if (reader.label() && *reader.label() != label_) {
      reader.refuse(concat("has the label \"", *reader.label(), "\", not \"", label_, "\""), Errc::mismatch);
    }
    for_each_record(reader, call, result_type, visit);
    if (reader.damaged_bytes() > 0) {
      log_message(LogLevel::warning, concat("the journal ", path_, " has ", reader.damaged_bytes(),
                                            " damaged bytes; the results that were there are computed again"));
    }
    call_ = call;
    result_type_ = result_type;
    size_ = reader.whole_size();
    unwritten_.reset();
    if (retry_interrupted([&] { return ::ftruncate(file_.get(), static_cast<off_t>(size_)); }) != 0) {
      throw_system_error(concat("drop the torn end of the journal ", path_));
    }
    if (!reader.label()) {
      encode_journal_header(unwritten_, label_);
      flush();
    }
  }

  void add(std::uint64_t index, std::uint64_t task_hash, ConstBytes result) {
    JournalRecord record{index, task_hash, result_type_, result.size(), checksum_of(result), call_};
    record.checksum = record.checksum_at(size_ + unwritten_.size());
    unwritten_.append(bytes_of(record));
    unwritten_.append(result);
  }

  /// After this, what was added survives the death of this process.
  void flush() {
    ConstBytes rest = unwritten_.bytes();
    while (!rest.empty()) {
      const ssize_t written =
          retry_interrupted([&] { return ::pwrite(file_.get(), rest.data(), rest.size(), static_cast<off_t>(size_)); });
      if (written < 0) {
        throw_system_error(concat("write the journal ", path_));
      }
      size_ += take_front(rest, static_cast<std::size_t>(written)).size();
    }
    unwritten_.trim(mebibyte);
  }

  /// After this, it also survives that of the host. A network file system may only now say that it is full.
  void sync() {
    flush();
    if (retry_interrupted([&] { return ::fdatasync(file_.get()); }) != 0 && errno != EINVAL) {
      throw_system_error(concat("write the journal ", path_));
    }
  }

 private:
  static Descriptor open_locked(const std::string& path) {
    constexpr mode_t everyone = 0666;
    const std::string action = concat("open the journal ", path);
    Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, everyone), action);
    if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      return file;
    }
    if (errno == EWOULDBLOCK) {
      throw Error(Errc::system, concat("the journal ", path, " is in use by another job"));
    }
    log_message(LogLevel::warning, concat("the file system cannot lock the journal ", path,
                                          ", so nothing keeps a second job from writing to it"));
    return file;
  }

  std::string path_;
  std::string label_;
  Descriptor file_;
  ForkShield shield_;
  std::uint32_t call_ = 0;
  std::uint64_t result_type_ = 0;
  std::uint64_t size_ = 0;
  ByteBuffer unwritten_;
};

}  // namespace rankmesh::detail
