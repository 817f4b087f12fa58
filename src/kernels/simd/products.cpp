#include <Eigen/Core>
#include <type_traits>

#include "kernels/dense.hpp"
#include "kernels/dispatch.hpp"

namespace kinema::kernels {
namespace {

template <typename Number>
auto map(Block<Number> block) {
  using RowMajor =
      Eigen::Matrix<std::remove_const_t<Number>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return RowMajor::Map(block.data, block.rows, block.columns, Eigen::OuterStride<>(block.stride));
}

template <typename Real>
void add_product(Block<Real> result, Real scale, Block<const Real> left, Block<const Real> right,
                 Transposed transposed) {
  switch (transposed) {
    case Transposed::neither:
      map(result).noalias() += scale * map(left) * map(right);
      break;
    case Transposed::left:
      map(result).noalias() += scale * map(left).transpose() * map(right);
      break;
    case Transposed::right:
      map(result).noalias() += scale * map(left) * map(right).transpose();
      break;
  }
}

template <typename Real>
constexpr ProductKernels<Real> product_kernels{add_product<Real>};

}  // namespace

template <>
const ProductKernels<float>& kernel_table<ProductKernels<float>, compiled_for>() {
  return product_kernels<float>;
}

template <>
const ProductKernels<double>& kernel_table<ProductKernels<double>, compiled_for>() {
  return product_kernels<double>;
}

}  // namespace kinema::kernels
