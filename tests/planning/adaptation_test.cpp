#include "kinema/primitives/adaptation.hpp"

#include "kinema/planning/motion_plan.hpp"
#include "support/errors.hpp"
#include "support/promp_fixtures.hpp"
#include "support/random_promp.hpp"

namespace kinema::test {
namespace {

TEST(Adapt, ANewGoalKeepsTheBoundaryStateAndEarlierViaPoints) {
  const ViaPoint earlier{0.5, evaluate_mean(make_random_promp(3), 0.5).array() + 0.05};
  const ProMP model = make_random_promp(3).condition(earlier);
  for (const double shift : {0.05, 1.5}) {  // Within and beyond three standard deviations.
    const ViaPoint goal{1, evaluate_mean(model, 1).array() + shift};
    const ProMP adapted = adapt(model, {&goal, 1});
    const auto compute_change = [&](double time, Derivative derivative) {
      return compute_max_difference(evaluate_mean(adapted, time, derivative),
                                    evaluate_mean(model, time, derivative));
    };
    EXPECT_LT(compute_max_difference(evaluate_mean(adapted, 1), goal.position), 1e-9);
    EXPECT_LT(compute_change(0.5, Derivative::position), 1e-9);
    EXPECT_LT(compute_change(0, Derivative::position), 1e-6);
    EXPECT_LT(compute_change(0, Derivative::velocity), 1e-6);
    EXPECT_LT(compute_change(1, Derivative::velocity), 1e-6);
    EXPECT_EQ(adapted.constraints(), model.condition(goal).constraints());
    EXPECT_EQ(adaptation_warnings(model, {&goal, 1}, adapted).empty(), shift < 1);
  }
}

TEST(PlanMotion, AppliesItsStepsInOrder) {
  const ProMP model = make_random_promp(4);
  const ViaPoint goal{3, evaluate_mean(model, 1).array() + 0.1};
  const ProMP adapted = adapt(model.with_duration(3).with_phase(Phase::exponential(1)), {&goal, 1});
  const Limits limits{
      .max_acceleration = Vector::Constant(
          1,
          0.8 * adapted.mean(make_times(3), Derivative::acceleration).lpNorm<Eigen::Infinity>())};
  const MotionPlan plan = plan_motion(
      model,
      {.duration = 3.0, .phase = Phase::exponential(1), .via_points = {goal}, .limits = limits});
  EXPECT_EQ(plan.model.parameters().weight_mean, adapted.within(limits).parameters().weight_mean);
  EXPECT_FALSE(plan.corrected_violations.empty());
  EXPECT_EQ(plan_motion(model, {.duration = ShortestDuration{}, .limits = limits}).model.duration(),
            model.shortest_duration(limits));
  EXPECT_THAT([&] { return plan_motion(model, {.reshape = true}); },
              refused_with("reshape=true requires duration=shortest"));
}

}  // namespace
}  // namespace kinema::test
