#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "kinema/primitives/limits.hpp"

namespace kinema {

/// The units in which a robot's joints were recorded.
enum class JointUnits {
  radians,  ///< Radians and metres, as in a URDF.
  degrees,  ///< Degrees and metres.
  /// LeRobot's normalised positions: −100 to 100 over a joint's range, and 0 to 100 for a gripper.
  lerobot,
  /// LeRobot's `use_degrees`: degrees from the middle of the range, and 0 to 100 for a gripper.
  lerobot_degrees
};

/// Takes "radians", "degrees", "lerobot" or "lerobot-degrees".
JointUnits parse_joint_units(std::string_view name);

/// Reads `Limits::joints` from URDFs and MoveIt's `joint_limits.yaml`, which are told apart by
/// their content. A YAML file overrides a URDF, and a later file an earlier one of its format.
/// The limits are converted to `units`, which unless they are radians need a URDF. Throws
/// `FileError`, or `InvalidInput` with the file and line.
Limits read_limits(std::span<const std::filesystem::path> paths,
                   JointUnits units = JointUnits::radians);
Limits read_limits(const std::filesystem::path& path, JointUnits units = JointUnits::radians);

}  // namespace kinema
