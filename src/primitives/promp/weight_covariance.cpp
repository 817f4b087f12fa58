#include "kinema/primitives/weight_covariance.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <vector>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace internal {
namespace {

// For each weight, the reciprocal of the trace of its coordinate's block, ignoring the pins.
Vector compute_weight_precisions(const WeightCovariance& covariance) {
  const Index size = covariance.n_basis();
  Vector precisions(covariance.n_weights());
  for (Index first = 0; first < precisions.size(); first += size) {
    precisions.segment(first, size)
        .setConstant(1 / (covariance.own.middleRows(first, size).squaredNorm() +
                          covariance.shared.middleCols(first, size).squaredNorm() + 1e-200));
  }
  return precisions;
}

// Orthonormal rows that span the image of the shared latents under the pins. A pin maps the root R
// to (I − c lᵀl) R, where its weights are w = c l R, and l R is its row of C plus |l|² w / 2.
Matrix compute_shared_directions(const WeightCovariance& covariance, const Matrix& cross_term,
                                 const Vector& precisions) {
  Matrix directions = Matrix::Zero(covariance.shared.rows(), covariance.n_latents());
  directions.rightCols(directions.rows()).setIdentity();
  Matrix inner_products(directions.rows(), 1);
  for (Index pin = 0; pin < cross_term.rows(); ++pin) {
    const auto latents = covariance.pinned_latents.row(pin);
    const auto weights = covariance.pinned_weights.row(pin);
    const double square = weights.cwiseAbs2().dot(precisions);
    const double inner_product = weights.cwiseProduct(cross_term.row(pin)).dot(precisions);
    kernels::write_thin_product_transposed(inner_products, directions, latents);
    kernels::add_thin_product(directions,
                              -square / (inner_product + latents.squaredNorm() / 2 * square),
                              inner_products, latents);
  }
  return directions.allFinite() ? kernels::orthonormalize_rows(std::move(directions)) : directions;
}

// Compares the products of two covariances with one quasi-random vector.
bool are_approximately_equal(const WeightCovariance& left, const WeightCovariance& right,
                             const Vector& precisions) {
  Matrix probe(left.n_coordinates(), left.n_basis());
  for (Index index = 0; index < probe.size(); ++index) {
    const double square = std::numbers::phi * static_cast<double>(index * index + 1);
    probe(index) = (square - std::floor(square) - 0.5) * std::sqrt(precisions[index]);
  }
  std::vector<Index> coordinates(probe.rows());
  std::ranges::iota(coordinates, 0);
  const auto multiply_probe = [&](const WeightCovariance& covariance) {
    return covariance.compute_deviations(
        Matrix(covariance.compute_loadings(coordinates, probe).colwise().sum()));
  };
  const Matrix difference = multiply_probe(left) - multiply_probe(right);
  return (kernels::flat(difference).array().square() * precisions.array() <= 1e-18).all();
}

// The block-diagonal plus low-rank root of the same covariance, if it has one.
std::optional<WeightCovariance> refactorize_root(const WeightCovariance& covariance) {
  const Index size = covariance.n_basis();
  const CovarianceTerms terms(covariance);
  const Vector precisions = compute_weight_precisions(covariance);
  WeightCovariance result{covariance.own, covariance.compute_deviations(compute_shared_directions(
                                              covariance, terms.cross_term(), precisions))};
  for (Index first = 0; first < covariance.n_weights(); first += size) {
    Matrix block = terms.compute_block(first / size);
    const auto shared = result.shared.middleCols(first, size);
    kernels::add_thin_product(block, -1, Matrix(shared.transpose()), shared);
    block.diagonal().array() += 1e-14 / precisions[first];
    kernels::factorize_in_place(block);  // A failure leaves NaN, which fails the comparison.
    result.own.middleRows(first, size) = block.triangularView<Eigen::Upper>();
  }
  return are_approximately_equal(covariance, result, precisions) ? std::optional(std::move(result))
                                                                 : std::nullopt;
}

}  // namespace

CovarianceTerms::CovarianceTerms(const WeightCovariance& covariance) : covariance_(covariance) {
  const Matrix& latents = covariance.pinned_latents;
  if (latents.rows() == 0) {
    return;
  }
  cross_term_ = WeightCovariance{covariance.own, covariance.shared}.compute_deviations(latents);
  // In panels, so that the upper triangle is not computed.
  constexpr Index panel_size = 16;
  for (Index first = 0; first < latents.rows(); first += panel_size) {
    const Index count = std::min(panel_size, latents.rows() - first);
    Matrix inner_products(count, first + count);
    kernels::write_thin_product_transposed(inner_products, latents.middleRows(first, count),
                                           latents.topRows(first + count));
    inner_products.rightCols(count).triangularView<Eigen::StrictlyUpper>().setZero();
    inner_products.rightCols(count).diagonal() /= 2;
    kernels::add_thin_product(cross_term_.middleRows(first, count), -1, inner_products,
                              covariance.pinned_weights.topRows(first + count));
  }
}

Matrix CovarianceTerms::compute_block(Index coordinate) const {
  const Index size = covariance_.n_basis();
  Matrix half = Matrix::Zero(size, size);
  const auto add_product = [&](double scale, const MatrixView& left, const MatrixView& right) {
    kernels::add_thin_product(half, scale, Matrix(left.transpose()), right);
  };
  const auto own = covariance_.own.middleRows(coordinate * size, size);
  const auto shared = covariance_.shared.middleCols(coordinate * size, size);
  add_product(0.5, own, own);
  add_product(0.5, shared, shared);
  if (cross_term_.rows() > 0) {
    add_product(-1, cross_term_.middleCols(coordinate * size, size),
                covariance_.pinned_weights.middleCols(coordinate * size, size));
  }
  return half + half.transpose();
}

std::vector<Matrix> CovarianceTerms::compute_blocks() const {
  std::vector<Matrix> result(covariance_.n_coordinates());
  for (Index coordinate = 0; coordinate < std::ssize(result); ++coordinate) {
    check_interrupt();
    result[coordinate] = compute_block(coordinate);
  }
  return result;
}

Matrix CovarianceTerms::compute_submatrix(Index first_coordinate, Index count) const {
  const Index size = covariance_.n_basis();
  const Index rank = covariance_.shared.rows();
  const Index pin_count = cross_term_.rows();
  const auto select_columns = [&](const Matrix& rows) {
    return rows.middleCols(first_coordinate * size, count * size);
  };
  Matrix left(count * size, rank + 2 * pin_count);
  Matrix right(left.cols(), left.rows());
  left.leftCols(rank) = select_columns(covariance_.shared).transpose();
  right.topRows(rank) = select_columns(covariance_.shared);
  if (pin_count > 0) {
    left.rightCols(2 * pin_count) << -select_columns(cross_term_).transpose(),
        -select_columns(covariance_.pinned_weights).transpose();
    right.bottomRows(2 * pin_count) << select_columns(covariance_.pinned_weights),
        select_columns(cross_term_);
  }
  Matrix result(left.rows(), left.rows());
  for (Index first = 0; first < result.rows(); first += size) {
    const Matrix off_diagonal =
        kernels::thin_product(left.middleRows(first, size), right.leftCols(first));
    result.block(first, 0, size, first) = off_diagonal;
    result.block(0, first, first, size) = off_diagonal.transpose();
    result.block(first, first, size, size) = compute_block(first_coordinate + first / size);
  }
  return result;
}

WeightCovariance eliminate_pins(const WeightCovariance& covariance) {
  if (covariance.n_pins() == 0) {
    return covariance;
  }
  auto root = covariance.own.isZero(0) ? std::nullopt : refactorize_root(covariance);
  return root ? std::move(*root) : covariance.to_dense_root();
}

}  // namespace internal

using kernels::add_thin_product;
using kernels::write_thin_product_transposed;

void WeightCovariance::validate(Index coordinate_count, Index basis_size) const {
  const auto validate_matrix = [](const char* name, const Matrix& matrix, Index rows,
                                  Index columns) {
    require(matrix.rows() == rows && (rows == 0 || matrix.cols() == columns),
            "weight_covariance.{} has shape {} x {}, expected {} x {}", name, matrix.rows(),
            matrix.cols(), rows, columns);
    // The sum is faster to check, and is finite unless an entry is not or the sum overflows.
    require(std::isfinite(matrix.sum()) || matrix.allFinite(), "weight_covariance.{} is not finite",
            name);
  };
  validate_matrix("own", own, coordinate_count * basis_size, basis_size);
  require(shared.rows() > 0, "weight_covariance.shared must have >= 1 row, got 0");
  validate_matrix("shared", shared, shared.rows(), n_weights());
  validate_matrix("pinned_latents", pinned_latents, n_pins(), n_latents());
  validate_matrix("pinned_weights", pinned_weights, n_pins(), n_weights());
}

Matrix WeightCovariance::compute_deviations(const MatrixView& latents) const {
  Matrix result = kernels::thin_product(latents.rightCols(shared.rows()), shared);
  for (Index first = 0; first < n_weights(); first += n_basis()) {
    add_thin_product(result.middleCols(first, n_basis()), 1, latents.middleCols(first, n_basis()),
                     own.middleRows(first, n_basis()));
  }
  if (n_pins() > 0) {
    Matrix projections(latents.rows(), n_pins());
    write_thin_product_transposed(projections, latents, pinned_latents);
    add_thin_product(result, -1, projections, pinned_weights);
  }
  return result;
}

Matrix WeightCovariance::compute_loadings(Index coordinate, const MatrixView& features) const {
  return compute_loadings(std::vector(features.rows(), coordinate), features);
}

Matrix WeightCovariance::compute_loadings(std::span<const Index> coordinates,
                                          const MatrixView& features) const {
  Matrix result = Matrix::Zero(features.rows(), n_latents());
  Matrix projections(features.rows(), n_pins());
  for (Index row = 0, count = 0; row < features.rows(); row += count) {
    count = 1;
    while (row + count < features.rows() && coordinates[row + count] == coordinates[row]) {
      ++count;
    }
    const Index first = coordinates[row] * n_basis();
    const auto run = features.middleRows(row, count);
    write_thin_product_transposed(result.block(row, first, count, n_basis()), run,
                                  own.middleRows(first, n_basis()));
    write_thin_product_transposed(result.block(row, n_weights(), count, shared.rows()), run,
                                  shared.middleCols(first, n_basis()));
    if (projections.size() > 0) {
      write_thin_product_transposed(projections.middleRows(row, count), run,
                                    pinned_weights.middleCols(first, n_basis()));
    }
  }
  if (projections.size() > 0) {
    add_thin_product(result, -1, projections, pinned_latents);
  }
  return result;
}

void WeightCovariance::append_pins(const MatrixView& latents, const MatrixView& weights) {
  internal::append_rows(pinned_latents, latents);
  internal::append_rows(pinned_weights, weights);
  // Beyond this, applying the pins costs more than applying a dense root.
  if (n_pins() > n_latents()) {
    *this = to_dense_root();
  }
}

WeightCovariance WeightCovariance::to_dense_root() const {
  const Matrix root = compute_deviations(Matrix::Identity(n_latents(), n_latents()));
  // Zero rows are dropped, so that a repeated conversion adds none.
  Matrix nonzero_rows = Matrix::Zero(root.rows(), root.cols());
  Index count = 0;
  for (const auto& row : root.rowwise()) {
    if ((row.array() != 0).any()) {
      nonzero_rows.row(count++) = row;
    }
  }
  return {Matrix::Zero(n_weights(), n_basis()), nonzero_rows.topRows(std::max<Index>(count, 1))};
}

Matrix WeightCovariance::dense() const {
  return internal::CovarianceTerms(*this).compute_submatrix(0, n_coordinates());
}

}  // namespace kinema
