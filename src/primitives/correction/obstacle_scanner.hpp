#pragma once

#include <span>
#include <string>
#include <vector>

#include "kinema/primitives/promp.hpp"

namespace kinema::internal {

/// normalᵀ (position − centre) ≥ distance, at both ends of a segment of the path. It excludes one
/// obstacle.
struct HalfSpace {
  Index obstacle;
  Index segment;
  Vector normal;
  double distance;  ///< Of the boundary from the obstacle's centre, without a margin.
  /// Of the segment, less the bound on its distance from the path. It is negative in a collision.
  double clearance;
};

/// Finds collisions in continuous time. A path is a polyline, as (point, axis), in the coordinates
/// that the obstacles use. Its points are uniform in the phase, so retiming does not move them.
class ObstacleScanner {
 public:
  /// Both must outlive the scanner. The obstacles must be valid for the model.
  ObstacleScanner(const ProMP::Parameters& model, std::span<const Obstacle> obstacles);

  [[nodiscard]] std::span<const Obstacle> obstacles() const { return obstacles_; }
  [[nodiscard]] Index axis_count() const { return centres_.cols(); }
  /// (basis function, point)
  [[nodiscard]] const Matrix& get_features() const { return features_; }
  /// The path of `weights`, which are (coordinate, basis function).
  [[nodiscard]] Matrix compute_path(const Matrix& weights) const;

  /// For each obstacle and segment in order, the half-space at the segment's nearest point. Those
  /// more than `max_clearance` radii away are left out.
  [[nodiscard]] std::vector<HalfSpace> list_half_spaces(const Matrix& path,
                                                        double max_clearance) const;
  /// The deepest segment of each interval in which `path` is inside an obstacle.
  [[nodiscard]] std::vector<HalfSpace> find_collisions(const Matrix& path) const;
  /// The unit vector nearest to an `axis` that is normal to the path at a collision; zero if there
  /// is none, or if the obstacle ignores the axis.
  [[nodiscard]] Vector compute_side_normal(const Matrix& path, const HalfSpace& collision,
                                           Index axis) const;
  /// The minimum of normalᵀ position, for a boundary that is `margin` radii outside the obstacle.
  [[nodiscard]] double compute_offset(const HalfSpace& plane, double margin) const;
  /// "the motion collides with obstacle 0 (centre 0.5, 0.1) at 0.4 s"
  [[nodiscard]] std::string describe_collision(const HalfSpace& collision) const;

 private:
  const Phase& phase_;
  std::span<const Obstacle> obstacles_;
  Vector phases_;
  Matrix features_;
  Matrix centres_;  // (obstacle, axis)
  Matrix masks_;    // Likewise: 0 where an obstacle ignores the axis, and otherwise 1.
};

}  // namespace kinema::internal
