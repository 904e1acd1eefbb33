// A parcel is some blocks of a checkpoint in one run of bytes: for each, its key, its size and its encoded value.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <rankmesh/collective/detail/boundary/sparse_parts.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// `write()` appends the value.
template <std::invocable Write>
void add_block(ByteBuffer& parcel, std::uint64_t key, Write write) {
  std::uint64_t size = 0;
  encode(parcel, key);
  encode(parcel, size);
  const std::size_t start = parcel.size();
  write();
  size = parcel.size() - start;
  copy_bytes(parcel.bytes().data() + start - sizeof(size), bytes_of(size));
}

template <std::invocable<std::uint64_t, ConstBytes> Visit>
void for_each_block(ConstBytes parcel, Visit visit) {
  for (ByteReader in(parcel); in.left() > 0;) {
    const auto key = decode<std::uint64_t>(in);
    visit(key, in.take(decode<std::uint64_t>(in)));
  }
}

/// The parcels that other ranks have sent. Their memory is used again for the next ones.
class ParcelInbox final : public SparseSinks {
 public:
  Sinks sinks_for(std::span<const int> sources) override {
    sources_.assign(sources.begin(), sources.end());
    parcels_.resize(sources.size());
    sinks_.clear();
    for (BufferSink& parcel : parcels_) {
      sinks_.push_back(&parcel);
    }
    return sinks_;
  }

  std::span<const int> sources() const noexcept { return sources_; }

  ConstBytes from(int source) const {
    const auto index = static_cast<std::size_t>(std::ranges::find(sources_, source) - sources_.begin());
    return parcels_.at(index).buffer.bytes();
  }

 private:
  std::vector<int> sources_;
  std::vector<BufferSink> parcels_;
  std::vector<Sink*> sinks_;
};

}  // namespace rankmesh::detail
