#include "primitives/learning/spread.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"
#include "primitives/learning/smooth_prior.hpp"

namespace kinema::internal {
namespace {

// The smallest demonstrated variance that is resolved, for a range of one.
constexpr double min_spread_variance = 0.0025 * 0.0025;
// The upper bound, as a multiple of the demonstrated variance at the same point.
constexpr double max_variance_ratio = 12;
// The most by which one step of the reduction lowers a variance.
constexpr double min_step_factor = 0.7;
// In units of phase.
constexpr double spread_bandwidth = 0.08;
constexpr double local_length_scale = 0.02;
constexpr double max_interpolation_interval = 0.1;

// Lowers the pointwise variance of one dimension by rank-one steps, each at the point that exceeds
// its limit most and along a bump of the weights there. So a narrow part of the band costs its wide
// neighbours as little as the basis allows.
//
// Scaling the deviation by √a would lower its variance by a, but would raise the Kalman gain from
// that point to the others by 1/√a. So a step scales it by a, and an independent term η supplies
// the missing fraction a(1 − a) of the variance. Small steps share that among adjacent points.
class VarianceReduction {
 public:
  VarianceReduction(const PhaseGrid& centres, const Matrix& features)
      : features_(features),
        transposed_features_(features.transpose()),
        bumps_(kernels::product(features, centres.compute_correlation(local_length_scale))) {
    for (Index point = 0; point < bumps_.rows(); ++point) {
      bumps_.row(point) /= bumps_.row(point).dot(features.row(point));
    }
  }

  // `own` and `shared` are one dimension's parts of the root. `limits` is a row.
  void apply(Eigen::Ref<Matrix> own, Eigen::Ref<Matrix> shared, const Matrix& limits) {
    constexpr double max_ratio = 1.05;
    constexpr double target_ratio = 0.9;
    const Index max_steps = 1000 + 200 * own.rows();
    own_block_ = kernels::transposed_product(own, own);
    variances_ = compute_pointwise_variances(
        features_, own_block_ + kernels::transposed_product(shared, shared));
    const Matrix inverse_limits = limits.cwiseInverse();
    Index step = 0;
    for (; step < max_steps; ++step) {
      ratios_ = variances_.cwiseProduct(inverse_limits);
      const double ratio = ratios_.maxCoeff();
      if (!(ratio > max_ratio)) {
        break;
      }
      const auto ratios = kernels::flat(ratios_);
      reduce_at(std::ranges::find(ratios, ratio) - ratios.begin(),
                std::max(target_ratio / ratio, min_step_factor), shared);
    }
    if (step > 0) {
      own = compute_covariance_root(std::move(own_block_));
    }
  }

 private:
  // With the features φ and the bump g, a deviation δ becomes δ − (1 − a) g φᵀδ + g η. That adds
  // g hᵀ + h gᵀ to a covariance C, where h = (a − 1) C φ + a multiple of g.
  void reduce_at(Index point, double factor, Eigen::Ref<Matrix> shared) {
    const double loss = 1 - factor;
    const double independent_variance = factor * loss * variances_(point);
    const auto features = features_.row(point);
    const auto bump = bumps_.row(point);
    const Index size = features.size();
    loadings_.resize(1, shared.rows());
    terms_.resize(3, size);
    kernels::write_thin_product_transposed(loadings_, features, shared);

    // The rows are h for the own block, g, and h for the whole covariance.
    kernels::write_thin_product_transposed(terms_.topRows(1), features, own_block_);
    const double own_variance = terms_.row(0).dot(features);
    terms_.row(0) =
        (loss * loss * own_variance + independent_variance) / 2 * bump - loss * terms_.row(0);
    terms_.row(1) = bump;
    terms_.row(2) = terms_.row(0) + loss * loss * loadings_.squaredNorm() / 2 * bump;
    kernels::add_thin_product(terms_.bottomRows(1), -loss, loadings_, shared);

    columns_.resize(size, 2);
    columns_.col(0) = bump.transpose();
    columns_.col(1) = terms_.row(0).transpose();
    kernels::add_thin_product(own_block_, 1, columns_, terms_.topRows(2));
    kernels::add_thin_product(shared, -loss, kernels::as_column(kernels::flat(loadings_)), bump);
    values_.setZero(2, features_.rows());
    kernels::add_thin_product(values_, 1, terms_.bottomRows(2), transposed_features_);
    variances_ += 2 * values_.row(0).cwiseProduct(values_.row(1));
  }

  const Matrix& features_;  // (point, weight), like `bumps_`.
  Matrix transposed_features_;
  Matrix bumps_;  // Each has the value 1 at its point.
  Matrix own_block_;
  Matrix variances_;                                     // A row, with an entry for each point.
  Matrix ratios_, loadings_, terms_, columns_, values_;  // Workspace.
};

}  // namespace

PointwiseMoments PointwiseMoments::make_empty(Index dimension_count) {
  const Matrix zeros = Matrix::Zero(dimension_count, point_count);
  return {zeros, zeros, zeros};
}

// Welford's update.
void PointwiseMoments::add(const Trajectory& demonstration, const Phase& phase,
                           const Vector& phases) {
  const Vector knots = compute_sample_phases(normalize_times(demonstration), phase);
  for (Index point = 0; point < point_count; ++point) {
    const auto [index, next, fraction] = find_interval(knots, phases[point]);
    if (knots[next] - knots[index] > max_interpolation_interval) {
      continue;
    }
    for (Index dimension = 0; dimension < counts.rows(); ++dimension) {
      const double first = demonstration.values(index, dimension);
      const double value = first + fraction * (demonstration.values(next, dimension) - first);
      if (!std::isnan(value)) {
        const double deviation = value - means(dimension, point);
        means(dimension, point) += deviation / ++counts(dimension, point);
        scatters(dimension, point) += deviation * (value - means(dimension, point));
      }
    }
  }
}

Vector compute_sample_phases(Vector normalized_times, const Phase& phase) {
  if (phase.shape() == Phase::Shape::linear) {
    return normalized_times;
  }
  return phase.with_cyclic(false).with_duration(1).states_at(normalized_times).col(0);
}

Matrix compute_variance_bounds(const Matrix& scatters, const Matrix& counts) {
  // Two or three motions often cross by chance, so their agreement must last, and is weaker
  // evidence.
  constexpr double min_reliable_count = 4;
  constexpr double crossing_bandwidth = 0.02;
  const Eigen::ArrayXXd freedoms = (counts.array() - 1).max(1);
  Matrix variances = scatters.array() / freedoms;
  if (counts.minCoeff() < min_reliable_count) {
    const Matrix smoothed =
        make_uniform_grid(counts.cols(), false).smooth_rows(variances, crossing_bandwidth);
    const Matrix allowed = variances.cwiseMax(smoothed).array() *
                           ((min_reliable_count - 1) / freedoms).square().square();
    variances = (counts.array() < min_reliable_count).select(allowed, variances);
  }
  return (counts.array() < 2)
      .select(std::numeric_limits<double>::infinity(),
              max_variance_ratio * variances.cwiseMax(min_spread_variance));
}

void limit_covariance(WeightCovariance& covariance, const PhaseGrid& centres,
                      const Spread& spread) {
  // Allows for the sampling error of the demonstrations' mean and variance.
  const double margin = 1 + 14 / static_cast<double>(spread.demonstration_count - 1);
  const Matrix variances = spread.variances.cwiseMax(min_spread_variance);
  const Matrix limits =
      (margin * spread.grid.smooth_rows(variances, spread_bandwidth).cwiseMax(variances))
          .cwiseMin(spread.upper_bounds);
  VarianceReduction reduction(centres, spread.grid.features);
  const Index size = covariance.n_basis();
  for (Index dimension = 0; dimension < limits.rows(); ++dimension) {
    check_interrupt();
    reduction.apply(covariance.own.middleRows(dimension * size, size),
                    covariance.shared.middleCols(dimension * size, size), limits.row(dimension));
  }
}

Matrix reserve_noise(const VectorView& noise, Spread& spread) {
  // Ends at rest add to the noise afterwards. This fraction of the bounds is allowed for that.
  constexpr double slack = 0.125;
  const Matrix reserved =
      (spread.upper_bounds / 2).cwiseMin(noise.replicate(1, spread.grid.size()));
  Matrix noise_bounds = reserved + slack * spread.upper_bounds;
  spread.upper_bounds -= reserved;
  return noise_bounds;
}

Matrix compute_noise_profile(const Vector& noise, const Matrix& bounds, bool is_periodic) {
  Matrix fractions = (noise.cwiseInverse().asDiagonal() * bounds).cwiseMin(1.0);
  if (is_periodic) {
    fractions.leftCols(1) = fractions.leftCols(1).cwiseMin(fractions.rightCols(1));
    fractions.rightCols(1) = fractions.leftCols(1);
  }
  return fractions.minCoeff() < 1 ? Matrix(fractions.cwiseSqrt()) : Matrix();
}

}  // namespace kinema::internal
