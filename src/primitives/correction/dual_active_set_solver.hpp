#pragma once

#include <Eigen/Jacobi>
#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/algebra.hpp"
#include "kinema/core/matrix.hpp"

namespace kinema::internal {

/// Minimises |x| subject to constraints aᵀx ≤ b that are added one at a time: the dual active-set
/// method of Goldfarb and Idnani (1983) with an identity Hessian. A constraint that becomes
/// inactive is discarded, so the caller adds it again if x later violates it. |x| never decreases.
class DualActiveSetSolver {
 public:
  explicit DualActiveSetSolver(Index size) : solution_(Vector::Zero(size)), basis_(0, size) {}

  [[nodiscard]] const Vector& solution() const { return solution_; }

  /// `normal` must have unit norm. Returns false if the constraint is inconsistent with the active
  /// set, after which the solver must not be used.
  [[nodiscard]] bool add_constraint(const VectorView& normal, double bound) {
    if (normal.dot(solution_) <= bound) {
      return true;
    }
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Decomposition decomposition = decompose_normal(normal);
    double multiplier = 0;
    while (true) {
      // The decrease of each active multiplier per unit of the new one.
      const Vector rates = lower_.topLeftCorner(active_count(), active_count())
                               .transpose()
                               .triangularView<Eigen::Upper>()
                               .solve(decomposition.coefficients);
      const double squared_residual = decomposition.residual.squaredNorm();
      double step = squared_residual > dependence_tolerance * dependence_tolerance
                        ? std::max(0.0, normal.dot(solution_) - bound) / squared_residual
                        : infinity;
      Index blocking_index = -1;
      for (Index index = 0; index < active_count(); ++index) {
        if (rates[index] > 0 && multipliers_[index] / rates[index] < step) {
          step = multipliers_[index] / rates[index];
          blocking_index = index;
        }
      }
      if (step == infinity) {
        return false;
      }
      solution_ -= step * decomposition.residual;
      multiplier += step;
      for (Index index = 0; index < active_count(); ++index) {
        multipliers_[index] = std::max(0.0, multipliers_[index] - step * rates[index]);
      }
      if (blocking_index < 0) {
        activate_constraint(decomposition, multiplier);
        return true;
      }
      deactivate_constraint(blocking_index, decomposition);
    }
  }

 private:
  // A normal within this distance of the span of the active ones is linearly dependent on them.
  static constexpr double dependence_tolerance = 1e-10;

  // A normal as `coefficients`ᵀ `basis_` + `residual`.
  struct Decomposition {
    Vector coefficients;
    Vector residual;
  };

  [[nodiscard]] Index active_count() const { return std::ssize(multipliers_); }

  [[nodiscard]] Decomposition decompose_normal(const VectorView& normal) const {
    Decomposition decomposition{Vector::Zero(active_count()), normal};
    const auto basis = basis_.topRows(active_count());
    Eigen::Map<Matrix> residual(decomposition.residual.data(), 1, normal.size());
    Matrix coefficients(1, active_count());
    // Gram–Schmidt with one reorthogonalisation.
    for (int pass = 0; pass < 2 && active_count() > 0; ++pass) {
      kernels::write_thin_product_transposed(coefficients, residual, basis);
      kernels::add_thin_product(residual, -1, coefficients, basis);
      decomposition.coefficients += kernels::flat(coefficients);
    }
    return decomposition;
  }

  void activate_constraint(const Decomposition& normal, double multiplier) {
    const Index row = active_count();
    if (row == basis_.rows()) {
      const Index capacity = 2 * row + 16;
      basis_.conservativeResize(capacity, Eigen::NoChange);
      lower_.conservativeResizeLike(Matrix::Zero(capacity, capacity));
    }
    const double norm = normal.residual.norm();
    basis_.row(row) = normal.residual.transpose() / norm;
    lower_.row(row).head(row) = normal.coefficients.transpose();
    lower_(row, row) = norm;
    multipliers_.push_back(multiplier);
  }

  void deactivate_constraint(Index index, Decomposition& pending_normal) {
    multipliers_.erase(multipliers_.begin() + index);
    const Index last = active_count();
    for (Index row = index; row < last; ++row) {
      lower_.row(row).head(row + 2) = lower_.row(row + 1).head(row + 2);
    }
    // Each row that moved up has one entry past the diagonal, which a Givens rotation clears.
    for (Index row = index; row < last; ++row) {
      Eigen::JacobiRotation<double> rotation;
      rotation.makeGivens(lower_(row, row), lower_(row, row + 1));
      lower_.middleRows(row, last - row).applyOnTheRight(row, row + 1, rotation);
      basis_.applyOnTheLeft(row, row + 1, rotation.transpose());
      pending_normal.coefficients.applyOnTheLeft(row, row + 1, rotation.transpose());
    }
    pending_normal.residual += pending_normal.coefficients[last] * basis_.row(last).transpose();
    pending_normal.coefficients.conservativeResize(last);
  }

  Vector solution_;
  // The LQ factorisation of the active normals. Both matrices have spare capacity.
  Matrix lower_;
  Matrix basis_;  // Orthonormal rows.
  std::vector<double> multipliers_;
};

}  // namespace kinema::internal
