#pragma once

#include "kinema/core/index.hpp"

namespace kinema::kernels {

/// A non-owning view of a row-major matrix, with `stride` elements from one row to the next.
template <typename Number>
struct Block {
  Number* data;
  Index rows;
  Index columns;
  Index stride;

  [[nodiscard]] Block slice(Index row, Index column, Index row_count, Index column_count) const {
    return {data + row * stride + column, row_count, column_count, stride};
  }
  [[nodiscard]] Block<const Number> as_const() const { return {data, rows, columns, stride}; }
};

/// A view of a row-major Eigen matrix, which is read-only if `matrix` is.
auto make_block(auto& matrix) {
  return Block{matrix.data(), matrix.rows(), matrix.cols(), matrix.outerStride()};
}

enum class Transposed { neither, left, right };

/// Eigen's general matrix product. "kernels/algebra.hpp" wraps it for `Matrix`.
template <typename Real>
struct ProductKernels {
  /// result += scale · left · right
  void (*add_product)(Block<Real> result, Real scale, Block<const Real> left,
                      Block<const Real> right, Transposed transposed);
};

/// The unblocked Cholesky factorisation S = L Lᵀ with its triangular solves. Other layers use them
/// through "kernels/cholesky.hpp".
struct DenseKernels {
  /// [S | B] ← [Lᵀ | L⁻¹B], where S is given by its upper triangle.
  void (*factorize)(Block<double> system) noexcept;
  /// right ← L⁻¹ right, where `upper` begins with the columns of Lᵀ.
  void (*substitute_forward)(Block<const double> upper, Block<double> right) noexcept;
  /// right ← L⁻ᵀ right
  void (*substitute_back)(Block<const double> upper, Block<double> right) noexcept;
};

}  // namespace kinema::kernels
