// What a receive from any rank gives, and what a probe looks for and finds.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/mesh/tag.hpp>

namespace rankmesh {

/// A message and the rank that sent it.
template <class T>
struct Received {
  int source = no_peer;
  T value{};
};

/// The messages that a probe looks for. A field that is left out allows any.
struct ProbeOptions {
  std::optional<int> source{};
  std::optional<Tag> tag{};
};

/// A message that is waiting to be received.
struct MessageInfo {
  int source = no_peer;
  Tag tag{};
  /// The number of elements in a sequence; otherwise 1.
  std::size_t count = 0;
};

}  // namespace rankmesh
