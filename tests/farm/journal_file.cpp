// The journal's bytes: the stored format, and files that are cut short, damaged or foreign.
#include <doctest/doctest.h>

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include <rankmesh/farm/detail/journal/file.hpp>
#include <rankmesh/farm/journal.hpp>

#include "support/scratch_file.hpp"
#include "util/captured_log.hpp"

namespace {

using namespace rm::detail;

enum class Phase : std::uint8_t { solid, liquid };

struct Sample {
  double energy;
  Phase phase;
  bool converged;
  std::string name;
  std::vector<std::int32_t> counts;
  std::optional<std::complex<float>> root;
  std::variant<std::int64_t, std::string> note;
  std::map<std::uint16_t, std::array<char, 2>> table;
  std::tuple<std::chrono::milliseconds, std::monostate> rest;

  bool operator==(const Sample&) const = default;
};

std::map<std::size_t, Sample> samples() {
  return {{0,
           {1.5,
            Phase::liquid,
            true,
            "first",
            {1, -2},
            {{0.5F, 2}},
            "note",
            {{7, {'a', 'b'}}},
            {std::chrono::seconds(3), {}}}},
          {5, {-0.25, Phase::solid, false, "", {}, {}, 9, {}, {}}},
          {2, {3, Phase::solid, true, "third", {4}, {}, 1, {}, {}}}};
}

const std::vector<std::string> sample_tasks{"a", "b", "a"};

/// Adds the results as those of the first unnamed call, and perhaps its place, and the same again under a name.
void append(const ScratchFile& file, const std::map<std::size_t, Sample>& results, bool adds_new_kinds = false) {
  JournalFile journal(file.path(), "model 1", [](const JournalReader::Found& /*found*/) {});
  journal.accept();
  const auto add = [&](std::uint32_t call, const RecordKey& key, const Sample& sample) {
    ByteBuffer bytes;
    encode(bytes, sample);
    journal.add(call, key, fingerprint<Sample>, bytes.bytes());
  };
  for (const auto& [index, sample] : results) {
    add(0, unnamed_key(index, fingerprint<std::uint64_t>, bytes_of(std::uint64_t{index})), sample);
  }
  if (adds_new_kinds) {
    journal.add(JournalRecord::place, {0, 1}, 0, bytes_of_text("sweep.cpp:12:3"));
    const auto encode_task = [](std::size_t index, ByteBuffer& out) { encode(out, sample_tasks[index]); };
    auto sample = results.begin();
    for (const RecordKey& key : named_keys("fit", encoded_fingerprint<std::string>, results.size(), encode_task)) {
      add(JournalRecord::named, key, sample++->second);
    }
  }
  journal.sync();
}

std::string version_1() {
  return contents_of(FIXTURES "/version1.journal");
}

std::string with_version(std::string journal, char version) {
  journal.at(journal_magic.size()) = version;
  return journal;
}

}  // namespace

TEST_CASE("version 1 opens whole, and stays as it is until something is added") {
  const ScratchFile file;
  file.write(version_1());
  append(file, {});
  CHECK(rm::read_journal<Sample>(file.path()) == samples());
  CHECK(file.read() == version_1());
}

TEST_CASE("version 2 opens whole, and is what is written") {
  const std::string stored = FIXTURES "/version2.journal";
  const ScratchFile file;
  append(file, samples(), true);
  CHECK(file.read() == contents_of(stored));
  CHECK(rm::read_journal<Sample>(stored) == samples());
  const std::map<std::size_t, Sample> named{{0, samples().at(0)}, {1, samples().at(2)}, {2, samples().at(5)}};
  CHECK(rm::read_journal<Sample>(stored, "fit", sample_tasks) == named);
  CHECK(rm::read_journal<Sample>(stored, "other", sample_tasks).empty());
}

TEST_CASE("wherever the change from version 1 to 2 is cut off, every result stays") {
  const ScratchFile file;
  file.write(version_1());
  append(file, samples(), true);
  const std::string changed = file.read();
  REQUIRE(changed.starts_with(with_version(version_1(), 2)));
  const CapturedLog log;
  for (std::size_t size = version_1().size(); size <= changed.size(); ++size) {
    file.write(changed.substr(0, size));
    append(file, {});
    CHECK(rm::read_journal<Sample>(file.path()) == samples());
  }
  CHECK(log.lines.empty());
}

TEST_CASE("a journal that ends at any byte gives its whole records, and can be continued") {
  const ScratchFile file;
  const std::string whole = version_1();
  const CapturedLog log;
  std::size_t records = 0;
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    file.write(whole.substr(0, size));
    std::map<std::size_t, Sample> missing = samples();
    const auto found = rm::read_journal<Sample>(file.path());
    std::erase_if(missing, [&](const auto& entry) { return found.contains(entry.first); });
    CHECK(found.size() >= std::exchange(records, found.size()));
    append(file, missing);
    CHECK(file.read() == (size == whole.size() ? whole : with_version(whole, 2)));
  }
  CHECK(records == 3);
  CHECK(log.lines.empty());
}

TEST_CASE("a changed byte costs one record or is refused, and never gives a wrong result") {
  const ScratchFile file;
  const std::string whole = version_1();
  const CapturedLog log;
  const std::size_t header_size = 16 + std::string_view("model 1").size() + 8;
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string damaged = whole;
    damaged[place] = static_cast<char>(damaged[place] ^ 0x10);
    file.write(damaged);
    if (place < header_size) {
      CHECK_THROWS_AS(append(file, {}), rm::Error);
      CHECK(file.read() == damaged);
      continue;
    }
    append(file, {});
    const auto found = rm::read_journal<Sample>(file.path());
    CHECK(found.size() == 2);
    CHECK(std::ranges::all_of(found, [](const auto& entry) { return samples().at(entry.first) == entry.second; }));
  }
  CHECK(log.lines.size() == whole.size() - header_size);
  CHECK(mentions(log.lines.at(0), "damaged bytes"));
}

TEST_CASE("what is not this journal is refused by name, and left as it is") {
  const ScratchFile file;
  const auto refused = [&](const std::string& bytes, Errc code, std::string_view pattern) {
    file.write(bytes);
    expect_error([&] { append(file, samples()); }, code, concat(file.path(), "...", pattern));
    CHECK(file.read() == bytes);
  };
  refused("index,energy\n", Errc::invalid_argument, "some other kind of file");
  refused("x", Errc::invalid_argument, "some other kind of file");
  refused(with_version(version_1(), 3), Errc::mismatch, "format version 3");
  expect_error([] { rm::read_journal<float>(FIXTURES "/version1.journal"); }, Errc::mismatch, "not float");
  expect_error([] { rm::read_journal<float>(FIXTURES); }, Errc::invalid_argument, "not a regular file");
  expect_error([] { rm::read_journal<float>(FIXTURES "/none"); }, Errc::system, "/none: No such file");
}
