#pragma once

#include "kinema/planning/limits_file.hpp"

namespace kinema::internal {

/// Sets `scale` and `origin` of a joint whose mechanical range is `lower` to `upper`.
void set_joint_units(JointLimits& joint, JointUnits units, bool is_prismatic, double lower,
                     double upper);

/// Converts `bounds` from radians or metres, by the joint's `scale` and `origin`.
void convert_bounds(JointLimits& joint);

}  // namespace kinema::internal
