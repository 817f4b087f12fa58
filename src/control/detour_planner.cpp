#include "control/detour_planner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace kinema::internal {
namespace {

// Relative to an obstacle's size: the distance between samples near its surface, and the clearance
// of a detour.
constexpr double surface_sample_spacing = 0.03;
constexpr double detour_clearance = 0.1;
// On each side, a detour lasts at least as long as the path takes for this many radii.
constexpr double min_detour_radii = 3;

// The radius, except for a sphere that is so large that it stands for a wall.
double get_obstacle_size(const ObstacleSet& obstacles, Index obstacle, const PlayerBounds& bounds) {
  return std::min(obstacles.get_radius(obstacle),
                  bounds.scales().head(obstacles.axis_count()).maxCoeff());
}

// The interval around `time` that has no fixed point of the path, and begins at `now` or later.
std::pair<double, double> find_free_interval(const ReferencePath& path, double time, double now) {
  if (time < path.start_time) {
    const auto [length, end_time] = path.approach.find_segment(time);
    return {std::max(now, end_time - length), end_time};
  }
  double start_time = std::max(now, path.start_time);
  double end_time = path.find_next_fixed_time(start_time);
  while (end_time < time) {
    start_time = std::exchange(end_time, path.find_next_fixed_time(end_time));
  }
  return {start_time,
          path.model->is_cyclic() ? end_time : std::min(end_time, path.compute_end_time())};
}

}  // namespace

std::optional<Collision> DetourPlanner::find_collision_with(const ReferencePath& path,
                                                            const ObstacleSet& obstacles,
                                                            Index obstacle, double size,
                                                            double start_time,
                                                            double end_time) noexcept {
  const double radius = obstacles.get_radius(obstacle);
  std::optional<Collision> collision;
  double min_distance = 0;
  for (double time = start_time;;) {
    path.interpolate(state_, time);
    const double distance = obstacles.compute_distance(obstacle, state_);
    if (collision && distance > min_distance) {
      break;
    }
    if (time == start_time || distance >= radius) {
      min_distance = std::min(distance, radius) - depth_tolerance * size;
    } else if (distance < min_distance) {
      min_distance = distance;
      collision = {obstacle, radius, time};
    }
    if (time >= end_time) {
      break;
    }
    const auto [time_step, knot_time] = path.find_sampling(time);
    const double max_step = std::min({time_step, knot_time - time, end_time - time});
    const auto axes = state_.leftCols(obstacles.axis_count());
    const double max_speed = axes.row(1).norm() + max_step * axes.row(2).norm();
    const double free_distance = std::max(distance - radius, surface_sample_spacing * size);
    time = std::max(time + std::min(max_step, free_distance / max_speed),
                    std::nextafter(time, std::numeric_limits<double>::infinity()));
  }
  return collision;
}

std::optional<Collision> DetourPlanner::find_collision(const ReferencePath& path,
                                                       const ObstacleSet& obstacles,
                                                       const PlayerBounds& bounds,
                                                       double start_time,
                                                       double end_time) noexcept {
  std::optional<Collision> first;
  for (Index obstacle = 0; obstacle < obstacles.size() && start_time <= end_time; ++obstacle) {
    const double size = get_obstacle_size(obstacles, obstacle, bounds);
    if (const auto found =
            find_collision_with(path, obstacles, obstacle, size, start_time, end_time)) {
      first = found;
      end_time = found->time;
    }
  }
  return first;
}

bool DetourPlanner::add_detour(ReferencePath& path, const ObstacleSet& obstacles,
                               const PlayerBounds& bounds, const Collision& collision,
                               double now) noexcept {
  const auto [obstacle, radius, time] = collision;
  path.interpolate(state_, time);
  direction_.setZero();
  tangent_.setZero();
  Index slowest_axis = -1;
  for (Index axis = 0; axis < obstacles.axis_count(); ++axis) {
    if (const double offset = obstacles.compute_offset(obstacle, axis, state_(0, axis));
        !std::isnan(offset)) {
      direction_[axis] = offset;
      tangent_[axis] = state_(1, axis);
      if (slowest_axis < 0 || std::abs(tangent_[axis]) < std::abs(tangent_[slowest_axis])) {
        slowest_axis = axis;
      }
    }
  }
  const double speed = tangent_.norm();
  tangent_.normalize();
  direction_ -= direction_.dot(tangent_) * tangent_;
  const double miss_distance = direction_.norm();
  if (miss_distance < 1e-6 * radius) {  // Through the centre, every side is as near.
    direction_ = -tangent_[slowest_axis] * tangent_;
    direction_[slowest_axis] += 1;
  }
  direction_.normalize();
  direction_ *=
      radius + detour_clearance * get_obstacle_size(obstacles, obstacle, bounds) - miss_distance;

  const ModelPath& model = *path.model;
  peak_.row(0) = direction_;
  const double duration =
      std::max({model.local_duration(), compute_transition_time(peak_, bounds.preferred()),
                std::min(min_detour_radii * radius / speed, model.duration())});
  const auto [start_time, end_time] = find_free_interval(path, time, now);
  Detours& detours = time < path.start_time ? path.approach_detours : path.detours;
  return std::min(time - start_time, end_time - time) > model.time_tolerance() &&
         detours.add(
             {std::max(start_time, time - duration), time, std::min(end_time, time + duration)},
             direction_);
}

}  // namespace kinema::internal
