#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kinema/core/trajectory.hpp"

namespace kinema {

struct Cycles {
  /// The mean duration of a cycle, in seconds.
  double period = 0;
  /// In time order, with the times of their recordings, all starting at the same phase. A boundary
  /// falls between samples, so the first and last rows hold its time and NaN.
  std::vector<Trajectory> cycles;
  /// For each cycle, the index of its recording.
  std::vector<Index> recordings;
};

/// Estimates the period of periodic recordings and cuts them into whole cycles, whose durations may
/// vary. Idle intervals and those that do not match the mean cycle are excluded. `rough_period`, in
/// seconds and accurate to 25%, selects one period among several. With `remove_glitches`, glitches
/// do not affect the boundaries, but remain in the result. Throws `InvalidInput` for a recording
/// that is not periodic.
Cycles find_cycles(std::span<const Trajectory> recordings,
                   std::optional<double> rough_period = std::nullopt, bool remove_glitches = true);

}  // namespace kinema
