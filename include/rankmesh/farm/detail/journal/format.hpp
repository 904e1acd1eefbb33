// The bytes of a farm's journal. docs/reference/journal.md is the specification. Users keep these files, so every later
// release must read each version that was ever written.
//
// Version 2 only adds kinds of record. A file of version 1 becomes one of version 2 by the change of a single byte,
// which no crash can leave half done.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/wire/detail/codec.hpp>

namespace rankmesh::detail {

inline constexpr std::string_view journal_magic = "RMJOURN\n";
inline constexpr std::uint32_t first_journal_version = 1;
inline constexpr std::uint32_t journal_version = 2;

inline std::uint64_t checksum_of(ConstBytes bytes) noexcept {
  return hashing::digest_bytes(bytes.data(), bytes.size());
}

inline void encode_header_fields(ByteBuffer& out, std::uint32_t version, std::string_view label) {
  out.append(bytes_of_text(journal_magic));
  encode(out, version);
  encode(out, static_cast<std::uint32_t>(label.size()));
  out.append(bytes_of_text(label));
}

/// It is the same in every version.
inline std::uint64_t header_checksum(std::string_view label) {
  ByteBuffer fields;
  encode_header_fields(fields, first_journal_version, label);
  return checksum_of(fields.bytes());
}

inline void encode_journal_header(ByteBuffer& out, std::string_view label) {
  encode_header_fields(out, journal_version, label);
  encode(out, header_checksum(label));
}

/// What a record is for.
struct RecordKey {
  std::uint64_t index = 0;
  std::uint64_t hash = 0;

  bool operator==(const RecordKey&) const = default;

  struct Hash {
    std::size_t operator()(const RecordKey& key) const noexcept { return key.hash; }
  };
};

/// Comes before each result.
struct JournalRecord {
  /// In place of a call's number: a result of a named call.
  static constexpr std::uint32_t named = 0xFFFF'FFFF;
  /// In place of a call's number: no result, but the place in the source of the call whose number is the key's index.
  static constexpr std::uint32_t place = 0xFFFF'FFFE;
  /// In place of a result's type: the place is also that of the call's results from version 1.
  static constexpr std::uint64_t claims_older_results = 1;

  RecordKey key;
  std::uint64_t result_type = 0;
  std::uint64_t size = 0;
  std::uint64_t result_checksum = 0;
  std::uint32_t call = 0;
  std::uint32_t checksum = 0;

  /// It depends on where the record is, so that one inside a result is never taken for the next.
  std::uint32_t checksum_at(std::uint64_t offset) const noexcept {
    const std::uint64_t fields = checksum_of(bytes_of(*this).first(offsetof(JournalRecord, checksum)));
    return static_cast<std::uint32_t>(fields + offset);
  }

  bool stands_for(ConstBytes result) const noexcept {
    return result.size() == size && checksum_of(result) == result_checksum;
  }
};

static_assert(sizeof(JournalRecord) == 48);

inline RecordKey unnamed_key(std::uint64_t index, std::uint64_t task_type, ConstBytes encoded_task) noexcept {
  return {index, hashing::digest_of<std::uint64_t>(task_type, checksum_of(encoded_task))};
}

/// The key of each task of a named call. It has 128 bits, since nothing else tells the tasks apart. Equal tasks get
/// different keys, since their results may differ.
template <std::invocable<std::size_t, ByteBuffer&> EncodeTask>
std::vector<RecordKey> named_keys(std::string_view name, std::uint64_t task_type, std::size_t task_count,
                                  const EncodeTask& encode_task) {
  ByteBuffer text;
  encode(text, std::uint64_t{name.size()});
  text.append(bytes_of_text(name));
  encode(text, task_type);
  const std::size_t common_size = text.size();

  std::vector<RecordKey> keys;
  keys.reserve(task_count);
  std::unordered_map<RecordKey, std::uint64_t, RecordKey::Hash> earlier(task_count);
  for (std::size_t task = 0; task < task_count; ++task) {
    text.resize(common_size);
    encode_task(task, text);
    const XXH128_hash_t content = XXH3_128bits(text.bytes().data(), text.size());
    const std::uint64_t equals_before = earlier[{content.low64, content.high64}]++;
    keys.push_back({content.low64, content.high64 + equals_before});
  }
  return keys;
}

}  // namespace rankmesh::detail
