// Recognizes the tables whose log says which of their files count. Read as loose files, they give removed rows too.
#pragma once

#include <array>
#include <compare>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/filesystem/filesystem.h>

namespace rankmesh::detail::data {

/// Spark and Hive keep their own notes, and unfinished output, under such names.
inline bool is_hidden(const std::filesystem::path& name) {
  return name.native().starts_with('.') || name.native().starts_with('_');
}

struct TableFormat {
  std::string_view name;
  std::string_view log;   // the folder's name
  std::string_view mark;  // in the name of a file there, if the folder's is not enough
};

inline constexpr std::array<TableFormat, 5> table_formats{{{"Delta Lake", "_delta_log", ""},
                                                           {"Hudi", ".hoodie", ""},
                                                           {"Iceberg", "metadata", ".metadata.json"},
                                                           {"Paimon", "snapshot", "snapshot-"},
                                                           {"Spark Structured Streaming", "_spark_metadata", ""}}};

struct LoggedTable {
  std::string_view format;
  std::filesystem::path folder;

  auto operator<=>(const LoggedTable&) const = default;
};

/// The table that has `entry` in its log.
inline std::optional<LoggedTable> table_logged_in(const std::filesystem::path& entry) {
  std::filesystem::path folder;
  for (const std::filesystem::path& name : entry) {
    for (const TableFormat& format : table_formats) {
      if (name == format.log && entry.filename().native().find(format.mark) != std::string::npos &&
          !entry.filename().native().ends_with(".parquet")) {
        return LoggedTable{format.name, folder};
      }
    }
    if (is_hidden(name)) {
      break;
    }
    folder /= name;
  }
  return std::nullopt;
}

/// The table of which `folder`, a whole path, is a part. A folder that may not be read is taken to have no log.
inline std::optional<LoggedTable> table_around(arrow::fs::FileSystem& file_system, std::filesystem::path folder) {
  folder = folder.has_filename() ? folder : folder.parent_path();
  while (!is_hidden(folder.filename()) && folder.parent_path().has_filename()) {
    folder = folder.parent_path();
    for (const TableFormat& format : table_formats) {
      arrow::fs::FileSelector log;
      log.base_dir = folder / format.log;
      for (const arrow::fs::FileInfo& info : file_system.GetFileInfo(log).ValueOr(arrow::fs::FileInfoVector())) {
        if (table_logged_in(std::filesystem::path(format.log) / info.base_name())) {
          return LoggedTable{format.name, folder};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace rankmesh::detail::data
