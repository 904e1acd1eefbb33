// The little that these programs share: a list of cases, checks that throw, and scoped settings.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

struct Case {
  std::string_view name;
  void (*function)();
  bool is_role;
};

inline std::vector<Case> all_cases;

#define LIST_CASE(name, is_role)                                               \
  void name();                                                                 \
  const Case name##_case = all_cases.emplace_back(Case{#name, name, is_role}); \
  void name()

/// A case runs in an empty folder of its own.
#define CASE(name) LIST_CASE(name, false)
/// A role is what the program does for a script. It runs only if it is named, and where the program was started.
#define ROLE(name) LIST_CASE(name, true)

/// The files that the release wrote. Programs are started in this header's folder.
inline const std::filesystem::path stored = std::filesystem::absolute("stored");

inline void require(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) {
    throw std::runtime_error(std::string(place.file_name()) + ":" + std::to_string(place.line()) + ": a check failed");
  }
}

/// Gives the exception that `action` must throw.
template <class Exception, class Action>
Exception require_throws(const Action& action, std::source_location place = std::source_location::current()) {
  try {
    action();
  } catch (const Exception& exception) {
    return exception;
  }
  require(false, place);
  std::abort();
}

template <class Action>
void require_error(std::error_code code, const Action& action,
                   std::source_location place = std::source_location::current()) {
  require(require_throws<std::system_error>(action, place).code() == code, place);
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

inline void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream(path, std::ios::binary) << text;
}

/// Sets an environment variable, and unsets it at the end of the scope.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) { ::setenv(name, value.c_str(), 1); }
  Variable(const Variable&) = delete;
  ~Variable() { ::unsetenv(name_); }

 private:
  const char* name_;
};
