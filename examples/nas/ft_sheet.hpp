// A 2-D array that FFTW transforms in place. FT passes its grid through such arrays, since they fit in the cache.
#pragma once

#include <fftw3.h>

#include <complex>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace nas::ft {

enum class Direction { forward = FFTW_FORWARD, backward = FFTW_BACKWARD };

/// The transforms are not normalized.
class Sheet {
 public:
  Sheet(std::size_t height, std::size_t width, Direction direction)
      : width_(width),
        pitch_(width + padding),
        cells_(height * pitch_),
        each_row_(plan(axis(width, 1), axis(height, pitch_), direction)),
        each_column_(plan(axis(height, pitch_), axis(width, 1), direction)) {}

  std::span<std::complex<double>> row(std::size_t index) { return std::span(cells_).subspan(index * pitch_, width_); }

  void transform_rows() { fftw_execute(each_row_.get()); }
  void transform_columns() { fftw_execute(each_column_.get()); }

 private:
  struct PlanDeleter {
    void operator()(fftw_plan plan) const { fftw_destroy_plan(plan); }
  };
  using Plan = std::unique_ptr<std::remove_pointer_t<fftw_plan>, PlanDeleter>;

  // One cache line. Without it, all the cells of a column would compete for one set of the cache.
  static constexpr std::size_t padding = 4;

  static fftw_iodim axis(std::size_t length, std::size_t stride) {
    return {.n = static_cast<int>(length), .is = static_cast<int>(stride), .os = static_cast<int>(stride)};
  }

  // A plan that FFTW estimates is the same in every run, unlike one that it measures.
  Plan plan(fftw_iodim along, fftw_iodim across, Direction direction) {
    auto* const cells = reinterpret_cast<fftw_complex*>(cells_.data());
    return Plan(fftw_plan_guru_dft(1, &along, 1, &across, cells, cells, static_cast<int>(direction), FFTW_ESTIMATE));
  }

  std::size_t width_;
  std::size_t pitch_;
  std::vector<std::complex<double>> cells_;
  Plan each_row_;
  Plan each_column_;
};

}  // namespace nas::ft
