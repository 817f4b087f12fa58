#pragma once

#include "kinema/core/matrix.hpp"

// Piecewise-linear interpolation. `knots` and `times` never decrease, and are not empty.
namespace kinema {

/// A point that is `fraction` of the way from knot `index` to knot `next`.
struct KnotInterval {
  Index index;
  Index next;  ///< `index + 1`, or `index` outside the knots' range.
  double fraction;
};

/// Locates `point` by binary search. Among equal knots it takes the last, and outside their range
/// the nearer end.
KnotInterval find_interval(const VectorView& knots, double point);

/// The polyline through (`knots`, `values`) at `point`. It is constant outside the knots' range.
double interpolate(const VectorView& knots, const VectorView& values, double point);

/// Replaces each NaN of a column by interpolation between its neighbours, and holds the first and
/// last values before and after them. A column with no value becomes zero.
void bridge_gaps(const VectorView& times, Matrix& values, Index column);

/// `length` >= 2 rows at evenly spaced normalised times from 0 to 1, interpolated across NaN.
Matrix resample_uniformly(const VectorView& normalized_times, Matrix values, Index length);

}  // namespace kinema
