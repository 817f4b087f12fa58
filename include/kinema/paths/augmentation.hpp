#pragma once

#include "kinema/core/interpolation.hpp"
#include "kinema/core/trajectory.hpp"
#include "kinema/paths/path_batch.hpp"

// Developments and signatures see neither where a path starts nor how fast it is traced. These make
// of a path (time, dimension) one in which that shows.

namespace kinema {

/// Steps that are applied in this order.
struct Augmentation {
  /// Replaces the values by the integral over time of the straight lines through them. It makes
  /// positions of velocities, and does not depend on how densely a stretch was sampled.
  bool running_sum = false;
  /// Adds a copy that follows half a step behind: (x₀, x₀), (x₁, x₀), (x₁, x₁), ... The area
  /// between the two is half the quadratic variation.
  bool lead_lag = false;
  /// Adds the times as the first coordinate. The samples that lead-lag inserts lie halfway in time.
  bool time = false;
  /// Adds the origin as the first sample.
  bool base_point = false;

  [[nodiscard]] Index length(Index samples) const {
    return (lead_lag ? 2 * samples - 1 : samples) + (base_point ? 1 : 0);
  }
  [[nodiscard]] Index dimension(Index coordinates) const {
    return (lead_lag ? 2 : 1) * coordinates + (time ? 1 : 0);
  }
};

Matrix augment(const VectorView& times, const MatrixView& path, const Augmentation& augmentation);

/// Uses the trajectory's own times, in seconds from its first sample.
Matrix augment(const Trajectory& trajectory, const Augmentation& augmentation);

/// Augments each path, with a time that runs evenly from 0 to 1 over its own samples. `augmented`
/// is (batch, augmented padded length, augmented dimension). Its padding repeats the last sample,
/// which neither transform sees.
template <typename Real>
void augment(const PathBatch<Real>& paths, const Augmentation& augmentation,
             SpanOf<Real> augmented);

/// The gradient of a loss L, given its gradient with respect to the augmented paths.
/// `path_gradients` is (batch, time, d), and zero in the padding.
template <typename Real>
void augment_backward(const PathBatch<Real>& paths, const Augmentation& augmentation,
                      SpanOf<const Real> cotangents, SpanOf<Real> path_gradients);

}  // namespace kinema
