// Opens any bytes as a journal. One that is refused stays as it was, and one that is not keeps all its results.
#include <sys/mman.h>

#include <rankmesh/farm/detail/journal/journal.hpp>
#include <rankmesh/farm/journal.hpp>

#include "input.hpp"

namespace {

/// Checksums would keep a fuzzer out, so the input is read as pieces, each of which may be given right ones.
ByteBuffer assemble(ConstBytes input) {
  ByteBuffer file;
  if (take_choice(input) % 4 != 0) {
    encode_journal_header(file, "");
  }
  while (!input.empty()) {
    const std::size_t choice = take_choice(input);
    const ConstBytes piece = take_front(input, take_choice(input));
    if (choice % 4 != 0) {
      JournalRecord record{
          choice / 16, 0, fingerprint<std::string>, piece.size(), checksum_of(piece), choice % 16 / 14 == 0 ? 0U : 1U};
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

  const auto count_and_add = [&] {
    int count = 0;
    Journal journal(path, "");
    journal.resume(0, fingerprint<std::string>, [&](const JournalReader::Found& /*found*/) { ++count; });
    journal.add(0, 0, {});
    journal.flush();
    return count;
  };
  if (int before = 0; accepts([&] { before = count_and_add(); })) {
    insist(count_and_add() == before + 1);
  } else {
    insist(std::cmp_equal(::lseek(file.get(), 0, SEEK_END), bytes.size()));
  }
}
