// Files, variables and child processes that last for one test case.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/util/detail/settings.hpp>

#include "support/expect.hpp"
#include "support/scratch_file.hpp"
#include "support/shared_page.hpp"

namespace fs = std::filesystem;
using rm::detail::ChildProcess;

inline void write_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  expect((file << bytes << std::flush).good(), "the file is written");
}

class ScratchFolder {
 public:
  ScratchFolder() { fs::create_directory(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return concat(path_, "/", name); }

  /// Gives the file's path.
  std::string write(std::string_view name, std::string_view bytes) const {
    write_file(*this / name, bytes);
    return *this / name;
  }

 private:
  ScratchFile place_;
  std::string path_ = place_.path();
};

/// Sets an environment variable. rankmesh takes an empty one as unset.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) { ::setenv(name, value.c_str(), 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_ = rm::detail::environment_variable(name_);
};

inline std::string end_of(ChildProcess& child) {
  block_until([&] { return child.status() != nullptr; });
  return child.status()->describe();
}

inline constexpr std::string_view clean_end = "exited with status 0";

inline std::string hadoop_property(std::string_view name, std::string_view value, std::string_view more = "") {
  return concat("<property><name>", name, "</name><value>", value, "</value>", more, "</property>\n");
}

inline std::string hadoop_file(std::string_view properties) {
  return concat("<configuration>\n", properties, "</configuration>\n");
}
