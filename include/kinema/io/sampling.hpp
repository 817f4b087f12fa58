#pragma once

#include <vector>

#include "kinema/core/trajectory.hpp"

namespace kinema {

/// A sampling interval of more than five times the upper quartile of the intervals.
struct Gap {
  double time;  ///< The time of the sample before the gap.
  double duration;
};

/// How regularly a motion was sampled.
struct Sampling {
  double rate = 0;  ///< In Hz, excluding the gaps; 0 if time is constant.
  Index repeated_times = 0;
  Index missing_values = 0;
  std::vector<Gap> gaps;
};

Sampling measure_sampling(const Trajectory& motion);

}  // namespace kinema
