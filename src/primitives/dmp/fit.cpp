#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "kinema/primitives/dmp.hpp"
#include "primitives/learning/least_squares.hpp"
#include "primitives/mixture/routes.hpp"
#include "primitives/training_data.hpp"

namespace kinema {
namespace {

// All constants are fractions of a column's range.
// Prior standard deviations of the differences between adjacent weights.
constexpr double second_difference_std = 0.15;
constexpr double gap_second_difference_std = 0.03;
constexpr double gap_first_difference_std = 0.04;
constexpr double min_shape_noise_std = 5e-5;
// A recorded endpoint within this distance of the fitted shape counts as noise-free.
constexpr double endpoint_tolerance = 1e-3;

// The prior precision of the weights, which penalises second differences. In gaps of the data the
// penalty is larger and includes first differences, to prevent overshoot.
Matrix compute_smoothness_precision(const Basis& basis, const Matrix& gram, Index sample_count) {
  const Index size = basis.size();
  // With fewer samples than basis functions, no interval counts as a gap.
  const double gap_threshold = sample_count < size ? 0 : 0.1 * gram.diagonal().mean();
  // The ridge term determines the slope of a column that has a single sample.
  Matrix precision = 1e-4 * Matrix::Identity(size, size);
  const auto add_penalty = [&](Index first, std::array<double, 3> stencil, double deviation) {
    for (Index row = 0; row < 3; ++row) {
      for (Index column = 0; column < 3; ++column) {
        precision((first + row) % size, (first + column) % size) +=
            stencil[row] * stencil[column] / (deviation * deviation);
      }
    }
  };
  for (Index first = 0; first < (basis.is_periodic() ? size : size - 2); ++first) {
    const Index middle = (first + 1) % size;
    const bool in_gap = gram(middle, middle) < gap_threshold;
    add_penalty(first, {1, -2, 1}, in_gap ? gap_second_difference_std : second_difference_std);
    if (in_gap) {
      add_penalty(first, {-0.5, 0, 0.5}, gap_first_difference_std);
    }
  }
  return precision;
}

// Regularised least squares on positions, since finite differences would amplify noise. The
// first solve estimates the noise variance, which sets the regularisation of the second.
Vector fit_shape(const internal::SufficientStatistics& statistics, const Basis& basis) {
  const Matrix& gram = *statistics.gram;
  const Matrix smoothness = compute_smoothness_precision(basis, gram, statistics.count);
  const auto solve = [&](double variance) -> Vector {
    return kernels::Cholesky(gram + variance * smoothness).solve(statistics.projection).col(0);
  };
  constexpr double min_variance = min_shape_noise_std * min_shape_noise_std;
  Vector weights = solve(min_variance);
  const double variance = statistics.compute_squared_residual(weights) /
                          static_cast<double>(std::max<Index>(statistics.count - gram.rows(), 1));
  return variance > min_variance ? solve(variance) : weights;
}

// The basis, and the weights as (coordinate, basis function) about `normalization.offsets`.
std::pair<Basis, Matrix> fit_shapes_within_range(const internal::TrainingData& data,
                                                 const internal::Normalization& normalization) {
  const std::span demonstrations = data.demonstrations();
  const Basis basis = data.options.n_basis ? data.basis
                                           : internal::select_basis(demonstrations, data.basis,
                                                                    data.phase, normalization);
  const auto statistics =
      internal::compute_sufficient_statistics(demonstrations, basis, data.phase, normalization);
  Matrix weights(normalization.scales.size(), basis.size());
  for (Index column = 0; column < weights.rows(); ++column) {
    weights.row(column) = normalization.scales[column] *
                          fit_shape(internal::pool_statistics(statistics, column), basis);
  }
  if (const auto repaired =
          check_fitted_range(data, basis, weights.colwise() + normalization.offsets)) {
    return fit_shapes_within_range(*repaired, normalization);
  }
  return {basis, std::move(weights)};
}

// The mean recorded first or last position, or the `fitted` one where that is noisy or missing.
Vector estimate_endpoint(std::span<const Trajectory> demonstrations, bool is_last,
                         const Vector& fitted, const Vector& ranges) {
  Vector recorded = Vector::Zero(fitted.size());
  for (const Trajectory& demonstration : demonstrations) {
    recorded += demonstration.values.row(is_last ? demonstration.length() - 1 : 0);
  }
  recorded /= static_cast<double>(demonstrations.size());
  return ((recorded - fitted).array().abs() <= endpoint_tolerance * ranges.array())
      .select(recorded, fitted);
}

}  // namespace

DMP DMP::fit(std::span<const Trajectory> demonstrations, const FitOptions& options,
             std::vector<Glitch>* glitches) {
  require(!options.with_velocities, "{} is not supported for a DMP, which is fitted to positions",
          OptionReference{"with_velocities"});
  require(options.context.size() == 0 && !options.maximum_likelihood,
          "{} and {} are supported for a ProMP, not a DMP", OptionReference{"context"},
          OptionReference{"maximum_likelihood"});
  require(options.frames.empty(), "{} is supported for a ProMP, not a DMP",
          OptionReference{"frames"});
  require(!options.rest,
          "{} is not supported for a DMP, whose strokes always start and end at rest",
          OptionReference{"rest"});
  internal::TrainingData data = internal::preprocess_demonstrations(demonstrations, options);
  internal::validate_single_route(data);
  demonstrations = data.demonstrations();
  const Index count = demonstrations[0].dimension();
  const internal::Normalization normalization =
      internal::compute_normalization(internal::compute_column_bounds(demonstrations), count);
  auto [basis, weights] = fit_shapes_within_range(data, normalization);

  Vector start;
  Vector goal = normalization.offsets + weights.rowwise().mean();
  if (!options.cyclic) {
    const Matrix endpoints =
        kernels::product_transposed(weights, basis.evaluate(Vector::LinSpaced(2, 0, 1)));
    start = estimate_endpoint(demonstrations, false, normalization.offsets + endpoints.col(0),
                              normalization.scales);
    goal = estimate_endpoint(demonstrations, true, normalization.offsets + endpoints.col(1),
                             normalization.scales);
  }
  if (glitches != nullptr) {
    *glitches = std::move(data.glitches);
  }
  return DMP({basis, data.phase, std::move(weights), std::move(start), std::move(goal),
              std::move(data.names), std::move(data.chart), data.steps,
              std::move(data.timeline.events), std::move(data.timeline.discrete_columns)});
}

DMP DMP::fit(const Trajectory& demonstration, const FitOptions& options,
             std::vector<Glitch>* glitches) {
  return fit({&demonstration, 1}, options, glitches);
}

}  // namespace kinema
