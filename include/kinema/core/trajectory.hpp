#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/matrix.hpp"

namespace kinema {

/// One recorded or generated motion.
struct Trajectory {
  Vector times;                      ///< Seconds, one for each row of `values`; never decreasing.
  Matrix values;                     ///< (time, dimension). NaN marks a missing value.
  std::vector<std::string> names{};  ///< One for each dimension, or none.
  /// False if the source had no times. `times` then goes evenly from 0 to 1.
  bool is_timed = true;

  /// Samples without times.
  static Trajectory evenly_spaced(Matrix values);
  /// Evenly spaced samples that last `duration` seconds.
  static Trajectory evenly_spaced(Matrix values, double duration);

  [[nodiscard]] Index length() const { return values.rows(); }
  [[nodiscard]] Index dimension() const { return values.cols(); }
  [[nodiscard]] double duration() const;

  /// Throws `InvalidInput` if the trajectory is empty, its parts differ in size, a value is
  /// infinite or its time runs backwards. The message calls it `source_name`.
  void validate(std::string_view source_name) const;
};

/// The motion with the columns `names`, in that order. Case matters only where it tells columns
/// apart. Where either side has no names, the motion is returned as it is. Errors call it
/// `source_name`.
Trajectory match_columns(Trajectory trajectory, std::span<const std::string> names,
                         std::string_view source_name);

/// The fraction of the duration that has passed at each sample; zeros if the duration is zero.
Vector normalize_times(const Trajectory& trajectory);

/// Whether values that should be (time, dimension) look like (dimension, time).
bool is_likely_transposed(const MatrixView& values);

/// Series of any lengths with their classes.
struct LabelledSet {
  std::vector<Trajectory> series;
  std::vector<std::string> labels;  ///< One for each series, or none where the classes are unknown.
};

}  // namespace kinema
