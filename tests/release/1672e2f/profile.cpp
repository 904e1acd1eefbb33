// Reading, from C++, the traces that the release wrote. tracing.cpp has the program that they show.
#include <array>

#include <rankmesh/profile.hpp>

#include "checks.hpp"

namespace profile = rankmesh::profile;

namespace {

using Kind = profile::QueryDataType;

auto answer(Kind kind, const profile::QueryOptions& options = {}) {
  const profile::QueryResult result = profile::query(stored / "traces", kind, options);
  require(static_cast<int>(result.status) == 0);
  return result.data;
}

CASE(the_stored_traces_answer_every_kind_without_a_warning) {
  const std::array names{"cluster_scene",
                         "step_trace",
                         "fops_analyse",
                         "data_preparation",
                         "parallel_tuning",
                         "parallel_data",
                         "cluster_communication",
                         "communication_matrix",
                         "host_sys_usage",
                         "cluster_communication_critical_path",
                         "communication_matrix_critical_path"};
  std::int64_t number = 0;
  for (const char* name : names) {
    const Kind kind = Kind::parse(name).value();
    require(kind.value() == number++);
    require(!answer(kind).is_null());
  }
}

CASE(the_stored_traces_hold_what_the_program_did) {
  require(answer(Kind::of<"cluster_scene">) == "1");
  require(answer(Kind::of<"step_trace">).at("steps").size() == 6);
  require(answer(Kind::of<"step_trace">).at("slow_ranks_without_waiting").at(0) == 1);
  require(answer(Kind::of<"fops_analyse">).at("total_flops") == 12e9);
  require(answer(Kind::of<"data_preparation">).at("empty_queue_steps").empty());
  require(answer(Kind::of<"parallel_tuning">).at("mode") == "model");
  require(answer(Kind::of<"parallel_data">).at("ranks").size() == 2);
  require(answer(Kind::of<"cluster_communication">, {.iteration = 3}).at("straggler") == 1);
  require(answer(Kind::of<"communication_matrix">).at("links").size() == 2);
  require(answer(Kind::of<"host_sys_usage">).at("ranks").size() == 2);
  require(!answer(Kind::of<"cluster_communication_critical_path">).at("path").at("legs").empty());
}

CASE(query_options_go_by_name_and_by_position) {
  const auto named = answer(Kind::of<"step_trace">, {.rank = 1, .model = 0, .iteration = 3, .limit = 5});
  require(named.at("steps").size() == 1 && named == answer(Kind::of<"step_trace">, {1, 0, 3, 5}));
  require(answer(Kind::of<"step_trace">, {.model = 1}).at("steps").size() == 2);
}

CASE(a_query_does_not_throw_for_bad_input) {
  const profile::QueryResult result = profile::query("missing", Kind::of<"step_trace">);
  require(result.status == profile::QueryStatus::error && mentions(result.info, "missing"));
  require(nlohmann::ordered_json::parse(result.envelope()).at("status") == 1);
}

CASE(traces_become_a_report_and_one_file) {
  const auto report = profile::write_report(stored / "traces", "report.html");
  require(report.warnings.empty() && mentions(report.findings.at(0), "rank 1"));
  require(mentions(read_text("report.html"), "solve"));
  require(profile::merge_traces(stored / "traces", "merged.json").empty());
  require(nlohmann::ordered_json::parse(read_text("merged.json")).at("rankmesh_merged").at("version") == 1);
  require_throws<rankmesh::Error>([] { profile::write_report("missing", "report.html"); });
  require_throws<rankmesh::Error>([] { profile::merge_traces("missing", "merged.json"); });
}

}  // namespace
