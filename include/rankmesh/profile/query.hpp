// Answers one question about a folder of traces. docs/reference/queries.md describes each kind and its answer.
#pragma once

#include <filesystem>
#include <utility>

#include <rankmesh/profile/detail/queries/answer.hpp>
#include <rankmesh/profile/detail/read/load.hpp>
#include <rankmesh/profile/question.hpp>

namespace rankmesh::profile {

/// `folder` holds one trace a rank, rankmesh's or PyTorch's. Bad input gives the status `error`, and is not thrown.
inline QueryResult query(const std::filesystem::path& folder, QueryDataType kind, const QueryOptions& options = {}) {
  namespace profiling = detail::profiling;
  try {
    if (kind == QueryDataType::of<"cluster_scene">) {
      return profiling::answer_scene(folder);
    }
    profiling::Traces traces = profiling::load_traces(folder);
    profiling::Question question(traces, options, folder.string());
    profiling::Json data = profiling::answer(question, kind);
    return profiling::conclude(std::move(data), std::move(traces.warnings), question.notes);
  } catch (const Error& error) {
    return {QueryStatus::error, error.what()};
  }
}

}  // namespace rankmesh::profile
