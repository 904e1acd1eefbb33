// Sending from views and receiving into them, at lengths that take each of a message's ways.
#include <doctest/doctest.h>

#include "support/job.hpp"

namespace {

using Sizes = std::array<std::size_t, 3>;

/// Twelve bytes, so that pieces and chunks end in the middle of one.
using Triple = std::array<std::uint32_t, 3>;

/// Part of a ring's cell, of one piece, of several, of a loan, and of several chunks that need a grant.
constexpr std::array column_lengths{0UL, 1UL, 700UL, 9000UL, 30'000UL, 200'000UL};

std::vector<Triple> sample_triples(std::size_t count, int seed) {
  const Words words = sample_words(3 * count, seed);
  std::vector<Triple> triples(count);
  rm::detail::copy_bytes(reinterpret_cast<std::byte*>(triples.data()), std::as_bytes(std::span(words)));
  return triples;
}

/// Of a matrix that has two.
std::vector<Triple> column_of(const std::vector<Triple>& matrix, std::size_t column) {
  std::vector<Triple> elements(matrix.size() / 2);
  for (std::size_t row = 0; row < elements.size(); ++row) {
    elements[row] = matrix[2 * row + column];
  }
  return elements;
}

/// A column-major matrix, with as much of `std::mdspan` as the library uses.
struct ColumnMajor {
  static constexpr std::size_t rank() { return 2; }
  std::uint32_t* data_handle() const { return data; }
  int extent(std::size_t axis) const { return axis == 0 ? rows : columns; }
  int stride(std::size_t axis) const { return axis == 0 ? 1 : rows; }

  std::uint32_t* data;
  int rows;
  int columns;
};

Steps shift_columns(Communicator& comm) {
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  for (const std::size_t length : column_lengths) {
    std::vector<Triple> matrix = sample_triples(2 * length, comm.rank());
    const std::vector<Triple> mine = column_of(matrix, 0);
    const std::vector<Triple> theirs = column_of(sample_triples(2 * length, previous), 0);
    const auto left = rm::strided(matrix.data(), length, 2);
    const auto right = rm::strided(matrix.data() + std::min(length, 1UL), length, 2);
    expect_equal(co_await comm.sendrecv<std::vector<Triple>>(next, left, previous), theirs);
    expect_equal(co_await comm.sendrecv_into(next, left, previous, right), length);
    expect_equal(column_of(matrix, 1), theirs);
    expect_equal(column_of(matrix, 0), mine);

    // Now the message is first.
    auto sending = comm.start(comm.send(next, mine));
    co_await comm.probe({.source = previous, .tag = 0});
    expect_equal(co_await comm.recv_into(previous, left), length);
    co_await sending.wait();
    expect_equal(column_of(matrix, 0), theirs);
  }
}

}  // namespace

TEST_CASE("a view is a sequence on the wire, whichever end has one") {
  run_job(1, shift_columns);
  run_job(2, [](Communicator& world) -> Steps {
    Communicator reversed = co_await world.split(0, -world.rank());
    co_await shift_columns(reversed);
  });
}

TEST_CASE("a box travels in row-major order, and nothing around it is touched") {
  run_plain_job(2, [](Communicator& comm) {
    const int other = 1 - comm.rank();
    const Sizes extents{9, 20, 70};
    const Sizes begin{1, 2, 3};
    for (const Sizes size : {Sizes{8, 18, 67}, {7, 15, 1}, {7, 1, 2}, {1, 9, 4}, {2, 3, 5}, {1, 1, 9}, {3, 0, 2}}) {
      Words array = sample_words(std::size_t{9} * 20 * 70, comm.rank());
      const Words theirs = sample_words(array.size(), other);
      Words box;
      Words wanted = array;
      for (std::size_t place = 0; place < array.size(); ++place) {
        if (place / 1400 - 1 < size[0] && place / 70 % 20 - 2 < size[1] && place % 70 - 3 < size[2]) {
          box.push_back(wanted[place] = theirs[place]);
        }
      }
      const auto view = rm::subarray(array, extents, begin, size);
      expect_equal(comm.wait(comm.sendrecv<Words>(other, view, other)), box);
      expect_equal(comm.wait(comm.sendrecv_into(other, view, other, view)), box.size());
      expect_equal(array, wanted);
    }
  });
}

TEST_CASE("views go backwards, hold any elements, and may be mdspans") {
  run_job(1, [](Communicator& comm) -> Steps {
    Words words{0, 1, 2, 3, 4, 5};
    const Words backwards{5, 3, 1};
    expect_equal(co_await comm.sendrecv<Words>(0, rm::strided(&words.back(), 3, -2), 0), backwards);

    const ColumnMajor matrix{words.data(), 2, 3};
    const Words by_rows{0, 2, 4, 1, 3, 5};
    expect_equal(co_await comm.sendrecv<Words>(0, matrix, 0), by_rows);
    co_await comm.sendrecv_into(0, words, 0, matrix);
    expect_equal(words, {0, 3, 1, 4, 2, 5});

    std::vector<std::string> texts{"a", "b", "c", "d"};
    co_await comm.sendrecv_into(0, rm::subarray(texts, {2, 2}, {0, 0}, {2, 1}), 0, rm::strided(&texts[1], 2, 2));
    expect_equal(texts, {"a", "a", "c", "c"});
    co_await comm.sendrecv_into(0, rm::subarray<4>(texts, {1, 2, 1, 2}, {0, 1, 0, 0}, {1, 1, 1, 1}), 0, texts);
    expect_equal(texts, {"c", "a", "c", "c"});
  });
}

TEST_CASE("a view takes a shorter message in its front, and leaves one that does not suit it") {
  run_job(1, [](Communicator& comm) -> Steps {
    Words words(6);
    const Words sent{7, 8};
    co_await comm.send(0, sent);
    co_await expect_error(comm.recv_into(0, rm::strided(words.data(), 1, 2)), Errc::truncated, "has room for 1");
    std::array<float, 4> floats{};
    co_await expect_error(comm.recv_into(0, rm::strided(floats.data(), 2, 2)), Errc::mismatch, "float");
    expect_equal(co_await comm.recv_into(0, rm::strided(words.data(), 3, 2)), 2);
    expect_equal(words, {7, 0, 8, 0, 0, 0});
  });
}

TEST_CASE("a send from a view that is dropped on its way goes on from a copy") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    for (const std::size_t length : {30'000UL, 100'000UL}) {
      std::vector<Triple> matrix = sample_triples(2 * length, comm.rank());
      (void)comm.start(comm.send(other, rm::strided(matrix.data(), length, 2)));
      matrix.assign(matrix.size(), {});
      expect_equal(co_await comm.recv<std::vector<Triple>>(other), column_of(sample_triples(2 * length, other), 0));
    }
  });
}

TEST_CASE("collectives take views") {
  run_job(3, [](Communicator& comm) -> Steps {
    const auto rank = static_cast<std::uint32_t>(comm.rank());
    Words words{rank, 10, rank + 1, 20};
    const auto column = rm::strided(words.data(), 2, 2);
    const std::vector<Words> columns = co_await rm::allgather(comm, column);
    expect_equal(columns, {{0, 1}, {1, 2}, {2, 3}});
    const Words sums = co_await rm::allreduce(comm, column, rm::sum);
    expect_equal(sums, {3, 6});
    co_await rm::broadcast(comm, column, 2);
    expect_equal(words, {2, 10, 3, 20});
  });
}

TEST_CASE("a view that leaves its array is refused") {
  const Words words(20);
  const auto refuses = [](auto make, std::string_view pattern) {
    CHECK_NOTHROW(expect_error(make, Errc::invalid_argument, concat(pattern, "...(at views.cpp:")));
  };
  refuses([&] { rm::subarray(words, {4, 5}, {1, 3}, {3, 3}); }, "outside its array of 4 x 5: along axis 1...3...3");
  refuses([&] { rm::subarray(words, {4, 5}, {SIZE_MAX, 0}, {2, 1}); }, "along axis 0");
  refuses([&] { rm::subarray(words, {4, 4}, {0, 0}, {1, 1}); }, "20 elements, which is not 4 x 4");
  refuses([&] { rm::subarray(words, {SIZE_MAX / 2 + 11, 2}, {0, 0}, {1, 1}); }, "20 elements");
  refuses([&] { rm::strided(words.data(), -1, 2); }, "no array has -1 elements");
  refuses([&] { rm::strided(words.data(), SIZE_MAX / 4, 2); }, "no array has");
  refuses([&] { rm::strided(words.data(), 2, 0); }, "the stride is 0");
  refuses([&] { rm::strided(static_cast<int*>(nullptr), 2, 1); }, "null");
}

TEST_CASE("two boxes of one array are found to overlap exactly when they do") {
  const Words words(std::size_t{3} * 4);
  std::vector<decltype(rm::subarray(words, {3, 4}, {0, 0}, {1, 1}))> boxes;
  for (std::size_t first = 0; first < words.size(); ++first) {
    for (std::size_t last = first; last < words.size(); ++last) {
      if (last % 4 >= first % 4) {
        boxes.push_back(
            rm::subarray(words, {3, 4}, {first / 4, first % 4}, {last / 4 - first / 4 + 1, last % 4 - first % 4 + 1}));
      }
    }
  }
  const auto address = [](const std::uint32_t& word) { return &word; };
  int wrong = 0;
  for (const auto& one : boxes) {
    for (const auto& other : boxes) {
      const bool shares = std::ranges::find_first_of(one, other, {}, address, address) != one.end();
      wrong += may_overlap(rm::detail::ViewLayout(one).body(), rm::detail::ViewLayout(other).body()) != shares ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
}
