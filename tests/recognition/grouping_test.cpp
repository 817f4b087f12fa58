#include "kinema/recognition/grouping.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "kinema/core/random.hpp"
#include "recognition/arcs.hpp"
#include "recognition/rotation_embedding.hpp"

namespace kinema {
namespace {

using test::make_arc;

TEST(RotationEmbedding, IgnoresSignsAndWrappingAndHasTheChordalMetric) {
  const Chart chart(6, {{.columns = {1, 2, 3, 4}}}, {{.column = 5, .turn = 360}});
  const double angle = std::numbers::pi / 6;
  const Matrix embedded = recognition::embed_rotations(
      chart, Matrix{{7, 1, 0, 0, 0, 10},
                    {7, -2, 0, 0, 0, 370},
                    {7, std::cos(angle / 2), 0, std::sin(angle / 2), 0, 10},
                    {7, 1, 0, 0, 0, 40}});
  const auto get_distance = [&](Index row) { return (embedded.row(row) - embedded.row(0)).norm(); };
  EXPECT_NEAR(get_distance(1), 0, 1e-14);
  EXPECT_NEAR(get_distance(2), std::numbers::sqrt2 * std::sin(angle / 2), 1e-14);
  EXPECT_NEAR(get_distance(3), std::numbers::sqrt2 * std::sin(angle / 2), 1e-14);
}

TEST(Grouping, RecoversShapesAndDirectionsAtAnySpeedAndUnit) {
  Random random(0);
  std::vector<Trajectory> motions;
  std::vector<Index> expected;
  for (Index index = 0; index < 24; ++index) {
    const Index group = expected.emplace_back(index % 3);
    Trajectory& motion =
        motions.emplace_back(make_arc((group == 1 ? -0.5 : 0.5) + 0.02 * random.normal(),
                                      25 + random.below(10), 1, 1 + random.uniform()));
    if (group == 2) {
      motion.values.col(0) = 1 - motion.values.col(0).array();
    }
    motion.values.col(1) *= 1000;
  }
  const Grouping grouping = group_motions(motions);
  EXPECT_EQ(grouping.count, 3);
  EXPECT_EQ(grouping.groups, expected);
}

TEST(Grouping, SplitsAUniformFamilyOnlyWhereItHasAGap) {
  std::vector<Trajectory> motions;
  for (int step = -20; step <= 20; ++step) {
    motions.push_back(make_arc(step / 20.0));
  }
  EXPECT_EQ(group_motions(motions).count, 1);
  motions.erase(motions.begin() + 10, motions.end() - 10);
  std::vector<Index> expected(20, 1);
  std::ranges::fill_n(expected.begin(), 10, 0);
  EXPECT_EQ(group_motions(motions).groups, expected);
}

}  // namespace
}  // namespace kinema
