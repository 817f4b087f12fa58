#pragma once

#include <vector>

#include "kinema/core/matrix.hpp"

// Template matching of a periodic recording's segments against one cycle.
namespace kinema::internal {

/// Positions in a recording are measured in bins. The count is odd, so that a moving average over
/// one period has a central bin.
inline constexpr Index bins_per_cycle = 33;
inline constexpr Index min_cycle_bins = 22;
inline constexpr Index max_cycle_bins = 50;

/// In bins.
struct CycleSegment {
  double start;
  double end;

  [[nodiscard]] double length() const { return end - start; }
};

struct BinnedRecording {
  double bin_width;  ///< In seconds.
  Matrix bins;       ///< (bin, column), detrended.
  std::vector<CycleSegment> cycles{};

  /// Writes the segment at `bins_per_cycle` evenly spaced phases, with NaN where it has no data.
  void resample(CycleSegment segment, Matrix& output) const;
};

class CycleMatcher {
 public:
  /// `length_penalty` weights the squared log ratio of a segment's length to the period. It keeps
  /// noise from moving the boundaries.
  CycleMatcher(Matrix cycle_template, double length_penalty);

  /// The correlation with the template minus the length penalty. It is zero for a segment that is
  /// mostly missing, or whose amplitude is far from the template's.
  double score_segment(const BinnedRecording& recording, CycleSegment segment);
  /// The scores of segments of whole bins that start at the `count` bins from `first`, as
  /// (start − `first`, length − `min_cycle_bins`).
  [[nodiscard]] Matrix score_all_segments(const BinnedRecording& recording, Index first,
                                          Index count) const;

 private:
  [[nodiscard]] double compute_length_penalty(double length) const;

  Matrix template_;
  double length_penalty_;
  Matrix resampled_;
  // The contribution of each bin from a segment's start to its sums, as (bin · term, length).
  Matrix product_weights_, energy_weights_, template_energy_weights_, valid_weights_;
};

}  // namespace kinema::internal
