// Times cases on a built-in transport: on_rankmesh TRANSPORT RANKS MILLISECONDS CASE...
// As one rank of a job that a launcher starts: on_rankmesh launched MILLISECONDS CASE...
#include <string>
#include <string_view>

#include "mesh_cases.hpp"

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const bool launched = std::string_view(arguments[1]) == "launched";
  const auto worker = [&](rankmesh::Communicator& comm) {
    bench::Mesh::time(comm, arguments.subspan(launched ? 2 : 3));
  };
  if (launched) {
    rankmesh::run(worker);
  } else {
    rankmesh::run_on_local_network(std::stoi(arguments[2]), worker, {.transport = arguments[1]});
  }
}
