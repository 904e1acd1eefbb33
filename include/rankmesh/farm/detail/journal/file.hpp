// A journal's file as a farm writes it: locked against other jobs, and only ever added to.
#pragma once

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include <rankmesh/farm/detail/journal/reader.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

/// Nothing in the file changes before `accept`, so that one which is refused stays as it is.
class JournalFile {
 public:
  /// Reads the file, once, and shows `visit` each whole record.
  template <std::invocable<const JournalReader::Found&> Visit>
  JournalFile(std::string path, std::string label, Visit visit)
      : path_(std::move(path)), label_(std::move(label)), file_(open_locked(path_)), reader_(file_.get(), path_) {
    shield_.add(file_.get());  // or a child would keep the lock after the job has ended
    if (reader_.label() && *reader_.label() != label_) {
      reader_.refuse(concat("has the label \"", *reader_.label(), "\", not \"", label_, "\""), Errc::mismatch);
    }
    while (const auto found = reader_.next()) {
      visit(*found);
    }
  }

  const std::string& path() const noexcept { return path_; }
  JournalReader& reader() noexcept { return reader_; }

  /// Makes the file ready for a call, which can then add to it, and read all that was added before.
  void accept() {
    if (!is_accepted_) {
      sync_folder();
      repair();
      is_accepted_ = true;
    }
    flush();
  }

  StoredResult add(std::uint32_t call, const RecordKey& key, std::uint64_t result_type, ConstBytes result) {
    if (unwritten_.size() == 0) {
      find_end();
    }
    StoredResult stored{{key, result_type, result.size(), checksum_of(result), call}, end_ + unwritten_.size()};
    stored.record.checksum = stored.record.checksum_at(stored.offset);
    unwritten_.append(bytes_of(stored.record));
    unwritten_.append(result);
    return stored;
  }

  /// After this, what was added survives the death of this process. If it throws, it can be tried again.
  void flush() {
    if (unwritten_.size() == 0) {
      return;
    }
    if (version_ != journal_version) {
      write_at(journal_magic.size(), bytes_of(journal_version).first(1));
      sync_data();  // or a crash could leave new records for an old release to misread
      version_ = journal_version;
    }
    write_at(end_, unwritten_.bytes());
    end_ += unwritten_.size();
    unwritten_.trim(mebibyte);
  }

  /// After this, it also survives that of the host. A network file system may only now say that it is full.
  void sync() {
    flush();
    if (!is_synced_) {
      sync_data();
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
      throw Error(Errc::system, concat("the journal ", path, " is in use by another job or farm"));
    }
    log_message(LogLevel::warning, concat("the file system cannot lock the journal ", path,
                                          ", so nothing keeps a second job from writing to it"));
    return file;
  }

  void repair() {
    if (reader_.damaged_bytes() > 0) {
      log_message(LogLevel::warning, concat("the journal ", path_, " has ", reader_.damaged_bytes(),
                                            " damaged bytes; the results that were there are computed again"));
    }
    const auto whole_size = static_cast<off_t>(reader_.whole_size());
    if (reader_.has_torn_end() && retry_interrupted([&] { return ::ftruncate(file_.get(), whole_size); }) != 0) {
      throw_system_error(concat("drop the torn end of the journal ", path_));
    }
    reader_.forget_bytes();
    if (!reader_.label()) {
      ByteBuffer header;
      encode_journal_header(header, label_);
      write_at(0, header.bytes());
    }
  }

  /// A new file's name is safe from a crash only after this, and a job that was killed may have made the file. A folder
  /// that cannot be opened, such as one that may only be written to, cannot be synced either.
  void sync_folder() const {
    std::array<char, PATH_MAX> whole_path{};
    if (::realpath(path_.c_str(), whole_path.data()) == nullptr) {
      return;
    }
    const Descriptor folder(::open(::dirname(whole_path.data()), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder && retry_interrupted([&] { return ::fsync(folder.get()); }) != 0 && errno != EINVAL) {
      throw_system_error(concat("sync the folder of the journal ", path_));
    }
  }

  /// Where the lock does not reach every host, another job may have added records, and those are not written over.
  void find_end() {
    const off_t end = ::lseek(file_.get(), 0, SEEK_END);
    if (end < 0) {
      throw_system_error(concat("examine the journal ", path_));
    }
    end_ = static_cast<std::uint64_t>(end);
  }

  void write_at(std::uint64_t offset, ConstBytes rest) {
    is_synced_ = false;
    while (!rest.empty()) {
      const ssize_t written = retry_interrupted(
          [&] { return ::pwrite(file_.get(), rest.data(), rest.size(), static_cast<off_t>(offset)); });
      if (written < 0) {
        throw_system_error(concat("write the journal ", path_));
      }
      offset += take_front(rest, static_cast<std::size_t>(written)).size();
    }
  }

  void sync_data() {
    if (retry_interrupted([&] { return ::fdatasync(file_.get()); }) != 0 && errno != EINVAL) {
      throw_system_error(concat("write the journal ", path_));
    }
    is_synced_ = true;
  }

  std::string path_;
  std::string label_;
  Descriptor file_;
  ForkShield shield_;
  JournalReader reader_;
  std::uint32_t version_ = reader_.label() ? reader_.version() : journal_version;
  std::uint64_t end_ = 0;  // where the unwritten bytes belong
  ByteBuffer unwritten_;
  bool is_accepted_ = false;
  bool is_synced_ = false;
};

}  // namespace rankmesh::detail
