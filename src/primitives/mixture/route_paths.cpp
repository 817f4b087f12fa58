#include "primitives/mixture/route_paths.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "core/statistics.hpp"
#include "kinema/core/interpolation.hpp"

namespace kinema::internal {
namespace {

constexpr Index max_bridged_sample_count = 5;

// A straight line across a long gap would look like another route, so the gap gets the mean of the
// other demonstrations.
void impute_missing_samples(Matrix& samples) {
  if (!samples.hasNaN()) {
    return;
  }
  for (auto column : samples.colwise()) {
    const auto is_missing = column.array().isNaN();
    const auto count = static_cast<double>(std::max<Index>(column.size() - is_missing.count(), 1));
    const double mean = is_missing.select(0, column).sum() / count;
    column = is_missing.select(mean, column);
  }
}

// (demonstration, sample · coordinate)
Matrix sample_demonstrations(std::span<const Trajectory> demonstrations, Index coordinate_count) {
  const Vector fractions = Vector::LinSpaced(route_sample_count, 0, 1);
  Matrix samples(demonstrations.size(), route_sample_count * coordinate_count);
  Matrix rows(route_sample_count, coordinate_count);
  for (const auto& [index, motion] : std::views::enumerate(demonstrations)) {
    for (Index row = 0; row < route_sample_count; ++row) {
      const auto [before, after, fraction] =
          find_interval(motion.times, motion.times[0] + fractions[row] * motion.duration());
      for (Index column = 0; column < coordinate_count; ++column) {
        const double value = motion.values(before, column);
        rows(row, column) = value + fraction * (motion.values(after, column) - value);
      }
    }
    for (Index column = 0; rows.hasNaN() && column < coordinate_count; ++column) {
      if (rows.col(column).array().isNaN().count() <= max_bridged_sample_count) {
        bridge_gaps(fractions, rows, column);
      }
    }
    std::copy_n(rows.data(), rows.size(), &samples(index, 0));
  }
  impute_missing_samples(samples);
  return samples;
}

// Divides each coordinate by its range, or by the median range of those in which the mean moves if
// that is larger. So no unit dominates, and a coordinate that barely moves is not amplified.
void normalize_samples(Matrix& samples) {
  const Index coordinate_count = samples.cols() / route_sample_count;
  auto rows = Matrix::Map(samples.data(), samples.size() / coordinate_count, coordinate_count);
  const Matrix mean = samples.colwise().mean();
  const auto compute_ranges = [](const MatrixView& values) -> Vector {
    return values.colwise().maxCoeff() - values.colwise().minCoeff();
  };
  const Vector ranges = compute_ranges(rows);
  const Vector mean_ranges =
      compute_ranges(Matrix::Map(mean.data(), route_sample_count, coordinate_count));
  std::vector<double> moving;
  for (Index coordinate = 0; coordinate < coordinate_count; ++coordinate) {
    if (mean_ranges[coordinate] > 0.5 * ranges[coordinate]) {
      moving.push_back(ranges[coordinate]);
    }
  }
  const double size = moving.empty() ? ranges.maxCoeff() : compute_quantile(moving, 0.5);
  for (Index coordinate = 0; size > 0 && coordinate < coordinate_count; ++coordinate) {
    rows.col(coordinate) /= std::max(ranges[coordinate], size);
  }
}

// The cumulative arc length at each row.
Vector compute_arc_lengths(const MatrixView& rows) {
  Vector lengths = Vector::Zero(rows.rows());
  for (Index row = 1; row < rows.rows(); ++row) {
    lengths[row] = lengths[row - 1] + (rows.row(row) - rows.row(row - 1)).norm();
  }
  return lengths;
}

// Subtracts each demonstration's offsets from the mean at `anchors`, interpolated in arc length.
Matrix remove_anchor_offsets(Matrix samples, std::span<const Index> anchors) {
  const Index coordinate_count = samples.cols() / route_sample_count;
  const Matrix flat_mean = samples.colwise().mean();
  const auto mean = Matrix::Map(flat_mean.data(), route_sample_count, coordinate_count);
  for (Index index = 0; index < samples.rows(); ++index) {
    auto rows = Matrix::Map(&samples(index, 0), route_sample_count, coordinate_count);
    const Vector lengths = compute_arc_lengths(rows);
    const Matrix offsets = rows - mean;
    rows.row(0) = mean.row(0);
    for (const auto [first, last] : anchors | std::views::pairwise) {
      const double length = lengths[last] - lengths[first];
      for (Index row = first + 1; row <= last; ++row) {
        const double fraction = length > 0 ? (lengths[row] - lengths[first]) / length : 1;
        rows.row(row) -= (1 - fraction) * offsets.row(first) + fraction * offsets.row(last);
      }
    }
  }
  return samples;
}

// (demonstration, point · coordinate)
Matrix reparametrize_by_arc_length(const Matrix& samples) {
  const Index coordinate_count = samples.cols() / route_sample_count;
  Matrix paths(samples.rows(), route_point_count * coordinate_count);
  for (Index index = 0; index < samples.rows(); ++index) {
    const auto rows = Matrix::Map(&samples(index, 0), route_sample_count, coordinate_count);
    const Vector lengths = compute_arc_lengths(rows);
    const double total = lengths[route_sample_count - 1];
    Matrix::Map(&paths(index, 0), route_point_count, coordinate_count) =
        total > 0 ? resample_uniformly(lengths / total, rows, route_point_count)
                  : Matrix(rows.topRows(route_point_count));
  }
  return paths;
}

}  // namespace

RoutePaths::RoutePaths(const TrainingData& data)
    : samples(sample_demonstrations(data.demonstrations(), data.count_coordinates())), anchors{0} {
  constexpr Index last = route_sample_count - 1;
  normalize_samples(samples);
  for (const Event& event : data.timeline.events) {
    anchors.push_back(
        std::lround(std::clamp(event.time / data.timeline.duration, 0.0, 1.0) * last));
  }
  anchors.push_back(last);
  variants = {reparametrize_by_arc_length(samples),
              reparametrize_by_arc_length(remove_anchor_offsets(samples, anchors))};
}

}  // namespace kinema::internal
