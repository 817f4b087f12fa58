#pragma once

#include <span>
#include <vector>

#include "kinema/preprocessing/pipeline.hpp"

// The pipeline's glitch removal step.
namespace kinema::internal {

/// Finds sensor spikes and sentinel values, such as -9999, in valid recordings with the same
/// columns. A glitch is separated from its column's inliers by a gap several times as wide as their
/// interval, or is one sample whose steps in and out are several times any other step, or is
/// a dropout to zero. Sustained
/// changes, spikes that most recordings have at one phase and branch changes of the chart's
/// rotations are not glitches.
std::vector<Glitch> find_glitches(std::span<const Trajectory> recordings, const Chart& chart);

/// Copies of the recordings with the glitches replaced by NaN.
std::vector<Trajectory> mask_glitches(std::span<const Trajectory> recordings,
                                      std::span<const Glitch> glitches);

}  // namespace kinema::internal
