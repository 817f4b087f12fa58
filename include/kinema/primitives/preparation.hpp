#pragma once

#include <span>
#include <vector>

#include "kinema/core/trajectory.hpp"

// Two steps of the preprocessing pipeline. Neither changes a value, and both are invariant to each
// column's unit and offset.
namespace kinema {

/// Removes the leading and trailing rows in which no column moves. The other rows keep their times.
/// A column with a constant rate, such as a counter, does not count. A recording without motion is
/// returned unchanged.
Trajectory trim(const Trajectory& recording);

/// Retimes the demonstrations onto the one nearest to their mean, by dynamic time warping. Each
/// then runs from 0 to their mean duration. The warps are smooth, with slopes from 1/4 to 4. With
/// `remove_glitches`, glitches do not affect the warps, but remain in the result.
std::vector<Trajectory> align(std::span<const Trajectory> demonstrations,
                              bool remove_glitches = true);

}  // namespace kinema
