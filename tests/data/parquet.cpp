#include <rankmesh/data/parquet.hpp>

#include <doctest/doctest.h>

#include <algorithm>

#include <arrow/array/array_primitive.h>

#include <rankmesh/data/shard.hpp>

#include "data/parquet_bytes.hpp"
#include "data/scratch.hpp"
#include "util/captured_log.hpp"

namespace {

namespace internals = rm::detail::data;

std::shared_ptr<arrow::io::RandomAccessFile> in_memory(const std::string& bytes) {
  return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(bytes));
}

std::string footer_of(const std::string& bytes) {
  return internals::read_footer("file", *in_memory(bytes))->ToString();
}

/// Where the footer gives the file's own number of rows.
std::size_t place_of_declared_rows(const std::string& bytes) {
  const std::string footer = footer_of(bytes);
  const std::string outline = internals::skim_footer(footer)->outline;
  return bytes.rfind(footer) + static_cast<std::size_t>(std::ranges::mismatch(footer, outline).in1 - footer.begin());
}

/// Changes the footer in many ways, one at a time. The quick way must give whatever Arrow's full reading gives.
void compare_with_arrow_when_damaged(const std::string& bytes, std::initializer_list<int> flips) {
  int accepted = 0;
  int refused = 0;
  for (std::size_t at = bytes.rfind(footer_of(bytes)); at < bytes.size(); ++at) {
    for (const int flip : flips) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      const auto quick = [&] { return internals::summarize_footer("file", in_memory(damaged)); };
      if (const auto reader = internals::open_parquet(in_memory(damaged)); reader.ok()) {
        expect_equal(quick().row_groups, internals::row_counts_of(*reader).row_groups);
        ++accepted;
      } else {
        expect_error(quick, Errc::invalid_argument, "file: ");
        ++refused;
      }
    }
  }
  CHECK(accepted > 0);
  CHECK(refused > 0);
}

}  // namespace

TEST_CASE("parquet_row_groups: gives each row group's size") {
  const ScratchFolder folder;
  const CapturedLog log;
  for (const Sizes& sizes : {Sizes{}, {0}, {1}, {5, 0, 3000, 2}, Sizes(300, 2)}) {
    const std::string bytes = parquet_bytes(sizes);
    CHECK(rm::parquet_row_groups(folder.write("file", bytes)) == sizes);
    CHECK(internals::skim_footer(footer_of(bytes)).has_value());
  }
  CHECK(rm::parquet_row_groups(folder.write("long_footer", parquet_bytes({4}, std::string(100'000, 'x')))) == Sizes{4});
  CHECK(log.lines.empty());
}

TEST_CASE("parquet_row_groups: trusts the row groups over the file's own count, and warns") {
  const ScratchFolder folder;
  const CapturedLog log;
  std::string bytes = parquet_bytes({4, 2});
  bytes[place_of_declared_rows(bytes)] = 0;
  CHECK(rm::parquet_row_groups(folder.write("file", bytes)) == Sizes{4, 2});
  REQUIRE(log.lines.size() == 1);
  CHECK(mentions(log.lines[0], "/file declares 0 rows, but its row groups hold 6"));
}

TEST_CASE("parquet_row_groups: a bad file is reported by path and reason") {
  const ScratchFolder folder;
  const auto refused = [](const std::string& path, Errc code, std::string_view reason) {
    expect_error([&] { rm::parquet_row_groups(path); }, code, concat(path, ": ...", reason));
  };
  const std::string bytes = parquet_bytes({3});
  refused(folder / "missing", Errc::system, "No such file");
  refused(folder.path(), Errc::system, "is a directory");
  refused(folder.write("empty", ""), Errc::invalid_argument, "the file is empty");
  refused(folder.write("short", "PAR1"), Errc::invalid_argument, "4 bytes");
  refused(folder.write("text", "id,name\n1,Ada\n"), Errc::invalid_argument, "not a parquet file");
  refused(folder.write("no_end", bytes.substr(0, bytes.size() - 1)), Errc::invalid_argument, "not a parquet file");
  refused(folder.write("no_start", bytes.substr(bytes.size() - 20)), Errc::invalid_argument, "smaller than");
  refused(folder.write("encrypted", bytes.substr(0, bytes.size() - 1) + "E"), Errc::invalid_argument, "encrypted");
}

TEST_CASE("parquet_row_groups: judges a damaged footer as Arrow does") {
  compare_with_arrow_when_damaged(parquet_bytes({3, 2}), {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0xFF});
}

TEST_CASE("ParquetReader: the shards' pieces hold every row once") {
  const ScratchFolder folder;
  rm::DatasetIndex index;
  for (const Sizes& sizes : {Sizes{10, 0, 7}, {}, {30}}) {
    index.files.push_back({folder.write(concat(index.files.size()), parquet_bytes(sizes)), sizes});
  }
  std::vector<Sizes> ids(index.files.size());
  for (int rank = 0; rank < 4; ++rank) {
    rm::ParquetReader reader(index, {"id"});
    for (const rm::Piece piece : rm::Shard(index, rank, 4, {.seed = 1})) {
      const std::shared_ptr<arrow::Table> table = reader.read(piece);
      CHECK(table->ColumnNames() == std::vector<std::string>{"id"});
      for (const auto& chunk : table->column(0)->chunks()) {
        for (const std::optional<std::int64_t> id : static_cast<const arrow::Int64Array&>(*chunk)) {
          ids[piece.file].push_back(id.value());
        }
      }
    }
  }
  for (std::size_t file = 0; file < ids.size(); ++file) {
    std::ranges::sort(ids[file]);
    CHECK(std::ranges::equal(ids[file], std::views::iota(std::int64_t{0}, index.files[file].rows())));
  }
}

TEST_CASE("ParquetReader: chooses columns by name, and refuses what it cannot read") {
  const ScratchFolder folder;
  const rm::DatasetIndex index{{{folder.write("file", parquet_bytes({4, 2})), {4, 2}}}};
  const rm::Piece piece{0, 1, 1, 2};
  const auto all = rm::ParquetReader(index).read(piece);
  CHECK(all->ColumnNames() == std::vector<std::string>{"point", "id"});
  CHECK(rm::ParquetReader(index, {"id", "point"}).read(piece)->Equals(**all->SelectColumns({1, 0})));

  expect_error([&] { rm::ParquetReader(index, {"x"}).read(piece); }, Errc::invalid_argument,
               "/file: there is no column \"x\"");
  for (const rm::Piece& outside : {rm::Piece{1, 0, 0, 1}, {0, 2, 0, 1}, {0, -1, 0, 1}, {0, 1, 0, 3}, {0, 1, -1, 1}}) {
    expect_error([&] { rm::ParquetReader(index).read(outside); }, Errc::invalid_argument, "the index has no rows");
  }
  folder.write("file", parquet_bytes({2, 4}));
  expect_error([&] { rm::ParquetReader(index).read(piece); }, Errc::mismatch, "/file: its row groups have changed");
}

TEST_CASE("parquet_row_groups: agrees with pyarrow on other writers' files" * doctest::test_suite("reference")) {
  std::ifstream table(REFERENCE_FILES "/expected.tsv");
  if (!table) {
    MESSAGE("SKIPPED: there is no " REFERENCE_FILES);
    return;
  }
  std::string name;
  std::string declared;
  std::string sizes;
  std::getline(table, name);
  int files = 0;
  while (std::getline(table >> name >> declared >> std::ws, sizes)) {
    CAPTURE(name);
    const std::string path = concat(REFERENCE_FILES "/", name);
    const CapturedLog log;
    ++files;
    if (declared == "ERROR") {
      expect_error([&] { rm::parquet_row_groups(path); }, Errc::invalid_argument, sizes.substr(sizes.find(": ")));
      continue;
    }
    const rm::DatasetFile file{path, rm::parquet_row_groups(path)};
    std::string found = concat(file.row_groups);
    std::erase(found, ' ');
    CHECK(found == sizes);
    CHECK(log.lines.empty() == (concat(file.rows()) == declared));
    CHECK(internals::skim_footer(footer_of(contents_of(path))).has_value());
  }
  CHECK(files > 0);
}
