// What the programs on MPI share: joining the job, and collecting its times.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "nas/stopwatch.hpp"

namespace bench {

class MpiJob {
 public:
  MpiJob() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  MpiJob(const MpiJob&) = delete;
  MpiJob& operator=(const MpiJob&) = delete;
  ~MpiJob() { MPI_Finalize(); }

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// On rank 0, gives every rank's times.
  std::optional<std::vector<nas::Times>> gather(const nas::Times& own) const {
    std::vector<double> flat = own.exchanges;
    flat.push_back(own.whole);
    const auto count = static_cast<int>(flat.size());
    std::vector<double> gathered(flat.size() * static_cast<std::size_t>(size_));
    MPI_Gather(flat.data(), count, MPI_DOUBLE, gathered.data(), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    std::vector<nas::Times> all;
    for (auto first = gathered.begin(); first != gathered.end(); first += count) {
      all.push_back({first[count - 1], {first, first + count - 1}});
    }
    return rank_ == 0 ? std::optional(all) : std::nullopt;
  }

 private:
  int rank_ = 0;
  int size_ = 0;
};

template <class Range>
int count_of(const Range& range) {
  return static_cast<int>(range.size());
}

}  // namespace bench
