// What /proc shows of the processes that led to this one. Variables are inherited, so only that tells who set them.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// A process that is gone, hidden or another user's shows nothing.
class ProcessView {
 public:
  /// `name` is that of its folder in /proc.
  explicit ProcessView(std::string_view name)
      : folder_(concat("/proc/", name, "/")), variables_(strings_in("environ")) {}

  ProcessView parent() const {
    constexpr std::string_view label = "\nPPid:";
    const std::string status = read_kernel_file((folder_ + "status").c_str());
    const std::size_t found = status.find(label);
    const long number = found == std::string::npos ? 0 : std::strtol(&status[found + label.size()], nullptr, 10);
    return ProcessView(concat(number));
  }

  std::vector<std::string> arguments() const { return strings_in("cmdline"); }

  /// Whether this process has the variable, and that one was started with the same value.
  bool shares(const char* variable) const {
    const auto value = environment_variable(variable);
    return value && std::ranges::find(variables_, concat(variable, "=", *value)) != variables_.end();
  }

  bool reads_a_pseudo_terminal() const {
    constexpr std::string_view terminals = "/dev/pts/";
    std::string start(terminals.size(), '\0');
    return ::readlink((folder_ + "fd/0").c_str(), start.data(), start.size()) > 0 && start == terminals;
  }

 private:
  /// The file ends each string with a null character.
  std::vector<std::string> strings_in(const char* name) const {
    constexpr std::size_t page = 4096;
    const Descriptor file(::open((folder_ + name).c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, page> chunk{};
    std::string text;
    ssize_t got = 0;
    while ((got = ::read(file.get(), chunk.data(), chunk.size())) > 0) {
      text.append(chunk.data(), static_cast<std::size_t>(got));
    }
    std::vector<std::string> strings;
    for (std::size_t start = 0; start < text.size(); start += strings.back().size() + 1) {
      strings.emplace_back(&text[start]);
    }
    return strings;
  }

  std::string folder_;
  std::vector<std::string> variables_;
};

/// The ancestors through which this process has inherited the variable, the parent first.
inline std::vector<ProcessView> ancestors_with(const char* variable) {
  std::vector<ProcessView> ancestors;
  for (ProcessView next = ProcessView("self").parent(); next.shares(variable); next = next.parent()) {
    ancestors.push_back(next);
  }
  return ancestors;
}

/// Whether some ancestor had `earlier` already, but not yet `later`.
inline bool was_set_after(const char* later, const char* earlier) {
  return environment_variable(later) && ancestors_with(later).size() < ancestors_with(earlier).size();
}

}  // namespace rankmesh::detail
