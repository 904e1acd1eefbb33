// A rank's revocations and agreements, which go on whatever it waits for. A rank that has none never makes this.
#pragma once

#include <string>
#include <utility>

#include <rankmesh/mesh/detail/recovery/agreement_table.hpp>
#include <rankmesh/mesh/detail/recovery/revocations.hpp>
#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>
#include <rankmesh/mesh/detail/runtime/shutdown.hpp>

namespace rankmesh::detail {

/// It is an operation that never ends, so that the engine wakes it at each setback.
class Recovery final : public EngineOperation {
 public:
  Recovery(Mesh& owner, Protocol& protocol, ProgressLoop& loop, Shutdown& shutdown)
      : EngineOperation(owner, forever),
        protocol_(protocol),
        loop_(loop),
        shutdown_(shutdown),
        revocations_(protocol),
        agreements_(protocol) {
    loop.drive(*this);
  }

  Revocations& revocations() noexcept { return revocations_; }
  AgreementTable& agreements() noexcept { return agreements_; }

  void on_frame(int peer, const FrameHeader& header, ConstBytes body) {
    if (protocol_.closed()) {
      return;
    }
    if (header.kind == FrameKind::agreement) {
      agreements_.on_frame(peer, header, body);
    } else if (Context* context = protocol_.contexts().find(header.context)) {
      revocations_.revoke(*context, header.signature.root, false);
    }
    has_news_ = true;
    loop_.wake(*this);
  }

  /// Leaving a member out ends another link.
  bool poll() override {
    bool moved = std::exchange(has_news_, false);
    while (!protocol_.closed() && ended_links_ != protocol_.links().ended_count()) {
      ended_links_ = protocol_.links().ended_count();
      revocations_.pass_all_on_again();
      agreements_.on_links_ended();
      moved = true;
    }
    if (!agreements_.refusal().empty()) {
      shutdown_.fail_soon(agreements_.refusal());
    }
    return moved;
  }

 private:
  bool advance() override { return poll(); }
  bool can_rest() const noexcept override { return true; }
  std::string describe() const override { return "recovery"; }

  Protocol& protocol_;
  ProgressLoop& loop_;
  Shutdown& shutdown_;
  Revocations revocations_;
  AgreementTable agreements_;
  int ended_links_ = 0;
  bool has_news_ = false;
};

}  // namespace rankmesh::detail
