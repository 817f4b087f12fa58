#include "primitives/learning/smooth_prior.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"

namespace kinema::internal {
namespace {

// The floor on the standard deviation for one demonstration. It is divided by their number.
constexpr double base_deviation_floor = 0.03;
// The variance of the uniform distribution over the range.
constexpr double uniform_variance = 1.0 / 12;

// In units of phase.
constexpr double roughness_length_scale = 0.15;
constexpr double timing_length_scale = 0.35;
constexpr double timing_bandwidth = 0.06;
constexpr double detail_length_scale = 0.05;

// The fraction of each dimension's own variance that has the length scale `detail_length_scale`.
// Without it, a few via-points would leave too little variance between them.
constexpr double detail_fraction = 0.25;
constexpr Index timing_knot_count = 7;

// To first order, a demonstration that leads by τ(z) differs from the mean by τ·μ′ in every
// dimension at once. This is often most of the variation, so it has its own term in the prior.
// Subtracts τ·μ′ from `deviations`, and returns the variance of τ in squared grid spacings.
// `deviations` is (demonstration, dimension · point), and scaled so that its squares add up to
// variances. `slopes` is μ′, as (dimension, point).
double remove_timing(Matrix& deviations, const Matrix& slopes, const PhaseGrid& grid,
                     double variance_floor) {
  const Index size = grid.size();
  // Weighted least squares near each point, with each dimension weighted by its inverse variance.
  Matrix projections = Matrix::Zero(deviations.rows(), size);
  Matrix precisions = Matrix::Zero(1, size);
  for (Index dimension = 0; dimension < slopes.rows(); ++dimension) {
    const auto block = deviations.middleCols(dimension * size, size);
    const Matrix weighted = slopes.row(dimension) / (block.squaredNorm() / size + variance_floor);
    projections += block * weighted.row(0).asDiagonal();
    precisions += weighted.cwiseProduct(slopes.row(dimension));
  }
  if (!(precisions.sum() > 1e-12)) {
    return 0;
  }
  // Where μ′ = 0, τ is unidentifiable, and the ridge term shrinks it to zero.
  const Matrix regularized =
      grid.smooth_rows(precisions, timing_bandwidth).array() + precisions.mean() / 10;
  const Matrix phase_offsets = grid.smooth_rows(projections, timing_bandwidth) *
                               regularized.row(0).cwiseInverse().asDiagonal();
  for (Index dimension = 0; dimension < slopes.rows(); ++dimension) {
    deviations.middleCols(dimension * size, size) -=
        phase_offsets * slopes.row(dimension).asDiagonal();
  }
  return phase_offsets.colwise().squaredNorm().dot(precisions.row(0)) / precisions.sum();
}

}  // namespace

Matrix compute_timing_modes(const Matrix& weight_slopes, const PhaseGrid& grid) {
  const PhaseGrid knots = make_uniform_grid(timing_knot_count, grid.periodic);
  const Matrix shapes = kernels::Cholesky(knots.compute_correlation(timing_length_scale))
                            .whiten(knots.compute_correlation(grid.phases, timing_length_scale));
  return shapes.replicate(1, weight_slopes.rows()) * kernels::flat(weight_slopes).asDiagonal();
}

Matrix compute_covariance_root(Matrix covariance) {
  covariance.diagonal().array() += 1e-12 * covariance.diagonal().array() + 1e-16;
  kernels::factorize_checked(covariance);
  covariance.triangularView<Eigen::StrictlyLower>().setZero();
  return covariance;
}

WeightCovariance make_diffuse_covariance(const PhaseGrid& grid, Index dimension_count) {
  const Matrix root =
      compute_covariance_root(grid.compute_correlation(PriorSettings{}.length_scale));
  return {root.replicate(dimension_count, 1), Matrix::Zero(1, dimension_count * root.rows())};
}

SufficientStatistics make_roughness_penalty(const PhaseGrid& grid) {
  const auto correlation = kernels::Cholesky(grid.compute_correlation(roughness_length_scale));
  return {std::make_shared<Matrix>(correlation.inverse() / uniform_variance),
          Vector::Zero(grid.phases.size())};
}

SmoothPrior::SmoothPrior(const Matrix& weights, Matrix posterior_covariance, const PhaseGrid& grid)
    : grid_(&grid),
      count_(static_cast<double>(weights.rows())),
      posterior_covariance_(std::move(posterior_covariance)) {
  const Index size = grid.size();
  const double variance_floor = std::pow(base_deviation_floor / count_, 2);
  const Matrix mean = weights.colwise().mean();
  sample_root_ = (weights.rowwise() - mean.row(0)) / std::sqrt(std::max(count_ - 1, 1.0));

  const Matrix weight_slopes = grid.differentiate_rows(reshape_by_dimension(mean, size));
  Matrix residuals = grid.evaluate(sample_root_);
  const double timing_variance =
      remove_timing(residuals, grid.evaluate(weight_slopes), grid, variance_floor);
  timing_root_ = std::sqrt(timing_variance) * compute_timing_modes(weight_slopes, grid);

  const Matrix variances = residuals.colwise().squaredNorm();
  own_variances_ = reshape_by_dimension(variances, size).rowwise().mean().array() + variance_floor;
  for (Index first = 0; first < posterior_covariance_.rows(); first += size) {
    const auto block = posterior_covariance_.middleRows(first, size);
    own_variances_[first / size] +=
        std::max(compute_pointwise_variances(grid.features, block).mean(), 0.0);
  }

  if (sample_root_.rows() > sample_root_.cols()) {
    sample_root_ = compute_covariance_root(kernels::transposed_product(sample_root_, sample_root_));
  }
}

WeightCovariance SmoothPrior::compute_covariance(const PriorSettings& settings) const {
  const Index size = grid_->size();
  const double shrinkage = settings.strength / (settings.strength + count_ - 1);
  const Matrix correlation =
      (1 - detail_fraction) * grid_->compute_correlation(settings.length_scale) +
      detail_fraction * grid_->compute_correlation(detail_length_scale);
  WeightCovariance result{Matrix(sample_root_.cols(), size),
                          Matrix(sample_root_.rows() + timing_root_.rows(), sample_root_.cols())};
  for (Index dimension = 0; dimension < own_variances_.size(); ++dimension) {
    Matrix block = shrinkage * own_variances_[dimension] * correlation;
    if (posterior_covariance_.rows() > 0) {
      block += (1 - shrinkage) * posterior_covariance_.middleRows(dimension * size, size);
    }
    result.own.middleRows(dimension * size, size) = compute_covariance_root(std::move(block));
  }
  result.shared << std::sqrt(1 - shrinkage) * sample_root_, std::sqrt(shrinkage) * timing_root_;
  return result;
}

}  // namespace kinema::internal
