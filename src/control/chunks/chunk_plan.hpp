#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "control/chunks/chunk_settings.hpp"

namespace kinema::internal {

/// The levels of `ChunkSettings::level_columns`. Each row takes effect at its time, which is before
/// the end of its knot's cell: the interval of one knot spacing that is centred on the knot.
struct LevelSchedule {
  explicit LevelSchedule(const ChunkSettings& settings)
      : values(Matrix::Zero(settings.knot_capacity, std::ssize(settings.level_columns))),
        times(Vector::Constant(settings.knot_capacity, no_level)),
        is_discrete(settings.level_columns.size(), settings.options.discrete.has_value()) {}

  /// The time of a knot that no chunk covers.
  static constexpr double no_level = std::numeric_limits<double>::infinity();

  Matrix values;
  Vector times;
  std::vector<bool> is_discrete;
};

/// The fusion of all chunks so far, with a row for each knot. The last row is held.
struct ChunkPlan {
  explicit ChunkPlan(const ChunkSettings& settings)
      : targets(settings.knot_capacity, settings.column_count),
        setpoints(settings.knot_capacity, settings.column_count),
        levels(settings) {
    targets.row(0).setZero();
    setpoints.row(0).setZero();
  }

  [[nodiscard]] Index get_row(Index knot) const noexcept {
    return std::clamp<Index>(knot - first_knot, 0, knot_count - 1);
  }

  Index first_knot = 0;
  Index knot_count = 1;
  double end_time = -std::numeric_limits<double>::infinity();  ///< Of the last action.
  Matrix targets, setpoints;  ///< Rows from `knot_count` on are uninitialised.
  LevelSchedule levels;
};

}  // namespace kinema::internal
