#pragma once

#include <span>
#include <vector>

#include "primitives/correction/linear_motion.hpp"

namespace kinema::internal {

/// A local extremum of a motion that is outside a box constraint.
struct ConstraintViolation {
  BoxConstraint box;
  double sign;  ///< 1 for the upper bound, -1 for the lower.
  double time;
  double value;
  double tolerance;  ///< The excess that an exact via-point on the bound may have.

  [[nodiscard]] double limit() const { return sign > 0 ? box.upper : box.lower; }
  [[nodiscard]] double excess() const { return sign * (value - limit()); }
  [[nodiscard]] bool is_significant() const { return excess() > tolerance; }
};

/// The time of a player's current state, which is the only acceleration that is constrained between
/// the ends; otherwise 0. Limits and obstacles do not apply before it.
double find_present_time(const ProMP::Parameters& model);

/// Finds violations in continuous time: a grid much finer than the basis brackets each extremum,
/// and a golden-section search refines it. `weights` are (coordinate, basis function).
class ViolationScanner {
 public:
  /// `motion` must outlive the scanner.
  explicit ViolationScanner(const LinearMotion& motion);

  [[nodiscard]] const MotionSampler& grid() const { return grid_; }
  /// In the order of `boxes`.
  [[nodiscard]] std::vector<ConstraintViolation> find_violations(
      const Matrix& weights, std::span<const BoxConstraint> boxes) const;
  /// The factor on the duration at which the motion reaches the first of the bounds on its
  /// derivatives; zero if no bounded coordinate moves.
  [[nodiscard]] double find_min_time_scale(const Matrix& weights,
                                           std::vector<BoxConstraint> boxes) const;

 private:
  const LinearMotion& motion_;
  MotionSampler grid_;
  MotionSampler breakpoints_;  // On both sides of each, for the jerk's one-sided limits.
};

/// The boxes that the motion must satisfy for it to satisfy `boxes` at `factor` times its duration.
std::vector<BoxConstraint> scale_time(std::vector<BoxConstraint> boxes, double factor);

}  // namespace kinema::internal
