// Times cases on bare MPI: mpirun -n RANKS on_mpi MILLISECONDS CASE...
#include <mpi.h>

#include "cases.hpp"

namespace {

using bench::Kind;

struct Mpi {
  static void repeat(bench::Data& data, int iterations) {
    if (data.is<"plain_requests">()) {
      plain_requests(data, iterations);
    } else if (data.pieces > 0) {
      requests(data, iterations);
    } else {
      bench::repeat_blocking(data, iterations, [&](int iteration) { operate(data, iteration); });
    }
  }

  static void requests(bench::Data& data, int iterations) {
    const auto part = static_cast<int>(data.part);
    std::vector<MPI_Request> started(2 * data.pieces);
    bench::repeat_blocking(data, iterations, [&](int /*iteration*/) {
      for (std::size_t piece = 0; piece < data.pieces; ++piece) {
        MPI_Irecv(data.piece_of(data.out, piece).data(), part, MPI_FLOAT, 1 - data.rank, static_cast<int>(piece),
                  MPI_COMM_WORLD, &started[piece]);
      }
      for (std::size_t piece = 0; piece < data.pieces; ++piece) {
        MPI_Isend(data.piece_of(data.in, piece).data(), part, MPI_FLOAT, 1 - data.rank, static_cast<int>(piece),
                  MPI_COMM_WORLD, &started[data.pieces + piece]);
      }
      MPI_Waitall(static_cast<int>(started.size()), started.data(), MPI_STATUSES_IGNORE);
    });
  }

  static void plain_requests(bench::Data& data, int iterations) {
    const auto count = static_cast<int>(data.out.size());
    MPI_Request unrelated = MPI_REQUEST_NULL;
    MPI_Irecv(nullptr, 0, MPI_CHAR, 1 - data.rank, bench::unrelated_tag, MPI_COMM_WORLD, &unrelated);
    bench::repeat_blocking(data, iterations, [&](int /*iteration*/) {
      MPI_Request receiving = MPI_REQUEST_NULL;
      MPI_Request sending = MPI_REQUEST_NULL;
      MPI_Irecv(data.out.data(), count, MPI_FLOAT, 1 - data.rank, 0, MPI_COMM_WORLD, &receiving);
      MPI_Isend(data.in.data(), count, MPI_FLOAT, 1 - data.rank, 0, MPI_COMM_WORLD, &sending);
      MPI_Wait(&receiving, MPI_STATUS_IGNORE);
      MPI_Wait(&sending, MPI_STATUS_IGNORE);
    });
    MPI_Send(nullptr, 0, MPI_CHAR, 1 - data.rank, bench::unrelated_tag, MPI_COMM_WORLD);
    MPI_Wait(&unrelated, MPI_STATUS_IGNORE);
  }

  static double longest(double time) {
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
  }

  static void operate(bench::Data& data, int iteration) {
    const auto count = static_cast<int>(data.out.size());
    const auto part = static_cast<int>(data.part);
    float* const in = data.in.data();
    float* const out = data.out.data();
    const auto send = [&](const float* from, int length) {
      MPI_Send(from, length, MPI_FLOAT, 1 - data.rank, 0, MPI_COMM_WORLD);
    };
    const auto receive = [&](int length) {
      MPI_Recv(out, length, MPI_FLOAT, 1 - data.rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    switch (data.kind) {
      case Kind::of<"round_trip">:
        data.rank == 0 ? send(in, count) : receive(count);
        data.rank == 0 ? receive(count) : send(out, count);
        break;
      case Kind::of<"message_rate">:
        data.rank == 0 ? send(in, count) : receive(count);
        if ((iteration + 1) % bench::messages_per_answer == 0) {
          data.rank == 0 ? receive(0) : send(in, 0);
        }
        break;
      case Kind::of<"broadcast">:
        MPI_Bcast(out, count, MPI_FLOAT, data.root(iteration), MPI_COMM_WORLD);
        break;
      case Kind::of<"allreduce">:
      case Kind::of<"plain_allreduce">:
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case Kind::of<"allreduce_in_place">:
        MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case Kind::of<"allgather">:
        MPI_Allgather(in, part, MPI_FLOAT, out, part, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      case Kind::of<"alltoall">:
        MPI_Alltoall(in, part, MPI_FLOAT, out, part, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      default:
        MPI_Barrier(MPI_COMM_WORLD);
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  Mpi mpi;
  bench::time_cases(mpi, rank, size, std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
  MPI_Finalize();
}
