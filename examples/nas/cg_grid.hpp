// How CG spreads its matrix and vectors over a 2-D grid of ranks.
//
// Each vector is cut into one piece for each rank, in rank order, and is padded with zeros to make the pieces equal.
// The matrix is cut into one block for each rank, along the pieces' borders. A product then takes four moves:
//
//   1. The ranks exchange pieces, so that each column of the grid has those that its blocks multiply.
//   2. Each column of the grid gathers its pieces.
//   3. Each rank multiplies them by its block.
//   4. Each row of the grid sums its products, and deals out the sum. That leaves every rank with its own piece.
#pragma once

#include <cstddef>

#include "interval.hpp"

namespace nas::cg {

/// One rank's place in the grid, which is as square as the number of ranks allows. The ranks fill it row by row.
class Grid {
 public:
  Grid(std::size_t order, int rank, int ranks)
      : rank_(rank),
        rows_(shorter_side(ranks)),
        columns_(ranks / rows_),
        piece_size_((order - 1) / static_cast<std::size_t>(ranks) + 1) {}

  int row() const { return rank_ / columns_; }
  int column() const { return rank_ % columns_; }

  Interval piece() const { return pieces(rank_, 1); }
  Interval block_rows() const { return pieces(row() * columns_, columns_); }
  Interval block_columns() const { return pieces(column() * rows_, rows_); }

  /// The partners in the exchange, which leaves the pieces in the grid column by column.
  int exchange_to() const { return rank_ % rows_ * columns_ + rank_ / rows_; }
  int exchange_from() const { return column() * rows_ + row(); }

 private:
  static int shorter_side(int ranks) {
    int side = 1;
    for (int divisor = 2; divisor * divisor <= ranks; ++divisor) {
      if (ranks % divisor == 0) {
        side = divisor;
      }
    }
    return side;
  }

  Interval pieces(int first, int count) const {
    return {static_cast<std::size_t>(first) * piece_size_, static_cast<std::size_t>(first + count) * piece_size_};
  }

  int rank_;
  int rows_;
  int columns_;
  std::size_t piece_size_;
};

}  // namespace nas::cg
