#pragma once

#include <array>
#include <vector>

#include "primitives/training_data.hpp"

namespace kinema::internal {

constexpr Index route_sample_count = 49;  ///< Evenly spaced in time.
constexpr Index route_point_count = 24;   ///< Evenly spaced in arc length.

/// The demonstrations' positions as routes are compared: resampled, and divided by the size of the
/// motion. The cost does not depend on the recordings' lengths.
struct RoutePaths {
  explicit RoutePaths(const TrainingData& data);

  Matrix samples;              ///< (demonstration, sample · coordinate)
  std::vector<Index> anchors;  ///< The sample indices of the start, the events and the end.
  /// Each is (demonstration, point · coordinate). The first has the demonstrated paths. The second
  /// excludes their offsets at the anchors, since varying goals and objects can hide the routes.
  std::array<Matrix, 2> variants;
};

}  // namespace kinema::internal
