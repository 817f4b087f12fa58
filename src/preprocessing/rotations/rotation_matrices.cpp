#include <algorithm>
#include <cmath>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

namespace kinema::internal {
namespace {

constexpr Index matrix_entry_count = 9;

bool is_orthonormal(const Eigen::Matrix3d& matrix) {
  constexpr double tolerance = 0.02;
  for (Index axis = 0; axis < 3; ++axis) {
    if (!(std::abs(matrix.col(axis).squaredNorm() - 1) < tolerance &&
          std::abs(matrix.col(axis).dot(matrix.col((axis + 1) % 3))) < tolerance)) {
      return false;
    }
  }
  return true;
}

// The smallest norm of an axis of the demonstrations' mean matrix, over a grid of phases. It is 1
// unless the nine columns from `first` are orthonormal in every complete sample of that grid.
double compute_min_mean_axis_norm(std::span<const Trajectory> demonstrations, Index first) {
  constexpr Index interval_count = 16;
  double min_norm = 1;
  for (Index index = 0; index <= interval_count; ++index) {
    Eigen::Matrix3d sum = Eigen::Matrix3d::Zero();
    double count = 0;
    for (const Trajectory& motion : demonstrations) {
      const Index row = index * (motion.length() - 1) / interval_count;
      const Eigen::Matrix3d matrix(&motion.values(row, first));
      if (is_orthonormal(matrix)) {
        sum += matrix;
        ++count;
      } else if (!matrix.hasNaN()) {
        return 1;
      }
    }
    min_norm = count > 0 ? std::min(min_norm, sum.colwise().norm().minCoeff() / count) : min_norm;
  }
  return min_norm;
}

}  // namespace

void reject_rotation_matrices(std::span<const Trajectory> demonstrations, Index dimension,
                              std::span<const std::string> names, const RotationOptions& options) {
  constexpr double min_axis_norm = 0.98;
  if (std::ranges::contains(options.plain, "*")) {
    return;
  }
  std::vector<Index> plain_columns;
  for (const std::string& text : options.plain) {
    plain_columns.append_range(parse_columns(text, dimension, names, {"plain"}));
  }
  for (Index first = 0; first + matrix_entry_count <= dimension; ++first) {
    const Index last = first + matrix_entry_count - 1;
    const double norm = compute_min_mean_axis_norm(demonstrations, first);
    if (norm < min_axis_norm &&
        std::ranges::none_of(
            plain_columns, [&](Index column) { return column >= first && column <= last; })) {
      fail(
          "{} to {} hold a rotation matrix, and the demonstrations' mean is not a rotation (an "
          "axis has norm {:.2f}); convert it to a quaternion, or set {} to average the entries",
          format_dimension(first, names), format_dimension(last, names), norm,
          OptionReference{"plain", std::to_string(first)});
    }
  }
}

}  // namespace kinema::internal
