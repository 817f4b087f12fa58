#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "kinema/core/error.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "kinema/primitives/player.hpp"
#include "support/allocations.hpp"

namespace kinema {
namespace {

// From the origin to (1, 0, 0) in 2 s.
ProMP make_line_model(std::vector<Obstacle> obstacles, Limits limits = {}) {
  Matrix weights = Matrix::Zero(3, 20);
  const Eigen::ArrayXd phases = Eigen::ArrayXd::LinSpaced(20, -0.2, 1.2).max(0).min(1);
  weights.row(0) = phases.square() * (3 - 2 * phases);
  ProMP::Parameters parameters = ProMP::from_weights(weights, Phase(2)).parameters();
  parameters.ranges.setOnes();
  parameters.obstacles = std::move(obstacles);
  parameters.limits = std::move(limits);
  return ProMP(std::move(parameters));
}

// The least distance of the commands from the obstacle's centre, in radii.
double play_past(Player& player, const Obstacle& obstacle, int step_count = 30'000) {
  double distance = 1e9;
  for (int step = 0; step < step_count && !player.finished(); ++step) {
    distance = std::min(distance, (player.step().position - obstacle.centre).norm());
  }
  return distance / obstacle.radius;
}

constexpr double min_relative_distance = 0.998;

TEST(PlayerObstacles, AGoalBehindAnObstacleGetsADetourWithoutAllocating) {
  const Obstacle obstacle{Vector{{0.5, 0.25, 0}}, 0.1};
  const Vector goal{{1, 0.5, 0}};
  Player unaware(make_line_model({}));
  ASSERT_EQ(unaware.set_goal(goal), Replan::accepted);
  ASSERT_LT(play_past(unaware, obstacle), 0.5);

  Player player(make_line_model({obstacle}));
  Replan status{};
  EXPECT_EQ(test::allocations_in([&] { status = player.set_goal(goal); }), 0);
  ASSERT_EQ(status, Replan::accepted);
  const ProMP plan = player.plan();
  ASSERT_EQ(plan.parameters().obstacles.size(), 1);
  EXPECT_NO_THROW(require_clearance(plan, plan.parameters().obstacles));
  EXPECT_GT(play_past(player, obstacle), min_relative_distance);
  EXPECT_LT((player.state().position - goal).norm(), 1e-9);
}

TEST(PlayerObstacles, ATargetInsideAnObstacleIsRefused) {
  const Obstacle obstacle{Vector{{0.5, 0.25, 0}}, 0.1};
  const ProMP model = make_line_model({obstacle});
  Player player(model);
  EXPECT_EQ(player.set_goal(obstacle.centre), Replan::collision);
  EXPECT_EQ(player.add_via_point({.time = 1, .position = obstacle.centre}), Replan::collision);
  EXPECT_TRUE(player.explain(Replan::collision).contains("obstacle 0"));
  EXPECT_EQ(player.step(1.2).position, Player(model).step(1.2).position);
}

TEST(PlayerObstacles, TheTravelToTheStartAvoidsThoseOfBothModels) {
  const Obstacle behind{Vector{{-0.5, 0, 0}}, 0.2};
  Player approaching(make_line_model({behind}), {.initial_position = Vector{{-1, 0, 0}}});
  EXPECT_GT(play_past(approaching, behind), min_relative_distance);
  EXPECT_TRUE(approaching.finished());

  const Obstacle midway{Vector{{0.5, 0, 0}}, 0.1};
  Player player(avoid_obstacles(make_line_model({}), {&midway, 1}));
  Player first(make_line_model({midway}));
  Player second(make_line_model({}));
  EXPECT_GT(play_past(player, midway), min_relative_distance);
  EXPECT_GT(play_past(first, midway), min_relative_distance);
  Replan status{};
  EXPECT_EQ(test::allocations_in([&] { status = first.switch_to(second); }), 0);
  ASSERT_EQ(status, Replan::accepted);
  while (first.time() == 0) {
    ASSERT_GT(play_past(first, midway, 1), min_relative_distance);
  }
}

TEST(PlayerObstacles, FollowAdoptsThoseOfThePlan) {
  const Obstacle obstacle{Vector{{0.5, 0.25, 0}}, 0.1};
  Player player(make_line_model({}));
  const ProMP plan = make_line_model({obstacle});
  Replan status{};
  EXPECT_EQ(test::allocations_in([&] { status = player.follow(plan); }), 0);
  ASSERT_EQ(status, Replan::accepted);
  EXPECT_EQ(player.set_goal(obstacle.centre), Replan::collision);
  EXPECT_EQ(player.follow(make_line_model(std::vector(65, obstacle))), Replan::too_many);
}

TEST(PlayerObstacles, AMeasuredStateWithoutAWayBackIsHeld) {
  std::vector<Obstacle> enclosure(6);
  const Vector trapped{{0.5, 1, 0}};
  for (Index index = 0; index < 6; ++index) {
    enclosure[index] = {trapped + (index < 3 ? 0.3 : -0.3) * Vector::Unit(3, index % 3), 0.28};
  }
  const ProMP model = make_line_model(enclosure);
  EXPECT_THROW(Player(model, {.initial_position = trapped}), InvalidInput);
  Player player(model);
  player.step(0.5);
  ASSERT_EQ(player.reset_state(trapped), Replan::collision);
  EXPECT_TRUE(player.explain(Replan::collision).contains("holds"));
  EXPECT_EQ(player.set_goal(Vector{{1.1, 0, 0}}), Replan::collision);
  EXPECT_EQ(player.step(5).position, trapped);
  EXPECT_NEAR(player.time(), 0.5, 1e-9);
  EXPECT_FALSE(player.finished());
  ASSERT_EQ(player.reset_state(Vector{{0.2, -0.3, 0}}), Replan::accepted);
  player.step(20);
  EXPECT_TRUE(player.finished());
}

TEST(PlayerObstacles, TheModelsLimitsApplyWhereTheOptionsGiveNone) {
  const ProMP model =
      make_line_model({}, {.max_position = Vector{{1.5}}, .max_velocity = Vector{{1.2}}});
  const auto find_peak_speed = [&](const Limits& limits) {
    Player player(model, {.limits = limits});
    EXPECT_EQ(player.set_goal(Vector{{1.6, 0, 0}}), Replan::outside_limits);
    EXPECT_EQ(player.set_speed(5), Replan::accepted);
    double speed = 0;
    while (!player.finished()) {
      speed = std::max(speed, player.step().velocity[0]);
    }
    return speed;
  };
  EXPECT_NEAR(find_peak_speed({}), 1.15, 0.05);
  EXPECT_NEAR(find_peak_speed({.max_velocity = Vector{{2.0}}}), 1.9, 0.1);
}

TEST(PlayerObstacles, ThePlanStoresTheLimitsThatItSatisfies) {
  Player player(
      make_line_model({}, {.max_position = Vector{{3.0}}, .max_velocity = Vector{{1.2}}}));
  EXPECT_EQ(player.plan().parameters().limits.max_velocity.size(), 1);
  ASSERT_EQ(player.set_goal(Vector{{2.5, 0, 0}}), Replan::accepted);
  EXPECT_EQ(player.plan().parameters().limits.max_velocity.size(), 0);
  EXPECT_EQ(player.plan().parameters().limits.max_position.size(), 1);
}

TEST(PlayerObstacles, NoSequenceOfRequestsEntersOne) {
  std::mt19937_64 engine(0);  // NOLINT(bugprone-random-generator-seed)
  const auto draw = [&](double min, double max) {
    return min + (max - min) * std::ldexp(static_cast<double>(engine() >> 11), -53);
  };
  const auto draw_point = [&] { return Vector{{draw(0, 1.2), draw(-0.4, 0.4), draw(-0.1, 0.1)}}; };
  const Limits limits{.max_velocity = Vector{{1.5}},
                      .max_acceleration = Vector{{8.0}},
                      .max_jerk = Vector{{300.0}}};
  int accepted_count = 0;
  int collision_count = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Obstacle obstacle{Vector{{draw(0.35, 0.65), draw(-0.1, 0.1), 0}}, draw(0.02, 0.2)};
    const ProMP model = make_line_model({obstacle}, trial % 2 == 0 ? limits : Limits());
    Player player(model);
    for (int request = 0; request < 10; ++request) {
      const Vector point = draw_point();
      Player other(model);
      Replan status = Replan::invalid;
      if (const double choice = draw(0, 4); choice < 1) {
        status = player.set_goal(point);
      } else if (choice < 2) {
        status = player.add_via_point({.time = player.time() + draw(0.2, 1), .position = point});
      } else if (choice < 3) {
        status = player.switch_to(other);
      } else if ((point - obstacle.centre).norm() > obstacle.radius) {
        status = player.reset_state(point);
      }
      accepted_count += status == Replan::accepted ? 1 : 0;
      collision_count += status == Replan::collision ? 1 : 0;
      const int step_count = request == 9 ? 30'000 : static_cast<int>(draw(1, 600));
      ASSERT_GT(play_past(player, obstacle, step_count), min_relative_distance)
          << "trial " << trial << ", request " << request;
    }
  }
  EXPECT_GT(accepted_count, 20 * collision_count);
}

}  // namespace
}  // namespace kinema
