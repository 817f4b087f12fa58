// Forward pass plus generator gradient for so(m) in float32, on one thread, beside a plain Eigen
// loop.

#include <benchmark/benchmark.h>

#include <cmath>
#include <numeric>

#include "eigen_development.hpp"
#include "kinema/core/parallel.hpp"

namespace {

using kinema::Index;

/// Simulated Brownian paths with steps of length 0.2, and generators of unit scale.
class Problem {
 public:
  explicit Problem(const benchmark::State& state)
      : Problem(state.range(0), state.range(1), state.range(2), state.range(3)) {}

  [[nodiscard]] std::vector<float> kinema_gradient() const {
    std::vector<float> gradient(generators_.values().size());
    develop_backward(paths_, generators_, kinema::Output::last, develop(paths_, generators_),
                     cotangents_, {.generators = gradient});
    return gradient;
  }
  [[nodiscard]] std::vector<float> peer_gradient() const {
    return eigen_gradient(paths_, generators_, cotangents_);
  }

 private:
  Problem(Index m, Index count, Index length, Index d)
      : samples_(normals(count * length * d)),
        paths_(samples_, count, length, d),
        generators_(kinema::Generators<float>::random(kinema::Group::so, {1, d, m}, random_)),
        cotangents_(normals(count * m * m)) {
    const float step = 0.2F / std::sqrt(static_cast<float>(d));
    for (Index at = d; at < std::ssize(samples_); ++at) {
      samples_[at] = samples_[at - d] + step * samples_[at];
    }
  }

  std::vector<float> normals(Index count) {
    std::vector<float> values(count);
    std::generate(values.begin(), values.end(), [&] { return random_.normal(); });
    return values;
  }

  kinema::Random random_{0};
  std::vector<float> samples_;
  kinema::PathBatch<float> paths_;
  kinema::Generators<float> generators_;
  std::vector<float> cotangents_;
};

bool agree(const std::vector<float>& a, const std::vector<float>& b) {
  const auto squared_difference = [](double x, double y) { return (x - y) * (x - y); };
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{}, squared_difference) <
         1e-8 * std::inner_product(a.begin(), a.end(), a.begin(), 0.0);
}

void with_kinema(benchmark::State& state) {
  kinema::set_num_threads(1);
  const Problem problem(state);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(problem.kinema_gradient());
  }
}

void with_eigen(benchmark::State& state) {
  const Problem problem(state);
  if (!agree(problem.kinema_gradient(), problem.peer_gradient())) {
    state.SkipWithError("the two gradients differ");
  }
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(problem.peer_gradient());
  }
}

void shapes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"m", "batch", "length", "d"})->Unit(benchmark::kMillisecond);
  benchmark->Args({3, 128, 500, 3})->Args({8, 64, 200, 4})->Args({16, 32, 200, 4});
}

BENCHMARK(with_kinema)->Apply(shapes);
BENCHMARK(with_eigen)->Apply(shapes);

}  // namespace
