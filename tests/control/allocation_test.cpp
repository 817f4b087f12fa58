#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "kinema/control/chunk_player.hpp"
#include "kinema/primitives/dmp_player.hpp"
#include "kinema/primitives/player.hpp"
#include "support/allocations.hpp"

namespace kinema {
namespace {

TEST(Player, StepsAndReplansWithoutAllocating) {
  for (const Index size : {7, 40}) {
    const Index weight_count = 20 * size;
    const ProMP model({.basis = Basis(20),
                       .phase = Phase::through(Vector{{0, 0.2, 0.7, 1}}, Vector{{0, 0.5, 0.6, 1}}),
                       .weight_mean = Matrix::Identity(size, 20),
                       .weight_covariance = {Matrix::Identity(20, 20).replicate(size, 1) / 10,
                                             Matrix::Constant(1, weight_count, 0.1)},
                       .position_noise = Vector::Constant(size, 1e-6),
                       .velocity_noise = {},
                       .ranges = Vector::Ones(size),
                       .chart = Chart(size + 1, {{.columns = {3, 4, 5, 6}}}, {})});
    Player player(model);
    Player other(model, {.start_time = 0.01});
    const ProMP plan = player.plan();
    const ViaPoint via{.time = 0.5, .position = Vector::Constant(size + 1, 0.5)};
    const ViaPoint past{.time = -1, .position = via.position};
    Player near_end(model, {.start_time = 0.995 * model.duration(),
                            .spare_acceleration = Vector::Constant(1, 1e9)});
    std::array<Replan, 7> statuses{};
    Replan rejected_status{};
    EXPECT_EQ(test::allocations_in([&] {
                player.step();
                statuses = {player.add_via_point(via),
                            player.set_goal(via.position),
                            player.set_speed(2),
                            player.follow(plan),
                            player.switch_to(other),
                            near_end.set_goal(via.position),
                            player.reset_state(via.position)};
                near_end.step();
                rejected_status = player.add_via_point(past);
                while (!player.finished()) {
                  player.step(0.05);
                  player.gains();
                }
              }),
              0);
    for (const Replan status : statuses) {
      EXPECT_EQ(status, Replan::accepted) << describe(status);
    }
    EXPECT_EQ(rejected_status, Replan::in_the_past);
  }
}

TEST(DMPPlayer, StepsAndChangesItsGoalWithoutAllocating) {
  const Chart pose(7, {{.columns = {3, 4, 5, 6}}}, {});
  DMPPlayer player(DMP({Basis(20),
                        Phase(1),
                        Matrix::Identity(6, 20),
                        Vector::Zero(6),
                        Vector::Ones(6),
                        {},
                        pose}),
                   {.limits = {.max_position = Vector{{10.0}}}});
  const Obstacle obstacle{Vector::Constant(3, 0.5), 0.1};
  Vector goal(7);
  goal << 2, 1, 1, 0.6, 0, 0.8, 0;
  bool stepped = true;
  const auto loop = [&] {
    player.set_duration(1.5);
    for (int step = 0; step < 4000; ++step) {
      std::array<double, 6> coupling{};
      player.set_goal(goal);
      player.add_avoidance(obstacle, coupling);
      stepped = player.step(1e-3, coupling) && stepped;
    }
  };
  EXPECT_EQ(test::allocations_in(loop), 0);
  EXPECT_TRUE(stepped);
  static_assert(noexcept(player.step(1e-3)));
  EXPECT_FALSE(player.step(std::nan("")));
  EXPECT_FALSE(player.step(1e-3, std::array{1.0}));
  EXPECT_LT((player.position() - goal).norm(), 1e-6);
}

TEST(ChunkPlayer, FusesAndStepsWithoutAllocating) {
  constexpr Index column_count = 7;
  Vector max_velocity = Vector::Constant(column_count, 2);
  max_velocity[6] = std::nan("");
  const Vector start = Vector::Zero(column_count);
  ChunkPlayer player({.max_velocity = max_velocity}, start);
  Vector times = Vector::LinSpaced(50, -0.1, 1.5);
  Matrix actions = Matrix::Ones(50, column_count);
  Index accepted_count = 0;
  std::array<Replan, 2> refusals{};
  const auto loop = [&] {
    for (int chunk = 0; chunk < 20; ++chunk) {
      accepted_count += player.add_chunk(times, actions) == Replan::accepted ? 1 : 0;
      player.step(0.05);
      times.array() += 0.05;
    }
    accepted_count += player.reset_state(start) == Replan::accepted ? 1 : 0;
    actions(3, 2) = std::nan("");
    refusals = {player.add_chunk(times, actions), player.reset_state(times)};
    while (!player.finished()) {
      player.step();
    }
  };
  EXPECT_EQ(test::allocations_in(loop), 0);
  EXPECT_EQ(accepted_count, 21);
  EXPECT_EQ(refusals, (std::array{Replan::invalid, Replan::invalid}));
  EXPECT_EQ(player.state().position, Vector::Ones(column_count));
  EXPECT_EQ(player.list_discrete_columns(), std::vector<Index>{6});
}

}  // namespace
}  // namespace kinema
