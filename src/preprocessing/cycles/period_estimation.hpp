#pragma once

#include <optional>
#include <string_view>

#include "kinema/core/trajectory.hpp"

namespace kinema::internal {

/// The recording with times from zero, and each column linearly detrended and of unit variance.
Trajectory standardize_recording(const Trajectory& recording);

/// (column, bin): the means over consecutive bins of `bin_width` seconds from time zero. Short gaps
/// are interpolated linearly, and long ones are NaN.
Matrix compute_bin_means(const Trajectory& signal, double bin_width);

/// The maximum of the parabola through values at −1, 0 and 1, within those; 0 if it has none.
double locate_parabola_peak(double left, double centre, double right);

struct PeriodEstimate {
  double period;
  Vector periodicity;  ///< Of each column at that period, from 0 to 1.
};

/// The period of a standardised recording, to a few per cent. Errors call it `source_name`.
PeriodEstimate estimate_period(const Trajectory& signal, std::optional<double> rough_period,
                               std::string_view source_name);

}  // namespace kinema::internal
