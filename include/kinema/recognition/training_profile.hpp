#pragma once

#include <span>
#include <vector>

#include "kinema/recognition/series_preparation.hpp"

namespace kinema {

/// What a classifier stores about its training series: their typical length, and a description of
/// each class against which the novelty of other input is measured.
///
/// A series is described by a few statistics of each varying dimension: its level, amplitude,
/// variogram, peakedness, skewness and autocorrelation. Its novelty for a class is the scaled
/// distance from the nearest exemplar of that class. The scales are calibrated so that nearly all
/// held-out training series have a novelty below 1.
struct TrainingProfile {
  struct ClassProfile {
    Matrix exemplars;  ///< (exemplar, statistic), for some of the class's training series.
    Vector scales;     ///< One for each statistic.
  };

  Index length;     ///< The median number of samples, and at least 2.
  double duration;  ///< The median duration in seconds, or 0 if the series have no times.
  /// The expected probability of the predicted class, for series like the training set.
  double confidence;
  std::vector<ClassProfile> classes;

  /// `targets` has the class index of each series. Each class from 0 to the last must occur.
  static TrainingProfile fit(const SeriesPreparation& preparation,
                             std::span<const Trajectory> series, std::span<const Index> targets,
                             double confidence);

  /// Throws `InvalidInput` unless the fields are in range and match the arguments.
  void validate(const SeriesPreparation& preparation, Index class_count) const;

  /// (series, class)
  [[nodiscard]] Matrix compute_novelty(const SeriesPreparation& preparation,
                                       std::span<const Trajectory> series) const;
};

}  // namespace kinema
