// What a farm keeps of its journal from call to call: the file, and where each result in it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/journal/file.hpp>

namespace rankmesh::detail {

/// Where a call is written, in terms that last from one build to the next.
struct CallPlace {
  static CallPlace of(const CallSite& site) {
    std::string_view file = site.place.file_name();
    file.remove_prefix(file.rfind('/') + 1);
    return {concat(file, ":", site.place.line(), ":", site.place.column()),
            checksum_of(bytes_of_text(site.function_type))};
  }

  bool operator==(const CallPlace&) const = default;

  std::string text;
  std::uint64_t function_type = 0;
};

/// The results that one call has stored under its number, from one place.
struct NumberedResults {
  std::optional<CallPlace> place;  // unknown in version 1
  std::vector<StoredResult> results;
};

class JournalSession {
 public:
  JournalSession(std::string path, std::string label)
      : file_(std::move(path), std::move(label), [this](const JournalReader::Found& found) { enter(found); }) {}

  JournalFile& file() noexcept { return file_; }

  /// Oldest first. A number is used once, so they are then forgotten.
  std::vector<NumberedResults> take_numbered(std::uint32_t number) {
    const auto node = numbered_.extract(number);
    return node ? std::move(node.mapped()) : std::vector<NumberedResults>();
  }

  /// Null if there is none.
  const StoredResult* find_named(const RecordKey& key) const {
    const auto found = named_.find(key);
    return found != named_.end() ? &found->second : nullptr;
  }

  void add_named(const RecordKey& key, std::uint64_t result_type, ConstBytes result) {
    named_.insert_or_assign(key, file_.add(JournalRecord::named, key, result_type, result));
  }

  /// The first call that has had this name.
  const CallSite& first_site_of(const std::string& name, const CallSite& site) {
    return names_.try_emplace(name, site).first->second;
  }

  /// A call in a loop would otherwise repeat its warning.
  void warn_once(const std::string& text) {
    if (warnings_.insert(text).second) {
      log_message(LogLevel::warning, text);
    }
  }

 private:
  void enter(const JournalReader::Found& found) {
    const JournalRecord& record = found.stored.record;
    if (record.call == JournalRecord::named) {
      named_.insert_or_assign(record.key, found.stored);
    } else if (record.call == JournalRecord::place) {
      std::vector<NumberedResults>& runs = numbered_[record.key.index];
      runs.emplace_back().place = {std::string(text_of(found.result)), record.key.hash};
      if (record.result_type == JournalRecord::claims_older_results && !runs.front().place) {
        runs.front().place = runs.back().place;
      }
    } else {
      std::vector<NumberedResults>& runs = numbered_[record.call];
      if (runs.empty()) {
        runs.emplace_back();
      }
      runs.back().results.push_back(found.stored);
    }
  }

  std::unordered_map<std::uint64_t, std::vector<NumberedResults>> numbered_;
  std::unordered_map<RecordKey, StoredResult, RecordKey::Hash> named_;
  std::unordered_map<std::string, CallSite> names_;
  std::set<std::string> warnings_;
  JournalFile file_;  // last, since it fills the tables as it opens
};

}  // namespace rankmesh::detail
