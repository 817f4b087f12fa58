#pragma once

#include <optional>
#include <span>

#include "kinema/preprocessing/pipeline.hpp"

// Landmark registration on the onset and the end of the motion. It gives all demonstrations the
// same idle fractions, and keeps each one's duration. Their columns are coordinates, optionally
// followed by the velocities. The `event_coordinates` are no motion, since a gripper may switch
// at any time during a wait.
namespace kinema::internal {

/// The mean interval of the demonstrations' motions, if their idle times differ so much that they
/// distort the mean and cause most of the variance.
std::optional<MotionInterval> select_motion_interval(std::span<const Trajectory> demonstrations,
                                                     std::span<const Index> event_coordinates,
                                                     bool has_velocities);

/// Shifts and scales the motion in `recording` onto `target`. Idle rows are repeated where the idle
/// time grows, and none is dropped. A recording without motion is returned unchanged.
Trajectory align_motion_interval(const Trajectory& recording, MotionInterval target,
                                 std::span<const Index> event_coordinates,
                                 bool has_velocities = false);

}  // namespace kinema::internal
