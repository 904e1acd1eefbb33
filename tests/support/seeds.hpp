// The seeds of the random tests. RANKMESH_TEST_SEED is the first, and RANKMESH_TEST_SEEDS how many to try.
#pragma once

#include <cstdint>
#include <ranges>
#include <string>

#include <rankmesh/util/detail/settings.hpp>

inline std::ranges::iota_view<std::uint32_t, std::uint32_t> seeds() {
  const auto number = [](const char* variable, const char* fallback) {
    return static_cast<std::uint32_t>(std::stoul(rm::detail::environment_variable(variable).value_or(fallback)));
  };
  const std::uint32_t first = number("RANKMESH_TEST_SEED", "0");
  return std::views::iota(first, first + number("RANKMESH_TEST_SEEDS", "40"));
}
