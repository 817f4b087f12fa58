#pragma once

#include <array>
#include <limits>
#include <string>
#include <vector>

#include "kinema/primitives/basis.hpp"

namespace kinema {

/// The bounds that a column can have, in the order of `JointLimits::bounds`.
inline constexpr std::array bound_names{"min_position", "max_position", "max_velocity",
                                        "max_acceleration", "max_jerk"};

/// The limits of one named joint, in the units of its column.
struct JointLimits {
  static constexpr double unspecified = std::numeric_limits<double>::quiet_NaN();

  std::string name;
  /// In the order of `bound_names`. NaN and infinity both mean unbounded.
  std::array<double, bound_names.size()> bounds{unspecified, unspecified, unspecified, unspecified,
                                                unspecified};
  /// For the joint position q in radians or metres, the column holds `scale` · (q − `origin`).
  double scale = 1;
  double origin = 0;
};

/// A robot's kinematic limits. Each vector is empty, one number for all columns outside
/// quaternions, or one for each column. Derivatives are bounded in magnitude, and never in a
/// discrete column. Infinity leaves a column unbounded, and NaN leaves it to `joints`.
struct Limits {
  Vector min_position{};
  Vector max_position{};
  Vector max_velocity{};
  Vector max_acceleration{};
  Vector max_jerk{};
  /// Bounds on the norm of each quaternion's angular velocity and its derivatives, in radians.
  double max_angular_velocity = std::numeric_limits<double>::infinity();
  double max_angular_acceleration = std::numeric_limits<double>::infinity();
  double max_angular_jerk = std::numeric_limits<double>::infinity();
  /// Matched to a model's columns by name; the vectors above override them. At least one must
  /// match, and the others are ignored.
  std::vector<JointLimits> joints{};

  [[nodiscard]] bool empty() const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return min_position.size() == 0 && max_position.size() == 0 && max_velocity.size() == 0 &&
           max_acceleration.size() == 0 && max_jerk.size() == 0 && joints.empty() &&
           max_angular_velocity == infinity && max_angular_acceleration == infinity &&
           max_angular_jerk == infinity;
  }
};

/// The point at which a motion exceeds one bound by the most. For an angular limit, `dimension` is
/// the quaternion's first column and `value` is a norm.
struct LimitViolation {
  Index dimension = 0;
  Derivative derivative = Derivative::position;
  double time = 0;
  double value = 0;
  double limit = 0;  ///< The exceeded bound, with its sign.
};

/// What may change to shorten a motion.
enum class Retiming {
  keep_path,  ///< Only the time scale, uniformly.
  reshape,    ///< Also the path between the ends, the exact via-points and the events.
  vary_pace   ///< Only the phase: time-optimal path parameterisation, from rest to rest.
};

}  // namespace kinema
