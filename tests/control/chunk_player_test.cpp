#include "kinema/control/chunk_player.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <thread>
#include <vector>

namespace kinema {
namespace {

// Checks one column's commands by their divided differences. Each, times the factorial of its
// order, is a value that the derivative of any interpolating motion takes.
class CommandOracle {
 public:
  CommandOracle(double position, double max_position, const std::array<double, 3>& max_derivatives)
      : max_position_(max_position), max_derivatives_(max_derivatives) {
    restart(position);
  }

  void restart(double position) { differences_ = {position, 0, 0, 0}; }

  testing::AssertionResult check(double position, double elapsed) {
    if (!(std::abs(position) <= max_position_)) {
      return testing::AssertionFailure() << "position " << position << " > " << max_position_;
    }
    time_steps_ = {elapsed, time_steps_[0], time_steps_[1]};
    const std::array previous = differences_;
    differences_[0] = position;
    double span = 0;
    double rounding_error = 4e-16 * std::max(std::abs(position), std::abs(previous[0]));
    for (int order = 1; order <= 3; ++order) {
      span += time_steps_[order - 1];
      differences_[order] = order * (differences_[order - 1] - previous[order - 1]) / span;
      rounding_error *= 2 / std::ranges::min(time_steps_);
      const double limit = max_derivatives_[order - 1];
      if (!(std::abs(differences_[order]) <= limit * (1 + 1e-9) + rounding_error)) {
        return testing::AssertionFailure()
               << "derivative " << order << " is " << differences_[order] << " > " << limit;
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  double max_position_;
  std::array<double, 3> max_derivatives_;
  std::array<double, 4> differences_{};
  std::array<double, 3> time_steps_{1, 1, 1};
};

// A player with random limits and options, a continuous column and a discrete one.
class RandomChunkTrial {
 public:
  explicit RandomChunkTrial(std::uint64_t seed) : engine_(seed) {}

  testing::AssertionResult run() {
    for (int chunk = 0; chunk < 40; ++chunk) {
      add_random_chunk();
      if (draw_boolean(0.05)) {
        const Vector position{{draw_uniform(-scale_, scale_), 0}};
        EXPECT_EQ(player_.reset_state(position), Replan::accepted);
        oracle_.restart(position[0]);
      }
      if (auto result = play(draw_boolean(0.05) ? 2 : draw_logarithmic(0.005, 0.2)); !result) {
        return result;
      }
    }
    // The horizon, then the spline's settling time or the timeout, and then any braking.
    const double deadline = player_.time() + options_.horizon + 30 * options_.smoothing + 10;
    while (!player_.finished() && player_.time() < deadline) {
      if (auto result = play(0.1); !result) {
        return result;
      }
    }
    return player_.finished() ? testing::AssertionSuccess()
                              : testing::AssertionFailure() << "not at rest by the deadline";
  }

 private:
  double draw_uniform(double min, double max) {
    return min + (max - min) * std::ldexp(static_cast<double>(engine_() >> 11), -53);
  }
  double draw_logarithmic(double min, double max) {
    return std::exp(draw_uniform(std::log(min), std::log(max)));
  }
  bool draw_boolean(double probability) { return draw_uniform(0, 1) < probability; }
  double draw_optional_limit(double value) {
    return draw_boolean(0.25) ? std::numeric_limits<double>::infinity() : value;
  }

  void add_random_chunk() {
    const auto count = static_cast<Index>(draw_logarithmic(1, 200));
    const double amplitude =
        draw_boolean(0.1) ? draw_logarithmic(1, 1e308) : scale_ * draw_logarithmic(0.01, 3);
    const double offset = draw_uniform(-scale_, scale_);
    const bool is_uneven = draw_boolean(0.3);
    Vector times(count);
    Matrix actions(count, 2);
    double time = player_.time() + draw_uniform(-1, 0.5);
    for (Index row = 0; row < count; ++row) {
      times[row] = time;
      time += is_uneven ? draw_logarithmic(1e-12, 1) : 0.02;
      actions.row(row) << offset + amplitude * draw_uniform(-1, 1), draw_boolean(0.5) ? 0 : scale_;
    }
    if (draw_boolean(0.05)) {
      times[0] = -draw_logarithmic(1, 1e308);
    }
    const double end = times[count - 1] - player_.time();
    const Replan expected = end < -options_.timeout  ? Replan::in_the_past
                            : end > options_.horizon ? Replan::beyond_the_end
                                                     : Replan::accepted;
    EXPECT_EQ(player_.add_chunk(times, actions), expected);
  }

  testing::AssertionResult play(double duration) {
    for (const double end = player_.time() + duration; player_.time() < end;) {
      const double elapsed = options_.period * (has_jitter_ ? draw_logarithmic(0.3, 10) : 1);
      const Vector& position = player_.step(elapsed).position;
      if (auto result = oracle_.check(position[0], elapsed); !result) {
        return result << " at time " << player_.time();
      }
      if (position[1] != 0 && position[1] != scale_) {
        return testing::AssertionFailure() << "the discrete column is " << position[1];
      }
    }
    return testing::AssertionSuccess();
  }

  std::mt19937_64 engine_;
  double scale_ = draw_logarithmic(1e-3, 1e3);
  double max_position_ = draw_optional_limit(scale_);
  double max_velocity_ = scale_ * draw_logarithmic(0.3, 30);
  double max_acceleration_ = max_velocity_ * draw_logarithmic(1, 100);
  std::array<double, 3> max_derivatives_{
      max_velocity_, draw_optional_limit(max_acceleration_),
      draw_optional_limit(max_acceleration_ * draw_logarithmic(1, 1000))};
  bool has_jitter_ = draw_boolean(0.3);
  ChunkPlayerOptions options_{.period = draw_logarithmic(1e-3, 0.05),
                              .smoothing = draw_logarithmic(0.01, 0.2),
                              .memory = draw_logarithmic(1e-3, 10),
                              .timeout = draw_uniform(0, 1),
                              .horizon = draw_uniform(1, 4),
                              .discrete = std::vector<Index>{1}};
  ChunkPlayer player_{
      {Vector{{-max_position_}}, Vector{{max_position_}}, Vector{{max_derivatives_[0]}},
       Vector{{max_derivatives_[1]}}, Vector{{max_derivatives_[2]}}},
      Vector::Zero(2),
      options_};
  CommandOracle oracle_{0, max_position_, max_derivatives_};
};

TEST(ChunkPlayer, KeepsTheLimitsAndComesToRestForRandomChunks) {
  constexpr std::uint64_t trial_count = 200;
  // With --gtest_shuffle and --gtest_repeat, each repetition has other trials.
  const std::uint64_t first_seed =
      GTEST_FLAG_GET(shuffle) ? trial_count * testing::UnitTest::GetInstance()->random_seed() : 0;
  for (std::uint64_t seed = first_seed; seed < first_seed + trial_count; ++seed) {
    EXPECT_TRUE(RandomChunkTrial(seed).run()) << "seed " << seed;
  }
}

// The columns of every chunk are opposite, so a partly written plan would break their symmetry.
TEST(ChunkPlayer, TakesChunksFromOtherThreads) {
  const Limits limits{.max_velocity = Vector{{2.0}}, .max_acceleration = Vector{{20.0}}};
  ChunkPlayer player(limits, Vector::Zero(2), {.timeout = 1e3});
  std::atomic<int> running_count = 2;
  const auto produce = [&] {
    for (int chunk = 0; chunk < 300; ++chunk) {
      const Vector times = Vector::LinSpaced(50, 0, 2).array() + player.time();
      Matrix actions(50, 2);
      actions.col(0) = 1 + 0.5 * (times.array() + chunk).sin();
      actions.col(1) = -actions.col(0);
      EXPECT_EQ(player.add_chunk(times, actions), Replan::accepted);
      std::this_thread::yield();
    }
    --running_count;
  };
  const std::jthread first(produce);
  const std::jthread second(produce);
  CommandOracle oracle(0, 10, {2, 20, 20 / ChunkPlayerOptions().smoothing});
  for (int step = 0; running_count > 0 || step < 2000; ++step) {
    const Vector& position = player.step().position;
    ASSERT_TRUE(oracle.check(position[0], 1e-3));
    ASSERT_NEAR(position[0], -position[1], 1e-6);
    if (step % 16 == 0) {
      std::this_thread::yield();
    }
  }
  EXPECT_GT(player.step(2).position[0], 0.4);
}

}  // namespace
}  // namespace kinema
