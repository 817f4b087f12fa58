#include "core/statistics.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "kinema/core/random.hpp"

namespace kinema {
namespace {

TEST(OrderStatistic, MatchesSortingAndPartitionsTheValues) {
  Random random(1);
  std::vector<double> original(41);
  std::ranges::generate(original, [&] { return static_cast<double>(random.below(15)); });
  std::vector<double> sorted = original;
  std::ranges::sort(sorted);
  for (Index rank = 0; rank < std::ssize(sorted); ++rank) {
    std::vector<double> values = original;
    EXPECT_EQ(select_order_statistic(values, rank), sorted[rank]);
    EXPECT_EQ(*std::max_element(values.begin(), values.begin() + rank + 1), sorted[rank]);
    EXPECT_EQ(*std::min_element(values.begin() + rank, values.end()), sorted[rank]);
  }
}

TEST(Quantile, SelectsTheRankThatItsMethodDefines) {
  std::vector<double> values{30, 10, 40, 20};
  EXPECT_EQ(compute_quantile(values, 0), 10);
  EXPECT_EQ(compute_quantile(values, 0.5), 20);
  EXPECT_EQ(compute_quantile(values, 0.99), 30);
  EXPECT_EQ(compute_quantile(values, 1), 40);
  EXPECT_EQ(compute_quantile(values, 0.24, QuantileMethod::inverted_cdf), 10);
  EXPECT_EQ(compute_quantile(values, 0.5, QuantileMethod::inverted_cdf), 30);
  EXPECT_EQ(compute_quantile(values, 0.99, QuantileMethod::inverted_cdf), 40);
}

}  // namespace
}  // namespace kinema
