#pragma once

#include <span>
#include <vector>

#include "kinema/core/trajectory.hpp"
#include "kinema/preprocessing/pipeline.hpp"

namespace kinema {

struct Grouping {
  /// Time and memory are quadratic in the number of motions.
  static constexpr Index max_motions = 5000;

  std::vector<Index> groups;  ///< One for each motion, numbered from 0 by first occurrence.
  Index count = 0;
};

/// Clusters unlabelled motions into one or more well-separated groups. The result depends on
/// position and direction, and is invariant to speed, units, quaternion signs and input order.
Grouping group_motions(std::span<const Trajectory> motions, const RotationOptions& rotations = {});

}  // namespace kinema
