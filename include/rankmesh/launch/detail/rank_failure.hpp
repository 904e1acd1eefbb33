// What a rank tells its launcher of the exception that ended it.
#pragma once

#include <exception>
#include <string>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/exceptions.hpp>

namespace rankmesh::detail {

struct RankFailure {
  bool is_echo;  // of another rank's failure
  Clock::rep time;
  std::string text;
  std::string summary;  // for the other ranks and the command's last line
  int culprit = -1;     // the rank that was stopped, dead or computing, if that is why this one failed
};

/// To be called while an exception is being handled. `culprit` counts only if the exception names it.
inline RankFailure current_failure(int culprit = -1) {
  const std::exception_ptr error = std::current_exception();
  const std::string text = describe_exception(error);
  const Error* const ours = as_our_error(error);
  const bool is_deadlock = ours != nullptr && ours->code() == Errc::deadlock;
  return {is_echo_of_another_failure(error), Clock::now().time_since_epoch().count(), text,
          is_deadlock ? text.substr(0, text.find('\n')) : text,
          ours != nullptr && ours->peer() == culprit ? culprit : -1};
}

}  // namespace rankmesh::detail
