#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/algebra.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "kinema/primitives/preparation.hpp"
#include "preprocessing/column_statistics.hpp"
#include "preprocessing/demonstrations.hpp"

namespace kinema {
namespace {

// Warps are computed on this many evenly spaced phases, whatever the recordings' lengths.
constexpr Index warp_grid_size = 400;

// Each motion on the grid as (dimension, phase), with NaN for a column without values. A column is
// divided by its own range, which is invariant to warping, so that a larger amplitude is not
// mistaken for earlier timing. Lower bounds on that scale keep a column small if its range is small
// relative to its noise or to the other motions.
std::vector<Matrix> compute_alignment_features(std::span<const Trajectory> motions) {
  constexpr double min_range_to_noise = 50;
  const Index count = std::ssize(motions);
  const Index dimension = motions[0].dimension();
  std::vector<Matrix> features(count);
  Matrix scales(count, dimension);
  for (Index index = 0; index < count; ++index) {
    const Trajectory& motion = motions[index];
    features[index] =
        resample_uniformly(normalize_times(motion), motion.values, warp_grid_size).transpose();
    for (Index column = 0; column < dimension; ++column) {
      const internal::FilteredColumn filtered(motion, column);
      features[index].row(column).array() -= filtered.rows.empty() ? NAN : filtered.midrange;
      scales(index, column) =
          min_range_to_noise * filtered.estimate_noise(filtered.range / min_range_to_noise);
    }
  }
  for (Index column = 0; column < dimension; ++column) {
    const double min_scale = scales.col(column).mean() / 2;
    for (Index index = 0; index < count; ++index) {
      features[index].row(column) *=
          min_scale > 0 ? 1 / std::max(scales(index, column), min_scale) : NAN;
    }
  }
  return features;
}

// The features nearest to the mean of all. A missing column counts as one range away.
const Matrix& select_reference(const std::vector<Matrix>& candidates) {
  Eigen::ArrayXXd sum = Eigen::ArrayXXd::Zero(candidates[0].rows(), warp_grid_size);
  Eigen::ArrayXXd count = sum;
  for (const Matrix& features : candidates) {
    sum += features.array().isNaN().select(0, features.array());
    count += features.array().isFinite().cast<double>();
  }
  const Matrix* reference = candidates.data();
  double min_distance = std::numeric_limits<double>::infinity();
  for (const Matrix& features : candidates) {
    const Eigen::ArrayXXd squares = (features.array() - sum / count).square();
    const double distance = squares.isNaN().select(1, squares).sum();
    // Two motions are equidistant from their mean; rounding must not break that tie.
    if (distance < min_distance * (1 - 1e-6)) {
      min_distance = distance;
      reference = &features;
    }
  }
  return *reference;
}

// A step costs the mean of the cells that it enters times the number of rows and columns that it
// advances, so the cost has no bias towards any slope.
class DynamicTimeWarping {
 public:
  // For each grid index of `features`, the grid position in `reference` on the minimum-cost path.
  Vector compute_warp(const Matrix& features, const Matrix& reference) {
    compute_costs(features, reference);
    // The penalty grows with the mismatch that no warp removes, so that a difference in shape is
    // not fitted as a difference in timing.
    slope_penalty_ = min_slope_penalty + get_grid_block(costs_).rowwise().minCoeff().mean();
    totals_(get_offset(0, 0)) = 0;
    for (Index row = 1; row < warp_grid_size; ++row) {
      accumulate_row(row);
    }
    Vector warp = Vector::Zero(warp_grid_size);
    for (Index row = warp_grid_size - 1, column = row; row > 0;) {
      const auto totals = compute_step_totals(row, column);
      // The tolerance keeps rounding from breaking ties between paths.
      const double limit = std::ranges::min(totals) + 1e-11;
      const auto [rows, columns] =
          steps[std::ranges::find_if(totals, [&](double total) { return total <= limit; }) -
                totals.begin()];
      warp.segment(row - rows, rows + 1)
          .setLinSpaced(static_cast<double>(column - columns), static_cast<double>(column));
      row -= rows;
      column -= columns;
    }
    return warp;
  }

 private:
  static constexpr Index max_slope = 4;
  // In squared ranges. It determines the warp where the motions are constant.
  static constexpr double min_slope_penalty = 5e-4;
  // The tables are padded with `max_slope` leading rows and columns of infinite total cost.
  static constexpr Index stride = max_slope + warp_grid_size;
  // As (rows, columns).
  static constexpr std::array<std::array<Index, 2>, 2 * max_slope - 1> steps{
      {{1, 1}, {2, 1}, {1, 2}, {3, 1}, {1, 3}, {4, 1}, {1, 4}}};

  static Eigen::Ref<Matrix> get_grid_block(Matrix& table) {
    return table.bottomRightCorner(warp_grid_size, warp_grid_size);
  }
  static Index get_offset(Index row, Index column) {
    return (max_slope + row) * stride + max_slope + column;
  }

  // The mean square over the columns that both have, as one product: (a − b)² = a² − 2ab + b².
  void compute_costs(const Matrix& features, const Matrix& reference) {
    Matrix left = Matrix::Zero(warp_grid_size, features.rows() + 2);
    Matrix right = Matrix::Zero(left.cols(), warp_grid_size);
    left.col(1).setOnes();
    right.row(0).setOnes();
    Index count = 0;
    for (Index column = 0; column < features.rows(); ++column) {
      if (!std::isnan(features(column, 0) + reference(column, 0))) {
        left.col(0) += features.row(column).cwiseAbs2();
        right.row(1) += reference.row(column).cwiseAbs2();
        left.col(2 + count) = -2 * features.row(column);
        right.row(2 + count++) = reference.row(column);
      }
    }
    costs_.setZero();
    kernels::add_thin_product(get_grid_block(costs_), 1 / std::max(static_cast<double>(count), 1.0),
                              left, right);
  }

  // The total cost of reaching a cell by each of `steps`.
  [[nodiscard]] std::array<double, steps.size()> compute_step_totals(Index row,
                                                                     Index column) const {
    const double* cost = costs_.data() + get_offset(row, column);
    const double* total = totals_.data() + get_offset(row, column);
    std::array<double, steps.size()> result{total[-stride - 1] + 2 * cost[0]};
    double vertical = cost[0];
    double horizontal = cost[0];
#pragma GCC unroll 4
    for (Index extra = 1; extra < max_slope; ++extra) {
      const double weight = 1 + 1 / static_cast<double>(extra + 1);
      const double penalty = slope_penalty_ * static_cast<double>(extra * extra);
      vertical += cost[-extra * stride];
      horizontal += cost[-extra];
      result[2 * extra - 1] = total[-(extra + 1) * stride - 1] + vertical * weight + penalty;
      result[2 * extra] = total[-stride - extra - 1] + horizontal * weight + penalty;
    }
    return result;
  }

  // Fills the part of the row inside the Itakura parallelogram of `max_slope`.
  void accumulate_row(Index row) {
    constexpr Index last = warp_grid_size - 1;
    const Index begin =
        std::max((row + max_slope - 1) / max_slope, last - max_slope * (last - row));
    const Index end = std::min(max_slope * row, last - (last - row) / max_slope) + 1;
    std::array<double, warp_grid_size> minima;
    for (Index column = begin; column < end; ++column) {
      const auto totals = compute_step_totals(row, column);
      minima[column] = totals[0];
#pragma GCC unroll 8
      for (const double total : totals) {
        minima[column] = std::min(minima[column], total);
      }
    }
    std::copy(minima.begin() + begin, minima.begin() + end,
              totals_.data() + get_offset(row, begin));
  }

  Matrix costs_{stride, stride};
  Matrix totals_ = Matrix::Constant(stride, stride, std::numeric_limits<double>::infinity());
  double slope_penalty_ = 0;
};

// A moving average. Extension by point reflection preserves the endpoints and the slope bounds.
Vector smooth_warp(const Vector& warp) {
  constexpr Index radius = 8;
  constexpr Index last = warp_grid_size - 1;
  Vector result = warp;
  for (Index centre = 1; centre < last; ++centre) {
    double sum = 0;
    for (Index index = centre - radius; index <= centre + radius; ++index) {
      const Index clamped = std::clamp<Index>(index, 0, last);
      sum += 2 * warp[clamped] - warp[2 * clamped - index];
    }
    result[centre] = sum / (2 * radius + 1);
  }
  return result;
}

}  // namespace

std::vector<Trajectory> align(std::span<const Trajectory> demonstrations, bool remove_glitches) {
  internal::validate_demonstrations(demonstrations);
  const double duration = internal::compute_mean_duration(demonstrations);
  const std::vector<Matrix> features = compute_alignment_features(
      apply_preprocessing(demonstrations, {.remove_glitches = remove_glitches}).demonstrations());
  const Matrix& reference = select_reference(features);
  std::vector<Trajectory> aligned(demonstrations.begin(), demonstrations.end());
  DynamicTimeWarping warping;
  for (Index index = 0; index < std::ssize(aligned); ++index) {
    check_interrupt();
    const Vector warp = smooth_warp(smooth_warp(warping.compute_warp(features[index], reference))) /
                        (warp_grid_size - 1);
    aligned[index].times = normalize_times(demonstrations[index]).unaryExpr([&](double phase) {
      const double position = phase * (warp_grid_size - 1);
      const Index knot = std::min(static_cast<Index>(position), warp_grid_size - 2);
      return duration * std::lerp(warp[knot], warp[knot + 1], position - static_cast<double>(knot));
    });
  }
  return aligned;
}

}  // namespace kinema
