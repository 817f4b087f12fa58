#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/random.hpp"
#include "primitives/learning/context_regression.hpp"
#include "primitives/learning/learner.hpp"
#include "primitives/learning/posterior.hpp"

namespace kinema::internal {
namespace {

using kernels::Cholesky;
using kernels::flat;
using kernels::product;
using kernels::product_transposed;
using kernels::transposed_product;

Matrix draw_normal_matrix(Index rows, Index columns, Random& random) {
  Matrix matrix(rows, columns);
  random.fill_normal({matrix.data(), matrix.data() + matrix.size()});
  return matrix;
}

// The marginal distribution of a demonstration's observed values, y ~ N(Ψμ, ΨΣwΨᵀ + Σy), with one
// row of Ψ for each value. `noise` has a variance for each position and velocity column.
struct DenseObservationModel {
  DenseObservationModel(const Trajectory& demonstration, const Basis& basis, const Matrix& mean,
                        const Matrix& weight_covariance, const Vector& noise) {
    const Index count = (!demonstration.values.array().isNaN()).count();
    design = Matrix::Zero(count, mean.size());
    residual.resize(count, 1);
    covariance = Matrix::Zero(count, count);
    Index row = 0;
    for (Index column = 0; column < demonstration.dimension(); ++column) {
      const Index dimension = column % mean.rows();
      const Matrix rows =
          features(basis, Phase(demonstration.duration()), demonstration.times,
                   column < mean.rows() ? Derivative::position : Derivative::velocity);
      for (Index sample = 0; sample < demonstration.length(); ++sample) {
        if (const double value = demonstration.values(sample, column); !std::isnan(value)) {
          design.row(row).segment(dimension * basis.size(), basis.size()) = rows.row(sample);
          residual(row, 0) = value - rows.row(sample).dot(mean.row(dimension));
          covariance(row, row) = noise[column];
          ++row;
        }
      }
    }
    covariance += product_transposed(product(design, weight_covariance), design);
  }

  [[nodiscard]] double compute_log_density() const {
    const Cholesky factor(covariance);
    return -(factor.whiten(residual).squaredNorm() + factor.log_determinant() +
             static_cast<double>(residual.size()) * std::log(2 * std::numbers::pi)) /
           2;
  }

  Matrix design;
  Matrix residual;
  Matrix covariance;
};

// Two dimensions with a full-rank weight covariance, and noise of a known variance.
struct SyntheticDemonstrations {
  static constexpr double noise_deviation = 0.02;

  SyntheticDemonstrations(Index count, Index length) {
    Random random(3);
    mean = draw_normal_matrix(2, basis.size(), random);
    root = 0.1 * draw_normal_matrix(16, mean.size(), random);
    const Matrix design = basis.evaluate(Vector::LinSpaced(length, 0, 1));
    for (Index index = 0; index < count; ++index) {
      Matrix deviation = product(draw_normal_matrix(1, root.rows(), random), root);
      deviation.resizeLike(mean);
      demonstrations.push_back(
          Trajectory::evenly_spaced(product_transposed(design, mean + deviation) +
                                    noise_deviation * draw_normal_matrix(length, 2, random)));
    }
  }

  [[nodiscard]] LearningResult fit_maximum_likelihood(int iteration_count) const {
    FitOptions options;
    options.n_basis = basis.size();
    options.maximum_likelihood = true;
    options.max_iterations = iteration_count;
    options.tolerance = 0;
    return learn_weight_distribution({{demonstrations}, options, basis, Phase()});
  }

  Basis basis{4};
  Matrix mean;
  Matrix root;
  std::vector<Trajectory> demonstrations;
};

TEST(SufficientStatistics, MatchTheDesignMatrixWithMissingValuesAndVelocities) {
  Random random(1);
  const Basis basis(7);
  // The length spans two chunks of features.
  Trajectory demonstration = Trajectory::evenly_spaced(draw_normal_matrix(300, 4, random), 2.5);
  const Vector times = demonstration.times;
  demonstration.times.array() += 10;
  demonstration.values.block(250, 1, 20, 1).setConstant(NAN);
  const Normalization normalization{Eigen::Vector2d(0.5, -2), Eigen::Vector2d(3, 0.25)};
  const auto statistics = compute_sufficient_statistics({&demonstration, 1}, basis,
                                                        Phase::exponential(), normalization)[0];
  ASSERT_EQ(statistics.size(), 4);

  const Matrix weights = draw_normal_matrix(basis.size(), 1, random);
  for (Index column = 0; column < 4; ++column) {
    SCOPED_TRACE(column);
    Matrix design = features(basis, Phase::exponential().with_duration(2.5), times,
                             column < 2 ? Derivative::position : Derivative::velocity);
    Matrix values = (demonstration.values.col(column).array() -
                     (column < 2 ? normalization.offsets[column] : 0)) /
                    normalization.scales[column % 2];
    if (column == 1) {
      design.middleRows(250, 20).setZero();
      values.middleRows(250, 20).setZero();
    }
    EXPECT_EQ(statistics[column].count, column == 1 ? 280 : 300);
    EXPECT_TRUE(statistics[column].gram->isApprox(transposed_product(design, design)));
    EXPECT_TRUE(statistics[column].projection.isApprox(transposed_product(design, values)));
    EXPECT_NEAR(statistics[column].compute_squared_residual(flat(weights)),
                (values - product(design, weights)).squaredNorm(), 1e-8);
  }
}

TEST(WeightPosterior, MatchesDenseGaussianConditioningUnderASingularPrior) {
  Random random(2);
  const Basis basis(5);
  const Matrix mean = draw_normal_matrix(2, 5, random);
  WeightCovariance prior{draw_normal_matrix(10, 5, random), draw_normal_matrix(3, 10, random)};
  prior.own.bottomRows(5).setZero();
  Trajectory demonstration = Trajectory::evenly_spaced(draw_normal_matrix(9, 4, random), 2);
  demonstration.values(4, 0) = demonstration.values(0, 3) = NAN;
  const Vector noise = Eigen::Vector4d(0.1, 0.2, 0.5, 1.5);
  const auto statistics = compute_sufficient_statistics({&demonstration, 1}, basis, Phase(),
                                                        {Vector::Zero(2), Vector::Ones(2)})[0];
  const WeightPosterior posterior(prior, noise, statistics);
  const auto [weights, log_likelihood] = posterior.infer_mean(mean, statistics);

  const DenseObservationModel dense(demonstration, basis, mean, prior.dense(), noise);
  const Matrix cross_covariance = product(dense.design, prior.dense());
  const Matrix gain = Cholesky(dense.covariance).solve(cross_covariance);
  const Matrix shift = transposed_product(gain, dense.residual);
  const Matrix covariance = prior.dense() - transposed_product(gain, cross_covariance);
  EXPECT_TRUE(flat(weights).isApprox(flat(mean) + flat(shift), 1e-10));
  EXPECT_TRUE(posterior.covariance().dense().isApprox(covariance, 1e-10));
  EXPECT_TRUE(posterior.compute_covariance_block(1).isApprox(covariance.block(5, 5, 5, 5), 1e-10));
  EXPECT_NEAR(log_likelihood, dense.compute_log_density(), 1e-9);
}

TEST(ExpectationMaximization, IncreasesTheMarginalLikelihoodOfTheReturnedParameters) {
  SyntheticDemonstrations data(6, 12);
  data.demonstrations[2].values.block(3, 0, 5, 1).setConstant(NAN);
  const auto [parameters, summary] = data.fit_maximum_likelihood(15);
  ASSERT_EQ(summary.log_likelihoods.size(), 15);
  EXPECT_TRUE(std::ranges::is_sorted(summary.log_likelihoods));

  double expected = 0;
  for (const Trajectory& demonstration : data.demonstrations) {
    expected +=
        DenseObservationModel(demonstration, data.basis, parameters.weight_mean,
                              parameters.weight_covariance.dense(), parameters.position_noise)
            .compute_log_density();
  }
  EXPECT_NEAR(summary.log_likelihoods.back(), expected, 1e-7);
}

// The tolerances are about three standard errors for 400 demonstrations.
TEST(ExpectationMaximization, RecoversAKnownDistribution) {
  const SyntheticDemonstrations data(400, 20);
  const auto parameters = data.fit_maximum_likelihood(3).parameters;
  EXPECT_LT((parameters.weight_mean - data.mean).norm(), 0.15 * data.root.norm());
  EXPECT_TRUE(
      parameters.weight_covariance.dense().isApprox(transposed_product(data.root, data.root), 0.2));
  for (const double variance : parameters.position_noise) {
    EXPECT_NEAR(std::sqrt(variance) / SyntheticDemonstrations::noise_deviation, 1, 0.03);
  }
}

TEST(ContextRegression, RecoversALinearEffect) {
  Random random(4);
  const Matrix context = 5 * draw_normal_matrix(12, 2, random).array() + 100;
  const Matrix coefficients = draw_normal_matrix(2, 6, random);
  const Matrix weights = product(context, coefficients);
  ContextRegression regression(context, 12);
  regression.select_ridge(weights);
  EXPECT_TRUE(transposed_product(regression.scale().whitening, regression.compute_effects(weights))
                  .isApprox(coefficients, 1e-4));
  EXPECT_TRUE(
      regression.remove_effects(weights).isApprox(weights.colwise().mean().replicate(12, 1), 1e-5));
}

}  // namespace
}  // namespace kinema::internal
