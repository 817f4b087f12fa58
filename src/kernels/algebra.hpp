#pragma once

#include "kinema/core/matrix.hpp"

// Matrix products, dispatched to the widest instruction set that the CPU supports.
namespace kinema::kernels {

/// A B
Matrix product(const MatrixView& left, const MatrixView& right);
/// Aᵀ B
Matrix transposed_product(const MatrixView& left, const MatrixView& right);
/// A Bᵀ
Matrix product_transposed(const MatrixView& left, const MatrixView& right);
/// result += scale · Aᵀ B
void add_transposed_product(Eigen::Ref<Matrix> result, double scale, const MatrixView& left,
                            const MatrixView& right);

// Products without operand packing, which are faster when one extent is a few dozen or less.
/// A B
Matrix thin_product(const MatrixView& left, const MatrixView& right);
/// result += scale · A B
void add_thin_product(Eigen::Ref<Matrix> result, double scale, const MatrixView& left,
                      const MatrixView& right);
/// result = A Bᵀ
void write_thin_product_transposed(Eigen::Ref<Matrix> result, const MatrixView& left,
                                   const MatrixView& right);
/// result(t, f) = xᵀ A x, for row t of `points` and the symmetric A that is flattened row-major in
/// column f of `forms`, which has `quadratic_form_batch_size` columns.
void write_quadratic_forms(Eigen::Ref<Matrix> result, const MatrixView& points,
                           const Matrix& forms);

/// Views of a vector as a matrix, and of a matrix as its row-major vector. None copies.
inline Eigen::Map<const Matrix> as_row(const VectorView& vector) {
  return {vector.data(), 1, vector.size()};
}
inline Eigen::Map<const Matrix> as_column(const VectorView& vector) {
  return {vector.data(), vector.size(), 1};
}
inline Eigen::Map<const Vector> flat(const Matrix& matrix) {
  return {matrix.data(), matrix.size()};
}

}  // namespace kinema::kernels
