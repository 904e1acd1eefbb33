// Process grids, and halos checked cell by cell against the global array that they are parts of.
#include <doctest/doctest.h>

#include "support/job.hpp"

namespace {

template <std::size_t N>
using Lengths = std::array<std::size_t, N>;

/// It has padding, as cells often do.
struct Cell {
  std::int64_t place = -1;
  bool is_set = false;

  bool operator==(const Cell&) const = default;
};

template <std::size_t N>
struct HaloCase {
  rm::ProcessGridOptions<N> grid;
  Lengths<N> extents;
  rm::HaloOptions halo;
};

/// A rank's field, in which each cell holds its place in the global array. Before the exchange, no ghost cell is set.
template <std::size_t N>
std::vector<Cell> field_for(const HaloCase<N>& given, const rm::ProcessGridPart<N>& part, bool is_exchanged) {
  const std::size_t width = given.halo.width;
  std::size_t cells = 1;
  for (const std::size_t length : part.size) {
    cells *= length + 2 * width;
  }
  std::vector<Cell> field(cells);
  for (std::size_t index = 0; index < cells; ++index) {
    std::size_t rest = index;
    std::size_t place = 0;
    int ghost_axes = 0;
    bool is_off_the_edge = false;
    for (std::size_t axis = N; axis-- > 0; rest /= part.size[axis] + 2 * width) {
      const std::size_t local = rest % (part.size[axis] + 2 * width);
      const std::size_t extent = given.extents[axis];
      const std::size_t shifted = part.begin[axis] + local + 2 * extent - width;
      ghost_axes += local < width || local >= width + part.size[axis] ? 1 : 0;
      is_off_the_edge = is_off_the_edge || (!given.grid.periodic[axis] && shifted / extent != 2);
      place = place * extent + shifted % extent;
    }
    if (ghost_axes == 0 || (is_exchanged && !is_off_the_edge && (ghost_axes == 1 || given.halo.corners))) {
      field[index] = {static_cast<std::int64_t>(place), true};
    }
  }
  return field;
}

/// Two fields are exchanged at once.
template <std::size_t N>
void check_halo(Communicator& comm, const HaloCase<N>& given) {
  const rm::ProcessGrid<N> grid{comm, given.grid};
  const rm::ProcessGridPart<N> part = grid.part(given.extents);
  const rm::Halo<N> halo{grid, part.size, given.halo};
  std::vector<Cell> first = field_for(given, part, false);
  std::vector<Cell> second = first;
  auto started = comm.start(halo.exchange(first));
  comm.wait(halo.exchange(second));
  comm.wait(started.wait());
  expect_equal(first, field_for(given, part, true));
  expect_equal(second, first);
}

/// On a fresh communicator, the exchange or the barrier after it must fail on every rank.
template <std::invocable<Communicator&> MakeHalo>
void expect_all_to_fail(Communicator& world, MakeHalo make, std::size_t cells, Errc code, std::string_view pattern) {
  Communicator comm = world.wait(world.split(0));
  std::vector<float> field(cells);
  const auto exchange = [&] {
    comm.wait(make(comm).exchange(field));
    comm.wait(rm::barrier(comm));
  };
  expect_error(exchange, code, pattern);
  world.wait(rm::barrier(world));
}

}  // namespace

TEST_CASE("open lengths of a shape are as even as they can be") {
  const auto factors = [](int number, std::size_t count) {
    std::vector<int> found(count);
    return rm::detail::factor_evenly(number, number, found) ? found : std::vector<int>();
  };
  CHECK(factors(1, 2) == std::vector{1, 1});
  CHECK(factors(7, 2) == std::vector{7, 1});
  CHECK(factors(72, 2) == std::vector{9, 8});
  CHECK(factors(16, 3) == std::vector{4, 2, 2});
  CHECK(factors(360, 3) == std::vector{9, 8, 5});
  CHECK(factors(1 << 20, 4) == std::vector{32, 32, 32, 32});
}

TEST_CASE("a grid numbers its ranks in row-major order, and shares an array out among them") {
  run_job(6, [](Communicator& comm) -> Steps {
    const int rank = comm.rank();
    const rm::ProcessGrid<2> grid{comm, {.shape = {2, 0}, .periodic = {false, true}}};
    expect_equal(grid.shape(), {2, 3});
    expect_equal(grid.coords(), {rank / 3, rank % 3});
    expect_equal(grid.rank_at(grid.coords()), rank);
    expect_equal(grid.rank_at({1, -4}), 5);
    expect_equal(grid.rank_at({2, 0}), rm::no_peer);
    expect_equal(grid.neighbour({0, 1}), rank / 3 * 3 + (rank + 1) % 3);
    expect_equal(grid.neighbour({-1, 0}), rank < 3 ? rm::no_peer : rank - 3);

    expect_equal(co_await comm.sendrecv<int>(grid.neighbour({0, 1}), rank, grid.neighbour({0, -1})),
                 rank / 3 * 3 + (rank + 2) % 3);

    const auto [begin, size] = grid.part({5, 2});
    expect_equal(begin, {rank < 3 ? 0U : 3U, at(rank % 3)});
    expect_equal(size, {rank < 3 ? 3U : 2U, rank % 3 < 2 ? 1U : 0U});

    for (const int axis : {0, 1}) {
      const Communicator line = co_await grid.line(axis);
      expect_equal(line.rank(), grid.coords()[at(axis)]);
      expect_equal(co_await rm::allreduce(line, rank, rm::sum), axis == 0 ? 2 * (rank % 3) + 3 : rank / 3 * 9 + 3);
    }
    expect_error([&] { (void)grid.line(2); }, Errc::invalid_argument, "there is no axis 2");
    for (const std::array shape : {std::array{4, 0}, {2, 2}, {-2, -3}, {6, 6}}) {
      expect_error([&] { rm::ProcessGrid<2>(comm, {.shape = shape}); }, Errc::invalid_argument,
                   concat("the shape ", shape[0], " x ", shape[1], " does not fit 6 ranks (at grids.cpp:"));
    }
  });
}

TEST_CASE("ghost cells get their neighbours' cells, also along periodic axes of one or two ranks") {
  for (const int ranks : {1, 2, 4, 6, 9}) {
    run_plain_job(ranks, [](Communicator& world) {
      Communicator comm = world.wait(world.split(0, -world.rank()));
      for (const bool corners : {false, true}) {
        for (const bool wraps : {false, true}) {
          check_halo<1>(comm, {{.periodic = {wraps}}, {28}, {3, corners}});
          check_halo<2>(comm, {{.periodic = {wraps, true}}, {7, 8}, {2, corners}});
          check_halo<2>(comm, {{.shape = {1, 0}, .periodic = {wraps, wraps}}, {3, 10}, {1, corners}});
          check_halo<4>(comm, {{.periodic = {true, wraps, false, wraps}}, {4, 3, 2, 2}, {1, corners}});
        }
      }
      check_halo<2>(comm, {{}, {5, 5}, {.width = 0}});
    });
  }
}

TEST_CASE("a halo may be longer than what travels unasked") {
  run_plain_job(2, [](Communicator& comm) {
    check_halo<2>(comm, {{.shape = {1, 2}, .periodic = {false, true}}, {20'000, 2}, {}});
  });
}

TEST_CASE("parts that do not fit are an error on every rank") {
  run_plain_job(3, [](Communicator& world) {
    const bool is_odd = world.rank() == 1;
    const auto in_a_row = [](Lengths<4> size, rm::HaloOptions options = {}, bool wraps = false) {
      return
          [=](Communicator& comm) { return rm::Halo(rm::ProcessGrid<4>(comm, {.periodic = {wraps}}), size, options); };
    };
    expect_all_to_fail(world, in_a_row({is_odd ? 1U : 2U, 1, 1, 1}, {.width = 2}), is_odd ? 625 : 750,
                       Errc::invalid_argument,
                       "part of rank 1 is 1 x 1 x 1 x 1, and the halo of width 2 is wider...axis 0");
    expect_all_to_fail(world, in_a_row({1, is_odd ? 2U : 1U, 1, 1}), is_odd ? 108 : 81, Errc::mismatch,
                       "the part of rank ...does not fit that of rank ...cells for ...ghost cells");
    expect_all_to_fail(world, in_a_row({1, is_odd ? 2U : 1U, is_odd ? 1U : 2U, 1}), 108, Errc::mismatch,
                       "does not fit...in another shape");
    expect_all_to_fail(world, in_a_row({1, 1, 1, 1}, {.corners = is_odd}), 81, Errc::mismatch,
                       "a halo of width 1 with corners");
    expect_all_to_fail(world, in_a_row({1, 1, 1, 1}, {}, is_odd), 81, Errc::mismatch, "periodic axes differ");
  });
}

TEST_CASE("a halo refuses a field of another length or type, and leaves the program's tags alone") {
  run_job(2, [](Communicator& comm) -> Steps {
    const rm::ProcessGrid<1> grid{comm};
    expect_error([&] { rm::Halo<1>(grid, {2}, {.width = SIZE_MAX}); }, Errc::invalid_argument, "no field has");
    const rm::Halo<1> halo{grid, {2}};
    std::vector<float> field(4, static_cast<float>(comm.rank()));
    co_await expect_error(
        halo.exchange(std::span(field).first(2)), Errc::invalid_argument,
        "Halo::exchange: the field has 2 cells, but a part of 2 and its ghost cells are 4 (at grids.cpp:");
    auto anything = comm.start(comm.probe());
    co_await halo.exchange(field);
    expect_equal(field.front() + field.back(), 1.0F);
    expect(!anything.done(), "no message of the exchange is the program's");
    co_await rm::barrier(comm);

    std::vector<int> integers(4);
    Steps exchange = comm.rank() == 0 ? halo.exchange(field) : halo.exchange(integers);
    co_await expect_error(std::move(exchange), Errc::mismatch, "cells of int32");
    co_await meet_by_messages(comm);
  });
}
