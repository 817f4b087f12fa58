#pragma once

#include "kinema/primitives/basis.hpp"

namespace kinema {

/// A target state at one time, in a model's columns. `position` and `velocity` are empty or have a
/// value for each column, where NaN leaves that column free. A variance is empty (exact), one
/// number, or one for each column.
struct ViaPoint {
  double time = 0;
  Vector position{};
  Vector velocity{};
  Vector position_variance{};
  Vector velocity_variance{};
};

/// A scalar observation of a motion: at `time`, the `derivative` of one coordinate equals `target`,
/// up to Gaussian noise. A via-point gives one for each coordinate and derivative that it sets.
struct Constraint {
  double time = 0;  ///< Seconds. In a cyclic model the constraint applies in every cycle.
  Derivative derivative = Derivative::position;
  Index coordinate = 0;  ///< Of the model's chart. Without quaternions it equals the column.
  double target = 0;
  double variance = 0;  ///< Zero for an exact constraint.

  friend bool operator==(const Constraint&, const Constraint&) = default;
};

}  // namespace kinema
