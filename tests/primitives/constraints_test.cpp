#include "primitives/promp/constraints.hpp"

#include <cmath>

#include "primitives/promp/conditioning.hpp"
#include "support/errors.hpp"
#include "support/promp_fixtures.hpp"

namespace kinema::test {
namespace {

// Samples meet every exact constraint at its recorded time.
void expect_samples_meet_constraints(const ProMP& model) {
  for (const auto& [time, derivative, coordinate, target, variance] : model.constraints()) {
    const Matrix sample = model.sample(make_vector({time}), 1, 7, derivative)[0];
    EXPECT_NEAR(sample(0, coordinate), target, 1e-9 * (1 + std::abs(target)));
  }
}

TEST(Constraints, AreAppendedInTheOrderOfConditioning) {
  const ProMP model =
      make_known_promp(9)
          .condition({0.5, make_vector({not_a_number, 0.3}), {}, make_vector({0.1})})
          .condition({2, make_vector({0.2, not_a_number}), make_vector({0, 1})});
  const std::vector<Constraint> expected{{0.5, Derivative::position, 1, 0.3, 0.1},
                                         {2, Derivative::position, 0, 0.2},
                                         {2, Derivative::velocity, 0, 0},
                                         {2, Derivative::velocity, 1, 1}};
  EXPECT_EQ(model.constraints(), expected);
  EXPECT_EQ(model.in_coordinates().constraints(), expected);
  EXPECT_EQ(internal::list_exact_constraints(model.parameters()).size(), 3);
}

TEST(Constraints, FollowTheDurationAndThePhase) {
  ProMP::Parameters parameters = make_known_promp(12).parameters();
  const std::vector<Constraint> constraints{{0, Derivative::position, 0, 0.1},
                                            {0.7, Derivative::velocity, 1, 0.5},
                                            {0.7, Derivative::acceleration, 1, -2},
                                            {2, Derivative::velocity, 0, 0.4}};
  internal::observe_constraints(parameters, constraints);
  internal::append_constraints(parameters, constraints);
  const ProMP model(parameters);
  const Phase knots = Phase::through(make_vector({0, 0.2, 0.7, 1}), make_vector({0, 0.3, 0.75, 1}));
  for (const ProMP& retimed : {model.with_duration(0.3), model.with_phase(Phase::exponential()),
                               model.with_phase(knots).with_duration(5).with_phase(Phase())}) {
    EXPECT_EQ(retimed.constraints().size(), constraints.size());
    expect_samples_meet_constraints(retimed);
  }
}

TEST(Constraints, SoftOnesCommuteWithRetiming) {
  const ProMP prior = make_known_promp().with_duration(3).with_phase(Phase::exponential());
  const ProMP retimed =
      make_known_promp()
          .condition({0.8, {}, make_vector({1, not_a_number}), {}, make_vector({0.2})})
          .with_duration(3)
          .with_phase(Phase::exponential());
  const Constraint& constraint = retimed.constraints().at(0);
  const Matrix rows =
      compute_dense_features(prior, make_vector({constraint.time}), Derivative::velocity);
  EXPECT_LT(compute_kalman_error(prior, retimed, rows.topRows(1), make_vector({constraint.target}),
                                 constraint.variance),
            1e-10);
}

TEST(Constraints, OfACyclicModelAreInItsFirstCycle) {
  ProMP::Parameters parameters = make_known_promp(8).parameters();
  parameters.basis = Basis(8, Basis::Kind::von_mises);
  parameters.phase = parameters.phase.with_cyclic(true);
  const ProMP model = ProMP(parameters)
                          .condition({4.5, make_vector({0.1, not_a_number})})
                          .condition({-0.5, make_vector({not_a_number, 0.1})});
  EXPECT_EQ(model.constraints().at(0).time, 0.5);
  EXPECT_EQ(model.constraints().at(1).time, 1.5);
  expect_samples_meet_constraints(model);
}

TEST(Constraints, APauseInThePhaseImpliesZeroVelocityAtItsEnds) {
  const ProMP model = make_known_promp().with_phase(
      Phase::through(make_vector({0, 0.25, 0.4, 0.5, 1}), make_vector({0, 0.5, 0.5, 0.5, 1})));
  const std::vector<Constraint> expected{{0.5, Derivative::velocity, 0},
                                         {1, Derivative::velocity, 0},
                                         {0.5, Derivative::velocity, 1},
                                         {1, Derivative::velocity, 1}};
  EXPECT_EQ(internal::list_exact_constraints(model.parameters()), expected);
}

TEST(Constraints, AreValidatedByTheConstructor) {
  const auto construct_with = [](const Constraint& constraint) {
    ProMP::Parameters parameters = make_known_promp().parameters();
    parameters.constraints = {constraint};
    return [parameters] { return ProMP(parameters); };
  };
  EXPECT_THAT(construct_with({.time = 2.5}), refused_with("time must be in [0, 2], got 2.5"));
  EXPECT_THAT(construct_with({.derivative = Derivative{3}}), refused_with("derivative"));
  EXPECT_THAT(construct_with({.coordinate = 2}), refused_with("coordinate must be in [0, 1]"));
  EXPECT_THAT(construct_with({.target = not_a_number}), refused_with("target must be finite"));
  EXPECT_THAT(construct_with({.variance = -1}), refused_with(">= 0, got -1"));
}

}  // namespace
}  // namespace kinema::test
