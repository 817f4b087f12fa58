#include <gmock/gmock.h>

#include "kinema/io/read.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Features : public ::testing::Test {
 protected:
  void SetUp() override {
    program_.write("corner.csv", "time,x,y\n0,0.5,0.5\n1,1.5,0.5\n2,,1.5\n3,1.5,2.5\n");
    program_.write("swapped.csv", "time,y,x\n0,0.5,0.5\n1,0.5,1.5\n3,2.5,1.5\n");
  }
  test::Program program_;
};

TEST_F(Features, NamesTermsMatchesColumnsAndBridgesGaps) {
  const auto outcome = program_.run({"features", "corner.csv", "swapped.csv", "--depth", "2"});
  EXPECT_EQ(outcome.out,
            "series,S(x),S(y),S(x x),S(x y),S(y x),S(y y)\n"
            "corner.csv,1,2,0.5,2,0,2\nswapped.csv,1,2,0.5,2,0,2\n");
  EXPECT_THAT(outcome.err, HasSubstr("gaps in 1 series"));
}

TEST_F(Features, AugmentsAndKeepsLabels) {
  program_.write("set/up/a.csv", "time,x\n0,0.5\n0.25,2.5\n");
  program_.write("set/down/b.csv", "time,x\n0,2.5\n0.25,0.5\n");
  const auto outcome = program_.run({"features", "set", "--transform", "log-signature", "--depth",
                                     "1", "--with-time", "--lead-lag", "--base-point"});
  EXPECT_THAT(outcome.out, StartsWith("series,label,L(time),L(x:lead),L(x:lag)\n"));
  EXPECT_THAT(outcome.out, HasSubstr(",up,0.25,2.5,2.5\n"));
}

TEST_F(Features, WritesSeededDevelopmentsAsNpy) {
  for (const std::string name : {"1a", "1b", "2a"}) {
    const auto outcome = program_.run({"features", "corner.csv", "swapped.csv", "--transform",
                                       "development", "--group", "u", "--matrix-size", "3",
                                       "--seed", name.substr(0, 1), "-o", name + ".npy"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }
  EXPECT_EQ(program_.read("1a.npy"), program_.read("1b.npy"));
  EXPECT_NE(program_.read("1a.npy"), program_.read("2a.npy"));
  const Matrix values = read(program_.path("1a.npy"), {.time = "none"}).values;
  ASSERT_EQ(values.cols(), 18);
  EXPECT_NEAR(values.row(0).squaredNorm(), 3, 1e-12);
  EXPECT_TRUE(values.row(0).isApprox(values.row(1)));
}

TEST_F(Features, RefusesBeforeWriting) {
  EXPECT_THAT(
      program_.run({"features", "corner.csv", "--lead-lag", "--depth", "25", "-o", "f.csv"}).err,
      HasSubstr("GB"));
  EXPECT_THAT(program_.run({"features", "corner.csv", "--group", "u", "-o", "f.csv"}).err,
              HasSubstr("--transform development"));
  EXPECT_FALSE(std::filesystem::exists(program_.path("f.csv")));
  EXPECT_NE(program_.run({"features", "corner.csv", "-o", "corner.csv"}).status, 0);
}

}  // namespace
}  // namespace kinema
