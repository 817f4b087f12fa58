#include "recognition/classification/ridge.hpp"

#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <array>
#include <cmath>
#include <limits>

namespace kinema::recognition {
namespace {

using Eigen::MatrixXd;

constexpr std::array candidate_penalties{1e-3, 1e-2, 3e-2, 0.1, 0.5, 5.0};

/// Random series with two noisy targets of very different scales, and their signatures.
struct RidgeProblem {
  std::vector<Trajectory> series;
  Matrix targets;
  Matrix features;
  RidgeFit fit;

  explicit RidgeProblem(Index count) : targets(count, 2) {
    Random random(0);
    for (Index row = 0; row < count; ++row) {
      const Matrix values = Matrix::NullaryExpr(4, 1, [&] { return random.normal(); });
      series.push_back(Trajectory::evenly_spaced(values));
      targets(row, 0) = 5 + values(3, 0) + 0.5 * random.normal();
      targets(row, 1) = 1000 * (values.sum() + random.normal());
    }
    const Encoder encoder = Encoder::fit(series, {.signature = true, .depth = 2});
    features = encoder.encode(series);
    fit = fit_ridge(encoder, series, targets, Vector::Ones(count), [](const auto&) {});
  }

  /// The features, standardised by the statistics of the held-out rows, and a constant column.
  [[nodiscard]] MatrixXd make_design(double constant) const {
    MatrixXd design = MatrixXd::Constant(features.rows(), features.cols() + 1, constant);
    for (Index column = 0; column < features.cols(); ++column) {
      const Eigen::ArrayXd values = features.col(column)(fit.held_out);
      const double deviation = std::sqrt((values - values.mean()).square().mean()) + 1e-3;
      design.col(column) =
          (features.col(column).array() - values.mean()) / (deviation * std::sqrt(features.cols()));
    }
    return design;
  }

  /// Checks `fit` against `predict(penalty, excluded_rows)` at the best candidate penalty.
  void expect_matches(const auto& predict, const auto& predict_held_out) const {
    const MatrixXd truth = targets(fit.held_out, Eigen::indexing::all);
    const Eigen::RowVectorXd totals =
        (truth.rowwise() - truth.colwise().mean()).colwise().squaredNorm();
    double best_penalty = 0;
    double min_error = std::numeric_limits<double>::infinity();
    for (const double penalty : candidate_penalties) {
      const MatrixXd residuals = predict_held_out(penalty) - truth;
      if (const double error = residuals.colwise().squaredNorm().cwiseQuotient(totals).sum();
          error < min_error) {
        min_error = error;
        best_penalty = penalty;
      }
    }
    EXPECT_TRUE(fit.held_out_scores.isApprox(predict_held_out(best_penalty), 1e-7));
    EXPECT_TRUE(fit.head.compute_scores(features).isApprox(predict(best_penalty, {}), 1e-7));
  }
};

/// Solves the normal equations without the `excluded` rows, and predicts every row.
MatrixXd predict_by_dense_ridge(const MatrixXd& design, const MatrixXd& targets, double penalty,
                                const std::vector<Index>& excluded) {
  MatrixXd included = design;
  for (const Index row : excluded) {
    included.row(row).setZero();
  }
  MatrixXd gram = included.transpose().lazyProduct(included);
  gram.diagonal().array() += penalty;
  const Eigen::LLT<MatrixXd> factor(gram);
  MatrixXd predictions(targets.rows(), targets.cols());
  for (Index output = 0; output < targets.cols(); ++output) {
    const double mean = targets.col(output).mean();
    const Eigen::VectorXd centred = targets.col(output).array() - mean;
    const Eigen::VectorXd moments = included.transpose() * centred;
    predictions.col(output) = (design * factor.solve(moments)).array() + mean;
  }
  return predictions;
}

TEST(Ridge, DualSolutionAndLeaveOneOutScoresMatchExplicitRefits) {
  const RidgeProblem problem(30);
  ASSERT_EQ(problem.fit.held_out.size(), 30);
  const MatrixXd design = problem.make_design(std::sqrt(1e3));
  const auto predict = [&](double penalty, const std::vector<Index>& excluded) {
    return predict_by_dense_ridge(design, problem.targets, penalty, excluded);
  };
  problem.expect_matches(predict, [&](double penalty) {
    MatrixXd predictions(30, 2);
    for (Index row = 0; row < 30; ++row) {
      predictions.row(row) = predict(penalty, {row}).row(row);
    }
    return predictions;
  });
}

TEST(Ridge, SlowStreamedSolutionMatchesTheDenseNormalEquations) {
  const RidgeProblem problem(max_dual_series + 100);
  ASSERT_EQ(problem.fit.held_out.size(), 1024);
  const MatrixXd design = problem.make_design(1e4);  // An effectively unpenalised bias.
  const auto predict = [&](double penalty, const std::vector<Index>& excluded) {
    return predict_by_dense_ridge(design, problem.targets, penalty, excluded);
  };
  problem.expect_matches(predict, [&](double penalty) -> MatrixXd {
    return predict(penalty, problem.fit.held_out)(problem.fit.held_out, Eigen::indexing::all);
  });
}

}  // namespace
}  // namespace kinema::recognition
