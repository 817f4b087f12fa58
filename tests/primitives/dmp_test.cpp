#include "kinema/primitives/dmp.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "support/errors.hpp"

namespace kinema {
namespace {

constexpr double stroke_duration = 2;

Vector make_stroke_times() {
  return Vector::LinSpaced(201, 0, stroke_duration);
}

// 10s³ − 15s⁴ + 6s⁵
Eigen::ArrayXd evaluate_minimum_jerk(const Vector& times) {
  const Eigen::ArrayXd s = times / stroke_duration;
  return s.cube() * (10 + s * (6 * s - 15));
}

// A half ellipse from (0, 0) to (1, 0), at rest at both ends.
Trajectory make_arc() {
  const Vector times = make_stroke_times();
  Matrix values(times.size(), 2);
  values.col(0) = evaluate_minimum_jerk(times);
  values.col(1) = 0.3 * (std::numbers::pi * evaluate_minimum_jerk(times)).sin();
  return {times, values};
}

TEST(MinimumJerkOffset, MeetsItsBoundaryConditionsAndHasConsistentDerivatives) {
  for (const double duration : {0.7, -0.7}) {
    const MinimumJerkOffset offset{1, duration, Matrix{{0.5}, {-2}, {3}}};
    const auto evaluate = [&](double time) {
      Matrix state = Matrix::Zero(3, 1);
      offset.add_to(state, time);
      return state;
    };
    EXPECT_LT((evaluate(1) - offset.initial_state).norm(), 1e-14);
    EXPECT_LT(evaluate(1 + duration * (1 - 1e-9)).norm(), 1e-6);
    EXPECT_EQ(evaluate(1 + 2 * duration).norm(), 0);
    const double time = 1 + 0.4 * duration;
    const Matrix difference = (evaluate(time + 1e-6) - evaluate(time - 1e-6)) / 2e-6;
    EXPECT_LT((difference.topRows(2) - evaluate(time).bottomRows(2)).norm(), 1e-7);
  }
}

TEST(DMP, ReproducesItsDemonstrationFromRestToRest) {
  const Trajectory arc = make_arc();
  const DMP model = DMP::fit(arc, {.n_basis = 30});
  EXPECT_LT((model.rollout(arc.times) - arc.values).cwiseAbs().maxCoeff(), 1e-3);
  // Just inside the stroke, since the ends themselves are special cases.
  const Vector ends{{1e-10, stroke_duration - 1e-10}};
  EXPECT_LT((model.rollout(ends) - Matrix{{0, 0}, {1, 0}}).norm(), 1e-12);
  EXPECT_LT(model.rollout(ends, Derivative::velocity).norm(), 1e-9);
  EXPECT_LT(model.rollout(ends, Derivative::acceleration).norm(), 1e-6);
}

TEST(DMP, NewEndpointsAddAMinimumJerkTranslation) {
  const DMP model = DMP::fit(make_arc(), {.n_basis = 30});
  const DMP moved = model.with_start(Vector{{-1, NAN}}).with_goal(Vector{{NAN, 2}});
  const Vector times = make_stroke_times();
  Matrix expected = model.rollout(times);
  expected.col(0).array() -= 1 - evaluate_minimum_jerk(times);
  expected.col(1).array() += 2 * evaluate_minimum_jerk(times);
  EXPECT_LT((moved.rollout(times) - expected).norm(), 1e-12);
}

TEST(DMP, AvoidsAnObstacleWithConsistentDerivativesAndExactEndpoints) {
  const DMP model = DMP::fit(make_arc(), {.n_basis = 30});
  const std::vector<Obstacle> obstacles{{Vector{{0.5, 0.29}}, 0.05}};
  const Matrix path = model.rollout(make_stroke_times(), Derivative::position, obstacles);
  EXPECT_GT((path.rowwise() - obstacles[0].centre.transpose()).rowwise().norm().minCoeff(), 0.05);
  EXPECT_LT((path.bottomRows(1) - Matrix{{1, 0}}).norm(), 1e-12);

  // These times lie within one step of the coupling's grid, where the window is falling.
  const Vector times{{1.8005 - 1e-6, 1.8005, 1.8005 + 1e-6}};
  Matrix lower = model.rollout(times, Derivative::position, obstacles);
  for (const Derivative derivative : {Derivative::velocity, Derivative::acceleration}) {
    const Matrix higher = model.rollout(times, derivative, obstacles);
    EXPECT_LT(((lower.row(2) - lower.row(0)) / 2e-6 - higher.row(1)).norm(), 1e-7);
    lower = higher;
  }

  const std::vector<Obstacle> at_goal{{Vector{{1, 0}}, 0.05}};
  EXPECT_THAT([&] { return model.rollout(times, Derivative::position, at_goal); },
              test::refused_with("collides with obstacle 0"));
}

}  // namespace
}  // namespace kinema
