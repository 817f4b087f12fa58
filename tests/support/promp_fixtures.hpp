#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/random.hpp"
#include "kinema/primitives/promp.hpp"

// Synthetic models and demonstrations, and dense formulas to compare a ProMP with.
namespace kinema::test {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double fixture_duration = 2;

inline Vector make_vector(std::vector<double> values) {
  return Eigen::Map<Vector>(values.data(), std::ssize(values));
}

inline Vector make_times(double duration = fixture_duration, Index count = 41) {
  return Vector::LinSpaced(count, 0, duration);
}

inline double compute_max_difference(const Matrix& left, const Matrix& right) {
  return (left - right).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

inline Matrix draw_normal_matrix(Index rows, Index columns, Random& random) {
  Matrix draws(rows, columns);
  std::generate_n(draws.data(), draws.size(), [&] { return random.normal(); });
  return draws;
}

/// Smooth motions with correlated dimensions, different lengths and non-uniform times.
inline std::vector<Trajectory> simulate_demonstrations(Index count, Index dimension = 3) {
  Random random(1);
  std::vector<Trajectory> motions;
  for (Index index = 0; index < count; ++index) {
    const Index length = 80 + 7 * (index % 5);
    const Vector phases = make_times(1, length).array().pow(1.2);
    const Matrix factors = 0.1 * draw_normal_matrix(2, 1, random);
    Matrix values = 0.002 * draw_normal_matrix(length, dimension, random);
    for (Index column = 0; column < dimension; ++column) {
      const auto angle = (3 * phases).array() + static_cast<double>(column);
      values.col(column).array() +=
          (1 + factors(0, 0)) * angle.sin() + factors(1, 0) * phases.array();
    }
    motions.push_back({fixture_duration * phases, values});
  }
  return motions;
}

/// Two dimensions, with independent normal entries in the mean and the covariance's root.
inline ProMP make_known_promp(Index size = 5) {
  Random random(2);
  return ProMP({Basis(size),
                Phase(fixture_duration),
                draw_normal_matrix(2, size, random),
                {0.2 * draw_normal_matrix(2 * size, size, random),
                 0.3 * draw_normal_matrix(3, 2 * size, random)},
                make_vector({1e-4, 4e-4}),
                make_vector({9e-4, 1e-2}),
                make_vector({1, 1})});
}

/// Samples of `make_known_promp()` with its noise: positions, then velocities.
inline std::vector<Trajectory> sample_with_noise(const ProMP& model, Index count) {
  Random random(3);
  const auto positions = model.sample(make_times(), count);
  const auto velocities = model.sample(make_times(), count, 0, Derivative::velocity);
  const Vector noise = make_vector({0.01, 0.02, 0.03, 0.1});
  std::vector<Trajectory> motions;
  for (Index index = 0; index < count; ++index) {
    Matrix values = draw_normal_matrix(make_times().size(), 4, random) * noise.asDiagonal();
    values.leftCols(2) += positions[index];
    values.rightCols(2) += velocities[index];
    motions.push_back({make_times(), values});
  }
  return motions;
}

/// Ψ, with rows ordered by dimension and then by time.
inline Matrix compute_dense_features(const ProMP& model, const Vector& times,
                                     Derivative derivative = Derivative::position) {
  const auto& parameters = model.parameters();
  const Matrix block = features(parameters.basis, parameters.phase, times, derivative);
  Matrix result = Matrix::Zero(model.dimension() * block.rows(), model.dimension() * block.cols());
  for (Index index = 0; index < model.dimension(); ++index) {
    result.block(index * block.rows(), index * block.cols(), block.rows(), block.cols()) = block;
  }
  return result;
}

/// A Σ Aᵀ
inline Matrix transform_covariance(const Matrix& map, const Matrix& covariance) {
  return kernels::product_transposed(kernels::product(map, covariance), map);
}

/// The largest difference of `posterior` from the textbook Kalman update of `prior`, for the
/// observations `rows` w = `targets` with noise `variance`.
inline double compute_kalman_error(const ProMP& prior, const ProMP& posterior, const Matrix& rows,
                                   const Vector& targets, double variance) {
  const Matrix mean = kernels::flat(prior.parameters().weight_mean);
  const Matrix covariance = prior.parameters().weight_covariance.dense();
  Matrix innovation_covariance = transform_covariance(rows, covariance);
  innovation_covariance.diagonal().array() += variance;
  const Matrix gain = kernels::Cholesky(innovation_covariance)
                          .solve(kernels::product(rows, covariance))
                          .transpose();
  const Matrix innovation = Matrix(targets) - kernels::product(rows, mean);
  return std::max(
      compute_max_difference(kernels::flat(posterior.parameters().weight_mean),
                             mean + kernels::product(gain, innovation)),
      compute_max_difference(posterior.parameters().weight_covariance.dense(),
                             covariance - transform_covariance(gain, innovation_covariance)));
}

}  // namespace kinema::test
