#pragma once

#include <span>
#include <vector>

#include "kinema/preprocessing/pipeline.hpp"

namespace kinema::internal {

/// Whether zero is a reading of `column` and not a sentinel: it is named as a velocity or a force,
/// or returns to zero in most of several recordings.
bool has_genuine_zeros(std::span<const Trajectory> recordings, Index column);

/// Finds the runs of exact zeros that a tracker writes while it has no reading. A column jumps into
/// and out of them, and otherwise moves in small steps. A commanded stop looks the same, so at most
/// half of the recordings may have zeros, or else the run must span several named positions.
std::vector<Glitch> find_zero_dropouts(std::span<const Trajectory> recordings);

}  // namespace kinema::internal
