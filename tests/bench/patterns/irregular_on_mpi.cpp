// The same exchanges on MPI: synchronous sends with a non-blocking barrier, and batching by hand.
#include <mpi.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "irregular_cases.hpp"
#include "stopwatch.hpp"

namespace {

using bench::Values;

/// Receives a message with `tag` from any rank, if there is one, and gives its sender or -1.
int try_receive(int tag, Values& values) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &message, &status);
  if (found == 0) {
    return -1;
  }
  int count = 0;
  MPI_Get_count(&status, MPI_UINT64_T, &count);
  values.resize(static_cast<std::size_t>(count));
  MPI_Mrecv(values.data(), count, MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
  return status.MPI_SOURCE;
}

/// Hoefler, Siebert and Lumsdaine's NBX. Two tags take turns, so that one call does not take the next one's messages.
class SparseExchange {
 public:
  std::vector<std::pair<int, Values>> run(const std::map<int, Values>& parts) {
    tag_ = 1 - tag_;
    sends_.clear();
    for (const auto& [peer, values] : parts) {
      MPI_Issend(values.data(), static_cast<int>(values.size()), MPI_UINT64_T, peer, tag_, MPI_COMM_WORLD,
                 &sends_.emplace_back());
    }
    std::vector<std::pair<int, Values>> received;
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int is_sent = 0, is_over = 0; is_over == 0;) {
      Values values;
      if (const int source = try_receive(tag_, values); source >= 0) {
        received.emplace_back(source, std::move(values));
      }
      if (is_sent != 0) {
        MPI_Test(&barrier, &is_over, MPI_STATUS_IGNORE);
      } else if (MPI_Testall(static_cast<int>(sends_.size()), sends_.data(), &is_sent, MPI_STATUSES_IGNORE);
                 is_sent != 0) {
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
      }
    }
    std::ranges::sort(received, {}, &std::pair<int, Values>::first);
    return received;
  }

 private:
  int tag_ = 0;
  std::vector<MPI_Request> sends_;
};

/// Two buffers for each rank: one is filled while the other is sent. The receivers post nothing, so a round can end
/// with an empty message to each rank, which is cheaper than finding out that all is quiet.
class Batcher {
 public:
  Batcher(int rank, int ranks, std::size_t batch_length)
      : rank_(rank), batch_length_(batch_length), lanes_(static_cast<std::size_t>(ranks)) {
    for (Lane& lane : lanes_) {
      lane.filling.resize(batch_length);
      lane.sending.resize(batch_length);
    }
  }

  void post(int peer, std::uint64_t value) {
    Lane& lane = lanes_[static_cast<std::size_t>(peer)];
    lane.filling[lane.count++] = value;
    if (lane.count == batch_length_) {
      send(peer);
    }
  }

  /// Gives the sum of the round's values.
  std::uint64_t finish() {
    const auto ranks = static_cast<int>(lanes_.size());
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer != rank_ && lanes_[static_cast<std::size_t>(peer)].count > 0) {
        send(peer);
      }
      if (peer != rank_) {
        send(peer);
      }
    }
    while (ended_ < ranks - 1) {
      serve();
    }
    for (Lane& lane : lanes_) {
      MPI_Wait(&lane.request, MPI_STATUS_IGNORE);
    }
    ended_ = 0;
    tag_ = tag_ == 2 ? 3 : 2;
    return std::exchange(sum_, 0);
  }

 private:
  struct Lane {
    Values filling;
    Values sending;
    std::size_t count = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  [[gnu::noinline]] void send(int peer) {
    Lane& lane = lanes_[static_cast<std::size_t>(peer)];
    for (int is_free = 0; is_free == 0;) {
      serve();
      MPI_Test(&lane.request, &is_free, MPI_STATUS_IGNORE);
    }
    std::swap(lane.filling, lane.sending);
    MPI_Isend(lane.sending.data(), static_cast<int>(std::exchange(lane.count, 0)), MPI_UINT64_T, peer, tag_,
              MPI_COMM_WORLD, &lane.request);
  }

  void serve() {
    while (try_receive(tag_, incoming_) >= 0) {
      ended_ += incoming_.empty() ? 1 : 0;
      sum_ = std::accumulate(incoming_.begin(), incoming_.end(), sum_);
    }
  }

  int rank_;
  std::size_t batch_length_;
  std::vector<Lane> lanes_;
  Values incoming_;
  int tag_ = 2;
  int ended_ = 0;
  std::uint64_t sum_ = 0;
};

void time_all(int rank, int ranks) {
  const bench::Stopwatch stopwatch(rank, [](double own) {
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
  });
  SparseExchange exchange;
  for (const std::size_t length : bench::sparse_lengths) {
    const auto parts = bench::sparse_parts(rank, ranks, length);
    stopwatch.time(bench::sparse_case(length), "MPI_Issend with MPI_Ibarrier", [&] {
      const auto received = exchange.run(parts);
      bench::require(received.size() == parts.size(), "each neighbour has sent something");
      for (const auto& [source, values] : received) {
        bench::require(values.size() == length && std::cmp_equal(values.back(), source), "the values are whole");
      }
    });
  }
  const bench::Flood flood(rank, ranks);
  std::vector<double> times;
  for (const std::size_t batch_length : {500U, 1000U, 4000U, 16'000U}) {  // the best counts
    Batcher batcher(rank, ranks, batch_length);
    times.push_back(stopwatch.measure([&] {
      for (std::uint64_t value = 0; value < bench::Flood::length; ++value) {
        batcher.post(flood.peer_for(value), value);
      }
      bench::require(batcher.finish() == bench::Flood::sum, "every value is handled once");
    }));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  stopwatch.print(bench::Flood::name, "batching by hand", std::ranges::min(times));
}

}  // namespace

int main() {
  int rank = 0;
  int ranks = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  time_all(rank, ranks);
  MPI_Finalize();
}
