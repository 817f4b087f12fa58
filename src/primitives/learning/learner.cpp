#include "primitives/learning/learner.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "core/statistics.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/require.hpp"
#include "preprocessing/demonstrations.hpp"
#include "primitives/learning/event_timing.hpp"
#include "primitives/learning/expectation_maximization.hpp"
#include "primitives/learning/least_squares.hpp"
#include "primitives/learning/spread.hpp"
#include "primitives/promp/moments.hpp"
#include "primitives/promp/rest.hpp"

namespace kinema::internal {
namespace {

// Maximum likelihood stores Σw densely, and each iteration is cubic in the number of weights.
constexpr Index max_dense_weights = 2000;

// Whether more than a fifth of some column of some demonstration is missing.
bool has_large_gaps(std::span<const Trajectory> demonstrations, StatisticsView statistics) {
  for (Index index = 0; index < std::ssize(demonstrations); ++index) {
    for (Index column = 0; column < demonstrations[index].dimension(); ++column) {
      if (5 * statistics[index][column].count < 4 * demonstrations[index].length()) {
        return true;
      }
    }
  }
  return false;
}

// Iterates under the default prior until Σw stops shrinking. With many missing values the diffuse
// initial Σw decays slowly, and the likelihood is too flat to detect that.
void impute_gaps(ExpectationMaximization& em) {
  constexpr int max_iterations = 100;
  constexpr double converged_ratio = 0.98;
  const auto compute_traces = [&]() -> Eigen::ArrayXd {
    const WeightCovariance& covariance = em.estimate().covariance;
    const Matrix variances = covariance.shared.colwise().squaredNorm() +
                             covariance.own.rowwise().squaredNorm().transpose();
    return reshape_by_dimension(variances, covariance.n_basis()).rowwise().sum();
  };
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const Eigen::ArrayXd previous = compute_traces();
    em.iterate(PriorSettings{});
    if ((compute_traces() > converged_ratio * previous).all()) {
      break;
    }
  }
}

// Reports the log-likelihoods in the demonstrations' units, which `scales` converts to.
void iterate_to_convergence(ExpectationMaximization& em, const FitOptions& options,
                            const Vector& scales, FitSummary& summary) {
  double log_jacobian = 0;
  for (Index column = 0; column < em.counts().size(); ++column) {
    log_jacobian += em.counts()[column] * std::log(scales[column % scales.size()]);
  }
  for (int iteration = 0; iteration < options.max_iterations; ++iteration) {
    const double previous = em.log_likelihood();
    em.iterate(summary.prior);
    summary.log_likelihoods.push_back(em.log_likelihood() - log_jacobian);
    if (std::abs(em.log_likelihood() - previous) < options.tolerance * em.counts().sum()) {
      summary.stop_reason = StopReason::converged;
      break;
    }
  }
}

// Needs at least 3 distances. The median of few is uncertain, so the threshold is higher for them.
// Of three it is the distance of a single pair, which may be two copies of one recording.
double compute_distance_threshold(Vector distances) {
  const double min_threshold = distances.size() > 3 ? 0.1 : 0.4;
  const double ratio = 2.5 + 2 / static_cast<double>(distances.size() - 2);
  return std::max(ratio * compute_quantile(as_span(distances), 0.5), min_threshold);
}

// The RMS residual of each demonstration about its row of `weights`, as a fraction of the range.
// The range of a stationary dimension is that of its `noise`, so any fit has a large relative error
// there. Such dimensions are included only if no dimension moves.
Vector compute_fit_errors(std::span<const Trajectory> demonstrations, StatisticsView statistics,
                          const Matrix& weights, const VectorView& noise) {
  constexpr double negligible_noise = 0.02 * 0.02;
  std::vector<bool> is_moving(noise.size());
  for (Index dimension = 0; dimension < noise.size(); ++dimension) {
    is_moving[dimension] =
        noise[dimension] < negligible_noise || !is_white_noise(demonstrations, dimension);
  }
  const bool include_all = !std::ranges::contains(is_moving, true);
  const Index size = weights.cols() / noise.size();
  Vector errors(weights.rows());
  for (Index row = 0; row < weights.rows(); ++row) {
    double squared_residual = 0;
    Index count = 0;
    for (Index dimension = 0; dimension < noise.size(); ++dimension) {
      if (include_all || is_moving[dimension]) {
        const SufficientStatistics& column = statistics[row][dimension];
        squared_residual += column.compute_squared_residual(
            weights.row(row).segment(dimension * size, size).transpose());
        count += column.count;
      }
    }
    errors[row] =
        std::sqrt(std::max(squared_residual, 0.0) / static_cast<double>(std::max<Index>(count, 1)));
  }
  return errors;
}

// The median of each demonstration's RMS distances to the others, as a fraction of the range.
Vector compute_median_distances(const GridSamples& samples) {
  constexpr Index max_references = 32;
  const Index count = samples.values.rows();
  const Index reference_count = std::min(count, max_references);
  Vector medians = Vector::Zero(count);
  for (Index row = 0; row < count && count > 1; ++row) {
    std::vector<double> distances;
    for (Index reference = 0; reference < reference_count; ++reference) {
      if (const Index other = reference * count / reference_count; other != row) {
        const auto mask = samples.mask.row(row).cwiseProduct(samples.mask.row(other));
        const double squares =
            (samples.values.row(row) - samples.values.row(other)).cwiseAbs2().dot(mask);
        distances.push_back(std::sqrt(squares / std::max(mask.sum(), 1.0)));
      }
    }
    medians[row] = compute_quantile(distances, 0.5);
  }
  return medians;
}

// The outliers by `distances`, which are over all dimensions, or by the distances over the moving
// dimensions. A joint at rest has a tiny range, so its noise would mask an outlier in the others.
std::vector<Index> find_outlier_demonstrations(GridSamples samples, const Vector& distances) {
  if (distances.size() < 3) {
    return {};
  }
  constexpr double min_amplitude = 0.25;
  for (Index first = 0; first < samples.values.cols(); first += GridSamples::point_count) {
    const auto values = samples.values.middleCols(first, GridSamples::point_count);
    if ((values.rowwise().maxCoeff() - values.rowwise().minCoeff()).maxCoeff() < min_amplitude) {
      samples.mask.middleCols(first, GridSamples::point_count).setZero();
    }
  }
  const Vector moving_distances = compute_median_distances(samples);
  const double threshold = compute_distance_threshold(distances);
  const double moving_threshold = compute_distance_threshold(moving_distances);
  std::vector<Index> outliers;
  for (Index index = 0; index < distances.size(); ++index) {
    if (distances[index] > threshold || moving_distances[index] > moving_threshold) {
      outliers.push_back(index);
    }
  }
  return outliers;
}

// In normalised coordinates. The grid's features include the projection onto the ends at rest,
// which follows the limits.
Spread compute_spread(const ExpectationMaximization& em, const ProMP::Parameters& model,
                      const TrainingData& data) {
  const Basis& basis = model.basis;
  ProMP::Parameters projection{basis,
                               model.phase,
                               Matrix::Identity(basis.size(), basis.size()),
                               {},
                               Vector::Zero(basis.size()),
                               {},
                               {}};
  impose_rest(projection, model.rest);
  const Vector phases = PointwiseMoments::make_phases();
  PointwiseMoments moments = PointwiseMoments::make_empty(model.ranges.size());
  for (const auto& [index, demonstration] : std::views::enumerate(data.demonstrations())) {
    moments.add(demonstration, data.phase,
                data.event_warps.size() > 0 ? Vector(data.event_warps.row(index)) : phases);
  }
  const PhaseGrid grid{phases,
                       kernels::product_transposed(basis.evaluate(phases), projection.weight_mean),
                       basis.is_periodic()};
  const Matrix scatters = model.ranges.cwiseAbs2().cwiseInverse().asDiagonal() * moments.scatters;
  const Matrix bounds = compute_variance_bounds(scatters, moments.counts);
  // The spread may rise abruptly between two points, so each also takes its neighbours' bounds.
  const Index count = bounds.cols() - 1;
  Matrix minima = bounds;
  minima.leftCols(count) = minima.leftCols(count).cwiseMin(bounds.rightCols(count));
  minima.rightCols(count) = minima.rightCols(count).cwiseMin(bounds.leftCols(count));
  return {grid, em.estimate().weights.rows(), em.compute_fitted_variances(grid), minima};
}

// In the demonstrations' units, without the covariance.
ProMP::Parameters make_parameters(const ExpectationMaximization::Estimate& estimate,
                                  const Basis& basis, const Phase& phase,
                                  const Normalization& normalization) {
  const auto& [offsets, ranges] = normalization;
  const Vector noise = estimate.noise.cwiseProduct(
      ranges.cwiseAbs2().replicate(estimate.noise.size() / ranges.size(), 1));
  return {basis,
          phase,
          (ranges.asDiagonal() * estimate.mean).colwise() + offsets,
          {},
          noise.head(ranges.size()),
          noise.tail(noise.size() - ranges.size()),
          ranges};
}

// Also imposes `model.rest`. The context's effects are the first shared latents.
void set_covariance(ProMP::Parameters& model, const ExpectationMaximization& em,
                    const std::optional<PriorSettings>& prior, const TrainingData& data) {
  const auto& estimate = em.estimate();
  WeightCovariance& covariance = model.weight_covariance = estimate.covariance;
  Matrix& shared = covariance.shared;
  if (prior) {
    covariance.own *= std::sqrt(prior->variance_factor);
    shared *= std::sqrt(prior->variance_factor);
  }
  Matrix noise_bounds;
  if (prior && estimate.weights.rows() > 1) {
    Spread spread = compute_spread(em, model, data);
    if (data.event_warps.size() > 0) {
      const EventTiming timing =
          estimate_event_timing(estimate.mean, data.event_warps, model.basis, em.grid());
      append_rows(shared, timing.root);
      spread.variances += timing.variances;
    }
    noise_bounds = reserve_noise(estimate.noise.head(model.ranges.size()), spread);
    limit_covariance(covariance, em.grid(), spread);
  }
  if (const auto& context = em.context()) {
    const Matrix effects = context->compute_effects(estimate.weights);
    shared = (Matrix(effects.rows() + shared.rows(), shared.cols()) << effects, shared).finished();
    model.context = context->scale();
  }
  const Index size = model.basis.size();
  for (Index dimension = 0; dimension < model.ranges.size(); ++dimension) {
    covariance.own.middleRows(dimension * size, size) *= model.ranges[dimension];
    shared.middleCols(dimension * size, size) *= model.ranges[dimension];
  }
  impose_rest(model, model.rest);
  if (noise_bounds.size() > 0) {
    model.noise_profile =
        compute_noise_profile(model.position_noise.cwiseQuotient(model.ranges.cwiseAbs2()),
                              noise_bounds, model.basis.is_periodic());
  }
}

}  // namespace

LearningResult learn_weight_distribution(const TrainingData& data) {
  const std::span<const Trajectory> demonstrations = data.demonstrations();
  const FitOptions& options = data.options;
  const Phase& phase = data.phase;
  const Index dimension_count = data.count_coordinates();
  const Normalization normalization =
      compute_normalization(compute_column_bounds(demonstrations), dimension_count);
  const Basis basis =
      options.n_basis ? data.basis : select_basis(demonstrations, data.basis, phase, normalization);
  require(
      !options.maximum_likelihood || dimension_count * basis.size() <= max_dense_weights,
      "maximum likelihood supports at most {} weights, got {} ({} dimensions x {} basis functions)",
      max_dense_weights, dimension_count * basis.size(), dimension_count, basis.size());

  auto statistics = compute_sufficient_statistics(demonstrations, basis, phase, normalization);
  Vector noise_scales =
      Vector::Constant(demonstrations[0].dimension(), phase.rate() * phase.rate());
  noise_scales.head(dimension_count).setOnes();
  ExpectationMaximization em(std::move(statistics), basis, dimension_count, std::move(noise_scales),
                             options);

  FitSummary summary;
  if (!options.maximum_likelihood) {
    em.iterate(PriorSettings{});
    if (has_large_gaps(demonstrations, em.statistics())) {
      impute_gaps(em);
    }
    summary.prior = make_default_prior(std::ssize(demonstrations));
    if (data.should_validate) {
      select_prior(GridSamples(em.compute_residual_weights(), em.statistics(), basis), summary);
    }
  }
  iterate_to_convergence(em, options, normalization.scales, summary);

  if (data.should_validate) {
    GridSamples samples(em.compute_residual_weights(), em.statistics(), basis);
    summary.distances = compute_median_distances(samples);
    summary.outliers = find_outlier_demonstrations(std::move(samples), summary.distances);
    summary.fit_errors = compute_fit_errors(demonstrations, em.statistics(), em.estimate().weights,
                                            em.estimate().noise.head(dimension_count));
  }
  auto parameters = make_parameters(em.estimate(), basis, phase, normalization);
  parameters.rest = select_rest_ends(parameters, demonstrations, options);
  set_covariance(parameters, em, summary.prior, data);
  return {std::move(parameters), std::move(summary)};
}

}  // namespace kinema::internal
