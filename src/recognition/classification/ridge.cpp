#include "recognition/classification/ridge.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/require.hpp"
#include "recognition/classification/feature_weighting.hpp"
#include "recognition/gram.hpp"

namespace kinema::recognition {
namespace {

// In units of the mean squared norm of a standardised feature vector.
constexpr std::array ridge_penalties{1e-3, 1e-2, 3e-2, 0.1, 0.5, 5.0};

// Scales the features to zero mean and equal variance, and then weights their groups. A row has a
// norm of about 1.
class Standardiser {
 public:
  Standardiser(const Encoder& encoder, const Matrix& features, const Matrix& targets,
               const Vector& weights)
      : mean_(Matrix::Zero(1, features.cols())), gains_(mean_) {
    const auto count = static_cast<double>(features.rows());
    for (const auto& row : features.rowwise()) {
      mean_ += row / count;
    }
    for (const auto& row : features.rowwise()) {
      gains_ += (row - mean_).cwiseAbs2() / count;
    }
    // The floor prevents amplifying the rounding error of a constant feature.
    constexpr double min_deviation = 1e-3;
    gains_ =
        ((gains_.array().sqrt() + min_deviation) * std::sqrt(static_cast<double>(features.cols())))
            .inverse();
    weight_feature_groups(encoder, features, targets, weights, mean_, gains_);
  }

  void apply(Matrix& features) const {
    for (auto row : features.rowwise()) {
      row = (row - mean_).cwiseProduct(gains_);
    }
  }

  /// Folds the standardisation into a head that was fitted on standardised features.
  [[nodiscard]] LinearHead fold_into_head(Matrix weights, const Vector& biases) const {
    weights *= gains_.row(0).asDiagonal();
    const Vector shift = kernels::product_transposed(weights, mean_);
    return {std::move(weights), biases - shift};
  }

 private:
  Matrix mean_;
  Matrix gains_;
};

Matrix compute_weighted_mean(const Matrix& rows, const Vector& weights) {
  return kernels::product(kernels::as_row(weights), rows) / weights.sum();
}

// The sum over outputs of 1 − R², so that the selected penalty is invariant to their units.
double compute_relative_error(const Matrix& residuals, const Matrix& targets,
                              const Vector& weights) {
  const Matrix centred = targets.rowwise() - compute_weighted_mean(targets, weights).row(0);
  const Matrix variances = compute_weighted_mean(centred.cwiseAbs2(), weights);
  return compute_weighted_mean(residuals.cwiseAbs2(), weights)
      .cwiseQuotient(variances.cwiseMax(std::numeric_limits<double>::min()))
      .sum();
}

// With H = (XXᵀ + λW⁻¹)⁻¹ and a = H·y, leaving series i out gives the residual aᵢ/Hᵢᵢ.
RidgeFit fit_dual(const Encoder& encoder, Matrix features, const Matrix& targets,
                  const Vector& weights, const ProgressCallback& on_progress) {
  on_progress({1, 3});
  const Index count = features.rows();
  const Standardiser standardiser(encoder, features, targets, weights);
  standardiser.apply(features);
  // A large constant in the kernel is equivalent to an almost unpenalised bias.
  constexpr double bias_variance = 1e3;
  // Window features have no more than single precision, and are by far the most numerous.
  Matrix gram = std::holds_alternative<WindowFeatures>(encoder.features())
                    ? compute_float_row_gram(features)
                    : compute_row_gram(features);
  gram.array() += bias_variance;
  on_progress({2, 3});

  const Matrix mean = compute_weighted_mean(targets, weights);
  std::array<Matrix, ridge_penalties.size()> duals;
  std::array<Matrix, ridge_penalties.size()> residuals;
  Vector errors(duals.size());
  parallel_for(errors.size(), 1e-10 * std::pow(count, 3), [&](Index index) {
    Matrix regularised = gram;
    regularised.diagonal() += ridge_penalties[index] * weights.cwiseInverse();
    const kernels::Cholesky factor(std::move(regularised));
    duals[index] = factor.solve(targets.rowwise() - mean.row(0));
    residuals[index] = factor.inverse_diagonal().cwiseInverse().asDiagonal() * duals[index];
    errors[index] = compute_relative_error(residuals[index], targets, weights);
  });
  // With one or two series per class, leave-one-out is uninformative and favours heavy penalties.
  Index best = 0;
  errors.head(count < 3 * targets.cols() + 3 ? 4 : errors.size()).minCoeff(&best);
  on_progress({3, 3});

  return {
      standardiser.fold_into_head(kernels::transposed_product(duals[best], features),
                                  (mean + bias_variance * duals[best].colwise().sum()).transpose()),
      std::ranges::to<std::vector>(std::views::iota(Index{0}, count)), targets - residuals[best]};
}

// The normal equations of the rows added so far.
struct NormalEquations {
  Matrix gram;     // (feature, feature)
  Matrix moments;  // (feature, output)
  Matrix feature_sum = Matrix::Zero(1, gram.rows());
  Matrix target_sum = Matrix::Zero(1, moments.cols());
  double weight_sum = 0;

  void add_rows(Matrix features, Matrix targets, const Vector& weights) {
    const Vector roots = weights.cwiseSqrt();
    features.array().colwise() *= roots.array();
    targets.array().colwise() *= roots.array();
    add_column_gram(gram, features);
    kernels::add_transposed_product(moments, 1, features, targets);
    feature_sum += kernels::product(kernels::as_row(roots), features);
    target_sum += kernels::product(kernels::as_row(roots), targets);
    weight_sum += weights.sum();
  }
};

// Centres the equations, so that the biases are not penalised.
LinearHead solve_ridge(NormalEquations equations, double penalty) {
  auto& [gram, moments, feature_sum, target_sum, weight_sum] = equations;
  kernels::add_transposed_product(gram, -1 / weight_sum, feature_sum, feature_sum);
  kernels::add_transposed_product(moments, -1 / weight_sum, feature_sum, target_sum);
  gram.diagonal().array() += penalty;
  const Matrix weights = kernels::Cholesky(std::move(gram)).solve(std::move(moments));
  return {weights.transpose(),
          (target_sum - kernels::product(feature_sum, weights)).transpose() / weight_sum};
}

RidgeFit fit_streamed(const Encoder& encoder, std::span<const Trajectory> series,
                      const Matrix& targets, const Vector& weights,
                      const ProgressCallback& on_progress) {
  constexpr Index block_size = 1024;
  constexpr Index max_features = 12'000;
  require(encoder.feature_count() <= max_features,
          "above {} series the feature count must be at most {}, got {}", max_dual_series,
          max_features, encoder.feature_count());
  const Index total = std::ssize(series);
  // The held-out set is random, since series are often sorted or interleaved by class.
  auto held_out = std::ranges::to<std::vector>(std::views::iota(Index{0}, total));
  Random(0).shuffle(std::span(held_out));
  held_out.resize(block_size);
  std::vector<Trajectory> held_out_series;
  std::vector<bool> is_held_out(total);
  for (const Index index : held_out) {
    held_out_series.push_back(series[index]);
    is_held_out[index] = true;
  }
  Matrix held_out_features = encoder.encode(held_out_series);
  const Matrix held_out_targets = targets(held_out, Eigen::indexing::all);
  const Vector held_out_weights = weights(held_out);
  const Standardiser standardiser(encoder, held_out_features, held_out_targets, held_out_weights);
  standardiser.apply(held_out_features);

  const Index width = encoder.feature_count();
  NormalEquations equations{Matrix::Zero(width, width), Matrix::Zero(width, targets.cols())};
  const Index step_count = (total + block_size - 1) / block_size + std::ssize(ridge_penalties);
  Index step = 0;
  for (Index first = 0; first < total; first += block_size) {
    const Index count = std::min(block_size, total - first);
    Matrix features = encoder.encode(series.subspan(first, count), first);
    standardiser.apply(features);
    auto rows = std::ranges::to<std::vector>(std::views::iota(Index{0}, count));
    std::erase_if(rows, [&](Index row) { return is_held_out[first + row]; });
    equations.add_rows(features(rows, Eigen::indexing::all),
                       targets.middleRows(first, count)(rows, Eigen::indexing::all),
                       weights.segment(first, count)(rows));
    on_progress({++step, step_count});
  }

  std::array<Matrix, ridge_penalties.size()> scores;
  Vector errors(scores.size());
  for (Index index = 0; index < errors.size(); ++index) {
    scores[index] =
        solve_ridge(equations, ridge_penalties[index]).compute_scores(held_out_features);
    errors[index] = compute_relative_error(scores[index] - held_out_targets, held_out_targets,
                                           held_out_weights);
    on_progress({++step, step_count});
  }
  const Index best = std::ranges::min_element(errors) - errors.begin();
  equations.add_rows(std::move(held_out_features), held_out_targets, held_out_weights);
  LinearHead head = solve_ridge(std::move(equations), ridge_penalties[best]);
  return {standardiser.fold_into_head(std::move(head.weights), head.biases), std::move(held_out),
          std::move(scores[best])};
}

}  // namespace

RidgeFit fit_ridge(const Encoder& encoder, std::span<const Trajectory> series,
                   const Matrix& targets, const Vector& weights,
                   const ProgressCallback& on_progress) {
  if (std::ssize(series) > max_dual_series) {
    return fit_streamed(encoder, series, targets, weights, on_progress);
  }
  constexpr Index max_stored_features = 500'000'000;
  require(std::ssize(series) * encoder.feature_count() <= max_stored_features,
          "{} series with {} features each exceed the limit of {} values", series.size(),
          encoder.feature_count(), max_stored_features);
  return fit_dual(encoder, encoder.encode(series), targets, weights, on_progress);
}

}  // namespace kinema::recognition
