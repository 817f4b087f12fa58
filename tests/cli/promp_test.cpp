#include <gmock/gmock.h>

#include <cmath>
#include <format>

#include "kinema/io/promp_file.hpp"
#include "kinema/io/read.hpp"
#include "support/data.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Trajectory generate(const test::Program& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"generate", "model.json", "-o", "motion.csv"});
  const test::Outcome outcome = program.run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return read(program.path("motion.csv"));
}

class LearnAndGenerate : public ::testing::Test {
 protected:
  void SetUp() override {
    for (int index = 0; index < 4; ++index) {
      const double size = 1 + 0.1 * index;
      std::string table = "time,x,y,vx,vy\n";
      for (int tick = 0; tick <= 100; ++tick) {
        const double time = tick / 50.0;
        table += std::format("{},{},{},{},{}\n", time, size * std::sin(time), std::cos(time) / size,
                             size * std::cos(time), -std::sin(time) / size);
      }
      program.write(std::format("demos/{}.csv", index), table);
    }
    const auto outcome = program.run({"learn", "demos", "--with-velocities", "-o", "model.json"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  test::Program program;
};

TEST_F(LearnAndGenerate, RetimesByAPhase) {
  const Trajectory linear = generate(program, {"--rate", "10"});
  const Trajectory delayed = generate(program, {"--rate", "10", "--phase", "0:0,0.5:0.2,1:1"});
  EXPECT_TRUE(delayed.values.row(10).isApprox(linear.values.row(4), 1e-9));
  EXPECT_THAT(program.run({"generate", "model.json", "--phase", "fast"}).err,
              HasSubstr("the forms are"));
  EXPECT_THAT(program.run({"generate", "model.json", "--cycles", "2"}).err, HasSubstr("--cyclic"));
}

TEST(LearnAndGenerateCycles, RepeatsTheRhythm) {
  test::Program program;
  std::string table = "time,x\n";
  for (int tick = 0; tick < 500; ++tick) {
    table += std::format("{},{}\n", tick / 50.0, std::sin(5 * tick / 50.0));
  }
  program.write("wave.csv", table);
  ASSERT_EQ(program.run({"learn", "wave.csv", "--cyclic", "-o", "model.json"}).status, 0);
  const Trajectory motion = generate(program, {"--cycles", "12"});
  EXPECT_NEAR(5 * motion.duration() / 12, 6.283, 0.002);
  EXPECT_LT((motion.values.array() - (5 * motion.times.array()).sin()).abs().maxCoeff(), 0.03);
}

TEST_F(LearnAndGenerate, MeetsViaPointsOfEveryForm) {
  const Trajectory motion = generate(
      program, {"--duration", "4.05", "--rate", "10", "--velocities", "--via", "end:1,-0.5",
                "--via", "2:y=0.6", "--via", "0%:-0.1,_", "--via-velocity", "start:0,0"});
  EXPECT_THAT(motion.names, ElementsAre("x", "y", "x_velocity", "y_velocity"));
  ASSERT_EQ(motion.length(), 42);
  EXPECT_EQ(motion.duration(), 4.05);
  EXPECT_NEAR(motion.values(41, 1), -0.5, 1e-9);
  EXPECT_NEAR(motion.values(20, 1), 0.6, 1e-9);
  EXPECT_NEAR(motion.values(0, 0), -0.1, 1e-9);
  EXPECT_NEAR(motion.values(0, 2), 0, 1e-9);
}

TEST_F(LearnAndGenerate, AViaPointWithAVarianceIsMetPartWay) {
  const double baseline = generate(program, {}).values(100, 0);
  EXPECT_NEAR(baseline, 1.15 * std::sin(1.0), 1e-3);
  const double conditioned = generate(program, {"--via", "1:x=1.2:0.01"}).values(100, 0);
  EXPECT_GT(conditioned, baseline + 0.01);
  EXPECT_LT(conditioned, 1.19);
}

TEST_F(LearnAndGenerate, TrimsAndAlignsOnRequest) {
  for (const int power : {1, 2}) {
    std::string table = "time,x\n";
    for (int tick = 0; tick <= 200; ++tick) {
      const double progress = std::clamp(tick / 100.0 - 0.5, 0.0, 1.0);
      table += std::format("{},{}\n", tick / 50.0, (progress + std::pow(progress, power)) / 2);
    }
    program.write(std::format("waiting/{}.csv", power), table);
  }
  ASSERT_EQ(program.run({"learn", "waiting", "--trim", "--align", "-o", "model.json"}).status, 0);
  const Trajectory motion = generate(program, {"--rate", "10"});
  EXPECT_NEAR(motion.duration(), 2, 0.01);
  EXPECT_NEAR(motion.values(10, 0), 0.5, 0.01);  // Without aligning it is 0.44.
}

TEST_F(LearnAndGenerate, SamplesFollowTheSeed) {
  const auto draw = [&](const char* seed) {
    return program.run({"generate", "model.json", "--samples", "2", "--seed", seed}).out;
  };
  EXPECT_THAT(draw("1"), ::testing::StartsWith("time,x,y,sample\n"));
  EXPECT_EQ(draw("1"), draw("1"));
  EXPECT_NE(draw("1"), draw("2"));
}

TEST_F(LearnAndGenerate, ModelsLoadBackExactly) {
  ASSERT_EQ(
      program.run({"learn", "demos", "--maximum-likelihood", "--basis", "8", "-o", "plain.json"})
          .status,
      0);
  for (const char* file : {"model.json", "plain.json"}) {
    const auto learned = load<ProMP>(program.path(file));
    EXPECT_EQ(to_json(learned), program.read(file));
    const ProMP model =
        learned.condition({1, Vector::Ones(learned.dimension()), {}, Vector::Ones(1)});
    const Vector times = Vector::LinSpaced(9, 0, 2);
    EXPECT_EQ(from_json<ProMP>(to_json(model)).sample(times, 1)[0], model.sample(times, 1)[0]);
  }
}

TEST_F(LearnAndGenerate, BadRequestsNameTheCauseAndWriteNothing) {
  const std::vector<std::array<std::string, 3>> cases{
      {"--via", "3:1,1", "outside the motion"}, {"--via", "1:1", "the model has 2 dimensions"},
      {"--via", "1:z=1", "dimensions x, y"},    {"--via", "1:1,", "not a finite number"},
      {"--via", "1,1", "TIME:V1,V2"},           {"--duration", "0", "must be positive"},
      {"--rate", "1e12", "the limit is"},       {"--samples", "0", "--samples must be >= 1"}};
  for (const auto& [option, value, cause] : cases) {
    const auto outcome = program.run({"generate", "model.json", option, value, "-o", "bad.csv"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(std::filesystem::exists(program.path("bad.csv")));
  }
}

using RealDemonstrations = test::RealData;

TEST_F(RealDemonstrations, ANewGoalIsMetOnAPathLikeThem) {
  const std::vector<std::array<std::string, 2>> sets{{"xarm-pouring", "joint*"},
                                                     {"icub-reaching/base_to_left_goal", "2-4"},
                                                     {"icub-reaching/front_to_left", "2-4"},
                                                     {"robotasks9/pouring.npy", "0-2"}};
  for (const auto& [name, columns] : sets) {
    SCOPED_TRACE(name);
    const test::Program program;
    const std::string source = data("demos") / name;
    ASSERT_EQ(program.run({"learn", source, "--columns", columns, "-o", "model.json"}).status, 0);
    const Matrix baseline = generate(program, {}).values;
    const Vector ranges = load<ProMP>(program.path("model.json")).parameters().ranges;
    const Vector goal = baseline.bottomRows<1>().transpose() + 0.1 * ranges;
    std::string via = "end";
    for (Index column = 0; column < goal.size(); ++column) {
      via += std::format("{}{}", column == 0 ? ':' : ',', goal[column]);
    }
    const Matrix moved = generate(program, {"--via", via}).values;
    for (Index column = 0; column < goal.size(); ++column) {
      EXPECT_NEAR(moved(moved.rows() - 1, column), goal[column], 1e-9 * ranges[column]);
      EXPECT_LT((moved - baseline).col(column).cwiseAbs().maxCoeff(), 0.3 * ranges[column]);
    }
  }
}

}  // namespace
}  // namespace kinema
