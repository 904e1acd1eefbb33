// Checkpoint: keeps a program's blocks in the memory of several ranks, so that the survivors of a loss can go on.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/pattern/detail/checkpoint/steps.hpp>

namespace rankmesh {

struct CheckpointOptions {
  /// How many ranks keep each block, its owner included. One rank fewer than that may be lost at a time.
  int copies = 2;
};

/// A block is any serializable value, with a key that no other rank uses. A checkpoint belongs to no communicator, so
/// what is saved on one can be restored on its survivors.
template <class T>
class Checkpoint {
 public:
  using Blocks = std::map<std::uint64_t, T>;

  struct Restored {
    std::uint64_t version = 0;
    Blocks blocks;
  };

  /// Does not communicate.
  explicit Checkpoint(const CheckpointOptions& options = {})
      : versions_(std::make_shared<detail::Versions>(detail::fingerprint<T>, options.copies)) {
    if (options.copies < 1) {
      throw Error(Errc::invalid_argument, detail::concat("Checkpoint: copies is ", options.copies, ", not at least 1"));
    }
  }

  Checkpoint(Checkpoint&&) noexcept = default;
  Checkpoint& operator=(Checkpoint&&) noexcept = default;

  /// Whether no save has completed yet.
  bool empty() const { return versions()->current().stamp.serial == 0; }

  /// A collective, which succeeds on all survivors or on none. If it fails, the version before it stays.
  template <Transport Link>
  asio::awaitable<void> save(const BasicCommunicator<Link>& comm, std::uint64_t version, const Blocks& blocks,
                             detail::Site site = detail::Site::current()) {
    return save_blocks<Link, const Blocks&>(versions(), comm, version, blocks, site);
  }

  template <Transport Link>
  asio::awaitable<void> save(const BasicCommunicator<Link>& comm, std::uint64_t version, Blocks&& blocks,
                             detail::Site site = detail::Site::current()) {
    return save_blocks<Link, Blocks>(versions(), comm, version, std::move(blocks), site);
  }

  /// A collective, on any of the ranks that made the last save. Each gets the blocks that it saved, and an even share
  /// of those of the ranks that are missing. Afterwards every block has all its copies again.
  template <Transport Link>
  asio::awaitable<Restored> restore(const BasicCommunicator<Link>& comm, detail::Site site = detail::Site::current()) {
    return restore_blocks(versions(), comm, site);
  }

 private:
  using VersionsPtr = std::shared_ptr<detail::Versions>;

  const VersionsPtr& versions() const {
    if (versions_ == nullptr) {
      throw Error(Errc::invalid_argument, "the checkpoint was moved from");
    }
    return versions_;
  }

  template <Transport Link, class Stored>
  static asio::awaitable<void> save_blocks(VersionsPtr versions, BasicCommunicator<Link> comm, std::uint64_t version,
                                           Stored blocks, detail::Site site) {
    detail::CheckpointCall call("Checkpoint::save", *versions, comm, site);
    co_await call.all_or_none(draft(call, *versions, version, blocks));
  }

  template <Transport Link>
  static asio::awaitable<void> draft(detail::CheckpointCall<Link>& call, detail::Versions& versions,
                                     std::uint64_t version, const Blocks& blocks) {
    detail::ByteBuffer& parcel = versions.begin_draft();
    for (const auto& block : blocks) {
      detail::add_block(parcel, block.first, [&] { detail::encode(parcel, block.second); });
    }
    co_await call.spread(version);
  }

  template <Transport Link>
  static asio::awaitable<Restored> restore_blocks(VersionsPtr versions, BasicCommunicator<Link> comm,
                                                  detail::Site site) {
    detail::CheckpointCall call("Checkpoint::restore", *versions, comm, site);
    co_await call.all_or_none(call.redistribute());
    Restored restored;
    restored.version = versions->current().stamp.version;
    detail::for_each_block(versions->current().own.bytes(), [&](std::uint64_t key, ConstBytes value) {
      restored.blocks.emplace(key, detail::decode_whole<T>(value));
    });
    co_return restored;
  }

  VersionsPtr versions_;
};

}  // namespace rankmesh
