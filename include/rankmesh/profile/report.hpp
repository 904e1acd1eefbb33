// Writes one self-contained page that says why a job was slow, and shows it.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/html/page_text.hpp>
#include <rankmesh/profile/detail/html/report_data.hpp>
#include <rankmesh/profile/detail/read/load.hpp>

namespace rankmesh::profile {

struct Report {
  /// In plain words, the weightiest first. There is at least one.
  std::vector<std::string> findings;
  std::vector<std::string> warnings;
};

/// Writes the HTML page for the traces in `folder`. Throws `Error` for bad input, and leaves an older page as it was.
inline Report write_report(const std::filesystem::path& folder, const std::filesystem::path& page) {
  namespace profiling = detail::profiling;
  profiling::Traces traces = profiling::load_traces(folder);
  profiling::Question question(traces, {}, folder.string());
  profiling::ReportData data(question);
  data.json["folder"] = folder.string();

  profiling::OutputFile file(page.string(), traces);
  file.write(profiling::page_opening);
  file.write(profiling::page_heading(data.findings, traces.warnings));
  file.write(profiling::page_sections);
  file.write(detail::concat("<script>const data = ", profiling::for_script(data.json), ";</script>\n"));
  file.write(profiling::page_scripts);
  file.commit();

  Report report{{}, std::move(traces.warnings)};
  for (const profiling::Finding& finding : data.findings) {
    report.findings.push_back(finding.text());
  }
  return report;
}

}  // namespace rankmesh::profile
