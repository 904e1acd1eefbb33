// What a collective that has values for only some ranks sends from, and receives into.
#pragma once

#include <span>

#include <rankmesh/collective/detail/boundary/parts.hpp>

namespace rankmesh::detail {

struct AddressedPart {
  int to;
  ConstBytes bytes;
};

/// At most one for each rank.
using SparseParts = std::span<const AddressedPart>;

class SparseSinks {
 public:
  /// Called once, when the ranks that send to this one are known, with those in rising order. Gives a sink for each.
  virtual Sinks sinks_for(std::span<const int> sources) = 0;

 protected:
  ~SparseSinks() = default;
};

}  // namespace rankmesh::detail
