#include <gmock/gmock.h>

#include <cmath>
#include <format>

#include "kinema/geometry/chart.hpp"
#include "kinema/io/read.hpp"
#include "support/allocations.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::HasSubstr;

TEST(Poses, AreReportedAndMeetAViaPointOfAnySignAndBranch) {
  const test::Program program;
  for (int index = 0; index < 4; ++index) {
    std::string table = "time,qx,qy,qz,qw,yaw\n";
    for (int tick = 0; tick <= 50; ++tick) {
      const double half = (1.9 + 0.05 * index) * tick / 50;
      const double sign = (tick / 7 + index) % 2 == 0 ? 1 : -1;
      table += std::format("{},0,0,{},{},{}\n", tick / 50.0, sign * std::sin(half),
                           sign * std::cos(half), std::remainder(160 + index + tick, 360));
    }
    program.write(std::format("demos/{}.csv", index), table);
  }
  const std::string report = program.run({"learn", "demos", "-o", "model.json"}).err;
  EXPECT_THAT(report, HasSubstr("columns qw, qx, qy, qz: a unit quaternion (w, x, y, z)"));
  EXPECT_THAT(report, HasSubstr("column yaw: an angle that wraps every 360"));

  const std::string via = std::format("end:0,0,{},{},-147", -std::sin(2.1), -std::cos(2.1));
  const auto outcome = program.run({"generate", "model.json", "--via", via, "-o", "motion.csv"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Matrix motion = read(program.path("motion.csv")).values;
  Vector goal(5);
  goal << 0, 0, std::sin(2.1), std::cos(2.1), 213;
  EXPECT_LT((motion.bottomRows<1>() - goal.transpose()).norm(), 1e-7);
  EXPECT_LT((motion.leftCols<4>().rowwise().norm().array() - 1).abs().maxCoeff(), 1e-12);

  const std::string stated =
      program.run({"learn", "demos", "--plain", "*", "--degrees", "yaw", "-o", "other.json"}).err;
  EXPECT_THAT(stated, HasSubstr("column yaw"));
  EXPECT_THAT(stated, ::testing::Not(HasSubstr("quaternion")));
}

TEST(Chart, MapsASampleBothWaysWithoutAllocating) {
  const Chart chart(5, {{.columns = {4, 0, 1, 2}}}, {{.column = 3, .turn = 360}});
  const std::array position{200.0, 0.0, 0.0, 4.0};
  std::array<double, 5> columns{};
  std::array<double, 5> acceleration{};
  std::array<double, 4> back{};
  const auto step = [&] {
    chart.to_columns(columns, position);
    chart.to_columns(acceleration, position, position, position);
    columns[3] -= 360;
    chart.to_coordinates(back, columns, position);
  };
  EXPECT_EQ(kinema::test::allocations_in(step), 0);
  EXPECT_NEAR(columns[4], std::cos(2.0), 1e-15);
  EXPECT_NEAR(acceleration[4], -4 * std::cos(2.0) - 2 * std::sin(2.0), 1e-14);
  EXPECT_EQ(back[0], 200);
  EXPECT_NEAR(back[3], 4, 1e-14);
}

}  // namespace
}  // namespace kinema
