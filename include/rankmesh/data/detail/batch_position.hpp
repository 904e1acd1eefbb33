// How far a job's BatchLoaders have come in an epoch, and the text in which that is saved.
// Users store that text, so every later release must read it. docs/reference/batch-loader.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/data/detail/hex.hpp>
#include <rankmesh/data/detail/position_text.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail::data {

/// A job divided the unread rows among its ranks, and each read the first of its share.
struct JobProgress {
  int ranks = 1;
  std::int64_t rows_each = 0;
};

struct BatchPosition {
  static constexpr PositionFormat format{"rankmesh-batches-", "BatchLoader's position"};
  static constexpr int most_ranks = 1 << 24;

  std::uint64_t dataset = 0;
  std::optional<std::uint64_t> seed{};
  std::uint64_t epoch = 0;
  int mixed_groups = 1;
  std::vector<JobProgress> jobs{};

  /// A job of the same size as the last one has the rests of that one's shares.
  void add(JobProgress job) {
    if (!jobs.empty() && jobs.back().ranks == job.ranks) {
      jobs.back().rows_each += job.rows_each;
    } else if (job.rows_each > 0) {
      jobs.push_back(job);
    }
  }

  // The field of fixed width comes last, so that no text that was cut short is another position.
  std::string to_string() const {
    std::string text =
        concat(format.mark, "1 seed=", describe_seed(seed), " epoch=", epoch, " mixed_groups=", mixed_groups);
    for (const JobProgress& job : jobs) {
      text += concat(" read=", job.ranks, "x", job.rows_each);
    }
    return concat(text, " dataset=", to_hex(dataset));
  }

  static BatchPosition from_string(std::string_view text) {
    text = trim_blanks(text);
    BatchPosition position{.dataset = number_after<std::uint64_t>(text, " dataset=", hex_base).value_or(0),
                           .seed = number_after<std::uint64_t>(text, " seed="),
                           .epoch = number_after<std::uint64_t>(text, " epoch=").value_or(0),
                           .mixed_groups = number_after<int>(text, " mixed_groups=").value_or(0)};
    for (std::size_t at = text.find(" read="); at != std::string_view::npos; at = text.find(" read=", at + 1)) {
      const JobProgress job{number_after<int>(text.substr(at), "=").value_or(0),
                            number_after<std::int64_t>(text.substr(at), "x").value_or(0)};
      if (job.ranks >= 1 && job.ranks <= most_ranks && job.rows_each > 0) {
        position.jobs.push_back(job);
      }
    }
    format.check(text, position.to_string());
    return position;
  }

  /// What keeps this from being a position in `own`'s epoch.
  std::vector<std::string> differences_from(const BatchPosition& own) const {
    std::vector<std::string> found;
    if (dataset != own.dataset) {
      found.emplace_back("the dataset has other files or row groups");
    }
    note_change(found, "seed", describe_seed(seed), describe_seed(own.seed));
    note_change(found, "epoch", epoch, own.epoch);
    note_change(found, "mixed_groups", mixed_groups, own.mixed_groups);
    return found;
  }
};

}  // namespace rankmesh::detail::data
