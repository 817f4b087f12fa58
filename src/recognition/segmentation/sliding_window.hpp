#pragma once

#include <optional>
#include <span>

#include "kinema/recognition/segmentation.hpp"

namespace kinema::internal {

/// How windows are cut from a recording. A sample's position is its time if `is_timed`, and
/// otherwise its index.
struct WindowGeometry {
  /// Throws `InvalidInput` if the options and the model do not determine the window.
  WindowGeometry(const Classifier& model, const SegmentationOptions& options, bool has_times);

  /// The classifier's input for the samples of a core, which are extended by reflection.
  /// `positions` must span a positive range.
  [[nodiscard]] Trajectory make_window(std::span<const double> positions,
                                       const MatrixView& values) const;

  bool is_timed;
  double length;   ///< The window's length, in positions.
  double max_gap;  ///< A longer stretch without values interrupts the recording.
  /// The duration in seconds that each window is given. Default: as recorded.
  std::optional<double> duration;
  /// For a model that measures time in samples: the length of each window, which is then untimed.
  std::optional<Index> sample_count;
};

/// Throws `InvalidInput` if an option is out of range, or the model requires a window.
void validate_segmentation_options(const Classifier& model, const SegmentationOptions& options);

/// (window, class): the novelty, minus the logarithm of the probability relative to that of a
/// confident prediction. An empty window has a prohibitive cost.
Matrix compute_window_costs(const Classifier& model, std::vector<Trajectory> windows,
                            double threshold);

}  // namespace kinema::internal
