#pragma once

#include <span>

#include "kinema/core/trajectory.hpp"
#include "primitives/learning/phase_grid.hpp"

// The alignment on events gives a sharp mean, but removes how early or late each demonstration was.
// A new motion varies in that too, so the covariance gets it back.
namespace kinema::internal {

/// `TrainingData::event_warps`, from each demonstration's normalised times before the alignment.
Matrix measure_event_warps(std::span<const Vector> recorded_times,
                           std::span<const Trajectory> aligned, const Phase& phase);

/// The variation that the warps cause in the mean motion.
struct EventTiming {
  Matrix root;       ///< Rows for `WeightCovariance::shared`.
  Matrix variances;  ///< (dimension, point), at the warps' points.
};

/// `mean` is (dimension, weight), and `centres` has a point for each weight.
EventTiming estimate_event_timing(const Matrix& mean, const Matrix& warps, const Basis& basis,
                                  const PhaseGrid& centres);

}  // namespace kinema::internal
