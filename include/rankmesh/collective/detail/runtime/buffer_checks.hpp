// Refuses the buffers of a collective that ends in _into, unless they suit the call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rankmesh/collective/detail/boundary/buffers.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>

namespace rankmesh::detail {

class BufferChecks {
 public:
  BufferChecks(const Group& group, const Signature& signature, const Buffers& buffers) noexcept
      : group_(group), signature_(signature), buffers_(buffers) {}

  [[gnu::always_inline]] void run() const {
    const auto ranks = static_cast<std::size_t>(group_.size);
    const ConstBytes in = buffers_.in;
    const ConstBytes out = buffers_.out;
    switch (signature_.call) {
      case CallKind::reduce:
        return is_root() ? expect_one_length() : void();
      case CallKind::gather_into:
        return is_root() ? expect_room_for_all() : void();
      case CallKind::allgather_into:
        return expect_room_for_all();
      case CallKind::scatter_into:
        return is_root() ? expect_room_for_one() : void();
      case CallKind::reduce_scatter_into:
        return expect_room_for_one();
      case CallKind::alltoall_into:
        expect_output_of(in.size());
        expect_input_to_divide(ranks);
        return expect_apart();
      case CallKind::allgather_with_counts:
        expect_counts(buffers_.counts->out, "counts", out, "output");
        return expect_own_count();
      case CallKind::alltoall_with_counts:
        expect_counts(buffers_.counts->in, "in_counts", in, "input");
        expect_counts(buffers_.counts->out, "out_counts", out, "output");
        return expect_apart();
      default:
        return expect_one_length();
    }
  }

 private:
  std::size_t length(ConstBytes bytes) const noexcept { return bytes.size() / buffers_.element_size; }

  /// A reduction is the same call in both its forms.
  std::string_view name() const noexcept {
    switch (signature_.call) {
      case CallKind::allreduce:
        return "allreduce_into";
      case CallKind::reduce:
        return "reduce_into";
      case CallKind::scan:
        return "scan_into";
      default:
        return name_of(signature_.call);
    }
  }

  template <class... Words>
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(bool lacks_room, const Words&... words) const {
    group_.reject(name(), concat(words...), lacks_room ? Errc::truncated : Errc::invalid_argument);
  }

  bool is_root() const {
    if (signature_.root < 0 || signature_.root >= group_.size) [[unlikely]] {
      group_.check_rank(signature_.root, name(), "root");
    }
    return group_.rank == signature_.root;
  }

  void expect_one_length() const {
    if (buffers_.out.size() != buffers_.in.size()) {
      refuse(buffers_.out.size() < buffers_.in.size(), "the output has ", length(buffers_.out),
             " elements, and the input ", length(buffers_.in));
    }
    if (buffers_.in.data() != buffers_.out.data() && overlap(buffers_.in, buffers_.out)) {
      refuse(false, "the input and the output overlap without being the same");
    }
  }

  void expect_room_for_all() const {
    expect_output_of(static_cast<std::size_t>(group_.size) * buffers_.in.size());
    if (buffers_.in.data() != buffers_.out.data() + static_cast<std::size_t>(group_.rank) * buffers_.in.size()) {
      expect_apart();
    }
  }

  void expect_room_for_one() const {
    const auto ranks = static_cast<std::size_t>(group_.size);
    if (buffers_.in.size() != ranks * buffers_.out.size()) {
      expect_input_to_divide(ranks);
      expect_output_of(buffers_.in.size() / ranks);
    }
    if (buffers_.out.data() != buffers_.in.data() + static_cast<std::size_t>(group_.rank) * buffers_.out.size()) {
      expect_apart();
    }
  }

  void expect_output_of(std::size_t bytes) const {
    if (buffers_.out.size() != bytes) {
      refuse(buffers_.out.size() < bytes, "the output has ", length(buffers_.out), " elements, and needs ",
             bytes / buffers_.element_size);
    }
  }

  void expect_input_to_divide(std::size_t ranks) const {
    if (buffers_.in.size() % (ranks * buffers_.element_size) != 0) {
      refuse(false, length(buffers_.in), " elements do not divide among ", ranks, " ranks");
    }
  }

  void expect_apart() const {
    if (overlap(buffers_.in, buffers_.out)) {
      refuse(false, "the input and the output overlap");
    }
  }

  void expect_counts(const Counts& counts, std::string_view role, ConstBytes whole, std::string_view buffer) const {
    if (counts.size() != static_cast<std::size_t>(group_.size)) {
      refuse(false, role, " has ", counts.size(), " values for ", group_.size, " ranks; one for each is needed");
    }
    std::uint64_t total = 0;
    for (int rank = 0; rank < group_.size; ++rank) {
      if (const std::int64_t count = counts[rank]; count < 0 || __builtin_add_overflow(total, count, &total)) {
        refuse(false, role, "[", rank, "] is ", count, ", which is no possible number of elements");
      }
    }
    if (total != length(whole)) {
      refuse(buffer == "output" && total > length(whole), "the ", buffer, " has ", length(whole), " elements, but ",
             role, " adds up to ", total);
    }
  }

  void expect_own_count() const {
    const Counts& counts = buffers_.counts->out;
    if (static_cast<std::size_t>(counts[group_.rank]) != length(buffers_.in)) {
      refuse(false, "the input has ", length(buffers_.in), " elements, but counts[", group_.rank, "] is ",
             counts[group_.rank]);
    }
    std::size_t before = 0;
    for (int rank = 0; rank < group_.rank; ++rank) {
      before += static_cast<std::size_t>(counts[rank]) * buffers_.element_size;
    }
    if (buffers_.in.data() != buffers_.out.data() + before) {
      expect_apart();
    }
  }

  const Group& group_;
  const Signature& signature_;
  const Buffers& buffers_;
};

}  // namespace rankmesh::detail
