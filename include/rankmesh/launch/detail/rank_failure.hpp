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
  int culprit = -1;  // the rank that was stopped, dead or computing, if that is why this one failed
};

/// To be called while an exception is being handled.
inline RankFailure current_failure() {
  const std::exception_ptr error = std::current_exception();
  return {is_echo_of_another_failure(error), Clock::now().time_since_epoch().count(), describe_exception(error)};
}

}  // namespace rankmesh::detail
