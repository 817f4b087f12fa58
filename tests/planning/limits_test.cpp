#include <algorithm>
#include <cmath>

#include "kinema/planning/limit_enforcement.hpp"
#include "primitives/correction/dual_active_set_solver.hpp"
#include "support/errors.hpp"
#include "support/promp_fixtures.hpp"
#include "support/random_promp.hpp"

namespace kinema::test {
namespace {

// Hildreth's method: coordinate ascent on the dual of min |x| subject to A x <= b.
Vector solve_by_dual_ascent(const Matrix& normals, const Vector& bounds) {
  Vector solution = Vector::Zero(normals.cols());
  Vector multipliers = Vector::Zero(normals.rows());
  for (Index step = 0; step < 1000 * normals.rows(); ++step) {
    const Index row = step % normals.rows();
    const double change = std::max(normals.row(row).dot(solution) - bounds[row], -multipliers[row]);
    multipliers[row] += change;
    solution -= change * normals.row(row).transpose();
  }
  return solution;
}

TEST(DualActiveSetSolver, MatchesDualCoordinateAscent) {
  Random random(5);
  for (int trial = 0; trial < 5; ++trial) {
    const Matrix normals = draw_normal_matrix(12, 4, random).rowwise().normalized();
    const Matrix feasible_point = 3 * draw_normal_matrix(4, 1, random);
    const Vector bounds =
        kernels::product(normals, feasible_point) + draw_normal_matrix(12, 1, random).cwiseAbs();
    internal::DualActiveSetSolver solver(4);
    for (Index step = 0; step < 10 * bounds.size(); ++step) {
      const Index row = step % bounds.size();
      if (normals.row(row).dot(solver.solution()) > bounds[row] + 1e-12) {
        ASSERT_TRUE(solver.add_constraint(normals.row(row).transpose(), bounds[row]));
      }
    }
    EXPECT_LT(compute_max_difference(solver.solution(), solve_by_dual_ascent(normals, bounds)),
              1e-8);
  }
}

TEST(DualActiveSetSolver, DetectsInconsistentConstraints) {
  internal::DualActiveSetSolver solver(2);
  ASSERT_TRUE(solver.add_constraint(make_vector({0.6, 0.8}), -1));
  EXPECT_FALSE(solver.add_constraint(make_vector({-0.6, -0.8}), 0.5));
}

Vector compute_peaks(const ProMP& model, Derivative derivative) {
  return model.mean(make_times(model.duration(), 4001), derivative).cwiseAbs().colwise().maxCoeff();
}

TEST(Limits, HoldInContinuousTimeAndKeepExactConstraints) {
  const ProMP prior = make_random_promp(1);
  const ViaPoint goal{1, evaluate_mean(prior, 1)};
  const ProMP model = prior.condition(goal);
  const Limits limits{.max_velocity = 0.8 * compute_peaks(model, Derivative::velocity),
                      .max_acceleration = 0.8 * compute_peaks(model, Derivative::acceleration)};
  const ProMP limited = enforce_limits(model, limits);
  EXPECT_LE((compute_peaks(limited, Derivative::velocity) - limits.max_velocity).maxCoeff(), 0);
  EXPECT_LE((compute_peaks(limited, Derivative::acceleration) - limits.max_acceleration).maxCoeff(),
            0);
  EXPECT_LT(compute_max_difference(evaluate_mean(limited, 1), goal.position), 1e-9);
  EXPECT_EQ(limited.constraints(), model.constraints());
  EXPECT_TRUE(find_limit_violations(limited, limits).empty());
  const Limits infeasible{.max_position = goal.position.array() - 0.1};
  EXPECT_THAT([&] { return enforce_limits(model, infeasible); }, refused_with("position limit"));
}

TEST(Limits, TheShortestDurationScalesWithThePeaks) {
  const ProMP model = make_random_promp(2);
  const Vector velocities = compute_peaks(model, Derivative::velocity);
  const Vector accelerations = compute_peaks(model, Derivative::acceleration);
  EXPECT_NEAR(find_shortest_duration(model, {.max_velocity = velocities / 3}), 3, 1e-5);
  EXPECT_NEAR(find_shortest_duration(model, {.max_acceleration = 4 * accelerations}), 0.5, 1e-5);
}

}  // namespace
}  // namespace kinema::test
