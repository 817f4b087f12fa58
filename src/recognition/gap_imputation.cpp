#include "recognition/gap_imputation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"

namespace kinema::recognition {
namespace {

constexpr Index imputation_grid_length = 33;

/// (grid, dimension): 0 inside a run of missing values of over two grid steps, and 1 elsewhere.
Matrix compute_observed_mask(const Trajectory& motion) {
  Matrix mask = Matrix::Ones(imputation_grid_length, motion.dimension());
  if (!std::isnan(motion.values.sum())) {
    return mask;
  }
  const Vector positions = normalize_times(motion) * (imputation_grid_length - 1);
  for (Index column = 0; column < motion.dimension(); ++column) {
    Index run_length = 0;
    for (Index row = 0; row <= motion.length(); ++row) {
      if (row < motion.length() && std::isnan(motion.values(row, column))) {
        ++run_length;
      } else if (run_length > 0) {
        const double start = positions[row - run_length];
        const double end = positions[row - 1];
        if (end - start > 2) {
          const auto first = static_cast<Index>(std::ceil(start));
          mask.col(column).segment(first, static_cast<Index>(end) - first + 1).setZero();
        }
        run_length = 0;
      }
    }
  }
  return mask;
}

/// The motions on the grid, with each dimension divided by its range.
std::vector<Matrix> make_scaled_grids(std::span<const Trajectory> motions) {
  std::vector<Matrix> grids;
  Matrix extrema(2 * std::ssize(motions), motions.front().dimension());
  for (Index index = 0; index < std::ssize(motions); ++index) {
    const Matrix& grid = grids.emplace_back(resample_uniformly(
        normalize_times(motions[index]), motions[index].values, imputation_grid_length));
    extrema.row(2 * index) = grid.colwise().minCoeff();
    extrema.row(2 * index + 1) = grid.colwise().maxCoeff();
  }
  const Matrix ranges =
      (extrema.colwise().maxCoeff() - extrema.colwise().minCoeff()).cwiseMax(1e-300);
  for (Matrix& grid : grids) {
    grid.array().rowwise() /= ranges.row(0).array();
  }
  return grids;
}

/// The nearest motion, on the grid points that both have, among those that cover the gaps.
std::optional<Index> find_donor(std::span<const Matrix> grids, std::span<const Matrix> masks,
                                Index index) {
  const auto mask = masks[index].array();
  std::optional<Index> donor;
  double min_distance = std::numeric_limits<double>::infinity();
  for (Index other = 0; other < std::ssize(grids); ++other) {
    if ((mask + masks[other].array()).minCoeff() == 0) {
      continue;
    }
    const auto common = mask * masks[other].array();
    const double distance =
        (common * (grids[index] - grids[other]).array().square()).sum() / common.sum();
    if (distance < min_distance) {
      min_distance = distance;
      donor = other;
    }
  }
  return donor;
}

/// Interpolates the difference from `donor` across the gaps, so that the result is continuous.
Matrix fill_from_donor(const Trajectory& motion, const Trajectory& donor) {
  const Vector times = normalize_times(motion);
  const Matrix reference = resample_donor(donor, motion, DonorSampling::linear);
  Matrix difference = motion.values - reference;
  for (Index column = 0; column < motion.dimension(); ++column) {
    bridge_gaps(times, difference, column);
  }
  return motion.values.array().isNaN().select(reference + difference, motion.values);
}

}  // namespace

Matrix resample_donor(const Trajectory& donor, const Trajectory& recipient,
                      DonorSampling sampling) {
  const Vector knots = normalize_times(donor);
  const Vector points = normalize_times(recipient);
  Matrix source = donor.values;
  for (Index column = 0; column < source.cols(); ++column) {
    bridge_gaps(knots, source, column);
  }
  Matrix values(points.size(), source.cols());
  for (Index row = 0; row < values.rows(); ++row) {
    const auto [index, next, fraction] = find_interval(knots, points[row]);
    const double weight = sampling == DonorSampling::nearest ? std::round(fraction) : fraction;
    values.row(row) = (1 - weight) * source.row(index) + weight * source.row(next);
  }
  return values;
}

void impute_long_gaps(std::span<Trajectory> motions) {
  const auto has_long_gap = [](const Trajectory& motion) {
    return compute_observed_mask(motion).minCoeff() == 0;
  };
  if (std::ranges::none_of(motions, has_long_gap)) {
    return;
  }
  std::vector<Matrix> masks(motions.size());
  std::ranges::transform(motions, masks.begin(), compute_observed_mask);
  const std::vector<Matrix> grids = make_scaled_grids(motions);
  // Donors give only recorded values, so that the order of the motions has no effect.
  std::vector<Matrix> imputed(motions.size());
  for (Index index = 0; index < std::ssize(motions); ++index) {
    check_interrupt();
    if (const auto donor =
            masks[index].minCoeff() == 0 ? find_donor(grids, masks, index) : std::nullopt) {
      imputed[index] = fill_from_donor(motions[index], motions[*donor]);
    }
  }
  for (Index index = 0; index < std::ssize(motions); ++index) {
    if (imputed[index].size() > 0) {
      motions[index].values = std::move(imputed[index]);
    }
  }
}

}  // namespace kinema::recognition
