#pragma once

#include "kinema/primitives/promp.hpp"

namespace kinema::internal {

/// Ridge regression of the weights on each demonstration's context c: w = μ + Bᵀξ + e, where
/// ξ = whitening·(c − mean) is standard normal over the demonstrations.
class ContextRegression {
 public:
  /// `context` is (demonstration, value). Throws `InvalidInput` unless it is finite, has no
  /// constant column and has `count` >= 3 rows.
  ContextRegression(const Matrix& context, Index count);

  /// Selects the ridge that minimises the leave-one-out error on the rows of `values`.
  void select_ridge(const Matrix& values);

  /// B, as (value, weight).
  [[nodiscard]] Matrix compute_effects(const Matrix& weights) const;
  /// Bᵀξ for each demonstration.
  [[nodiscard]] Matrix predict_shifts(const Matrix& weights) const;
  /// μ + e. Each e is a leave-one-out residual, so it includes the estimation error of B.
  [[nodiscard]] Matrix remove_effects(const Matrix& weights) const;

  [[nodiscard]] const ContextScale& scale() const { return scale_; }

 private:
  void set_ridge(double ridge);

  ContextScale scale_;
  Matrix standardized_;           // Each value has mean 0 and variance 1.
  Matrix correlation_root_;       // standardized_ = ξᵀ·correlation_root_
  Matrix solver_;                 // Maps weights to their regression coefficients.
  Vector leave_one_out_factors_;  // Scale each residual to its leave-one-out value.
};

}  // namespace kinema::internal
