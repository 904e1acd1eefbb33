// libFuzzer's entry point. One program holds all the targets, and RANKMESH_FUZZ names the one to run.
#include <map>
#include <string>

#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/log.hpp>

#include "input.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = [] {
    set_log_level(LogLevel::off);
    const std::map<std::string, void (*)(ConstBytes)> targets{{"frames", fuzz_frames},
                                                              {"handshake", fuzz_handshake},
                                                              {"values", fuzz_values},
                                                              {"journal", fuzz_journal},
                                                              {"variables", fuzz_variables}};
    return targets.at(environment_variable("RANKMESH_FUZZ").value_or(""));
  }();
  target(std::as_bytes(std::span(data, size)));
  return 0;
}
