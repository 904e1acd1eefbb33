// Reads and writes files, gzipped or not, a block at a time.
#pragma once

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>
#include <rankmesh/profile/detail/read/string_mender.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail::profiling {

struct CloseGzip {
  void operator()(gzFile file) const noexcept { ::gzclose(file); }
};

using GzipFile = std::unique_ptr<gzFile_s, CloseGzip>;

inline constexpr unsigned block_bytes = 128 * 1024;

class InputFile {
 public:
  /// Single-pass, and equal to any other only at the end.
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    explicit Iterator(InputFile& file) noexcept : file_(&file) {}

    char operator*() const noexcept { return *file_->next_; }
    Iterator& operator++() noexcept {
      ++file_->next_;
      return *this;
    }
    [[gnu::always_inline]] bool operator==(const Iterator& /*end*/) const {
      return file_->next_ == file_->end_ && !file_->refill();
    }

   private:
    InputFile* file_;
  };

  explicit InputFile(std::string path, bool mends_strings = false)
      : path_(std::move(path)), file_(::gzopen(path_.c_str(), "rbe")) {
    if (file_ == nullptr) {
      throw_system_error(concat("open ", path_));
    }
    ::gzbuffer(file_.get(), block_bytes / 2);
    if (mends_strings) {
      mender_.emplace();
    }
  }

  Iterator iterator() noexcept { return Iterator(*this); }

  /// Whether a reader has asked for more than there is.
  bool exhausted() const noexcept { return exhausted_; }

 private:
  [[gnu::noinline]] bool refill() {
    std::string_view block = read_block();
    if (mender_) {
      for (mended_.clear(); !block.empty(); block = read_block()) {
        mender_->take(block, mended_);
        if (!mended_.empty()) {
          break;
        }
      }
      block = mended_;
    }
    next_ = std::to_address(block.begin());
    end_ = next_ + block.size();
    exhausted_ = block.empty();
    return !exhausted_;
  }

  std::string_view read_block() {
    const int count = ::gzread(file_.get(), block_.data(), block_bytes);
    int code = Z_OK;
    const std::string_view complaint = ::gzerror(file_.get(), &code);
    if (code == Z_ERRNO) {
      throw_system_error(concat("read ", path_));
    } else if (count <= 0 && code != Z_OK) {
      refuse(path_, " is corrupt: gzip: ", complaint.substr(complaint.rfind(": ") + 2));
    }
    return {block_.data(), static_cast<std::size_t>(count)};
  }

  std::string path_;
  GzipFile file_;
  std::vector<char> block_ = std::vector<char>(block_bytes);
  std::optional<StringMender> mender_;
  std::string mended_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  bool exhausted_ = false;
};

/// Gzipped if its name ends in .gz. An older file of that name stays until `commit()`.
class OutputFile {
 public:
  OutputFile(std::string path, const Traces& sources) : path_(std::move(path)), draft_(path_) {
    struct stat target{};
    const bool exists = ::stat(path_.c_str(), &target) == 0;
    for (const RankTrace& trace : sources.ranks) {
      for (const Cycle& cycle : trace.cycles) {
        struct stat source{};
        if (exists && ::stat(cycle.path.c_str(), &source) == 0 && source.st_ino == target.st_ino &&
            source.st_dev == target.st_dev) {
          refuse("the output ", path_, " is the trace of rank ", trace.rank, "; choose another name");
        }
      }
    }
    // A link, a pipe or a device is written through, not replaced.
    if (::lstat(path_.c_str(), &target) != 0 || S_ISREG(target.st_mode)) {
      draft_ += concat(".", ::getpid(), ".part");
    }
    file_.reset(::gzopen(draft_.c_str(), path_.ends_with(".gz") ? "wb1e" : "wTe"));
    check(file_ != nullptr);
  }

  OutputFile(const OutputFile&) = delete;

  ~OutputFile() {
    if (draft_ != path_) {
      ::unlink(draft_.c_str());
    }
  }

  void write(std::string_view text) { check(::gzfwrite(text.data(), 1, text.size(), file_.get()) == text.size()); }

  void commit() {
    check(::gzclose(file_.release()) == Z_OK);
    check(draft_ == path_ || std::rename(draft_.c_str(), path_.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    if (const int cause = errno; !succeeded) {
      throw_system_error(concat("write ", path_), cause);
    }
  }

  std::string path_;
  std::string draft_;
  GzipFile file_;
};

}  // namespace rankmesh::detail::profiling
