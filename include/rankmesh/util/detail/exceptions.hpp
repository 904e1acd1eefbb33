// What a launcher wants to know of an exception that ended a rank.
#pragma once

#include <exception>
#include <string>

#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

inline std::string describe_exception(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

/// Null if it is of another type.
inline const Error* as_our_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& ours) {
    return &ours;
  } catch (...) {
    return nullptr;
  }
}

inline bool is_echo_of_another_failure(const std::exception_ptr& error) {
  const Error* const ours = as_our_error(error);
  return ours != nullptr && (ours->code() == Errc::peer_lost || ours->code() == Errc::cancelled);
}

}  // namespace rankmesh::detail
