// Boxes as MPI's derived datatypes.
#pragma once

#include <mpi.h>

#include "boxes.hpp"

namespace bench {

/// The caller frees it.
inline MPI_Datatype datatype_of(const Triple& extents, const Triple& begin, const Triple& size) {
  const auto narrow = [](const Triple& numbers) {
    return std::array{static_cast<int>(numbers[0]), static_cast<int>(numbers[1]), static_cast<int>(numbers[2])};
  };
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(3, narrow(extents).data(), narrow(size).data(), narrow(begin).data(), MPI_ORDER_C,
                           MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

inline double longest_on_mpi(double time) {
  MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return time;
}

}  // namespace bench
