#include "planning/limits/joint_units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema {

JointUnits parse_joint_units(std::string_view name) {
  constexpr auto names =
      std::to_array<std::string_view>({"radians", "degrees", "lerobot", "lerobot-degrees"});
  const Index index = std::ranges::find(names, to_lower_case(name)) - names.begin();
  require(index < std::ssize(names),
          "{} must be radians, degrees, lerobot or lerobot-degrees, got \"{}\"",
          OptionReference{"joint_units"}, name);
  return static_cast<JointUnits>(index);
}

namespace internal {

void set_joint_units(JointLimits& joint, JointUnits units, bool is_prismatic, double lower,
                     double upper) {
  const double degree_scale = is_prismatic ? 1 : 180 / std::numbers::pi;
  if (units == JointUnits::degrees) {
    joint.scale = degree_scale;
  }
  // A locked joint has no range to normalise by.
  if (units == JointUnits::radians || units == JointUnits::degrees || lower >= upper) {
    return;
  }
  if (to_lower_case(joint.name).contains("gripper")) {
    joint.scale = 100 / (upper - lower);
    joint.origin = lower;
  } else {
    joint.scale = units == JointUnits::lerobot ? 200 / (upper - lower) : degree_scale;
    joint.origin = std::midpoint(lower, upper);
  }
}

void convert_bounds(JointLimits& joint) {
  if (joint.scale == 1 && joint.origin == 0) {
    return;
  }
  for (std::size_t index = 0; index < joint.bounds.size(); ++index) {
    double& bound = joint.bounds[index];
    // The ends of a normalised range must be exact, because a discrete column may lie on them.
    bound = index < 2 ? std::round(1e9 * joint.scale * (bound - joint.origin)) / 1e9
                      : joint.scale * bound;
  }
}

}  // namespace internal
}  // namespace kinema
