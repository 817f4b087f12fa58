#pragma once

#include <expected>
#include <span>
#include <string>

#include "primitives/correction/violation_scanner.hpp"

namespace kinema::internal {

/// Brings a motion within box constraints by the smallest correction under a short-range smoothness
/// metric. Each coordinate, or the three of a quaternion, is a separate quadratic program.
class LimitSolver {
 public:
  /// `motion` must outlive the solver.
  explicit LimitSolver(const LinearMotion& motion) : motion_(motion), scanner_(motion) {}

  [[nodiscard]] const ViolationScanner& scanner() const { return scanner_; }

  /// `weights` with a correction that satisfies `boxes` at all times, or an error message with the
  /// dimension and the time. The correction is zero in coordinates without a violation, at the
  /// exact constraints and events, at an end that is within its bounds, and in the derivatives of
  /// an end at rest. If the position bounds alone give a solution, that is the result.
  [[nodiscard]] std::expected<Matrix, std::string> solve(
      const Matrix& weights, std::span<const BoxConstraint> boxes) const;

 private:
  const LinearMotion& motion_;
  ViolationScanner scanner_;
  mutable Matrix metric_root_;  // Computed on first use.
};

}  // namespace kinema::internal
