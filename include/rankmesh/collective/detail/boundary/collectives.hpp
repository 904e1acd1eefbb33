// What the typed collectives can ask of the engine. Like the mesh's boundary, it is abstract.
#pragma once

#include <cstddef>
#include <string_view>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>

namespace rankmesh::detail {

/// The collectives of one group. A signature names the call and its root. An operation borrows all but the signature
/// and the kernel.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual OperationPtr barrier() = 0;
  /// The root's `bytes` go to the `sink` of every other rank.
  virtual OperationPtr broadcast(const Signature& signature, ConstBytes bytes, Sink& sink) = 0;
  /// An allreduce, reduce or scan. `in` and `out` are the same or apart; on ranks that get no result, `out` is scratch.
  virtual OperationPtr reduce(const Signature& signature, ConstBytes in, Bytes out, const Kernel& kernel) = 0;
  /// The same, for values that must be decoded to be combined.
  virtual OperationPtr reduce(const Signature& signature, Accumulator& value) = 0;
  virtual OperationPtr gather(const Signature& signature, ConstBytes mine, Sinks sinks) = 0;
  /// Fills the sinks of all other ranks.
  virtual OperationPtr allgather(const Signature& signature, ConstBytes mine, Sinks sinks) = 0;
  virtual OperationPtr scatter(const Signature& signature, const Parts& parts, Sink& sink) = 0;
  virtual OperationPtr alltoall(const Signature& signature, const Parts& parts, Sinks sinks) = 0;
  virtual OperationPtr reduce_scatter(const Signature& signature, const Parts& parts, Sinks sinks,
                                      Combiner& combiner) = 0;
  /// An allgather_into or alltoall_into. Throws unless the two buffers suit each other.
  virtual OperationPtr move_equal_parts(const Signature& signature, ConstBytes in, Bytes out,
                                        std::size_t element_size) = 0;
  virtual OperationPtr split(int color, int key, GroupPtr& child) = 0;

  /// Whether one has failed, and with it all later ones.
  virtual bool have_failed() const noexcept = 0;
  /// Fails them all, on every member, since this rank will not take part.
  virtual void cancel_all(std::string_view reason) = 0;
};

}  // namespace rankmesh::detail
