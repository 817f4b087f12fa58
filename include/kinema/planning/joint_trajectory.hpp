#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/promp.hpp"

namespace kinema {

/// ROS 2's trajectory_msgs/msg/JointTrajectory. One from `make_joint_trajectory` passes the checks
/// of ros2_control's joint_trajectory_controller: distinct names, a value of each field for each
/// joint, strictly increasing times and a last velocity of zero.
struct JointTrajectory {
  struct Duration {
    std::int32_t sec;
    std::int32_t nanosec;
  };

  std::vector<std::string> joint_names;
  std::vector<Duration> times_from_start;
  Matrix positions;  ///< (point, joint), like the next two.
  Matrix velocities;
  Matrix accelerations;
};

/// The message as text that is both YAML and JSON.
std::string format_joint_trajectory(const JointTrajectory& message);

/// Multiples of 1 / `rate`, then `duration` itself, so that the last sample is the goal.
Vector make_sample_times(double duration, double rate);

/// `velocities` and `accelerations` have the shape of `positions.values`. `joints` selects and
/// orders the columns, and if it is empty all are written. A joint's name is its column's without a
/// qualifier such as `.position`. Each of `limits.joints` converts its column to radians or metres.
/// Throws `InvalidInput` if the columns have no names, the motion does not end at rest, or another
/// column is evidently in other units.
JointTrajectory make_joint_trajectory(const Trajectory& positions, const MatrixView& velocities,
                                      const MatrixView& accelerations,
                                      std::span<const std::string> joints = {},
                                      const Limits& limits = {});

/// The same for a ProMP's mean or a DMP's rollout, with at least `rate` points each second.
JointTrajectory make_joint_trajectory(const ProMP& model, double rate = 100,
                                      std::span<const std::string> joints = {},
                                      const Limits& limits = {});
JointTrajectory make_joint_trajectory(const DMP& model, double rate = 100,
                                      std::span<const std::string> joints = {},
                                      const Limits& limits = {});

/// Throws `InvalidInput` if the chart has a quaternion, whose columns are not joints, or if the
/// phase is not timed.
void require_exportable(const Chart& chart, std::span<const std::string> names, const Phase& phase);

}  // namespace kinema
