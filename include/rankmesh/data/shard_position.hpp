// Which share of a dataset a reader has, how far it has come, and the text in which that is saved.
// Users store that text, so every later release must read it. docs/reference/datasets.md is the specification.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/data/detail/hex.hpp>
#include <rankmesh/data/detail/position_text.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// All readers of a dataset must agree on these, but for `worker`.
struct ShardOptions {
  int worker = 0;                       ///< this reader's place among its rank's loader workers
  int workers = 1;                      ///< how many each rank has
  bool drop_last = false;               ///< makes all shares equal, by leaving out fewer rows than there are readers
  std::optional<std::uint64_t> seed{};  ///< shuffles the row groups
  std::uint64_t epoch = 0;              ///< gives another shuffle with the same seed

  bool operator==(const ShardOptions&) const = default;
};

/// A reader's place in its share, from `Shard::position`. Send it as it is, and store it as `to_string()`.
struct ShardPosition {
  std::uint64_t dataset = 0;  ///< a hash of the paths and row groups
  int rank = 0;
  int ranks = 1;
  ShardOptions options{};
  std::int64_t row = 0;  ///< how many rows of the share are behind it

  /// One line of ASCII, which later releases can read too.
  std::string to_string() const;

  /// Reads what `to_string` gave, with any white space around it. Throws `Errc::invalid_argument` for other text.
  static ShardPosition from_string(std::string_view text);

  bool operator==(const ShardPosition&) const = default;
};

namespace detail::data {

inline constexpr PositionFormat shard_format{"rankmesh-shard-", "shard position"};

}  // namespace detail::data

// The field of fixed width comes last, so that no text that was cut short is another position.
inline std::string ShardPosition::to_string() const {
  return detail::concat(detail::data::shard_format.mark, "1 row=", row, " rank=", rank, " ranks=", ranks,
                        " worker=", options.worker, " workers=", options.workers,
                        " drop_last=", options.drop_last ? 1 : 0, " seed=", detail::data::describe_seed(options.seed),
                        " epoch=", options.epoch, " dataset=", detail::data::to_hex(dataset));
}

inline ShardPosition ShardPosition::from_string(std::string_view text) {
  using detail::data::number_after;
  text = detail::trim_blanks(text);
  const ShardPosition position{
      .dataset = number_after<std::uint64_t>(text, " dataset=", detail::data::hex_base).value_or(0),
      .rank = number_after<int>(text, " rank=").value_or(0),
      .ranks = number_after<int>(text, " ranks=").value_or(0),
      .options = {.worker = number_after<int>(text, " worker=").value_or(0),
                  .workers = number_after<int>(text, " workers=").value_or(0),
                  .drop_last = number_after<int>(text, " drop_last=") == 1,
                  .seed = number_after<std::uint64_t>(text, " seed="),
                  .epoch = number_after<std::uint64_t>(text, " epoch=").value_or(0)},
      .row = number_after<std::int64_t>(text, " row=").value_or(0)};
  detail::data::shard_format.check(text, position.to_string());
  return position;
}

}  // namespace rankmesh
