// Writes one self-contained page that says why a job was slow, and shows it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/html/charts.hpp>
#include <rankmesh/profile/detail/html/page.hpp>
#include <rankmesh/profile/detail/html/report_data.hpp>
#include <rankmesh/profile/detail/html/timeline.hpp>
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
  file.write(detail::concat("<script>\n'use strict';\nconst data = ", profiling::for_script(data.json), ";\n"));
  for (const std::string_view script :
       {profiling::shared_script, profiling::timeline_script, profiling::charts_script}) {
    file.write(script);
  }
  file.write("</script>\n</body>\n</html>\n");
  file.commit();

  Report report{{}, std::move(traces.warnings)};
  for (const profiling::Finding& finding : data.findings) {
    report.findings.push_back(finding.text());
  }
  return report;
}

}  // namespace rankmesh::profile
