// Joins a job's traces into one file for Perfetto, with every event and argument, on one axis of time.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/event_copier.hpp>
#include <rankmesh/profile/detail/read/load.hpp>

namespace rankmesh::profile {

/// Writes the traces in `folder` as one, gzipped if the name ends in .gz, and gives the warnings. Throws `Error` for
/// bad input, and leaves an older file as it was.
inline std::vector<std::string> merge_traces(const std::filesystem::path& folder, const std::filesystem::path& merged) {
  namespace profiling = detail::profiling;
  profiling::Traces traces = profiling::load_traces(folder);
  profiling::OutputFile file(merged.string(), traces);
  file.write(R"({"rankmesh_merged":{"version":1},"traceEvents":[)");
  profiling::EventCopier copier(file);
  for (const profiling::RankTrace& trace : traces.ranks) {
    copier.copy(trace);
  }
  file.write("\n]}\n");
  file.commit();
  return std::move(traces.warnings);
}

}  // namespace rankmesh::profile
