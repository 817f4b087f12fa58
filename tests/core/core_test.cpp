#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <vector>

#include "kinema/core/interrupt.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/random.hpp"
#include "kinema/core/trajectory.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using test::refused_with;

constexpr double multithreaded_seconds = 1.0;

Index parallel_sum(Index count) {
  std::atomic<Index> sum = 0;
  parallel_for(count, multithreaded_seconds, [&](Index index) { sum += index; });
  return sum;
}

TEST(MatchColumns, ReordersAndNeverUsesAColumnTwice) {
  using Names = std::vector<std::string>;
  const auto match = [](Names names, const Names& expected) {
    return match_columns({Vector::Zero(1), Matrix{{1.0, 2.0}}, std::move(names)}, expected, "it")
        .values;
  };
  EXPECT_EQ(match({"Y", "X"}, {"x", "y"}), (Matrix{{2.0, 1.0}}));
  EXPECT_EQ(match({"X", "x"}, {"x", "X"}), (Matrix{{2.0, 1.0}}));
  EXPECT_THAT([&] { match({"x", "y"}, {"x", "z"}); }, refused_with("lacks the column \"z\""));
  EXPECT_THAT([&] { match({"x", "y"}, {"x", "X"}); }, refused_with("no single column"));
  EXPECT_THAT([&] { match({"x", "x"}, {"x"}); }, refused_with("no single column"));
}

TEST(ParallelFor, RunsEveryTaskOnceEvenWhenNested) {
  set_num_threads(3);
  std::vector<Index> sums(50);
  parallel_for(50, multithreaded_seconds, [&](Index task) { sums[task] += parallel_sum(100); });
  EXPECT_THAT(sums, ::testing::Each(4950));
}

TEST(ParallelFor, PassesOnAnExceptionAndStillWorks) {
  set_num_threads(3);
  const auto throwing = [](Index) { throw InvalidInput("from a task"); };
  EXPECT_THAT([&] { parallel_for(9, multithreaded_seconds, throwing); },
              refused_with("from a task"));
  EXPECT_EQ(parallel_sum(100), 4950);
}

TEST(ParallelFor, AnInterruptStopsEveryThread) {
  set_num_threads(3);
  set_interrupt_hook([] { throw InvalidInput("interrupted"); });
  const auto endless = [](Index) {
    while (true) {
      check_interrupt();
    }
  };
  EXPECT_THAT([&] { parallel_for(3, multithreaded_seconds, endless); },
              refused_with("interrupted"));
  set_interrupt_hook(nullptr);
}

TEST(ParallelFor, WorksInAForkedChild) {
  set_num_threads(2);
  ASSERT_EQ(parallel_sum(100), 4950);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(parallel_sum(100) == 4950 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// Loading a skill library draws numbers, so these may never change. They are the published ones.
TEST(Random, DrawsSplitMix64) {
  Random random(1234567);
  for (const std::uint64_t bits :
       {6457827717110365317U, 3203168211198807973U, 9817491932198370423U}) {
    EXPECT_EQ(random.uniform(), static_cast<double>(bits >> 11U) * 0x1p-53);
  }
}

TEST(Random, NormalDrawsHaveNormalMoments) {
  Random random(1);
  const Eigen::ArrayXd draws =
      Eigen::ArrayXd::NullaryExpr(200'000, [&] { return random.normal(); });
  EXPECT_NEAR(draws.mean(), 0, 0.01);
  EXPECT_NEAR(draws.square().mean(), 1, 0.015);
  EXPECT_NEAR(draws.square().square().mean(), 3, 0.1);
}

TEST(Random, BulkNormalDrawsFollowTheNormalDistributionIntoItsTails) {
  constexpr Index count = 2'000'000;
  Eigen::ArrayXd draws(count);
  Random(1).fill_normal({draws.data(), count});
  for (const double bound : {-4.0, -3.6, -2.0, -0.7, 0.0, 0.1, 1.0, 3.0, 3.8}) {
    const double probability = std::erfc(-bound / std::sqrt(2.0)) / 2;
    EXPECT_NEAR((draws < bound).count(), count * probability,
                4 * std::sqrt(count * probability * (1 - probability)));
  }
}

TEST(Trajectory, NamesWhereItIsInvalid) {
  Trajectory motion = Trajectory::evenly_spaced(Matrix::Zero(5, 2), 2.0);
  EXPECT_DOUBLE_EQ(motion.duration(), 2.0);
  motion.values(1, 1) = NAN;
  EXPECT_NO_THROW(motion.validate("demo"));
  motion.times[3] = 0.25;
  EXPECT_THAT([&] { motion.validate("demo"); },
              refused_with("demo: time runs backwards at sample 3"));
  motion.values(2, 1) = INFINITY;
  EXPECT_THAT([&] { motion.validate("demo"); },
              refused_with("sample 2 is infinite in dimension 1"));
}

}  // namespace
}  // namespace kinema
