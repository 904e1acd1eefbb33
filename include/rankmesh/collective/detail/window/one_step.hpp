// The short collectives, in which a rank posts at most once and then reads the posts of a run of ranks.
//
// Each is described by a small object that does not wait. So it can be run at once, with no operation, if the posts
// come promptly, and otherwise as a task.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/window/dealing.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

struct StepPlan {
  bool posts;
  std::size_t post_size;
  int first_read;
  int last_read;
};

/// `read` is called once all the posts are there. It may give false if they need more steps, or messages.
template <class Step>
concept OneStep = requires(const Step& step, std::byte* post, const Window& window) {
  { step.plan } -> std::convertible_to<StepPlan>;
  step.write(post);
  { step.read(window) } -> std::same_as<bool>;
};

inline StepPlan plan_for(const Sharing& sharing, int rank, std::size_t post_size) noexcept {
  return {sharing.is_writer(rank), post_size, sharing.first_writer, sharing.last_read_by(rank)};
}

/// Each writer posts its whole input. A reader takes `part_size` bytes at `offset` from each, and lines them up in
/// `out`.
struct CopyStep {
  void write(std::byte* post) const noexcept { copy_few_bytes(post, in); }

  bool read(const Window& window) const noexcept {
    std::byte* target = out;
    for (int peer = plan.first_read; peer <= plan.last_read; ++peer, target += part_size) {
      const std::byte* post = peer == window.rank() ? in.data() : window.body(peer, window.step(), plan.post_size);
      if (post + offset != target) {
        copy_few_bytes(target, {post + offset, part_size});
      }
    }
    return true;
  }

  StepPlan plan;
  ConstBytes in{};
  std::byte* out = nullptr;
  std::size_t part_size = 0;
  std::size_t offset = 0;
};

/// Each rank that has readers posts its whole input. A reader combines what they have at `offset`, in rank order, into
/// `out`.
struct FoldStep {
  void write(std::byte* post) const noexcept { copy_few_bytes(post, in); }

  bool read(const Window& window) const {
    const auto source = [&](int rank) {
      return (rank == window.rank() && !plan.posts ? in.data() : window.body(rank, window.step(), plan.post_size)) +
             offset;
    };
    if (plan.last_read == 0) {
      copy_few_bytes(out, {source(0), part_size});
    } else if (plan.last_read > 0) {
      kernel.fold({out, part_size}, plan.last_read + 1, source);
    }
    return true;
  }

  StepPlan plan;
  ConstBytes in;
  std::byte* out;
  std::size_t part_size;
  std::size_t offset;
  Kernel kernel;
};

/// The start of `share_in_window`, for values that fit in a slot.
struct ShareStep {
  void write(std::byte* post) const noexcept { copy_few_bytes(post, mine); }

  bool read(const Window& window) const {
    for (int peer = plan.first_read; peer <= plan.last_read; ++peer) {
      if (peer == window.rank() && !fills_own_sink) {
        continue;
      }
      const Window::Slot& slot = window.slot(peer, window.step());
      if (slot.total_size > Window::slot_bytes) {
        return false;
      }
      sink_of(sinks, peer - plan.first_read).fill({slot.body.data(), slot.total_size});
    }
    return true;
  }

  StepPlan plan;
  ConstBytes mine;
  Sinks sinks;
  bool fills_own_sink = false;
};

/// The start of `deal_in_window`, for a rank that has no part to send as a message.
struct DealStep {
  void write(std::byte* post) const noexcept { dealt.write(post, parts); }

  bool read(const Window& window) const {
    for (int peer = plan.first_read; peer <= plan.last_read; ++peer) {
      const std::optional<ConstBytes> part = peer == window.rank() ? part_of(parts, peer) : dealt.find(window, peer);
      if (!part) {
        return false;
      }
      sink_of(sinks, peer - plan.first_read).fill(*part);
    }
    return true;
  }

  StepPlan plan;
  DealtParts dealt;
  Parts parts;
  Sinks sinks;
};

/// For a step in which all ranks know every size, and which therefore is the whole collective.
template <OneStep Step>
[[gnu::flatten]] Task finish_one_step(Call& call, Step step) {
  co_await call.window_turn();
  Window& window = *call.window();
  if (step.plan.posts && !window.has_posted()) {
    while (const std::optional<Watch> obstacle = window.obstacle_to_posting(step.plan.post_size)) {
      co_await call.until(*obstacle);
    }
    step.write(window.body(window.rank(), window.step(), step.plan.post_size));
    window.post(call.entry(), step.plan.post_size);
    call.trace().count_posted(step.plan.post_size);
  }
  for (int peer = step.plan.first_read; peer <= step.plan.last_read; ++peer) {
    if (peer != window.rank()) {
      co_await call.until(window.posted_by(peer));
      if (!slot_agrees(call, window, peer)) {
        co_return;
      }
      call.trace().count_read(window.world_rank(peer), step.part_size);
    }
  }
  step.read(window);
  window.finish_step();
}

/// Does what it can of `step` without an operation, once the window is free; true if that was all. It throws what
/// reading throws.
template <OneStep Step>
[[gnu::always_inline]] inline bool try_one_step(Window& window, ProgressLoop& loop, const CollectiveLog::Entry& entry,
                                                const Step& step) {
  if (step.plan.posts) {
    if (window.obstacle_to_posting(step.plan.post_size)) {
      return false;
    }
    step.write(window.body(window.rank(), window.step(), step.plan.post_size));
    window.post(entry, step.plan.post_size);
  }
  for (int peer = step.plan.first_read; peer <= step.plan.last_read; ++peer) {
    const Watch posted = window.posted_by(peer);
    if (peer != window.rank() && !(loop.wait_briefly([&] { return posted.met(); }) && window.agrees(peer, entry))) {
      return false;
    }
  }
  if (!step.read(window)) {
    return false;
  }
  window.finish_step();
  return true;
}

}  // namespace rankmesh::detail
