#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/trajectory.hpp"

namespace kinema {

/// A standardised, uniformly sampled series, stored as prefix sums.
struct UniformSeries {
  Matrix prefix_sums;      ///< (dimension, sample_count + 1). Column 0 is zero.
  double sample_time = 1;  ///< The increment of the path's time coordinate per sample.

  [[nodiscard]] Index sample_count() const { return prefix_sums.cols() - 1; }
};

/// The durations of the training series, apart from single samples. All are 0 if they are unknown.
struct DurationRange {
  double min = 0;
  double max = 0;
  double sample_period = 0;  ///< The mean interval between samples.
  bool is_timed = false;     ///< Whether the unit is a second. Otherwise it is `sample_period`.
  bool accepts_single_samples = true;  ///< False if every training series had several samples.
};

/// Converts recorded series to dimensionless paths without missing values.
///
/// A series x of d dimensions is standardised, and missing values are interpolated linearly. Its
/// path has the 2d + 1 coordinates (t, x, ∫x dt), each of about the same variance, and starts at
/// the origin. The statistics come from the training set, so a series keeps its relative amplitude,
/// offset and duration. If all training series have the same duration, as untimed ones do, duration
/// is uninformative and each series' time is normalised to [0, 1]. A series whose duration is far
/// outside `training_durations` is refused; an untimed one is assumed to have the training rate.
struct SeriesPreparation {
  std::vector<std::string> names;  ///< One for each dimension, or empty.
  double duration;                 ///< The time unit in seconds, or 0 for each series' duration.
  Vector means;                    ///< One for each dimension.
  Vector deviations;               ///< Standard deviations. 0 marks a constant, ignored dimension.
  Vector path_gains;               ///< A scale factor for each coordinate of the path.
  DurationRange training_durations{};

  /// Throws `InvalidInput` if only some of the series are timed.
  static SeriesPreparation fit(std::span<const Trajectory> series);

  [[nodiscard]] Index dimension() const { return means.size(); }
  [[nodiscard]] Index path_dimension() const { return 2 * dimension() + 1; }

  /// Throws `InvalidInput` unless the fields are finite and have consistent sizes.
  void validate() const;

  /// The path, as a row-major array (time, path dimension). Named dimensions may be in any order.
  /// `index` identifies the series in error messages.
  [[nodiscard]] std::vector<float> make_path(const Trajectory& series, Index index) const;
  /// The series at `sample_count` uniform times. A longer series is box-filtered. `sample_time`
  /// is the series' duration in units of `duration`.
  [[nodiscard]] UniformSeries resample(const Trajectory& series, Index sample_count,
                                       Index index) const;
};

}  // namespace kinema
