// The state behind a communicator, shared by its copies and its running operations, as the typed interface sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/message.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/attachments.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/payload.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh::detail {

class Collectives;

/// Where each world rank is. Both lists give the lowest world rank of the same place.
struct Placement {
  std::vector<int> hosts;
  /// Like hosts, except that ranks of one host which share no memory with its others are apart from them.
  std::vector<int> host_groups;
  int cores = 1;             // that rank 0 may use
  bool crowded = false;      // ranks outnumber those
  bool single_copy = false;  // every rank may read the memory of those with which it shares a window
};

/// The value that a send carries.
class Source {
 public:
  /// The bytes are needed no more, though a request may not be awaited for a long time yet.
  virtual void free_value() noexcept = 0;

  Payload payload;

 protected:
  ~Source() = default;
};

/// What a receive takes, and what came of it.
struct Reception {
  const char* call;
  std::optional<int> peer;  // any rank if empty
  Tag tag;
  Sink& sink;
  std::uint64_t type;
  std::uint64_t least_count = 0;
  std::uint64_t most_count = Signature::any_count;
  bool into_callers_memory = false;
  bool needs_decoding = true;                 // which can fail, so there must be an operation to name in the error
  std::optional<Clock::duration> patience{};  // after which it ends empty-handed, unless a message has matched

  int sender = no_peer;  // set once a message has come
};

/// Ranks are those of the group. An operation borrows what it is given by reference, and the group.
class Group {
 public:
  Group(const Group&) = delete;
  virtual ~Group() = default;

  virtual int world_rank(int member) const noexcept = 0;

  /// Tells the transport early of a send to `peer`, which has not been checked yet.
  virtual void expect_send(int peer) const = 0;
  /// These three give null if they are done already.
  virtual OperationPtr send(int peer, Source& source, Tag tag) = 0;
  virtual OperationPtr receive(Reception& reception) = 0;
  virtual OperationPtr exchange(int to, Source& source, Reception& reception) = 0;
  /// Unless it `waits`, it may leave `found` empty.
  virtual OperationPtr probe(const ProbeOptions& wanted, bool waits, std::optional<MessageInfo>& found) = 0;
  virtual void revoke(Site site) = 0;
  virtual std::vector<int> lost_ranks() = 0;
  /// Null if there is nothing to close.
  virtual OperationPtr close() = 0;

  /// Throws unless `value`, which `call` was given as its `role`, is a rank of this group.
  void check_rank(int value, std::string_view call, std::string_view role) const {
    if (value < 0 || value >= size) [[unlikely]] {
      reject(call, out_of_range(value, role));
    }
  }

  [[gnu::cold, gnu::noinline]] std::string out_of_range(int value, std::string_view role) const {
    return concat(role, " ", value, " is out of range; the communicator has ranks 0 to ", size - 1);
  }

  /// Fails the operation that is beginning.
  [[noreturn, gnu::cold, gnu::noinline]] void reject(std::string_view call, std::string_view reason,
                                                     Errc code = Errc::invalid_argument) const {
    reject_at(calls.latest_site(), call, reason, code);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void reject_at(Site site, std::string_view call, std::string_view reason,
                                                        Errc code = Errc::invalid_argument) const {
    throw Error(code, with_site(concat("rank ", own_world_rank, ": ", call, ": ", reason), site));
  }

  const std::shared_ptr<Mesh> mesh;
  /// Set as the group is destroyed. It outlasts the members below, whose destructors use the engine.
  std::optional<BackgroundPause> last_pause;
  CallRecord& calls;  // the mesh's
  const int own_world_rank;
  Clock::duration timeout;
  // These are set once the members are known.
  int rank = 0;
  int size = 0;
  int local_rank = 0;
  int local_size = 1;
  std::shared_ptr<const Placement> placement;
  std::shared_ptr<Collectives> collectives;
  Attachments attachments;

 protected:
  Group(std::shared_ptr<Mesh> shared_mesh, Clock::duration first_timeout) noexcept
      : mesh(std::move(shared_mesh)),
        calls(mesh->calls()),
        own_world_rank(mesh->transport().rank()),
        timeout(first_timeout) {}
};

using GroupPtr = std::shared_ptr<Group>;

}  // namespace rankmesh::detail
