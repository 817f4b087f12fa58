#pragma once

#include <vector>

#include "control/chunks/spline_smoother.hpp"
#include "control/motion_bounds.hpp"
#include "kinema/control/chunk_player.hpp"

namespace kinema::internal {

/// The validated constants of a `ChunkPlayer`, which all of its threads read.
struct ChunkSettings {
  /// Throws `InvalidInput`.
  ChunkSettings(const Limits& limits, Index count, const ChunkPlayerOptions& given_options);

  ChunkPlayerOptions options;
  Index column_count;
  double knot_spacing;
  Index knot_capacity = 0;
  SplineSmoother smoother;
  /// The limits, with finite defaults for the derivatives that have none.
  MotionBounds bounds;
  /// The columns that are stated to be discrete, or else those that may be inferred to be.
  std::vector<Index> level_columns;
};

}  // namespace kinema::internal
