#include <rankmesh/data/shard.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>
#include <tuple>
#include <vector>

#include <rankmesh/wire/detail/codec.hpp>

#include "support/expect.hpp"

namespace {

using rm::Piece;
using rm::Shard;
using rm::ShardOptions;
using rm::ShardPosition;
using Row = std::tuple<std::size_t, int, std::int64_t>;

static_assert(std::ranges::view<Shard> && std::ranges::forward_range<Shard> && std::ranges::sized_range<Shard>);

const rm::DatasetIndex sample_index{
    {{"a/part-0", {5, 0, 3}}, {"b/part-0", {}}, {"b/part-1", {7, 1, 4, 2}}, {"c", {9}}}};

std::vector<Piece> pieces_of(const Shard& shard) {
  return {shard.begin(), shard.end()};
}

std::vector<Row> rows_of(const Shard& shard) {
  std::vector<Row> rows;
  for (const Piece piece : shard) {
    expect(piece.rows() > 0, "no piece is empty");
    for (std::int64_t row = piece.begin; row < piece.end; ++row) {
      rows.emplace_back(piece.file, piece.row_group, row);
    }
  }
  expect_equal(std::ssize(rows), shard.rows());
  expect_equal(pieces_of(shard).size(), shard.size());
  return rows;
}

std::vector<Row> every_row(const rm::DatasetIndex& index) {
  std::vector<Row> rows;
  for (std::size_t file = 0; file < index.files.size(); ++file) {
    for (int group = 0; const std::int64_t size : index.files[file].row_groups) {
      for (std::int64_t row = 0; row < size; ++row) {
        rows.emplace_back(file, group, row);
      }
      ++group;
    }
  }
  return rows;
}

std::int64_t spread_of(const std::vector<std::int64_t>& shares) {
  return std::ranges::max(shares) - std::ranges::min(shares);
}

void check_partition(const rm::DatasetIndex& index, int ranks, ShardOptions options) {
  std::vector<Row> read;
  std::vector<std::int64_t> by_reader;
  std::vector<std::int64_t> by_rank;
  for (int rank = 0; rank < ranks; ++rank) {
    by_rank.push_back(0);
    for (options.worker = 0; options.worker < options.workers; ++options.worker) {
      const std::vector<Row> rows = rows_of(Shard(index, rank, ranks, options));
      read.insert(read.end(), rows.begin(), rows.end());
      by_reader.push_back(std::ssize(rows));
      by_rank.back() += std::ssize(rows);
    }
  }
  CHECK(spread_of(by_reader) <= (options.drop_last ? 0 : 1));
  CHECK(spread_of(by_rank) <= (options.drop_last ? 0 : 1));
  if (options.seed) {
    std::ranges::sort(read);
  }
  const std::vector<Row> all = every_row(index);
  CHECK(read.size() == all.size() - (options.drop_last ? all.size() % by_reader.size() : 0));
  CHECK(std::ranges::includes(all, read));
}

}  // namespace

TEST_CASE("shards: every row goes to one reader, in shares that differ by at most one row") {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  for (int trial = 0; trial < 400; ++trial) {
    CAPTURE(trial);
    rm::DatasetIndex index;
    for (int file = below(6); file > 0; --file) {
      index.files.push_back({concat("file", file), {}});
      for (int group = below(5); group > 0; --group) {
        index.files.back().row_groups.push_back(below(3) == 0 ? below(2) : below(30));
      }
    }
    ShardOptions options{.workers = 1 + below(4), .drop_last = trial % 2 == 0, .epoch = random()};
    if (trial % 3 > 0) {
      options.seed = random();
    }
    check_partition(index, 1 + below(9), options);
  }
}

TEST_CASE("shards: the order and the saved text never change") {
  CHECK(pieces_of(Shard(sample_index, 1, 3)) ==
        std::vector<Piece>{{2, 0, 3, 7}, {2, 1, 0, 1}, {2, 2, 0, 4}, {2, 3, 0, 1}});
  CHECK(pieces_of(Shard(sample_index, 0, 1, {.seed = 0})) ==
        std::vector<Piece>{
            {3, 0, 0, 9}, {0, 0, 0, 5}, {2, 3, 0, 2}, {2, 2, 0, 4}, {0, 2, 0, 3}, {2, 0, 0, 7}, {2, 1, 0, 1}});
  const Shard shard(sample_index, 1, 2, {.worker = 1, .workers = 2, .drop_last = true, .seed = 7, .epoch = 2});
  CHECK(pieces_of(shard) == std::vector<Piece>{{0, 2, 0, 3}, {2, 0, 0, 4}});

  const std::string text =
      "rankmesh-shard-1 row=3 rank=1 ranks=2 worker=1 workers=2 drop_last=1 seed=7 epoch=2 dataset=6ade7c3c434a82ef";
  CHECK(shard.position(3).to_string() == text);
  CHECK(ShardPosition::from_string(text + "\r\n") == shard.position(3));
}

TEST_CASE("shards: over the epochs, every order of the row groups is as likely") {
  const rm::DatasetIndex index{{{"file", {1, 1, 1}}}};
  std::map<std::vector<Row>, int> orders;
  for (std::uint64_t epoch = 0; epoch < 3000; ++epoch) {
    ++orders[rows_of(Shard(index, 0, 1, {.seed = 1, .epoch = epoch}))];
  }
  CHECK(orders.size() == 6);
  for (const auto& order : orders) {
    CHECK(std::abs(order.second - 500) < 80);
  }
}

TEST_CASE("shards: a reader resumes at any row, any number of times") {
  for (const ShardOptions& options :
       {ShardOptions{}, {.worker = 1, .workers = 2, .seed = ~std::uint64_t{0}, .epoch = 3}}) {
    const Shard whole(sample_index, 1, 2, options);
    const std::vector<Row> rows = rows_of(whole);
    Shard step_by_step = whole;
    for (std::int64_t read = 0; read <= whole.rows(); ++read) {
      const std::vector<Row> rest(rows.begin() + read, rows.end());
      const std::string saved = whole.position(read).to_string();
      CHECK(rows_of(Shard(sample_index, 1, 2, options).resumed_from(ShardPosition::from_string(saved))) == rest);
      step_by_step = step_by_step.resumed_from(step_by_step.position(read == 0 ? 0 : 1));
      CHECK(rows_of(step_by_step) == rest);
    }
    CHECK(step_by_step.empty());

    rm::detail::ByteBuffer sent;
    rm::detail::encode(sent, whole.position(2));
    rm::detail::ByteReader received(sent.bytes());
    CHECK(rm::detail::decode<ShardPosition>(received) == whole.position(2));
  }
}

TEST_CASE("shards: a position in another share is refused, with what differs") {
  const ShardPosition saved = Shard(sample_index, 1, 2, {.seed = 7}).position(4);
  const auto refused = [&](const Shard& shard, std::string_view reason) {
    expect_error([&] { (void)shard.resumed_from(saved); }, Errc::mismatch, reason);
  };
  refused({sample_index, 1, 3, {.seed = 7}}, "ranks was 2 and is now 3");
  refused({sample_index, 0, 2, {.seed = 7}}, "rank was 1 and is now 0");
  refused({sample_index, 1, 2, {.worker = 1, .workers = 2, .seed = 7}}, "workers was 1 and is now 2, worker was 0");
  refused({sample_index, 1, 2, {.seed = 8}}, "seed was 7 and is now 8");
  refused({sample_index, 1, 2}, "seed was 7 and is now none");
  refused({sample_index, 1, 2, {.seed = 7, .epoch = 1}}, "epoch was 0 and is now 1");
  refused({sample_index, 1, 2, {.drop_last = true, .seed = 7}}, "drop_last was 0 and is now 1");

  rm::DatasetIndex renamed = sample_index;
  renamed.files[0].path = "d/part-0";
  refused({renamed, 1, 2, {.seed = 7}}, "the dataset has other paths or row groups");
  rm::DatasetIndex regrouped = sample_index;
  regrouped.files[0].row_groups = {3, 0, 5};
  refused({regrouped, 1, 2, {.seed = 7}}, "the dataset has other paths or row groups");
}

TEST_CASE("shards: damaged text is not a position") {
  const std::string text = Shard(sample_index, 0, 1).position(12).to_string();
  for (std::size_t length = 0; length < text.size(); ++length) {
    expect_error([&] { ShardPosition::from_string(text.substr(0, length)); }, Errc::invalid_argument, "cut short");
  }
  expect_error([&] { ShardPosition::from_string(text + " x"); }, Errc::invalid_argument, "is not a shard position");
  expect_error([] { ShardPosition::from_string("rankmesh-shard-2 new"); }, Errc::invalid_argument, "a later rankmesh");
}

TEST_CASE("shards: impossible readers, rows and sizes are named") {
  const auto refused = [](auto action, std::string_view reason) {
    expect_error(action, Errc::invalid_argument, reason);
  };
  refused([] { return Shard(sample_index, 2, 2); }, "no rank 2 among 2 ranks");
  refused([] { return Shard(sample_index, -1, 2); }, "no rank -1");
  refused([] { return Shard(sample_index, 0, 1, {.workers = 0}); }, "no worker 0 among 0 workers");
  refused([] { return Shard({{{"odd", {1, -1}}}}, 0, 1); }, "odd: row group 1 claims -1 rows");
  refused([] { return Shard({{{"a", {INT64_MAX}}, {"b", {1}}}}, 0, 1); }, "b: ...more than 2^63");

  const Shard shard(sample_index, 0, 1);
  refused([&] { return shard.position(32); }, "32 rows cannot have been read, since there are 31");
  ShardPosition position = shard.position(0);
  position.row = -1;
  refused([&] { return shard.resumed_from(position); }, "-1 rows cannot have been read");
}

TEST_CASE("shards: the work does not grow with the rows or the readers") {
  const Shard last({{{"huge", {INT64_MAX - 1, 1}}}}, INT_MAX - 1, INT_MAX, {.worker = INT_MAX - 1, .workers = INT_MAX});
  CHECK(pieces_of(last) == std::vector<Piece>{{0, 0, INT64_MAX - 2, INT64_MAX - 1}, {0, 1, 0, 1}});
}
