// Opens any bytes as a journal. One that is refused stays as it was, and one that is not keeps all its results.
#include <sys/mman.h>

#include <array>
#include <string>

#include <rankmesh/farm/detail/journal/session.hpp>
#include <rankmesh/farm/journal.hpp>

#include "input.hpp"

namespace {

/// Checksums would keep a fuzzer out, so the input is read as pieces, each of which may be given right ones.
ByteBuffer assemble(ConstBytes input) {
  ByteBuffer file;
  if (const std::size_t choice = take_choice(input); choice % 4 != 0) {
    encode_header_fields(file, choice % 4 == 1 ? first_journal_version : journal_version, "");
    encode(file, header_checksum(""));
  }
  while (!input.empty()) {
    const std::size_t choice = take_choice(input);
    const ConstBytes piece = take_front(input, take_choice(input));
    if (choice % 4 != 0) {
      constexpr std::array<std::uint32_t, 4> calls{0, 1, JournalRecord::named, JournalRecord::place};
      JournalRecord record{
          {choice / 16, 0}, fingerprint<std::string>, piece.size(), checksum_of(piece), calls[choice / 4 % 4]};
      record.size = choice % 4 == 1 ? record.size << choice / 4 : record.size;
      record.checksum = record.checksum_at(file.size());
      file.append(bytes_of(record));
    }
    file.append(piece);
  }
  return file;
}

}  // namespace

void fuzz_journal(ConstBytes input) {
  const ByteBuffer bytes = assemble(input);
  const Descriptor file(::memfd_create("journal", 0), "make a file");
  insist(std::cmp_equal(::write(file.get(), bytes.bytes().data(), bytes.size()), bytes.size()));
  const std::string path = concat("/proc/self/fd/", file.get());
  accepts([&] { read_journal<std::string>(path); });
  accepts([&] { read_journal<std::string>(path, "name", std::array{1, 1}); });

  const auto count_and_add = [&] {
    int count = 0;
    JournalSession journal(path, "");
    journal.file().accept();
    for (const NumberedResults& run : journal.take_numbered(0)) {
      for (const StoredResult& stored : run.results) {
        insist(journal.file().reader().result_of(stored).has_value());
        ++count;
      }
    }
    journal.file().add(0, {}, fingerprint<std::string>, {});
    journal.file().flush();
    return count;
  };
  if (int before = 0; accepts([&] { before = count_and_add(); })) {
    insist(count_and_add() == before + 1);
  } else {
    insist(std::cmp_equal(::lseek(file.get(), 0, SEEK_END), bytes.size()));
  }
}
