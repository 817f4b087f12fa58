#pragma once

#include "kinema/core/matrix.hpp"

// Gram matrices at about half the cost of a general product. Only the lower triangle is valid.
namespace kinema::recognition {

/// X Xᵀ
Matrix compute_row_gram(const Matrix& features);
/// gram += Xᵀ X
void add_column_gram(Matrix& gram, const Matrix& features);

using FloatMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// These take the products in single precision, at over twice the speed. The column count must be a
// multiple of 16.
/// gram += X Xᵀ
void add_float_row_gram(Matrix& gram, const FloatMatrix& features);
/// X Xᵀ
Matrix compute_float_row_gram(const Matrix& features);

}  // namespace kinema::recognition
