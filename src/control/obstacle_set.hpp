#pragma once

#include <span>
#include <vector>

#include "control/motion_bounds.hpp"
#include "kinema/primitives/obstacle.hpp"

namespace kinema::internal {

/// Spherical obstacles in preallocated storage. A state is (derivative, coordinate), and an angle's
/// distance is to the nearest branch. The `noexcept` methods do not allocate.
class ObstacleSet {
 public:
  /// Without obstacles, and with the capacity for 64.
  ObstacleSet(const Chart& chart, Index coordinate_count);

  void clear() noexcept { size_ = axis_count_ = 0; }
  /// `obstacle` must be valid. It allocates only if the capacity is exceeded.
  void add(const Obstacle& obstacle);
  /// Replaces all obstacles. Returns false, and changes nothing, if they exceed the capacity.
  bool assign(std::span<const Obstacle> obstacles) noexcept;
  bool assign(const ObstacleSet& other) noexcept;
  [[nodiscard]] std::vector<Obstacle> to_vector() const;

  [[nodiscard]] Index size() const noexcept { return size_; }
  /// The number of leading coordinates that any obstacle uses.
  [[nodiscard]] Index axis_count() const noexcept { return axis_count_; }
  [[nodiscard]] double get_radius(Index obstacle) const noexcept { return radii_[obstacle]; }
  /// `position` minus the centre's coordinate, or NaN if the obstacle ignores `axis`.
  [[nodiscard]] double compute_offset(Index obstacle, Index axis, double position) const noexcept;
  /// From the centre.
  [[nodiscard]] double compute_distance(Index obstacle, const Matrix& state) const noexcept;
  /// The least distance from a surface, in radii, while a viable `state` brakes in the least time.
  /// It is negative inside an obstacle, and at most `max_clearance`. `state` is overwritten.
  double compute_braking_clearance(Matrix& state, const MotionBounds& bounds,
                                   double max_clearance) const noexcept;

 private:
  Vector turns_;    // The period of each coordinate, or zero.
  Matrix centres_;  // (capacity, coordinate)
  Vector radii_;
  Index size_ = 0;
  Index axis_count_ = 0;
};

}  // namespace kinema::internal
