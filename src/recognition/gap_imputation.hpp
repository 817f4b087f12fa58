#pragma once

#include <span>

#include "kinema/core/trajectory.hpp"

namespace kinema::recognition {

/// `nearest` preserves the donor's noise, which interpolation would smooth.
enum class DonorSampling { linear, nearest };

/// The donor's values, without gaps, at the fractions of its duration that the recipient has.
Matrix resample_donor(const Trajectory& donor, const Trajectory& recipient, DonorSampling sampling);

/// Nearest-neighbour imputation of long runs of missing values, across which a straight line would
/// make motions with the same gap a cluster of their own. A motion's gaps take the shape of the
/// most similar motion that has values there, at the same fractions of its duration. They stay
/// missing if there is none.
void impute_long_gaps(std::span<Trajectory> motions);

}  // namespace kinema::recognition
