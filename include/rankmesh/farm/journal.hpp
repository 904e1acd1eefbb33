// Reads the results that a farm has kept in its journal.
#pragma once

#include <fcntl.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include <rankmesh/farm/detail/journal/reader.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh {
namespace detail {

/// `index_of` gives the index of a record's task, or nothing if the record is not wanted.
template <class Result, std::invocable<const JournalRecord&> IndexOf>
std::map<std::size_t, Result> read_results(const std::string& path, std::string_view call_name, IndexOf index_of) {
  const std::string action = concat("open the journal ", path);
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), action);
  JournalReader reader(file.get(), path);
  std::map<std::size_t, Result> results;
  while (const auto found = reader.next()) {
    if (const std::optional<std::size_t> index = index_of(found->stored.record)) {
      reader.check_type(found->stored.record, encoded_fingerprint<Result>, call_name);
      results.erase(*index);
      results.emplace(*index, decode_whole<Result>(found->result));
    }
  }
  return results;
}

}  // namespace detail

/// The results that a journal holds so far, by task index; of several, the latest. A job may be writing to it.
/// `call` counts, from 0, the farm's calls that have no name.
template <class Result>
std::map<std::size_t, Result> read_journal(const std::string& path, std::uint32_t call = 0) {
  return detail::read_results<Result>(path, {}, [&](const detail::JournalRecord& record) {
    return record.call == call ? std::optional<std::size_t>(record.key.index) : std::nullopt;
  });
}

/// The results that a call with this name and these tasks would find, by their index in `tasks`.
template <class Result, std::ranges::forward_range Tasks>
std::map<std::size_t, Result> read_journal(const std::string& path, std::string_view name, Tasks&& tasks) {
  using Task = detail::Owned<detail::ElementOf<std::remove_cvref_t<Tasks>>>;
  auto next = std::ranges::begin(tasks);
  const auto encode_next = [&](std::size_t /*index*/, detail::ByteBuffer& out) {
    detail::encode<std::ranges::range_value_t<Tasks>>(out, *next);
    ++next;
  };
  const auto count = static_cast<std::size_t>(std::ranges::distance(tasks));
  std::unordered_map<detail::RecordKey, std::size_t, detail::RecordKey::Hash> indices(count);
  for (const detail::RecordKey& key : detail::named_keys(name, detail::encoded_fingerprint<Task>, count, encode_next)) {
    indices.emplace(key, indices.size());
  }
  return detail::read_results<Result>(path, name, [&](const detail::JournalRecord& record) {
    const auto found = record.call == detail::JournalRecord::named ? indices.find(record.key) : indices.end();
    return found != indices.end() ? std::optional(found->second) : std::nullopt;
  });
}

}  // namespace rankmesh
