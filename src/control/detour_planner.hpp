#pragma once

#include <optional>

#include "control/obstacle_set.hpp"
#include "control/reference_path.hpp"

namespace kinema::internal {

/// A point of a path inside an obstacle.
struct Collision {
  Index obstacle = 0;
  double radius = 0;
  double time = 0;
};

/// Adds detours to a path until it clears a set of obstacles. The search is local. A path that
/// starts inside an obstacle may leave it without going deeper. Only the constructor allocates.
class DetourPlanner {
 public:
  /// The depth that still counts as touching, in radii.
  static constexpr double depth_tolerance = 1e-3;

  explicit DetourPlanner(Index coordinate_count)
      : state_(4, coordinate_count),
        peak_(Matrix::Zero(3, coordinate_count)),
        direction_(coordinate_count),
        tangent_(coordinate_count) {}

  /// The deepest point of the path's first collision in the interval.
  std::optional<Collision> find_collision(const ReferencePath& path, const ObstacleSet& obstacles,
                                          const PlayerBounds& bounds, double start_time,
                                          double end_time) noexcept;
  /// Moves the point of `collision` outside its obstacle, and keeps the path's fixed points and its
  /// state at `now`. Returns false if there is no room or capacity for that.
  bool add_detour(ReferencePath& path, const ObstacleSet& obstacles, const PlayerBounds& bounds,
                  const Collision& collision, double now) noexcept;

 private:
  std::optional<Collision> find_collision_with(const ReferencePath& path,
                                               const ObstacleSet& obstacles, Index obstacle,
                                               double size, double start_time,
                                               double end_time) noexcept;

  Matrix state_, peak_;
  Vector direction_, tangent_;
};

}  // namespace kinema::internal
