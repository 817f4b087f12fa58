#include "primitives/learning/event_timing.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/interpolation.hpp"
#include "primitives/learning/smooth_prior.hpp"
#include "primitives/learning/spread.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {

Matrix measure_event_warps(std::span<const Vector> recorded_times,
                           std::span<const Trajectory> aligned, const Phase& phase) {
  const Vector phases = PointwiseMoments::make_phases();
  Matrix warps(aligned.size(), phases.size());
  for (Index index = 0; index < warps.rows(); ++index) {
    const Vector sources = compute_sample_phases(recorded_times[index], phase);
    const Vector targets = compute_sample_phases(normalize_times(aligned[index]), phase);
    for (Index point = 0; point < phases.size(); ++point) {
      warps(index, point) = std::clamp(interpolate(sources, targets, phases[point]), 0.0, 1.0);
    }
  }
  return warps;
}

// As in `SmoothPrior`, the sample covariance is shrunk towards that of a smooth offset τ in phase.
EventTiming estimate_event_timing(const Matrix& mean, const Matrix& warps, const Basis& basis,
                                  const PhaseGrid& centres) {
  constexpr Index max_rank = 32;
  constexpr double sample_weight = 0.4;
  constexpr double smooth_weight = 0.5;
  const Vector phases = PointwiseMoments::make_phases();
  const Matrix features = basis.evaluate(phases);
  const Matrix path = kernels::product_transposed(mean, features);
  Matrix gram = kernels::transposed_product(features, features);
  gram.diagonal().array() += 1e-3;
  const Matrix projection = kernels::Cholesky(std::move(gram)).solve(features.transpose());

  const Index count = std::min(warps.rows(), max_rank);
  Matrix deviations(count, mean.size());
  Matrix variances = Matrix::Zero(path.rows(), path.cols());
  double offset_variance = 0;
  for (Index row = 0; row < count; ++row) {
    const Vector warp = warps.row(row * warps.rows() / count);
    const Matrix change = kernels::product_transposed(mean, basis.evaluate(warp)) - path;
    deviations.row(row) = kernels::flat(kernels::product_transposed(change, projection));
    variances += change.cwiseAbs2() / static_cast<double>(count - 1);
    offset_variance += (warp - phases).cwiseAbs2().mean() / static_cast<double>(count - 1);
  }

  // The mean over the warps is smooth enough for τ·μ′ to hold at the size of τ.
  const Matrix bias = deviations.colwise().mean();
  const Matrix slopes = centres.differentiate_rows(mean + reshape_by_dimension(bias, mean.cols())) /
                        (centres.phases[1] - centres.phases[0]);
  Matrix root = std::sqrt(smooth_weight * offset_variance) * compute_timing_modes(slopes, centres);
  append_rows(root, std::sqrt(sample_weight / static_cast<double>(count - 1)) * deviations);
  return {std::move(root), std::move(variances)};
}

}  // namespace kinema::internal
