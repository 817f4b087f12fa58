#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "kinema/core/trajectory.hpp"

namespace kinema::internal {

using ColumnView = Eigen::Ref<const Vector, 0, Eigen::InnerStride<>>;

/// The relative rounding error that a few float32 operations accumulate.
constexpr double float32_tolerance = 8 * std::numeric_limits<float>::epsilon();

/// Tests whether values are constant up to rounding error, which standardisation would amplify.
///
/// A tolerance alone is insufficient, since float64 can hold a signal that small relative to its
/// offset. Rounded copies also differ by at least one float32 ULP, except that the exact value may
/// be among them. All comparisons are relative, so the result is invariant to the unit.
class ConstantDetector {
 public:
  /// Ignores NaN.
  void add_value(double value);
  /// Adds one recording's values, which are either all rounded or all exact.
  void add_recording(const ColumnView& values);

  [[nodiscard]] bool is_constant() const { return is_constant_; }
  /// The minimum value; NaN if there are no values or they are not constant.
  [[nodiscard]] double value() const {
    return is_constant_ && !distinct_values_.empty() ? distinct_values_[0] : NAN;
  }

 private:
  std::vector<double> distinct_values_;  ///< Ascending.
  bool is_constant_ = true;
};

/// The value of each column that is constant over all motions, and NaN for the other columns.
Vector find_constant_columns(std::span<const Trajectory> motions);

/// Overwrites each constant column with its entry of `constants`.
Matrix fill_constant_columns(Matrix values, const Vector& constants);

/// One column of a recording, without its NaN values, and its running median.
struct FilteredColumn {
  static constexpr Index median_window = 5;

  FilteredColumn(const Trajectory& recording, Index column);

  /// The standard deviation of the sensor noise, or `minimum` if that is greater. A higher
  /// `minimum` makes the call cheaper.
  [[nodiscard]] double estimate_noise(double minimum = 0) const;
  /// Whether it is linear in the recording's `times` up to `noise`, as a counter or a drift is.
  [[nodiscard]] bool has_constant_rate(const Vector& times, double noise) const;

  std::vector<Index> rows;  ///< The row of each value.
  std::vector<double> values;
  std::vector<double> medians;  ///< Unaffected by spikes of one or two samples.
  double midrange = 0;          ///< Of `medians`.
  double range = 0;             ///< Of `medians`.
};

}  // namespace kinema::internal
