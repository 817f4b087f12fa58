#include "recognition/comparison/permutation_test.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace kinema::recognition {
namespace {

Matrix sample_normal_matrix(Index rows, Index columns, Random& random) {
  return Matrix::NullaryExpr(rows, columns, [&] { return random.normal(); });
}

double compute_overall_p_value(const Matrix& features, Index first_count, Index permutations,
                               Random& random) {
  const std::array<FeatureSet, 2> sets{{{"first column", features.leftCols(1)}, {"all", features}}};
  return Comparison{run_permutation_test(sets, first_count, permutations, random), 0.05}.p_value();
}

TEST(PermutationTest, OneFeatureGivesThePValueOfTheMeanDifference) {
  Random random(0);
  Matrix values = sample_normal_matrix(9, 1, random);
  values.topRows(4).array() += 1;
  const auto compute_statistic = [&](unsigned subset) {
    double sum = 0;
    for (unsigned row = 0; row < 9; ++row) {
      sum += ((subset >> row) & 1U) != 0 ? values(row, 0) / 4 : -values(row, 0) / 5;
    }
    return std::abs(sum);
  };
  double exceedances = 0;
  for (unsigned subset = 0; subset < 512; ++subset) {
    if (std::popcount(subset) == 4 && compute_statistic(subset) >= compute_statistic(0b1111)) {
      ++exceedances;
    }
  }
  EXPECT_EQ(count_splits(9, 4), 126);
  EXPECT_DOUBLE_EQ(compute_overall_p_value(values, 4, 999, random), exceedances / 126);
}

TEST(PermutationTest, PValuesOverAllLabellingsAreExactlyUniform) {
  Random random(1);
  const Matrix features = sample_normal_matrix(7, 10, random);  // More columns than rows.
  std::vector<double> p_values;
  for (unsigned subset = 0; subset < 128; ++subset) {
    if (std::popcount(subset) == 3) {
      std::vector<Index> rows{0, 1, 2, 3, 4, 5, 6};
      std::ranges::partition(rows, [&](Index row) { return ((subset >> row) & 1U) != 0; });
      p_values.push_back(
          compute_overall_p_value(features(rows, Eigen::indexing::all), 3, 999, random));
    }
  }
  for (const double level : p_values) {
    const auto rejections = std::ranges::count_if(p_values, [&](double p) { return p <= level; });
    EXPECT_NEAR(static_cast<double>(rejections) / 35, level, 1e-12);
  }
}

TEST(PermutationTest, RandomPermutationsKeepTheLevelAndDetectAShift) {
  Random random(2);
  double rejections = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const Matrix features = sample_normal_matrix(16, 2, random);
    rejections += compute_overall_p_value(features, 7, 19, random) <= 0.2 ? 1 : 0;
  }
  EXPECT_NEAR(rejections / 400, 0.2, 0.06);  // Three binomial standard deviations.
  Matrix shifted = sample_normal_matrix(16, 2, random);
  shifted.topRightCorner(7, 1).array() += 5;
  EXPECT_DOUBLE_EQ(compute_overall_p_value(shifted, 7, 99, random), 0.01);
}

}  // namespace
}  // namespace kinema::recognition
