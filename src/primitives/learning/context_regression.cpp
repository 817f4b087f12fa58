#include "primitives/learning/context_regression.hpp"

#include <cmath>
#include <limits>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {

using kernels::Cholesky;
using kernels::product;
using kernels::transposed_product;

ContextRegression::ContextRegression(const Matrix& context, Index count) {
  require(context.rows() == count,
          "context must have one row for each of the {} demonstrations, got {} rows", count,
          context.rows());
  require(count >= 3, "learning from a context needs at least 3 demonstrations, got {}", count);
  for (Index row = 0; row < count; ++row) {
    require(context.row(row).allFinite(), "the context of demonstration {} is not finite", row);
  }
  scale_.mean = context.colwise().mean();
  standardized_ = context.rowwise() - scale_.mean.transpose();
  const auto degrees_of_freedom = static_cast<double>(count - 1);
  Vector deviations = standardized_.colwise().norm() / std::sqrt(degrees_of_freedom);
  for (Index value = 0; value < deviations.size(); ++value) {
    require(deviations[value] > 1e-14 * std::abs(scale_.mean[value]),
            "context value {} is {} in every demonstration, so its effect cannot be learned", value,
            context(0, value));
  }
  standardized_ *= deviations.cwiseInverse().asDiagonal();

  // The jitter allows collinear values, and more values than demonstrations.
  const Matrix identity = Matrix::Identity(deviations.size(), deviations.size());
  const Cholesky correlation(transposed_product(standardized_, standardized_) / degrees_of_freedom +
                             1e-8 * identity);
  correlation_root_ = correlation.upper();
  scale_.whitening = correlation.whiten(deviations.cwiseInverse().asDiagonal());
  set_ridge(1);
}

void ContextRegression::set_ridge(double ridge) {
  Matrix gram = transposed_product(standardized_, standardized_);
  gram.diagonal().array() += ridge;
  solver_ = Cholesky(std::move(gram)).solve(standardized_.transpose());
  const Vector leverages = standardized_.cwiseProduct(solver_.transpose()).rowwise().sum();
  const double centering_factor = 1 - 1 / static_cast<double>(leverages.size());
  leave_one_out_factors_ = centering_factor / (centering_factor - leverages.array());
}

void ContextRegression::select_ridge(const Matrix& values) {
  double best_ridge = 1;
  double min_error = std::numeric_limits<double>::infinity();
  for (const double ridge : {1e-4, 1e-3, 1e-2, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0}) {
    set_ridge(ridge);
    const double error =
        (remove_effects(values).rowwise() - values.colwise().mean().eval()).squaredNorm();
    if (error < min_error) {
      min_error = error;
      best_ridge = ridge;
    }
  }
  set_ridge(best_ridge);
}

Matrix ContextRegression::compute_effects(const Matrix& weights) const {
  return product(correlation_root_, product(solver_, weights));
}

Matrix ContextRegression::predict_shifts(const Matrix& weights) const {
  return product(standardized_, product(solver_, weights));
}

Matrix ContextRegression::remove_effects(const Matrix& weights) const {
  const Matrix mean = weights.colwise().mean();
  const Matrix residuals = (weights - predict_shifts(weights)).rowwise() - mean.row(0);
  return (leave_one_out_factors_.asDiagonal() * residuals).rowwise() + mean.row(0);
}

}  // namespace kinema::internal
