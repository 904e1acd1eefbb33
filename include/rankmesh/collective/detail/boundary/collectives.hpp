// What the typed collectives can ask of the engine. Like the mesh's boundary, it is abstract.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <rankmesh/collective/detail/boundary/arithmetic.hpp>
#include <rankmesh/collective/detail/boundary/buffers.hpp>
#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/boundary/dispatch.hpp>
#include <rankmesh/collective/detail/boundary/halo_plan.hpp>
#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/collective/detail/boundary/sparse_parts.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>

namespace rankmesh::detail {

/// The collectives of one group. A signature names the call and its root. An operation borrows all but the signature
/// and the kernel. Except in `reduce_scatter` and `split`, it is null if the collective is done already.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual OperationPtr barrier() = 0;
  /// The root's `bytes` go to the `sink` of every other rank.
  virtual OperationPtr broadcast(const Signature& signature, ConstBytes bytes, Sink& sink) = 0;
  /// Any reduction of an array. `in` and `out` are the same or apart; a rank that gets no result needs no `out`.
  virtual OperationPtr reduce(const Signature& signature, ConstBytes in, Bytes out, const Kernel& kernel) = 0;
  /// The same, for values that must be decoded to be combined.
  virtual OperationPtr reduce(const Signature& signature, Accumulator& value) = 0;
  /// These two fill the sinks of all other ranks.
  virtual OperationPtr gather(const Signature& signature, ConstBytes mine, Sinks sinks) = 0;
  virtual OperationPtr allgather(const Signature& signature, ConstBytes mine, Sinks sinks) = 0;
  virtual OperationPtr scatter(const Signature& signature, Parts parts, Sink& sink) = 0;
  virtual OperationPtr alltoall(const Signature& signature, Parts parts, Sinks sinks) = 0;
  virtual OperationPtr reduce_scatter(const Signature& signature, Parts parts, Sinks sinks, Combiner& combiner) = 0;
  /// Never null.
  virtual OperationPtr exchange_halo(const Signature& signature, const HaloPlan& plan, Bytes field,
                                     std::size_t cell_size) = 0;
  /// These two serve the calls that end in _into, and throw unless the buffers suit the call.
  virtual OperationPtr move_into(const Signature& signature, const Buffers& buffers) = 0;
  virtual OperationPtr reduce_into(const Signature& signature, const Buffers& buffers, const Kernel& kernel) = 0;
  virtual OperationPtr split(int color, int key, GroupPtr& child) = 0;

  /// These two work after a failure too. Their operations are never null.
  virtual OperationPtr agree(bool flag, bool& result) = 0;
  virtual OperationPtr shrink(GroupPtr& child) = 0;

  /// The operations of these are never null. `group` is this one.
  virtual OperationPtr sparse_alltoall(std::uint64_t type, SparseParts parts, SparseSinks& receiver) = 0;
  virtual std::shared_ptr<Dispatch> open_dispatch(GroupPtr group, std::uint64_t type,
                                                  std::unique_ptr<BatchHandler> handler, Site site) = 0;
  virtual OperationPtr flush(Dispatch& dispatch) = 0;
  virtual OperationPtr finish(Dispatch& dispatch) = 0;

  virtual const Arithmetic& arithmetic() const noexcept = 0;

  /// Says in `error` that it has happened in the latest collective.
  virtual Error in_latest_context(const Error& error) const = 0;

  /// Whether one has failed, and with it all later ones.
  virtual bool have_failed() const noexcept = 0;
  /// Fails them all, on every member, since this rank will not take part.
  virtual void cancel_all(std::string_view reason) = 0;
};

/// `Operation::conclude`, for a collective that may have ended at once.
template <std::invocable Decode>
auto conclude(const Group& group, const OperationPtr& call, Decode decode) {
  if (call) {
    return call->conclude(decode);
  }
  try {
    return decode();
  } catch (const Error& error) {
    throw group.collectives->in_latest_context(error);
  }
}

}  // namespace rankmesh::detail
