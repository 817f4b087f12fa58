#include "kernels/cholesky.hpp"

#include <algorithm>
#include <utility>

#include "kernels/algebra.hpp"
#include "kernels/dense.hpp"
#include "kernels/dispatch.hpp"
#include "kinema/core/require.hpp"

namespace kinema::kernels {
namespace {

// Beyond these row counts, moving the arithmetic into matrix products repays their packing.
constexpr Index factorization_panel_rows = 96;
constexpr Index max_unblocked_solve_rows = 48;

// right ← L⁻¹ right, for `upper` = Lᵀ.
void solve_forward(Block<const double> upper, Block<double> right) {
  if (upper.rows <= max_unblocked_solve_rows) {
    active<DenseKernels>().substitute_forward(upper, right);
    return;
  }
  const Index head = upper.rows / 2;
  const Index tail = upper.rows - head;
  const auto top = right.slice(0, 0, head, right.columns);
  const auto bottom = right.slice(head, 0, tail, right.columns);
  solve_forward(upper.slice(0, 0, head, head), top);
  active<ProductKernels<double>>().add_product(bottom, -1, upper.slice(0, head, head, tail),
                                               top.as_const(), Transposed::left);
  solve_forward(upper.slice(head, head, tail, tail), bottom);
}

// right ← L⁻ᵀ right
void solve_backward(Block<const double> upper, Block<double> right) {
  if (upper.rows <= max_unblocked_solve_rows) {
    active<DenseKernels>().substitute_back(upper, right);
    return;
  }
  const Index head = upper.rows / 2;
  const Index tail = upper.rows - head;
  const auto top = right.slice(0, 0, head, right.columns);
  const auto bottom = right.slice(head, 0, tail, right.columns);
  solve_backward(upper.slice(head, head, tail, tail), bottom);
  active<ProductKernels<double>>().add_product(top, -1, upper.slice(0, head, head, tail),
                                               bottom.as_const(), Transposed::neither);
  solve_backward(upper.slice(0, 0, head, head), top);
}

// Left-looking, by panels of rows. It overwrites the entries below the diagonal within each panel.
// Returns whether S is positive definite.
bool factorize_blocked(Eigen::Ref<Matrix> matrix) {
  const auto system = make_block(matrix);
  if (system.rows <= factorization_panel_rows) {
    active<DenseKernels>().factorize(system);
  } else {
    for (Index first = 0; first < system.rows; first += factorization_panel_rows) {
      const Index rows = std::min(factorization_panel_rows, system.rows - first);
      const auto panel = system.slice(first, first, rows, system.columns - first);
      const auto above = system.slice(0, first, first, panel.columns).as_const();
      const auto square = panel.slice(0, 0, rows, rows);
      active<ProductKernels<double>>().add_product(panel, -1, above.slice(0, 0, first, rows), above,
                                                   Transposed::left);
      active<DenseKernels>().factorize(square);
      solve_forward(square.as_const(), panel.slice(0, rows, rows, panel.columns - rows));
    }
  }
  return matrix.diagonal().allFinite() && (matrix.diagonal().array() > 0).all();
}

[[noreturn]] void fail_not_positive_definite(Index size) {
  fail<Overflow>(
      "a {0} x {0} covariance is not positive definite in float64: its eigenvalues span too many "
      "orders of magnitude",
      size);
}

// Copies the lower triangle into the upper one, by tiles that stay in the cache.
void mirror_lower_triangle(Matrix& matrix) {
  constexpr Index tile_rows = 16;
  for (Index first = 0; first < matrix.rows(); first += tile_rows) {
    for (Index column = first + 1; column < matrix.cols(); ++column) {
      for (Index row = first; row < std::min(first + tile_rows, column); ++row) {
        matrix(row, column) = matrix(column, row);
      }
    }
  }
}

}  // namespace

void factorize_in_place(Eigen::Ref<Matrix> system) noexcept {
  active<DenseKernels>().factorize(make_block(system));
}

void forward_substitute(Eigen::Ref<Matrix> system) noexcept {
  auto right = system.rightCols(system.cols() - system.rows());
  active<DenseKernels>().substitute_forward(make_block(system).as_const(), make_block(right));
}

void back_substitute(Eigen::Ref<Matrix> system) noexcept {
  auto right = system.rightCols(system.cols() - system.rows());
  active<DenseKernels>().substitute_back(make_block(system).as_const(), make_block(right));
}

void factorize_checked(Eigen::Ref<Matrix> system) {
  if (!factorize_blocked(system)) {
    fail_not_positive_definite(system.rows());
  }
}

Cholesky::Cholesky(Matrix matrix) {
  const Index size = matrix.rows();
  auto factor = try_factorize(std::move(matrix));
  if (!factor) {
    fail_not_positive_definite(size);
  }
  *this = std::move(*factor);
}

std::optional<Cholesky> Cholesky::try_factorize(Matrix matrix) {
  mirror_lower_triangle(matrix);
  if (!factorize_blocked(matrix)) {
    return std::nullopt;
  }
  for (Index row = 1; row < matrix.rows(); ++row) {
    matrix.row(row).head(row).setZero();
  }
  Cholesky factor;
  factor.upper_ = std::move(matrix);
  return factor;
}

Matrix Cholesky::whiten(Matrix right) const {
  solve_forward(make_block(upper_), make_block(right));
  return right;
}

Matrix Cholesky::solve(Matrix right) const {
  solve_forward(make_block(upper_), make_block(right));
  solve_backward(make_block(upper_), make_block(right));
  return right;
}

Matrix Cholesky::inverse() const {
  const Matrix root = whiten(Matrix::Identity(upper_.rows(), upper_.rows()));
  return transposed_product(root, root);
}

// Column i of L⁻¹ is zero above row i, so each panel of columns needs only the trailing part of L.
Vector Cholesky::inverse_diagonal() const {
  constexpr Index panel_columns = 128;
  const Index size = upper_.rows();
  Vector diagonal(size);
  for (Index first = 0; first < size; first += panel_columns) {
    const Index rows = size - first;
    Matrix columns = Matrix::Identity(rows, std::min(panel_columns, rows));
    solve_forward(make_block(upper_).slice(first, first, rows, rows), make_block(columns));
    diagonal.segment(first, columns.cols()) = columns.colwise().squaredNorm();
  }
  return diagonal;
}

double Cholesky::log_determinant() const {
  return 2 * upper_.diagonal().array().log().sum();
}

Cholesky compute_regularized_cholesky(Matrix gram, double relative_ridge) {
  gram.diagonal().array() += relative_ridge * gram.diagonal().maxCoeff() + 1e-200;
  return Cholesky(std::move(gram));
}

Matrix orthonormalize_rows(Matrix rows) {
  for (int pass = 0; pass < 2; ++pass) {
    Matrix gram(rows.rows(), rows.rows());
    write_thin_product_transposed(gram, rows, rows);
    rows = compute_regularized_cholesky(std::move(gram), 1e-12).whiten(std::move(rows));
  }
  return rows;
}

}  // namespace kinema::kernels
