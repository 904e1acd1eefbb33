// The query cluster_scene: whether a folder holds the profiles of a cluster's ranks. It also reads msprof's
// collections.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/read/read_folder.hpp>

namespace rankmesh::detail::profiling {

/// What one profile says of where it was made.
struct Placing {
  std::string path;
  std::string rank;  // empty for none
  std::vector<std::string> devices;
};

/// Reads `rank_id` and `devices`, each of which may be a number or a string, and the second also a list.
class MsprofInfo final : public ScalarsAsText {
 public:
  static Placing read(const fs::path& path) {
    MsprofInfo reader;
    reader.placing_.path = path.string();
    InputFile file(path.string());
    if (!stream_json(file, reader)) {
      refuse(path.string(), " is corrupt: ", reader.complaint_);
    }
    return reader.placing_;
  }

  bool start_object(std::size_t /*size*/) override { return ++objects_ > 0; }
  bool end_object() override { return --objects_ >= 0; }
  bool start_array(std::size_t /*size*/) override { return objects_ > 0; }
  bool end_array() override { return true; }

  bool key(std::string& name) override {
    key_ = objects_ == 1 ? name : "";
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    complaint_ = complaint_of(error);
    return false;
  }

 private:
  bool take(std::string_view text, Kind kind) override {
    if (key_ == "rank_id" && kind != Kind::word && text != "-1") {
      placing_.rank = text;
    }
    while (key_ == "devices" && kind != Kind::word && !text.empty()) {
      const std::string_view device = text.substr(0, text.find_first_of(", "));
      if (!device.empty()) {
        placing_.devices.emplace_back(device);
      }
      text.remove_prefix(std::min(text.size(), device.size() + 1));
    }
    return objects_ > 0;
  }

  Placing placing_;
  std::string key_;
  std::string complaint_ = "it is not a JSON object";
  int objects_ = 0;
};

/// From FOLDER/*/*/info.json.DIGITS. A subfolder that cannot be read is no collection.
inline std::vector<Placing> read_msprof(const fs::path& folder) {
  constexpr std::string_view prefix = "info.json.";
  std::vector<fs::path> level{folder};
  for (int depth = 0; depth < 3; ++depth) {
    std::vector<fs::path> below;
    for (const fs::path& parent : level) {
      if (std::error_code unknown; fs::is_directory(parent, unknown) && ::access(parent.c_str(), R_OK) == 0) {
        const std::vector<fs::path> entries = entries_of(parent);
        below.insert(below.end(), entries.begin(), entries.end());
      }
    }
    level = std::move(below);
  }
  std::vector<Placing> placings;
  for (const fs::path& path : level) {
    const std::string name = path.filename().string();
    if (name.starts_with(prefix) && name.size() > prefix.size() &&
        name.find_first_not_of("0123456789", prefix.size()) == std::string::npos) {
      placings.push_back(MsprofInfo::read(path));
    }
  }
  return placings;
}

/// Duplicate and absent ranks are its subject, so they are no error here.
inline Json cluster_scene(const std::vector<Placing>& placings, std::vector<std::string>& warnings) {
  std::map<std::string, std::string> paths;  // by rank
  std::set<std::string> devices;
  for (const Placing& placing : placings) {
    devices.insert(placing.devices.begin(), placing.devices.end());
    if (!placing.rank.empty() && !paths.emplace(placing.rank, placing.path).second) {
      warnings.push_back(
          concat("duplicate rank ", placing.rank, ": in both ", paths[placing.rank], " and ", placing.path));
    }
  }
  return paths.size() == placings.size() || (paths.empty() && devices.size() >= 2) ? "1" : "0";
}

}  // namespace rankmesh::detail::profiling
