#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "primitives/correction/dual_active_set_solver.hpp"
#include "primitives/correction/violation_scanner.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {

/// R with RᵀR the Matérn 3/2 kernel of the basis functions' centres.
inline Matrix compute_metric_root(const Basis& basis) {
  constexpr double correction_length_scale = 0.04;  // In phase.
  const Vector centres = basis.centres();
  Matrix kernel = Matrix::NullaryExpr(basis.size(), basis.size(), [&](Index row, Index column) {
    const double distance = std::abs(centres[row] - centres[column]);
    const double chord = std::sin(std::numbers::pi * distance) / std::numbers::pi;
    const double scaled =
        std::numbers::sqrt3 * (basis.is_periodic() ? chord : distance) / correction_length_scale;
    return (1 + scaled) * std::exp(-scaled);
  });
  return kernels::Cholesky(std::move(kernel)).upper().triangularView<Eigen::Upper>();
}

/// The correction of one coordinate, or of a quaternion's three. Each is `unit` · Rᵀx, and the
/// program minimises |x|.
class CorrectionProgram {
 public:
  CorrectionProgram(const Matrix& root, Index coordinate_count, double unit)
      : root_(root),
        unit_(unit),
        fixed_directions_(0, coordinate_count * root.rows()),
        latents_(fixed_directions_.cols()) {}

  /// Keeps the value that has these `features` in the block's coordinate `axis`.
  void fix_value(Index axis, const MatrixView& features) {
    Matrix gradient = Matrix::Zero(fixed_directions_.cols() / root_.rows(), root_.rows());
    gradient.row(axis) = features;
    const auto [direction, free_norm] = compute_loading(gradient);
    if (direction.norm() > 1e-9 * free_norm) {
      append_rows(fixed_directions_, direction.normalized());
    }
  }

  /// A cut's normal, and the distance along it that puts the violation a margin inside its bound.
  struct Cut {
    Vector normal;
    double distance;
  };

  /// Returns nothing if no step is needed. The distance is infinite if the value is fixed.
  [[nodiscard]] std::optional<Cut> make_cut(const ConstraintViolation& violation,
                                            const Matrix& gradient) const {
    const auto [loading, free_norm] = compute_loading(gradient);
    const double deviation = loading.norm();
    /// The margin vanishes quadratically towards a fixed value, which may lie on the bound.
    const double attenuation = deviation > 0 ? std::min(1.0, 10 * deviation / free_norm) : 0;
    const double margin = cut_margin * attenuation * attenuation *
                          std::min(free_norm, 5 * (violation.box.upper - violation.box.lower));
    if (std::max(violation.excess(), margin) <= violation.tolerance) {
      return std::nullopt;
    }
    const double distance = (violation.excess() + margin) / deviation;
    const Vector normal = violation.sign / deviation * loading.transpose();
    return Cut{normal, distance};
  }

  /// `origin` is the solution at which the cut was made. Returns false if it is infeasible.
  [[nodiscard]] bool add_cut(const Cut& cut, const Vector& origin) {
    return cut.distance <= max_latent_norm &&
           latents_.add_constraint(cut.normal, cut.normal.dot(origin) - cut.distance) &&
           latents_.solution().norm() <= max_latent_norm;
  }

  [[nodiscard]] const Vector& solution() const { return latents_.solution(); }

  /// (coordinate of the block, basis function)
  [[nodiscard]] Matrix compute_correction() const {
    const Eigen::Map<const Matrix> rows(solution().data(), solution().size() / root_.rows(),
                                        root_.rows());
    return unit_ * kernels::thin_product(rows, root_);
  }

 private:
  // Each cut is this many standard deviations of the metric inside its bound, so that a few
  // iterations end with a strictly feasible motion.
  static constexpr double cut_margin = 1e-5;
  // In standard deviations. Beyond it, rounding errors would move the fixed values.
  static constexpr double max_latent_norm = 1e5;

  // The gradient with respect to x as one row, without its component along the fixed directions;
  // and its norm with that component.
  [[nodiscard]] std::pair<Matrix, double> compute_loading(const Matrix& gradient) const {
    Matrix loading(gradient.rows(), gradient.cols());
    kernels::write_thin_product_transposed(loading, gradient, root_);
    loading.resize(1, gradient.size());
    loading *= unit_;
    const double free_norm = loading.norm();
    Matrix coefficients(1, fixed_directions_.rows());
    for (int pass = 0; pass < 2 && coefficients.size() > 0; ++pass) {
      kernels::write_thin_product_transposed(coefficients, loading, fixed_directions_);
      kernels::add_thin_product(loading, -1, coefficients, fixed_directions_);
    }
    return {std::move(loading), free_norm};
  }

  const Matrix& root_;
  double unit_;
  Matrix fixed_directions_;  // Orthonormal rows.
  DualActiveSetSolver latents_;
};

}  // namespace kinema::internal
