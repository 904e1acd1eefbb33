// Trains a linear model on four ranks, each with samples of its own, and checks that it finds the true weights.
//
// The gradient is computed in buckets. Each is averaged over the ranks in 16 bits, while the next is being computed.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

constexpr int ranks = 4;
constexpr std::size_t weight_count = 256;
constexpr std::size_t bucket_size = 64;
constexpr std::size_t samples_per_rank = 200;  // too few for any one rank to find the weights alone
constexpr int steps = 100;
constexpr float learning_rate = 2;

std::vector<float> random_numbers(std::size_t count, int seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  std::vector<float> numbers(count);
  std::ranges::generate(numbers, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return numbers;
}

/// One rank's share of the training data.
class Samples {
 public:
  Samples(int rank, std::span<const float> true_weights)
      : features_(random_numbers(samples_per_rank * weight_count, rank)), labels_(predict(true_weights)) {}

  /// The forward pass.
  std::vector<float> errors(std::span<const float> weights) const {
    std::vector<float> result = predict(weights);
    std::ranges::transform(result, labels_, result.begin(), std::minus());
    return result;
  }

  /// The backward pass, for the weights from `first` on.
  void compute_gradient(std::span<const float> errors, std::size_t first, std::span<rm::BFloat16> bucket) const {
    for (std::size_t weight = first; rm::BFloat16 & slope : bucket) {
      const float* feature = &features_[weight++ * samples_per_rank];
      slope = rm::BFloat16(std::inner_product(errors.begin(), errors.end(), feature, 0.0F) / samples_per_rank);
    }
  }

 private:
  std::vector<float> predict(std::span<const float> weights) const {
    std::vector<float> predictions(samples_per_rank);
    for (const float* feature = features_.data(); const float weight : weights) {
      for (float& prediction : predictions) {
        prediction += weight * *feature++;
      }
    }
    return predictions;
  }

  std::vector<float> features_;  // a row of samples for each weight
  std::vector<float> labels_;
};

std::vector<float> train(rm::Communicator& comm, std::span<const float> true_weights) {
  const Samples samples(comm.rank(), true_weights);
  std::vector<float> weights(weight_count);
  std::vector<rm::BFloat16> gradient(weight_count);
  for (int step = 0; step < steps; ++step) {
    const std::vector<float> errors = samples.errors(weights);
    std::vector<rm::Request<>> averages;
    for (std::size_t first = 0; first < weight_count; first += bucket_size) {
      const std::span<rm::BFloat16> bucket = std::span(gradient).subspan(first, bucket_size);
      {
        const auto guard = comm.progress_in_background();  // the earlier buckets travel meanwhile
        samples.compute_gradient(errors, first, bucket);
      }
      averages.push_back(comm.start(rm::allreduce_into(comm, bucket, bucket, rm::mean)));
    }
    comm.wait(rm::wait_all(averages));
    for (std::size_t index = 0; index < weight_count; ++index) {
      weights[index] -= learning_rate * static_cast<float>(gradient[index]);
    }
  }
  return weights;
}

}  // namespace

int main() {
  const std::vector<float> true_weights = random_numbers(weight_count, -1);
  const std::vector<std::vector<float>> models =
      rm::run_on_local_network(ranks, [&](rm::Communicator& comm) { return train(comm, true_weights); });

  const bool agree = std::ranges::count(models, models.front()) == ranks;
  const float distance = std::sqrt(
      std::transform_reduce(true_weights.begin(), true_weights.end(), models.front().begin(), 0.0F, std::plus(),
                            [](float truth, float found) { return (truth - found) * (truth - found); }));
  std::printf("After %d steps the ranks have %s weights, %.1e away from the true ones.\n", steps,
              agree ? "the same" : "different", static_cast<double>(distance));
  return agree && distance < 1e-3F ? 0 : 1;
}
