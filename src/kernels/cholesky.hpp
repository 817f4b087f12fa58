#pragma once

#include <optional>

#include "kinema/core/matrix.hpp"

// The Cholesky factorisation S = L Lᵀ of a symmetric positive definite matrix.
namespace kinema::kernels {

// In-place forms. `system` is an augmented matrix [S | B], where S is given by its upper triangle.
// The `noexcept` functions do not allocate, so control loops may call them. They are unblocked, and
// slow down beyond about 100 rows.

/// [S | B] ← [Lᵀ | L⁻¹B]. If S is not positive definite, a diagonal entry becomes zero or NaN.
void factorize_in_place(Eigen::Ref<Matrix> system) noexcept;
/// [Lᵀ | B] ← [Lᵀ | L⁻¹B]
void forward_substitute(Eigen::Ref<Matrix> system) noexcept;
/// [Lᵀ | B] ← [Lᵀ | L⁻ᵀB], which after `factorize_in_place` gives S⁻¹B.
void back_substitute(Eigen::Ref<Matrix> system) noexcept;
/// `factorize_in_place`, blocked for any size. The entries below the diagonal become unspecified.
/// Throws `Overflow` if S is not positive definite.
void factorize_checked(Eigen::Ref<Matrix> system);

/// A factorisation that owns its factor. It reads the lower triangle of `matrix`.
class Cholesky {
 public:
  /// For a matrix that is positive definite in exact arithmetic. Throws `Overflow` if it is not in
  /// floating point.
  explicit Cholesky(Matrix matrix);
  /// Returns `std::nullopt` unless `matrix` is finite and positive definite.
  static std::optional<Cholesky> try_factorize(Matrix matrix);

  /// Lᵀ
  [[nodiscard]] const Matrix& upper() const { return upper_; }
  /// L, as a view of `upper()`.
  [[nodiscard]] Eigen::Transpose<const Matrix> lower() const { return upper_.transpose(); }
  /// L⁻¹B
  [[nodiscard]] Matrix whiten(Matrix right) const;
  /// S⁻¹B
  [[nodiscard]] Matrix solve(Matrix right) const;
  [[nodiscard]] Matrix inverse() const;
  [[nodiscard]] Vector inverse_diagonal() const;
  [[nodiscard]] double log_determinant() const;

 private:
  Cholesky() = default;

  Matrix upper_;
};

/// Factorises `gram` + `relative_ridge` · max(diag `gram`) · I.
Cholesky compute_regularized_cholesky(Matrix gram, double relative_ridge);

/// An orthonormal basis of the row space, by Cholesky QR in two passes. A linearly dependent row
/// comes out with a norm below one.
Matrix orthonormalize_rows(Matrix rows);

}  // namespace kinema::kernels
