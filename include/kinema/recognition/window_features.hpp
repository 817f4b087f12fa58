#pragma once

#include <span>
#include <vector>

#include "kinema/core/random.hpp"
#include "kinema/recognition/series_preparation.hpp"

namespace kinema {

/// Random so(3) developments of paths made from a series, over sliding windows of several widths.
/// Each matrix entry gives a response, which is pooled over the windows, so a local pattern is
/// detected at any time offset. The features are ordered (bank, pooling, row, column, channel).
///
/// The members' defaults describe the features of model files before format version 4.
struct WindowFeatures {
  static constexpr Index max_samples = 65536;

  /// A path coordinate made from one dimension x. Within a step, x is the mean of its samples.
  enum class Coordinate {
    value,             ///< x
    integral,          ///< ∫x dt
    compressed_value,  ///< Its increments are the signed square roots of those of x.
  };

  /// A statistic of one response over the windows.
  enum class Pooling {
    mean,
    max,
    excess,         ///< The square root of the mean of max(response − threshold, 0).
    crossing_rate,  ///< The number of threshold crossings, divided by the number of windows.
    argmax_rate,  ///< The square root of the fraction of windows in which it is its channel's max.
  };

  /// How a series becomes a path: time, and then `coordinates` for each dimension in turn.
  struct View {
    std::vector<Coordinate> coordinates{Coordinate::value, Coordinate::integral};
    /// Replace x by its first differences, divided by the RMS of the series about its own mean.
    /// This removes the series' offset and gain.
    bool is_differenced = false;
    /// Sample at the training set's mean rate, instead of stretching the series to `samples`.
    bool keeps_rate = false;

    bool operator==(const View&) const = default;
  };

  /// Sixteen channels with the same path and windows.
  struct Bank {
    Index stride;  ///< Samples per path step.
    Index width;   ///< Steps per window.
    std::vector<Index> dimensions;
    Vector generators;  ///< (path coordinate, 3, 16): rotation vectors.
    View view{};
    Index padding = 0;  ///< Steps at each end of the path in which only time advances.
    /// (3, row, column, 16): the gains and offsets that map entries to responses, and the
    /// responses' thresholds. If empty, the responses are the entries, and are pooled only by mean
    /// or max.
    Vector calibration{};

    [[nodiscard]] Index count_coordinates() const {
      return 1 + std::ssize(dimensions) * std::ssize(view.coordinates);
    }
  };

  Index samples;  ///< The mean length of the training series.
  std::vector<Bank> banks;
  std::vector<Pooling> poolings{Pooling::mean, Pooling::max};
  /// Views that stretch a series ignore its duration, so that only those that keep the rate depend
  /// on it. Uniform times then give the same features as no times.
  bool normalizes_time = false;

  /// At least `channels` channels, scaled so that a window of `series` rotates by about a radian.
  static WindowFeatures random(const SeriesPreparation& preparation,
                               std::span<const Trajectory> series, Index channels, Random& random);

  [[nodiscard]] Index feature_count() const;
  /// Throws `InvalidInput` unless the banks are consistent with `samples` and `dimension`.
  void validate(Index dimension) const;
  /// (series, feature). Error messages count the series from `first_index`.
  [[nodiscard]] Matrix compute_features(const SeriesPreparation& preparation,
                                        std::span<const Trajectory> series,
                                        Index first_index) const;
};

}  // namespace kinema
