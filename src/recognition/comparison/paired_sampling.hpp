#pragma once

#include <span>
#include <vector>

#include "kinema/core/trajectory.hpp"

// Interpolation smooths noise and cuts corners, so a set with gaps or a lower sample rate would
// differ from a densely sampled set of the same distribution. Each series is therefore paired with
// one of the other set, and keeps only the samples that both have. The interpolation error then has
// the same distribution in both sets.
namespace kinema::recognition {

struct PairedSamples {
  std::vector<Matrix> paths;  ///< (grid, dimension) for each series.
  Vector durations;           ///< Equal within a pair whose sample rates cannot tell them apart.
};

/// Resamples `pool`, whose leading `first_count` series are one set, at `length` uniform fractions
/// of each duration.
PairedSamples resample_in_pairs(std::span<const Trajectory> pool, Index first_count, Index length);

}  // namespace kinema::recognition
