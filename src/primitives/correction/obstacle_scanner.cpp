#include "primitives/correction/obstacle_scanner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/format.hpp"
#include "kinema/core/text.hpp"
#include "primitives/correction/violation_scanner.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema::internal {

ObstacleScanner::ObstacleScanner(const ProMP::Parameters& model,
                                 std::span<const Obstacle> obstacles)
    : phase_(model.phase),
      obstacles_(obstacles),
      phases_(Vector::LinSpaced(std::max<Index>(512, 8 * model.basis.size()),
                                phase_.state_at(find_present_time(model)).value, 1)),
      features_(model.basis.evaluate(phases_).transpose()) {
  Index size = 0;
  for (const Obstacle& obstacle : obstacles) {
    size = std::max(size, obstacle.centre.size());
  }
  centres_ = masks_ = Matrix::Zero(std::ssize(obstacles), size);
  for (Index row = 0; row < centres_.rows(); ++row) {
    for (Index axis = 0; axis < obstacles[row].centre.size(); ++axis) {
      if (const double value = obstacles[row].centre[axis]; !std::isnan(value)) {
        centres_(row, axis) = value;
        masks_(row, axis) = 1;
      }
    }
  }
}

Matrix ObstacleScanner::compute_path(const Matrix& weights) const {
  return kernels::thin_product(weights.topRows(axis_count()), features_).transpose();
}

std::vector<HalfSpace> ObstacleScanner::list_half_spaces(const Matrix& path,
                                                         double max_clearance) const {
  const Index count = path.rows() - 1;
  // A chord is within an eighth of the second difference of its curve; twice that is a bound.
  const auto compute_sag = [&](Index row) {
    row = std::clamp<Index>(row, 1, count - 1);
    return (path.row(row - 1) - 2 * path.row(row) + path.row(row + 1)).norm() / 4;
  };
  // It bounds each segment's length, and twice its sag.
  const auto values = kernels::flat(path);
  const Index size = count * path.cols();
  const double max_step =
      std::sqrt(path.cols()) * (values.tail(size) - values.head(size)).cwiseAbs().maxCoeff();
  std::vector<HalfSpace> planes;
  Vector nearest(path.cols());
  for (Index obstacle = 0; obstacle < centres_.rows(); ++obstacle) {
    const double radius = obstacles_[obstacle].radius;
    const auto mask = masks_.row(obstacle);
    for (Index segment = 0; segment < count; ++segment) {
      const auto start = (path.row(segment) - centres_.row(obstacle)).cwiseProduct(mask);
      const double excess = start.norm() - (1 + max_clearance) * radius - 2 * max_step;
      if (excess > 0) {  // The path needs at least this many more segments to come near.
        segment += static_cast<Index>(std::min<double>(excess / max_step, count));
        continue;
      }
      const auto step = (path.row(segment + 1) - path.row(segment)).cwiseProduct(mask);
      const double fraction = -start.dot(step) / (step.squaredNorm() + 1e-300);
      nearest = start + std::clamp(fraction, 0.0, 1.0) * step;
      const double sag = std::max(compute_sag(segment), compute_sag(segment + 1));
      const double clearance = nearest.norm() - radius - sag;
      if (clearance < max_clearance * radius) {
        planes.push_back({obstacle, segment, nearest.normalized(), radius + 2 * sag, clearance});
      }
    }
  }
  return planes;
}

std::vector<HalfSpace> ObstacleScanner::find_collisions(const Matrix& path) const {
  std::vector<HalfSpace> collisions;
  Index previous_segment = -2;
  for (HalfSpace& plane : list_half_spaces(path, 0)) {
    if (std::exchange(previous_segment, plane.segment) + 1 != plane.segment) {
      collisions.push_back(std::move(plane));
    } else if (plane.clearance < collisions.back().clearance) {
      collisions.back() = std::move(plane);
    }
  }
  return collisions;
}

Vector ObstacleScanner::compute_side_normal(const Matrix& path, const HalfSpace& collision,
                                            Index axis) const {
  const auto mask = masks_.row(collision.obstacle);
  Vector tangent =
      (path.row(collision.segment + 1) - path.row(collision.segment)).cwiseProduct(mask);
  tangent.normalize();
  Vector normal = -tangent[axis] * tangent;
  normal[axis] += mask[axis];
  return normal.normalized();
}

double ObstacleScanner::compute_offset(const HalfSpace& plane, double margin) const {
  return centres_.row(plane.obstacle).dot(plane.normal) + plane.distance +
         margin * obstacles_[plane.obstacle].radius;
}

std::string ObstacleScanner::describe_collision(const HalfSpace& collision) const {
  std::vector<std::string> centre;
  for (const double value : obstacles_[collision.obstacle].centre) {
    centre.push_back(format_text("{:.4g}", value));
  }
  const double phase = phases_[collision.segment];
  return format_text("the motion collides with obstacle {} (centre {}) at {:.4g} s",
                     collision.obstacle, join(centre),
                     phase > 0 ? invert_phase(phase_.with_cyclic(false), phase) : 0);
}

}  // namespace kinema::internal
