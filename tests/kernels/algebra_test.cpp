#include "kernels/algebra.hpp"

#include <gtest/gtest.h>

#include "instruction_set_fixture.hpp"
#include "kernels/thin.hpp"

namespace kinema::kernels {
namespace {

using Algebra = InstructionSetTest;

TEST_P(Algebra, ProductsOfBlocksMatchTheDefinition) {
  const Matrix wide = Matrix::Random(37, 60);
  const Matrix left = wide.middleCols(3, 45);
  const Matrix right = Matrix::Random(45, 29);
  const Matrix expected = left.lazyProduct(right);
  EXPECT_TRUE(product(wide.middleCols(3, 45), right).isApprox(expected));
  EXPECT_TRUE(transposed_product(left.transpose(), right).isApprox(expected));
  EXPECT_TRUE(product_transposed(left, right.transpose()).isApprox(expected));
  Matrix sum = expected;
  add_transposed_product(sum, 2, left.transpose(), right);
  EXPECT_TRUE(sum.isApprox(3 * expected));
}

TEST_P(Algebra, ThinProductsMatchTheDefinitionAtEverySize) {
  for (Index size = 1; size < 50; ++size) {
    const Matrix left = Matrix::Random(1 + size % 11, 1 + size % 19);
    const Matrix right = Matrix::Random(left.cols(), size);
    const Matrix expected = left.lazyProduct(right);
    EXPECT_TRUE(thin_product(left, right).isApprox(expected));
    Matrix wide = Matrix::Ones(left.rows(), size + 2);
    write_thin_product_transposed(wide.middleCols(1, size), left, right.transpose());
    add_thin_product(wide.middleCols(1, size), 2, left, right);
    EXPECT_TRUE(wide.middleCols(1, size).isApprox(3 * expected));
    EXPECT_TRUE(wide.col(0).isOnes() && wide.col(size + 1).isOnes());
  }
}

TEST_P(Algebra, QuadraticFormsMatchTheDefinitionOnBandedPoints) {
  Matrix points = Matrix::Zero(21, 12);
  for (Index row = 0; row < points.rows(); ++row) {
    points.row(row).segment(row / 3, 4).setRandom();
  }
  Matrix forms = Matrix::Zero(144, quadratic_form_batch_size);
  Matrix expected(21, 5);
  for (Index form = 0; form < expected.cols(); ++form) {
    const Matrix root = Matrix::Random(12, 12);
    forms.col(form) = flat(product_transposed(root, root));
    expected.col(form) = product(points, root).rowwise().squaredNorm();
  }
  Matrix result(21, 5);
  write_quadratic_forms(result, points, forms);
  EXPECT_TRUE(result.isApprox(expected));
}

INSTANTIATE_TEST_SUITE_P(, Algebra, ::testing::ValuesIn(supported_instruction_sets()));

}  // namespace
}  // namespace kinema::kernels
