#include "kernels/cholesky.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "instruction_set_fixture.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/error.hpp"

namespace kinema::kernels {
namespace {

using CholeskyFactorization = InstructionSetTest;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A well-conditioned Lᵀ. The factor with a positive diagonal is unique, so it is its own oracle.
Matrix make_upper_factor(Index size) {
  Matrix upper = Matrix::Random(size, size) / std::sqrt(static_cast<double>(size));
  upper.diagonal().array() += 3;
  upper.triangularView<Eigen::StrictlyLower>().setZero();
  return upper;
}

// The sizes cover the unblocked kernels, the recursive solves and several factorisation panels.
TEST_P(CholeskyFactorization, RecoversTheFactorFromTheLowerTriangleAndSolves) {
  for (const Index size : {1, 7, 50, 97, 200}) {
    SCOPED_TRACE(size);
    const Matrix upper = make_upper_factor(size);
    const Matrix matrix = transposed_product(upper, upper);
    Matrix lower_triangle = matrix;
    lower_triangle.triangularView<Eigen::StrictlyUpper>().setConstant(not_a_number);
    const Cholesky factor(lower_triangle);
    EXPECT_TRUE(factor.upper().isApprox(upper));
    EXPECT_NEAR(factor.log_determinant(), 2 * std::log(upper.diagonal().prod()), 1e-10);
    for (const Index column_count : {1, 101}) {
      const Matrix expected = Matrix::Random(size, column_count);
      EXPECT_TRUE(factor.whiten(transposed_product(upper, expected)).isApprox(expected));
      EXPECT_TRUE(factor.solve(product(matrix, expected)).isApprox(expected));
    }
    const Matrix inverse = factor.inverse();
    EXPECT_TRUE(product(matrix, inverse).isIdentity(1e-12));
    EXPECT_TRUE(factor.inverse_diagonal().isApprox(inverse.diagonal()));
  }
}

TEST_P(CholeskyFactorization, InPlaceFormsReadOnlyTheUpperTriangleOfTheirBlock) {
  for (const Index size : {1, 13, 110}) {
    SCOPED_TRACE(size);
    const Matrix upper = make_upper_factor(size);
    const Matrix solution = Matrix::Random(size, 5);
    const Matrix whitened = product(upper, solution);
    Matrix padded = Matrix::Ones(size, size + 7);
    auto system = padded.middleCols(1, size + 5);
    system << transposed_product(upper, upper), transposed_product(upper, whitened);
    system.triangularView<Eigen::StrictlyLower>().setConstant(not_a_number);
    const Matrix original = system;

    factorize_in_place(system);
    EXPECT_TRUE(system.rightCols(5).isApprox(whitened));
    system.rightCols(5) = original.rightCols(5);
    forward_substitute(system);
    back_substitute(system);
    EXPECT_TRUE(system.rightCols(5).isApprox(solution));

    system = original;
    factorize_checked(system);
    system.triangularView<Eigen::StrictlyLower>().setZero();
    EXPECT_TRUE(system.leftCols(size).isApprox(upper));
    EXPECT_TRUE(system.rightCols(5).isApprox(whitened));
    EXPECT_TRUE(padded.col(0).isOnes() && padded.col(size + 6).isOnes());
  }
}

TEST_P(CholeskyFactorization, RejectsIndefiniteSingularAndNonFiniteMatrices) {
  for (const Index size : {3, 100}) {
    for (const double entry : {-1.0, 0.0, not_a_number, std::numeric_limits<double>::infinity()}) {
      Matrix matrix = Matrix::Identity(size, size);
      matrix(size - 1, size - 1) = entry;
      EXPECT_FALSE(Cholesky::try_factorize(matrix)) << entry;
      EXPECT_THROW(Cholesky{matrix}, Overflow);
      EXPECT_THROW(factorize_checked(matrix), Overflow);
    }
  }
}

TEST_P(CholeskyFactorization, OrthonormalizesRowsWithoutChangingTheirSpan) {
  const Matrix rows = Matrix::Random(6, 20);
  const Matrix basis = orthonormalize_rows(rows);
  EXPECT_TRUE(product_transposed(basis, basis).isIdentity(1e-10));
  EXPECT_TRUE(product(product_transposed(rows, basis), basis).isApprox(rows, 1e-10));
}

INSTANTIATE_TEST_SUITE_P(, CholeskyFactorization,
                         ::testing::ValuesIn(supported_instruction_sets()));

}  // namespace
}  // namespace kinema::kernels
