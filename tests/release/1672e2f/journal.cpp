// The farm's journal, and one that the release wrote.
#include <map>
#include <optional>
#include <variant>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

struct Trial {
  std::string model;
  int steps;
};

struct Fit {
  std::string model;
  std::vector<double> losses;
  std::optional<bool> converged;
  std::variant<int, std::string> note;
  bool operator==(const Fit&) const = default;
};

const std::vector<Trial> trials{{"linear", 0}, {"cubic", 2}, {"spline", 3}};
const std::vector<Fit> fits{
    {"linear", {}, std::nullopt, 0}, {"cubic", {0.5, 0.25}, false, "slow"}, {"spline", {1.0, 0.5, 0.125}, true, 7}};

/// Makes two calls on a farm, and gives the number of tasks that had to be computed.
int sweep(const std::string& journal, const std::string& label, int ranks, const std::vector<int>& numbers) {
  const auto worker = [&](rm::Communicator& comm) {
    rm::TaskManager farm{comm, {.journal = journal, .label = label}};
    int computed = 0;
    const auto fit = [&](const Trial& /*trial*/) {
      ++computed;
      return fits.at(farm.task_index());
    };
    require(comm.wait(farm.map(fit, trials)) == fits);
    const auto negate = [&](int number) {
      ++computed;
      return -number;
    };
    require(comm.wait(farm.map(negate, numbers)).back() == -numbers.back());
    return comm.wait(rm::allreduce(comm, computed, rm::sum));
  };
  return rm::run_on_local_network(ranks, worker).at(0);
}

void require_whole_journal(const std::string& journal) {
  require(rm::read_journal<Fit>(journal) == std::map<std::size_t, Fit>{{0, fits[0]}, {1, fits[1]}, {2, fits[2]}});
  require(rm::read_journal<int>(journal, 1) == std::map<std::size_t, int>{{0, -4}, {1, -5}});
  require(sweep(journal, "model 2", 3, {4, 5}) == 0);
  require(sweep(journal, "model 2", 2, {4, 6, 7}) == 2);
}

ROLE(write_the_journal) {
  require(sweep("sweep.journal", "model 2", 2, {4, 5}) == 5);
}

CASE(a_rerun_computes_only_what_is_missing) {
  write_the_journal();
  require_whole_journal("sweep.journal");
}

CASE(the_stored_journal_opens_whole) {
  write_text("copy.journal", read_text(stored / "sweep.journal"));
  require_whole_journal("copy.journal");
}

CASE(a_torn_record_is_dropped) {
  const std::string bytes = read_text(stored / "sweep.journal");
  write_text("torn.journal", bytes.substr(0, bytes.size() - 1));
  require(sweep("torn.journal", "model 2", 2, {4, 5}) == 1);
}

CASE(another_label_is_refused) {
  const std::string bytes = read_text(stored / "sweep.journal");
  write_text("copy.journal", bytes);
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    rm::TaskManager farm{comm, {.journal = "copy.journal", .label = "model 3"}};
    const auto fit = [](const Trial& /*trial*/) { return fits[0]; };
    require_error(rm::Errc::mismatch, [&] { comm.wait(farm.map(fit, trials)); });
  });
  require(read_text("copy.journal") == bytes);
}

}  // namespace
