// Reads one file, whichever kind of trace it is.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/profile/detail/read/own_reader.hpp>
#include <rankmesh/profile/detail/read/pytorch_reader.hpp>
#include <rankmesh/profile/detail/read/scanner.hpp>
#include <rankmesh/trace/detail/folder.hpp>

namespace rankmesh::detail::profiling {

/// `known` is an earlier reading's outline, for a trace of ours whose header has been moved behind its events.
inline Outline scan_file(RankTrace& trace, Names& names, bool mends_strings, const Outline* known = nullptr) {
  Outline outline;
  std::optional<OwnReader> own;
  PytorchReader pytorch(trace, names);
  bool any_taken_as_pytorch = false;
  const auto open_own = [&]() -> OwnReader& {
    return own ? *own : own.emplace(trace, names, (known != nullptr ? *known : outline).header);
  };
  TraceScanner scanner(outline, [&](const Record& event) {
    if (outline.is_ours || known != nullptr) {
      open_own().take(event);
    } else {
      any_taken_as_pytorch = true;
      pytorch.take(event);
    }
  });
  InputFile file(trace.path, mends_strings);
  stream_json(file, scanner);

  if (own && file.exhausted()) {
    outline.complaint.clear();  // a kill can cut a write short, and `finish` warns of it
  }
  if (!outline.complaint.empty() || !outline.has_events) {
    return outline;
  }
  if (outline.is_ours && any_taken_as_pytorch) {
    RankTrace afresh;
    afresh.path = trace.path;
    return scan_file(trace = std::move(afresh), names, mends_strings, &outline);
  }
  if (outline.is_ours) {
    open_own().finish();
  } else {
    outline.is_pytorch = outline.is_pytorch || pytorch.recognized();
    pytorch.finish(outline.header);
    trace.has_subgroups = outline.has_subgroups;
  }
  return outline;
}

inline Cycle cycle_of(const RankTrace& trace, bool has_bad_strings) {
  const Interval extent = trace.on_device.exists() ? trace.on_device : trace.life;
  Interval whole = extent;
  for (const Step& step : trace.steps) {
    whole.widen(step);
  }
  for (const Span& span : trace.spans) {
    whole.widen(span.work == Work::loading ? Interval(span) : Interval::none());
  }
  return {trace.path, 0, has_bad_strings, trace.life, extent, whole};
}

/// Nothing if the file is no trace, in which case `reason` says why. Throws if it is a damaged one.
inline std::optional<RankTrace> read_trace(const std::filesystem::path& path, Names& names, std::string& reason) {
  RankTrace trace;
  trace.path = path.string();
  Outline outline = scan_file(trace, names, false);
  bool has_bad_strings = false;
  if (!outline.complaint.empty() && !outline.is_ours && (outline.is_pytorch || outline.has_events)) {
    trace = RankTrace();
    trace.path = path.string();
    if (Outline mended = scan_file(trace, names, true); mended.complaint.empty()) {
      trace.warnings.push_back(
          concat(trace.path, " has text that is not escaped, which is read as it stands: ", outline.complaint));
      outline = std::move(mended);
      has_bad_strings = true;
    }
  }
  const bool is_known_kind = outline.is_ours || outline.is_pytorch;
  if (is_known_kind && outline.has_events && outline.complaint.empty()) {
    trace.cycles.push_back(cycle_of(trace, has_bad_strings));
    return trace;
  }
  const std::string name = path.filename().string();
  const bool named_as_trace = is_trace_name(name) || name.find(".pt.trace.json") != std::string::npos;
  const bool broken = !outline.complaint.empty();
  if (!outline.is_merged && (named_as_trace || (broken && (is_known_kind || outline.has_events)))) {
    refuse(trace.path, " is corrupt: ", broken ? outline.complaint : "it is not a trace of rankmesh or of PyTorch");
  }
  reason = outline.is_merged ? "a merged trace" : broken ? outline.complaint : "not a trace";
  return std::nullopt;
}

}  // namespace rankmesh::detail::profiling
