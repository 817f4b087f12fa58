#include "planning/combining/gaussian_product.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"

// The product is the distribution of either variable, given that both are equal. Given the latents,
// the coordinates are independent and each is a precision-weighted mean. The difference of the two
// variables is then a noisy observation of the latents.

namespace kinema::internal {
namespace {

// Andrews' (1968) square-root Kalman update of `means` + `root` ξ, given the observations
// `loadings` ξ = `targets` with unit noise variance.
void observe_latents(const MatrixView& loadings, const MatrixView& targets, Matrix& root,
                     Matrix& means) {
  const Index count = loadings.rows();
  Matrix system(count, count + loadings.cols() + targets.cols());
  kernels::write_thin_product_transposed(system.leftCols(count), loadings, loadings);
  system.diagonal().array() += 1;
  system.middleCols(count, loadings.cols()) = loadings;
  system.rightCols(targets.cols()) = targets;
  kernels::factorize_in_place(system);
  Matrix gains(root.rows(), count);
  kernels::write_thin_product_transposed(gains, root, system.middleCols(count, loadings.cols()));
  kernels::add_thin_product(means, 1, gains, system.rightCols(targets.cols()));

  system.diagonal().array() += 1;
  system.middleCols(count, loadings.cols()) = loadings;
  kernels::forward_substitute(system.leftCols(count + loadings.cols()));
  kernels::add_thin_product(root, -1, gains, system.middleCols(count, loadings.cols()));
}

}  // namespace

FactorGaussian multiply_gaussians(const FactorGaussian& first, const FactorGaussian& second) {
  const Index dimension = first.diagonal.size();
  const Index first_rank = first.loadings.cols();
  const Index second_rank = second.loadings.cols();
  const Index rank = first_rank + second_rank;
  FactorGaussian result{Matrix(dimension, first.means.cols()), Vector(dimension),
                        Matrix(dimension, rank)};
  Matrix observations(dimension, rank);
  Matrix targets = second.means - first.means;
  for (Index row = 0; row < dimension; ++row) {
    const double variance_sum = first.diagonal[row] + second.diagonal[row];
    const double first_weight = second.diagonal[row] / variance_sum;
    const double second_weight = first.diagonal[row] / variance_sum;
    const double scale = 1 / std::sqrt(variance_sum);
    result.diagonal[row] = first_weight * first.diagonal[row];
    result.means.row(row) = first.means.row(row) + second_weight * targets.row(row);
    result.loadings.row(row).head(first_rank) = first_weight * first.loadings.row(row);
    result.loadings.row(row).tail(second_rank) = second_weight * second.loadings.row(row);
    observations.row(row).head(first_rank) = scale * first.loadings.row(row);
    observations.row(row).tail(second_rank) = -scale * second.loadings.row(row);
    targets.row(row) *= scale;
  }
  if (dimension <= rank) {
    observe_latents(observations, targets, result.loadings, result.means);
    return result;
  }

  // With more coordinates than latents, it is cheaper to update the latents in blocks of rows.
  constexpr Index block_size = 16;
  Matrix root = Matrix::Identity(rank, rank);
  Matrix means = Matrix::Zero(rank, targets.cols());
  for (Index row = 0; row < dimension; row += block_size) {
    const auto block = observations.middleRows(row, std::min(block_size, dimension - row));
    auto innovations = targets.middleRows(row, block.rows());
    kernels::add_thin_product(innovations, -1, block, means);
    observe_latents(kernels::thin_product(block, root), innovations, root, means);
  }
  kernels::add_thin_product(result.means, 1, result.loadings, means);
  result.loadings = kernels::thin_product(result.loadings, root);
  return result;
}

}  // namespace kinema::internal
