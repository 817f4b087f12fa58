#pragma once

#include <vector>

#include "kinema/recognition/training.hpp"

namespace kinema::recognition {

/// Up to this many series, ridge regression solves the dual problem on the full feature matrix,
/// with leave-one-out validation. Above it, blocks of features stream into the normal equations.
constexpr Index max_dual_series = 4000;

struct RidgeFit {
  LinearHead head;
  std::vector<Index> held_out;  ///< The indices of the series that selected the penalty.
  Matrix held_out_scores;       ///< Their predictions by a fit that excludes them.
};

/// Ridge regression of `targets` (series, output) on the standardised features, with the penalty
/// that minimises the held-out error. `weights` are positive, have a mean of 1, and multiply the
/// squared errors of both.
RidgeFit fit_ridge(const Encoder& encoder, std::span<const Trajectory> series,
                   const Matrix& targets, const Vector& weights,
                   const ProgressCallback& on_progress);

}  // namespace kinema::recognition
