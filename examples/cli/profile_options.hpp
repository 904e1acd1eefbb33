// The command lines of `query`, `report` and `merge`.
#pragma once

#include <limits>
#include <string>

#include <CLI/CLI.hpp>

#include <rankmesh/util/error.hpp>

#include "profile.hpp"

namespace rankmesh::cli {

class ProfileCommands {
 public:
  explicit ProfileCommands(CLI::App& app)
      : query_(add(app, "query", "Answer one question about a job's traces, as JSON")),
        report_(add(app, "report", "Write a page that says why a job was slow")),
        merge_(add(app, "merge", "Join a job's traces into one file for Perfetto")) {
    query_->add_option("--data-type", arguments_.data_type, "The kind of question, by name or number")->required();
    query_->add_option("--id", arguments_.rank, "Only this rank");
    query_->add_option("--model-id", arguments_.model, "Only the steps of this model");
    query_->add_option("--iteration-id", arguments_.iteration, "Only this step, counted from 1");
    query_->add_option("--step-number", arguments_.step_number, "Only PyTorch's ProfilerStep#N");
    query_->add_option("--limit", arguments_.limit, "The most rows in a long list; 1000 by default, 0 for all")
        ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
    report_->add_option("-o,--output", arguments_.output, "The page; report.html by default");
    merge_->add_option("-o,--output", arguments_.output, "The file, gzipped if it ends in .gz; merged.json by default");
#if defined(RANKMESH_WITH_PROFILE)
    std::string footer = "Data types:";
    for (const std::string& type : data_types()) {
      footer += "\n  " + type;
    }
    query_->footer(footer);
#endif
  }

  ProfileCommands(const ProfileCommands&) = delete;

  bool chosen() const { return query_->parsed() || report_->parsed() || merge_->parsed(); }

#if defined(RANKMESH_WITH_PROFILE)
  int run() const {
    if (query_->parsed()) {
      return query_command(arguments_);
    }
    return report_->parsed() ? report_command(arguments_) : merge_command(arguments_);
  }

  /// A query's output is one JSON object, even if its command line is wrong.
  void answer(const CLI::ParseError& error) const {
    if (query_->parsed() && error.get_exit_code() != 0) {
      refuse_query(error.what());
    }
  }
#else
  int run() const {
    throw Error(Errc::invalid_argument,
                "this command was built without nlohmann/json or zlib, and so cannot read traces; install "
                "nlohmann-json3-dev and zlib1g-dev, and build it again");
  }

  void answer(const CLI::ParseError& /*error*/) const {}
#endif

 private:
  CLI::App* add(CLI::App& app, const std::string& name, const std::string& description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("folder", arguments_.folder, "The traces, from RANKMESH_TRACE or PyTorch")->required();
    return command;
  }

  ProfileArguments arguments_;
  CLI::App* query_;
  CLI::App* report_;
  CLI::App* merge_;
};

}  // namespace rankmesh::cli
