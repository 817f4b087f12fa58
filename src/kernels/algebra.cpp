#include "kernels/algebra.hpp"

#include "kernels/dense.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/thin.hpp"

namespace kinema::kernels {
namespace {

Matrix multiply(const MatrixView& left, const MatrixView& right, Transposed transposed) {
  Matrix result = Matrix::Zero(transposed == Transposed::left ? left.cols() : left.rows(),
                               transposed == Transposed::right ? right.rows() : right.cols());
  active<ProductKernels<double>>().add_product(make_block(result), 1.0, make_block(left),
                                               make_block(right), transposed);
  return result;
}

}  // namespace

Matrix product(const MatrixView& left, const MatrixView& right) {
  return multiply(left, right, Transposed::neither);
}

Matrix transposed_product(const MatrixView& left, const MatrixView& right) {
  return multiply(left, right, Transposed::left);
}

Matrix product_transposed(const MatrixView& left, const MatrixView& right) {
  return multiply(left, right, Transposed::right);
}

void add_transposed_product(Eigen::Ref<Matrix> result, double scale, const MatrixView& left,
                            const MatrixView& right) {
  active<ProductKernels<double>>().add_product(make_block(result), scale, make_block(left),
                                               make_block(right), Transposed::left);
}

Matrix thin_product(const MatrixView& left, const MatrixView& right) {
  Matrix result(left.rows(), right.cols());
  active<ThinKernels>().multiply(make_block(result), false, 1, make_block(left), make_block(right));
  return result;
}

void add_thin_product(Eigen::Ref<Matrix> result, double scale, const MatrixView& left,
                      const MatrixView& right) {
  active<ThinKernels>().multiply(make_block(result), true, scale, make_block(left),
                                 make_block(right));
}

void write_thin_product_transposed(Eigen::Ref<Matrix> result, const MatrixView& left,
                                   const MatrixView& right) {
  active<ThinKernels>().multiply_transposed(make_block(result), make_block(left),
                                            make_block(right));
}

void write_quadratic_forms(Eigen::Ref<Matrix> result, const MatrixView& points,
                           const Matrix& forms) {
  active<ThinKernels>().evaluate_quadratic_forms(make_block(result), make_block(points),
                                                 forms.data());
}

}  // namespace kinema::kernels
