// `rankmesh query`, `report` and `merge`.
#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <rankmesh/profile.hpp>

#include "commands.hpp"
#include "profile.hpp"

namespace rankmesh::cli {
namespace {

using profile::QueryDataType;

/// A name in a trace must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return static_cast<unsigned char>(letter) < ' '; }, ' ');
  return text;
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    std::cerr << "rankmesh: warning: " << printable(warning) << '\n';
  }
}

int print_result(const profile::QueryResult& result) {
  if (!(std::cout << result.envelope() << '\n' << std::flush)) {
    throw Error(Errc::system, "cannot write the answer to standard output");
  }
  return result.status == profile::QueryStatus::error ? 1 : 0;
}

profile::QueryResult ask(const ProfileArguments& arguments, QueryDataType kind) {
  profile::QueryOptions options{.rank = arguments.rank, .model = arguments.model, .iteration = arguments.iteration};
  options.step_number = arguments.step_number;
  options.limit = arguments.limit.value_or(options.limit);
  try {
    return profile::query(arguments.folder, kind, options);
  } catch (const std::exception& error) {
    return {profile::QueryStatus::error, "cannot answer for " + arguments.folder + ": " + error.what()};
  }
}

}  // namespace

std::vector<std::string> data_types() {
  std::vector<std::string> types;
  for (const QueryDataType kind : QueryDataType::values()) {
    types.push_back(std::to_string(kind.value()) + " " + std::string(kind.name()));
  }
  return types;
}

int refuse_query(const std::string& reason) {
  print_result({profile::QueryStatus::error, reason});
  return usage_status;
}

int query_command(const ProfileArguments& arguments) {
  for (const QueryDataType kind : QueryDataType::values()) {
    if (arguments.data_type == kind.name() || arguments.data_type == std::to_string(kind.value())) {
      return print_result(ask(arguments, kind));
    }
  }
  std::string known;
  for (const std::string& type : data_types()) {
    known += (known.empty() ? "" : ", ") + type;
  }
  return refuse_query("unknown data type \"" + arguments.data_type + "\"; the types are " + known);
}

int report_command(const ProfileArguments& arguments) {
  const std::string page = arguments.output.empty() ? "report.html" : arguments.output;
  const profile::Report report = profile::write_report(arguments.folder, page);
  print_warnings(report.warnings);
  for (const std::string& finding : report.findings) {
    std::cout << printable(finding) << '\n';
  }
  std::cerr << "wrote " << page << '\n';
  return 0;
}

int merge_command(const ProfileArguments& arguments) {
  const std::string file = arguments.output.empty() ? "merged.json" : arguments.output;
  print_warnings(profile::merge_traces(arguments.folder, file));
  std::cerr << "wrote " << file << '\n';
  return 0;
}

}  // namespace rankmesh::cli
