// Cuts one of the caller's buffers into a part for each rank, to send from or to receive into.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rankmesh/collective/detail/boundary/buffers.hpp>
#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>

namespace rankmesh::detail {

/// How long the parts of a buffer are. They lie one after another in rank order.
class PartSizes {
 public:
  /// Equal parts.
  PartSizes(ConstBytes whole, int ranks) noexcept : ranks_(ranks), unit_(whole.size() / static_cast<unsigned>(ranks)) {}

  PartSizes(const Counts& counts, std::size_t element_size) noexcept
      : counts_(&counts), ranks_(static_cast<int>(counts.size())), unit_(element_size) {}

  int ranks() const noexcept { return ranks_; }

  std::size_t operator[](int rank) const {
    return counts_ != nullptr ? static_cast<std::size_t>((*counts_)[rank]) * unit_ : unit_;
  }

 private:
  const Counts* counts_ = nullptr;
  int ranks_;
  std::size_t unit_;
};

class InputPartition {
 public:
  /// Of each part, it gives at most `limit` bytes, from `offset` on.
  Parts cut(ConstBytes whole, const PartSizes& sizes, std::size_t offset = 0, std::size_t limit = ~std::size_t{0}) {
    parts_.resize(static_cast<std::size_t>(sizes.ranks()));
    for (int rank = 0; ConstBytes & part : parts_) {
      part = slice(take_front(whole, sizes[rank++]), offset, limit);
    }
    return parts_;
  }

  Parts cut(const Buffers& buffers, int ranks) {
    return cut(buffers.in, buffers.counts != nullptr ? PartSizes(buffers.counts->in, buffers.element_size)
                                                     : PartSizes(buffers.in, ranks));
  }

 private:
  std::vector<ConstBytes> parts_;
};

class OutputPartition {
 public:
  /// `type` is that of the buffers, for an error about a part that has the wrong length.
  Sinks cut(const Buffers& buffers, const Context& context, std::uint64_t type) {
    context_ = &context;
    type_ = type;
    element_size_ = buffers.element_size;
    Bytes whole = buffers.out;
    const PartSizes sizes = buffers.counts != nullptr ? PartSizes(buffers.counts->out, element_size_)
                                                      : PartSizes(whole, static_cast<int>(context.members.size()));
    if (const auto ranks = static_cast<std::size_t>(sizes.ranks()); ranks != parts_.size()) {
      make_sinks(ranks);
    }
    for (PartSink& part : parts_) {
      part.target = whole.first(sizes[part.rank]);
      whole = whole.subspan(part.target.size());
    }
    return sinks_;
  }

  Bytes part(int rank) const noexcept { return parts_[static_cast<std::size_t>(rank)].target; }

 private:
  struct PartSink final : Sink {
    Bytes prepare(std::size_t size) override {
      if (size != target.size()) {
        owner->refuse(*this, size);
      }
      return target;
    }

    const OutputPartition* owner = nullptr;
    int rank = 0;
    Bytes target;
  };

  [[gnu::noinline]] void make_sinks(std::size_t ranks) {
    sinks_.clear();
    sinks_.reserve(ranks);
    parts_.resize(ranks);
    for (PartSink& part : parts_) {
      part.owner = this;
      part.rank = static_cast<int>(sinks_.size());
      sinks_.push_back(&part);
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(const PartSink& part, std::size_t size) const {
    const int peer = context_->member(part.rank).world_rank;
    throw Error(Errc::mismatch,
                concat("rank ", peer, " sent ", describe_values(type_, size / element_size_),
                       ", but the count for it is ", part.target.size() / element_size_),
                peer);
  }

  const Context* context_ = nullptr;
  std::uint64_t type_ = 0;
  std::size_t element_size_ = 1;
  std::vector<PartSink> parts_;
  std::vector<Sink*> sinks_;
};

}  // namespace rankmesh::detail
