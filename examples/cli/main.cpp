// The `rankmesh` command: reads the command line, and calls a subcommand.
#include <exception>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include <rankmesh/util/error.hpp>

#include "commands.hpp"
#include "profile_options.hpp"

namespace {

namespace cli = rankmesh::cli;

CLI::App* add_run(CLI::App& app, cli::RunArguments& arguments) {
  constexpr int most = 4096;
  constexpr int highest_port = 65535;
  CLI::App* run = app.add_subcommand("run", "Start the ranks of a job: rankmesh run -n 4 ./app arguments");
  run->add_option("-n,--nproc-per-node", arguments.ranks_per_node, "How many ranks to start on this host")
      ->required()
      ->check(CLI::Range(1, most));
  run->add_flag("--prefix", arguments.prefix, "Put the rank before each line of output");
  run->add_flag("--tolerate-failures", arguments.tolerate_failures, "Let the job outlive any rank but rank 0");
  run->add_option("--min-ranks", arguments.min_ranks, "Let the job go on while this many ranks have not failed")
      ->type_name("N");
  run->add_option("--transport", arguments.transport, "Set RANKMESH_TRANSPORT for the ranks");
  run->add_option("--grace", arguments.grace, "How long signalled ranks get before SIGKILL; 0 for no limit")
      ->capture_default_str();
  run->add_option("--stdin", arguments.input_rank, "The rank that gets standard input and the terminal; 0 by default")
      ->type_name("RANK");
  run->add_option("--wrap", arguments.wrappers, "Start a rank under a command: --stdin 1 --wrap '1:gdb --args'")
      ->type_name("RANK:COMMAND")
      ->allow_extra_args(false);
  CLI::Option* nodes =
      run->add_option("--nnodes", arguments.nodes, "How many hosts run this command")->check(CLI::Range(1, most));
  CLI::Option* node_rank = run->add_option("--node-rank", arguments.node_rank, "Which of them this is, from 0")
                               ->check(CLI::Range(0, most - 1));
  CLI::Option* master =
      run->add_option("--master-addr", arguments.master_address, "The address of host 0, as HOST or HOST:PORT");
  run->add_option("--master-port", arguments.master_port, "The port that rank 0 listens on; 29500 by default")
      ->check(CLI::Range(1, highest_port))
      ->needs(master);
  run->add_option("program", arguments.command, "The program, and its arguments")->required();
  run->positionals_at_end();
  run->callback([&arguments, nodes, node_rank, master] {
    if (arguments.nodes > 1 && (node_rank->empty() || master->empty())) {
      throw CLI::RequiresError(nodes->get_name(), "--node-rank and --master-addr");
    }
  });
  return run;
}

/// Last first, as CLI11 takes them. It would split "[1,2]" into two words, which a leading blank prevents; the
/// program's words are only counted here, and then taken from `argv`.
std::vector<std::string> words_for_parser(int argc, char** argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    words.push_back(std::string(argv[index][0] == '[' ? " " : "") + argv[index]);
  }
  return words;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Starts and inspects rankmesh jobs.", "rankmesh");
  app.set_version_flag("--version", "rankmesh " RANKMESH_CLI_VERSION);
  app.require_subcommand(0, 1);
  cli::RunArguments arguments;
  const CLI::App* run = add_run(app, arguments);
  const CLI::App* info = app.add_subcommand("info", "Print the transports, devices and launcher that a rank would see");
  int process = 0;
  CLI::App* status = app.add_subcommand("status", "Print what each rank of a job on this host is doing");
  status->add_option("pid", process, "The process id of the job's launcher, or of one of its ranks")
      ->required()
      ->check(CLI::Range(1, std::numeric_limits<int>::max()));
  cli::ProfileCommands profile(app);
  try {
    app.parse(words_for_parser(argc, argv));
    if (run->parsed()) {
      arguments.command.assign(argv + argc - arguments.command.size(), argv + argc);
      return cli::run_command(arguments);
    }
    if (info->parsed()) {
      return cli::info_command();
    }
    if (status->parsed()) {
      return cli::status_command(process);
    }
    if (profile.chosen()) {
      return profile.run();
    }
    std::cerr << app.help();
    return cli::usage_status;
  } catch (const CLI::ParseError& error) {
    profile.answer(error);
    return app.exit(error) == 0 ? 0 : cli::usage_status;
  } catch (const rankmesh::Error& error) {
    std::cerr << "rankmesh: " << error.what() << '\n';
    return error.code() == rankmesh::Errc::invalid_argument ? cli::usage_status : 1;
  } catch (const std::exception& error) {
    std::cerr << "rankmesh: " << error.what() << '\n';
    return 1;
  }
}
