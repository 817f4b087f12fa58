#pragma once

#include <span>

#include "kinema/core/index.hpp"

namespace kinema {

/// A view of functions on [0, 1] that are polynomials on equal intervals, such as a tabulated
/// basis.
/// `Real` is float or double.
template <typename Real>
struct PolynomialTable {
  /// (power, interval, function), for the powers of the fraction of the interval.
  std::span<const Real> coefficients;
  Index interval_count;
  Index function_count;

  /// Writes `values`, (point, function). The end intervals extrapolate, and NaN propagates.
  void evaluate(std::span<const Real> points, std::span<Real> values) const;
};

}  // namespace kinema
