// Solves Poisson's equation by conjugate gradients while half of its ranks are killed, rank 0 among them, and checks
// that the answer has the same bits as that of a run which nothing disturbs.
//
// The grid is cut into more bands than there are ranks, and any rank can work on any of them. The bands are the blocks
// of a checkpoint. Dot products are exact sums, so they do not depend on who has which band.
#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <map>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

constexpr std::size_t side = 48;
constexpr std::uint64_t band_count = 16;
constexpr std::size_t band_cells = side * side / band_count;
constexpr double tolerance = 1e-18;  // of the squared residual
constexpr std::uint64_t steps_between_saves = 10;
constexpr int ranks = 6;

using Cells = std::vector<double>;

struct Band {
  Cells solution;
  Cells residual;
  Cells direction;
};

using Store = rm::Checkpoint<Band>;
using Bands = Store::Blocks;
using State = Store::Restored;  // its version is the number of steps taken
using CellsByBand = std::map<std::uint64_t, Cells>;

/// The step at which each world rank kills itself.
using Deaths = std::map<int, std::uint64_t>;

struct Answer {
  std::uint64_t steps = 0;
  int survivors = 0;
  CellsByBand solution;
};

State first_state(const rm::Communicator& comm) {
  State state;
  for (auto key = static_cast<std::uint64_t>(comm.rank()); key < band_count;
       key += static_cast<std::uint64_t>(comm.size())) {
    const Cells source(band_cells, 1.0 / static_cast<double>(key + 1));
    state.blocks[key] = {Cells(band_cells), source, source};
  }
  return state;
}

/// Who has each band, which changes with every recovery.
std::vector<int> find_owners(const rm::Communicator& comm, const Bands& bands) {
  std::vector<int> owners(band_count);
  for (const auto& [key, band] : bands) {
    owners[key] = comm.rank();
  }
  return comm.wait(rm::allreduce(comm, owners, rm::max));
}

/// Each band's direction, with the row above it and the row below it. Those are zero beyond the grid.
CellsByBand with_halos(const rm::Communicator& comm, const Bands& bands, const std::vector<int>& owners) {
  struct Row {
    std::uint64_t band;
    std::size_t offset;
    Cells cells;
  };
  CellsByBand padded;
  std::map<int, std::vector<Row>> edges;
  for (const auto& [key, band] : bands) {
    const Cells& cells = band.direction;
    padded[key].resize(band_cells + 2 * side);
    std::ranges::copy(cells, padded[key].begin() + side);
    if (key > 0) {
      edges[owners[key - 1]].push_back({key - 1, side + band_cells, {cells.begin(), cells.begin() + side}});
    }
    if (key + 1 < band_count) {
      edges[owners[key + 1]].push_back({key + 1, 0, {cells.end() - side, cells.end()}});
    }
  }
  for (const auto& [source, rows] : comm.wait(rm::sparse_alltoall(comm, edges))) {
    for (const Row& row : rows) {
      std::ranges::copy(row.cells, &padded[row.band][row.offset]);
    }
  }
  return padded;
}

Cells laplacian(const Cells& padded) {
  Cells result(band_cells);
  for (std::size_t cell = 0; cell < band_cells; ++cell) {
    const std::size_t at = cell + side;
    const double left = cell % side > 0 ? padded[at - 1] : 0;
    const double right = cell % side + 1 < side ? padded[at + 1] : 0;
    result[cell] = 4 * padded[at] - left - right - padded[at - side] - padded[at + side];
  }
  return result;
}

void append_products(Cells& products, const Cells& first, const Cells& second) {
  for (std::size_t cell = 0; cell < band_cells; ++cell) {
    products.push_back(first[cell] * second[cell]);
  }
}

double squared_residual(const rm::Communicator& comm, const Bands& bands) {
  Cells squares;
  for (const auto& [key, band] : bands) {
    append_products(squares, band.residual, band.residual);
  }
  return comm.wait(rm::exact_sum(comm, squares));
}

/// One step of conjugate gradients. It takes the squared residual, and gives the new one.
double take_step(const rm::Communicator& comm, Bands& bands, const std::vector<int>& owners, double error) {
  CellsByBand images = with_halos(comm, bands, owners);
  Cells products;
  for (auto& [key, image] : images) {
    image = laplacian(image);
    append_products(products, bands[key].direction, image);
  }
  const double length = error / comm.wait(rm::exact_sum(comm, products));
  for (auto& [key, band] : bands) {
    const Cells& image = images[key];
    for (std::size_t cell = 0; cell < band_cells; ++cell) {
      band.solution[cell] += length * band.direction[cell];
      band.residual[cell] -= length * image[cell];
    }
  }
  const double new_error = squared_residual(comm, bands);
  for (auto& [key, band] : bands) {
    for (std::size_t cell = 0; cell < band_cells; ++cell) {
      band.direction[cell] = band.residual[cell] + new_error / error * band.direction[cell];
    }
  }
  return new_error;
}

/// Takes `state` to the end, saving it now and then.
Answer iterate(const rm::Communicator& comm, Store& store, State& state, const Deaths& deaths) {
  auto& [step, bands] = state;
  const std::vector<int> owners = find_owners(comm, bands);
  const auto death = deaths.find(comm.world_rank(comm.rank()));
  for (double error = squared_residual(comm, bands); error > tolerance;) {
    if (death != deaths.end() && death->second == step) {
      std::raise(SIGKILL);
    }
    error = take_step(comm, bands, owners, error);
    if (++step % steps_between_saves == 0) {
      comm.wait(store.save(comm, step, bands));
    }
  }
  CellsByBand mine;
  for (const auto& [key, band] : bands) {
    mine[key] = band.solution;
  }
  Answer answer{step, comm.size(), {}};
  for (CellsByBand& part : comm.wait(rm::allgather(comm, mine))) {
    answer.solution.merge(part);
  }
  return answer;
}

/// The recovery loop.
Answer solve(rm::Communicator comm, const Deaths& deaths) {
  Store store{{.copies = 2}};
  while (true) {
    try {
      State state = store.empty() ? first_state(comm) : comm.wait(store.restore(comm));
      Answer answer = iterate(comm, store, state, deaths);
      comm.wait(store.save(comm, state.version, state.blocks));  // so that all survivors leave the loop, or none
      return answer;
    } catch (const rm::Error&) {
      const int size_before = comm.size();
      comm = comm.wait(rm::shrink(comm));
      if (comm.size() == size_before) {
        throw;  // no rank was lost, so another try would fail too
      }
    }
  }
}

/// Gives the answer of the last rank, which none of the runs kills.
Answer run(const char* title, const Deaths& deaths) {
  const auto worker = [&](rm::Communicator& world) { return solve(world, deaths); };
  Answer answer = rm::run_on_local_network(ranks, worker, {.min_ranks = ranks / 2}).back();
  std::printf("%s: %d of %d ranks ended after %d steps, with %.17g at the centre\n", title, answer.survivors, ranks,
              static_cast<int>(answer.steps), answer.solution.at(band_count / 2).at(side / 2));
  return answer;
}

}  // namespace

int main() {
  const Answer calm = run("Undisturbed", {});
  const Answer troubled = run("With deaths", {{0, 25}, {2, 64}, {4, 64}});
  if (troubled.solution != calm.solution || troubled.steps != calm.steps) {
    std::puts("The answers differ.");
    return 1;
  }
  std::puts("The answers have the same bits.");
}
