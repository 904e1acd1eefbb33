// One rank's block of CG's matrix, which is a weighted sum of the outer products of random sparse vectors.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "cg_problem.hpp"
#include "interval.hpp"
#include "random.hpp"

namespace nas::cg {

/// Stored as compressed rows.
class Block {
 public:
  Block(const Problem& problem, Interval rows, Interval columns) {
    for (std::vector<Term>& terms : terms_by_row(problem, rows, columns)) {
      append_row(terms);
    }
  }

  /// `in` has an element for each of the block's columns, and `out` for each of its rows.
  [[gnu::noinline]] void multiply(std::span<const double> in, std::span<double> out) const {
    for (std::size_t row = 0; row < out.size(); ++row) {
      double sum = 0;
      for (std::size_t at = row_starts_[row]; at < row_starts_[row + 1]; ++at) {
        sum += values_[at] * in[columns_[at]];
      }
      out[row] = sum;
    }
  }

 private:
  using SparseVector = std::map<std::size_t, double>;

  /// An element of the block is the sum of the terms in its row that have its column.
  struct Term {
    std::uint32_t column;
    double value;
  };

  static constexpr double last_weight = 0.1;
  static constexpr double own_entry = 0.5;

  static SparseVector draw_vector(const Problem& problem, std::size_t index, Random& random) {
    const auto range = static_cast<double>(std::bit_ceil(problem.order));
    SparseVector vector;
    while (vector.size() < problem.entries) {
      const double value = random.draw();
      const auto place = static_cast<std::size_t>(range * random.draw());
      if (place < problem.order) {
        vector.try_emplace(place, value);
      }
    }
    vector[index] = own_entry;
    return vector;
  }

  // A vector takes an unknown number of draws, so no rank can jump ahead: each draws them all, and keeps what it needs.
  static std::vector<std::vector<Term>> terms_by_row(const Problem& problem, Interval rows, Interval columns) {
    std::vector<std::vector<Term>> terms(rows.size());
    const auto add = [&](std::size_t row, std::size_t column, double value) {
      if (rows.contains(row) && columns.contains(column)) {
        terms[row - rows.begin].push_back({static_cast<std::uint32_t>(column - columns.begin), value});
      }
    };
    Random random(1);
    for (std::size_t index = 0; index < problem.order; ++index) {
      const SparseVector vector = draw_vector(problem, index, random);
      const double weight = std::pow(last_weight, static_cast<double>(index) / static_cast<double>(problem.order));
      for (const auto& [row, left] : vector) {
        for (const auto& [column, right] : vector) {
          add(row, column, weight * left * right);
        }
      }
      add(index, index, last_weight - problem.shift);
    }
    return terms;
  }

  void append_row(std::vector<Term>& terms) {
    std::ranges::sort(terms, {}, &Term::column);
    for (const Term& term : terms) {
      if (columns_.size() == row_starts_.back() || columns_.back() != term.column) {
        columns_.push_back(term.column);
        values_.push_back(0);
      }
      values_.back() += term.value;
    }
    row_starts_.push_back(columns_.size());
  }

  std::vector<std::size_t> row_starts_{0};
  std::vector<std::uint32_t> columns_;
  std::vector<double> values_;
};

}  // namespace nas::cg
