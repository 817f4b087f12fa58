#include "control/obstacle_set.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/limit_filter.hpp"

namespace kinema::internal {
namespace {

constexpr Index initial_obstacle_capacity = 64;
// The distance between samples of a braking path near a surface, in radii.
constexpr double braking_sample_spacing = 0.02;

}  // namespace

ObstacleSet::ObstacleSet(const Chart& chart, Index coordinate_count)
    : turns_(Vector::Zero(coordinate_count)),
      centres_(Matrix::Zero(initial_obstacle_capacity, coordinate_count)),
      radii_(Vector::Zero(initial_obstacle_capacity)) {
  for (const auto& [column, turn] : chart.angles()) {
    turns_[chart.get_coordinate(column)] = turn;
  }
}

void ObstacleSet::add(const Obstacle& obstacle) {
  if (size_ == radii_.size()) {
    centres_.conservativeResize(2 * size_, Eigen::NoChange);
    radii_.conservativeResize(2 * size_);
  }
  centres_.row(size_).setConstant(std::nan(""));
  centres_.row(size_).head(obstacle.centre.size()) = obstacle.centre;
  radii_[size_++] = obstacle.radius;
  axis_count_ = std::max(axis_count_, obstacle.centre.size());
}

bool ObstacleSet::assign(std::span<const Obstacle> obstacles) noexcept {
  if (std::ssize(obstacles) > radii_.size()) {
    return false;
  }
  clear();
  for (const Obstacle& obstacle : obstacles) {
    add(obstacle);
  }
  return true;
}

bool ObstacleSet::assign(const ObstacleSet& other) noexcept {
  if (other.size_ > radii_.size()) {
    return false;
  }
  size_ = other.size_;
  axis_count_ = other.axis_count_;
  centres_.topRows(size_) = other.centres_.topRows(size_);
  radii_.head(size_) = other.radii_.head(size_);
  return true;
}

std::vector<Obstacle> ObstacleSet::to_vector() const {
  std::vector<Obstacle> obstacles;
  obstacles.reserve(size_);
  for (Index obstacle = 0; obstacle < size_; ++obstacle) {
    obstacles.push_back({centres_.row(obstacle).head(axis_count_), radii_[obstacle]});
  }
  return obstacles;
}

double ObstacleSet::compute_offset(Index obstacle, Index axis, double position) const noexcept {
  const double offset = position - centres_(obstacle, axis);
  return turns_[axis] > 0 ? std::remainder(offset, turns_[axis]) : offset;
}

double ObstacleSet::compute_distance(Index obstacle, const Matrix& state) const noexcept {
  double sum = 0;
  for (Index axis = 0; axis < axis_count_; ++axis) {
    const double offset = compute_offset(obstacle, axis, state(0, axis));
    sum += std::isnan(offset) ? 0 : offset * offset;
  }
  return std::sqrt(sum);
}

// Conservative advancement: no step is longer than the distance to the nearest surface.
double ObstacleSet::compute_braking_clearance(Matrix& state, const MotionBounds& bounds,
                                              double max_clearance) const noexcept {
  double clearance = max_clearance;
  for (bool is_last = false;;) {
    double free_distance = std::numeric_limits<double>::infinity();
    for (Index obstacle = 0; obstacle < size_; ++obstacle) {
      const double radius = radii_[obstacle];
      const double gap = compute_distance(obstacle, state) / radius - 1;
      clearance = std::min(clearance, gap);
      free_distance =
          std::min(free_distance, radius * std::max(gap - clearance, braking_sample_spacing));
    }
    if (is_last) {
      return clearance;
    }
    // The speed grows only until the acceleration has been brought to zero.
    const auto moving = state.leftCols(axis_count_).array();
    const auto max_jerks = bounds.max_derivatives.row(2).head(axis_count_).array();
    const double max_speed =
        (moving.row(1).abs() + moving.row(2).square() / (2 * max_jerks)).matrix().norm();
    const double time_step = free_distance / max_speed;
    const double remaining = apply_braking(state, bounds, time_step);
    is_last = !(remaining > time_step);
  }
}

}  // namespace kinema::internal
