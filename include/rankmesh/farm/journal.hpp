// Reads the results that a farm has kept in its journal.
#pragma once

#include <fcntl.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include <rankmesh/farm/detail/journal/format.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh {

/// The results that a journal holds so far, by task index; of several, the latest. A job may be writing to it.
/// `call` counts the calls of the farm that wrote it, from 0.
template <class Result>
std::map<std::size_t, Result> read_journal(const std::string& path, std::uint32_t call = 0) {
  const std::string action = detail::concat("open the journal ", path);
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), action);
  detail::JournalReader reader(file.get(), path);
  std::map<std::size_t, Result> results;
  detail::for_each_record(reader, call, detail::encoded_fingerprint<Result>,
                          [&](const detail::JournalReader::Found& found) {
                            results.erase(found.record.index);
                            results.emplace(found.record.index, detail::decode_whole<Result>(found.result));
                          });
  return results;
}

}  // namespace rankmesh
