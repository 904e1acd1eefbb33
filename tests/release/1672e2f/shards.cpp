// Shards, their order, and a position that the release wrote.
#include <cstdint>
#include <tuple>

#include <rankmesh/data/shard.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

/// A piece's file, row group, begin and end.
using Pieces = std::vector<std::tuple<std::size_t, int, std::int64_t, std::int64_t>>;

rm::DatasetIndex three_files() {
  rm::DatasetIndex index;
  index.files.resize(3);
  index.files[0].path = "train/a.parquet";
  index.files[0].row_groups = {5, 0, 7};
  index.files[1].path = "train/b.parquet";
  index.files[1].row_groups = {3, 4, 2, 6};
  index.files[2].path = "train/c.parquet";
  index.files[2].row_groups = {9, 1, 4};
  return index;
}

Pieces pieces_of(const rm::Shard& shard) {
  Pieces pieces;
  for (const rm::Piece piece : shard) {
    require(piece.rows() == piece.end - piece.begin);
    pieces.emplace_back(piece.file, piece.row_group, piece.begin, piece.end);
  }
  return pieces;
}

const rm::ShardOptions shuffled{.worker = 1, .workers = 2, .drop_last = true, .seed = 7, .epoch = 2};

CASE(ranks_take_consecutive_rows) {
  const rm::DatasetIndex index = three_files();
  require(pieces_of(rm::Shard(index, 0, 3)) == Pieces{{0, 0, 0, 5}, {0, 2, 0, 7}, {1, 0, 0, 2}});
  require(rm::Shard(index, 1, 3).rows() == 14 && rm::Shard(index, 2, 3).rows() == 13);
  require(rm::Shard(index, 0, 3, {.drop_last = true}).rows() == 13);
}

CASE(the_shuffle_never_changes) {
  const rm::DatasetIndex index = three_files();
  const Pieces order{{1, 2, 0, 2}, {2, 2, 0, 4}, {1, 3, 0, 6}, {0, 0, 0, 5}, {2, 0, 0, 9},
                     {2, 1, 0, 1}, {1, 0, 0, 3}, {0, 2, 0, 7}, {1, 1, 0, 4}};
  require(pieces_of(rm::Shard(index, 0, 1, {.seed = 7, .epoch = 2})) == order);
  require(pieces_of(rm::Shard(index, 1, 2, {1, 2, true, 7, 2})) == pieces_of(rm::Shard(index, 1, 2, shuffled)));
}

ROLE(write_the_position) {
  const rm::DatasetIndex index = three_files();
  write_text("shard.position", rm::Shard(index, 1, 2, shuffled).position(3).to_string());
}

CASE(the_stored_position_resumes) {
  const rm::DatasetIndex index = three_files();
  const std::string saved = read_text(stored / "shard.position");
  const rm::ShardPosition position = rm::ShardPosition::from_string(saved);
  require(position.options.epoch == 2 && position.to_string() == saved);

  rm::Shard shard(index, 1, 2, shuffled);
  require(shard.position(3).to_string() == saved);
  shard = shard.resumed_from(position);
  require(pieces_of(shard) == Pieces{{0, 2, 3, 7}, {1, 1, 0, 3}});
  require(shard.position(0).to_string() == saved);
  require_error(rm::Errc::mismatch, [&] { pieces_of(rm::Shard(index, 0, 2, shuffled).resumed_from(position)); });
}

}  // namespace
