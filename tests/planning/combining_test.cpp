#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/primitives/combine.hpp"
#include "planning/combining/gaussian_product.hpp"
#include "support/errors.hpp"
#include "support/random_promp.hpp"

namespace kinema {
namespace {

using internal::FactorGaussian;
using test::evaluate_mean;
using test::make_random_promp;

struct DenseGaussian {
  Matrix mean;
  Matrix covariance;
};

// Σ = (Σ₁⁻¹ + Σ₂⁻¹)⁻¹,  μ = Σ (Σ₁⁻¹μ₁ + Σ₂⁻¹μ₂)
DenseGaussian multiply_dense(const DenseGaussian& first, const DenseGaussian& second) {
  const kernels::Cholesky left(first.covariance);
  const kernels::Cholesky right(second.covariance);
  const kernels::Cholesky precision(left.inverse() + right.inverse());
  return {precision.solve(left.solve(first.mean) + right.solve(second.mean)), precision.inverse()};
}

DenseGaussian to_dense(const FactorGaussian& gaussian) {
  Matrix covariance = kernels::product_transposed(gaussian.loadings, gaussian.loadings);
  covariance.diagonal() += gaussian.diagonal;
  return {gaussian.means, covariance};
}

// Whether the model stores an exact position at `time`, and its samples meet it.
bool holds_exact_position(const ProMP& model, double time, const Vector& position) {
  const auto is_stored = [&](const Constraint& constraint) {
    return std::abs(constraint.time - time) < 1e-12 && constraint.variance == 0 &&
           std::abs(constraint.target - position[constraint.coordinate]) < 1e-8;
  };
  const Matrix sample = model.sample(Vector::Constant(1, time), 1)[0];
  return std::ranges::count_if(model.constraints(), is_stored) == position.size() &&
         (sample.transpose() - position).norm() < 1e-7;
}

TEST(GaussianProduct, MatchesTheDenseFormulaWithFewerOrMoreLatentsThanCoordinates) {
  Random random(1);
  for (const Index dimension : {3, 20}) {
    const auto draw_gaussian = [&](Index rank) {
      FactorGaussian result{Matrix(dimension, 2), Vector(dimension), Matrix(dimension, rank)};
      random.fill_normal(as_span(result.means));
      random.fill_normal(as_span(result.diagonal));
      random.fill_normal(as_span(result.loadings));
      result.diagonal = result.diagonal.array().exp();
      return result;
    };
    const FactorGaussian first = draw_gaussian(2);
    const FactorGaussian second = draw_gaussian(3);
    const DenseGaussian expected = multiply_dense(to_dense(first), to_dense(second));
    const DenseGaussian actual = to_dense(multiply_gaussians(first, second));
    EXPECT_LT((actual.mean - expected.mean).norm(), 1e-11);
    EXPECT_LT((actual.covariance - expected.covariance).norm(), 1e-11);
  }
}

TEST(Blend, IsTheProductOfTheMarginalsRaisedToTheirActivations) {
  const ProMP first = make_random_promp(1);
  ProMP::Parameters shifted = make_random_promp(2).parameters();
  shifted.weight_mean = first.parameters().weight_mean.array() + 0.1;
  const ProMP second(shifted);
  const ProMP result = blend(std::array{first, second}, std::array<Activation, 2>{0.5, 2.0});
  for (const double time : {0.0, 0.37, 0.8, 1.0}) {
    const DenseGaussian expected =
        multiply_dense({evaluate_mean(first, time), first.covariance(time) / 0.5},
                       {evaluate_mean(second, time), second.covariance(time) / 2});
    EXPECT_LT((evaluate_mean(result, time) - expected.mean).norm(), 1e-4) << time;
    EXPECT_TRUE(result.covariance(time).isApprox(expected.covariance, 1e-3)) << time;
  }
}

TEST(Chain, FollowsEachPrimitiveWithAMinimumJerkCrossFade) {
  const ProMP first = make_random_promp(1);
  const ProMP second = make_random_promp(2).with_duration(2);
  const ProMP result = chain(std::array{first, second}, {.handover = 1});
  for (const Derivative derivative : {Derivative::position, Derivative::velocity}) {
    const auto evaluate_error = [&](double time, const ProMP& primitive, double local_time) {
      return (evaluate_mean(result, time, derivative) -
              evaluate_mean(primitive, local_time, derivative))
          .norm();
    };
    // The hand-over spans [1, 2], and both of its ends are continuous.
    const double tolerance = derivative == Derivative::position ? 2e-4 : 1e-2;
    EXPECT_LT(evaluate_error(0.5, first, 0.5), tolerance);
    EXPECT_LT(evaluate_error(1, first, 1), tolerance);
    EXPECT_LT(evaluate_error(2, second, 1), tolerance);
    EXPECT_LT(evaluate_error(3, second, 2), tolerance);
  }
  EXPECT_TRUE(result.covariance(2.5).isApprox(second.covariance(1.5), 1e-3));
  // A minimum-jerk transition over a distance d in one second has a peak acceleration of 5.8 d.
  const double distance = (evaluate_mean(first, 1) - evaluate_mean(second, 0)).norm();
  const Matrix accelerations = result.mean(Vector::LinSpaced(301, 0, 3), Derivative::acceleration);
  EXPECT_LT(accelerations.rowwise().norm().maxCoeff(), 5.8 * distance + 15);
}

TEST(Combining, ResultsCarryTheExactConstraintsOfTheirOperands) {
  const ProMP free = make_random_promp(1);
  const Vector via = evaluate_mean(free, 0.3).array() + 0.05;
  const ProMP constrained = free.condition({0.3, via});
  const ProMP blended = blend(std::array{constrained, constrained});
  EXPECT_TRUE(holds_exact_position(blended, 0.3, via));
  EXPECT_TRUE(holds_exact_position(blend(std::array{free, blended}, {}, 2), 0.6, via));
  EXPECT_TRUE(holds_exact_position(chain(std::array{free, constrained}, {.pause = 0.5}), 1.8, via));

  const std::array<Activation, 2> inactive{1.0, 0.0};
  EXPECT_TRUE(blend(std::array{free, constrained}, inactive).constraints().empty());
  const ProMP other = free.condition({0.3, via.array() + 0.05});
  EXPECT_THAT([&] { return blend(std::array{constrained, other}); },
              test::refused_with("primitive 2 has an exact position at 0.3 s"));
}

}  // namespace
}  // namespace kinema
