#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "primitives/correction/limit_solver.hpp"
#include "primitives/correction/obstacle_scanner.hpp"

namespace kinema::internal {

/// Moves a ProMP's motions out of its obstacles, by the most probable change found that keeps the
/// ends, the exact constraints and the positions at events. A detour beyond the demonstrations'
/// reach is a smooth deformation.
class DetourSolver {
 public:
  /// `model` must have obstacles. All three must outlive the solver.
  DetourSolver(const ProMP::Parameters& model, const LinearMotion& motion,
               const LimitSolver& limit_solver);

  /// `weights` with a correction that clears the obstacles and satisfies `boxes` at all times, or
  /// an error message with the obstacle or the limit, and a time.
  [[nodiscard]] std::expected<Matrix, std::string> solve(
      const Matrix& weights, std::span<const BoxConstraint> boxes) const;

 private:
  /// It satisfies `boxes` only on a grid, and clears the obstacles by `margin` radii.
  [[nodiscard]] std::optional<Matrix> find_detour(const Matrix& weights,
                                                  const std::vector<HalfSpace>& collisions,
                                                  std::span<const BoxConstraint> boxes,
                                                  double margin) const;
  void compute_learned_jacobian() const;
  void compute_extended_jacobian() const;

  const ProMP::Parameters& model_;
  const LinearMotion& motion_;
  const LimitSolver& limit_solver_;
  ObstacleScanner scanner_;
  double max_radius_;
  // These are computed on first use. The Jacobians are (axis · basis function, latent).
  mutable std::vector<Constraint> anchors_;
  mutable WeightCovariance covariance_;  // Given the anchors.
  mutable Matrix learned_jacobian_;
  mutable Matrix extended_jacobian_;  // With the latents of a spline prior for each axis.
};

}  // namespace kinema::internal
