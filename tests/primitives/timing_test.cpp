#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "kinema/core/instruction_set.hpp"
#include "kinema/core/random.hpp"
#include "kinema/primitives/basis.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using test::refused_with;

Phase make_uneven_phase() {
  return Phase::through(Eigen::Vector4d(0, 0.2, 0.7, 1), Eigen::Vector4d(0, 0.5, 0.6, 1));
}

Matrix evaluate_reference_basis(const Basis& basis, const Vector& phases) {
  constexpr double two_pi = 2 * std::numbers::pi;
  const Vector centres = basis.centres();
  const double spacing = centres[1] - centres[0];
  const Matrix values =
      Matrix::NullaryExpr(phases.size(), basis.size(), [&](Index row, Index column) {
        const double distance = phases[row] - centres[column];
        return std::exp(basis.is_periodic() ? (std::cos(two_pi * distance) - 1) /
                                                  (2 - 2 * std::cos(two_pi * spacing))
                                            : -distance * distance / (2 * spacing * spacing));
      });
  return values.array().colwise() / values.rowwise().sum().array();
}

TEST(Bases, MatchTheirFormulasOnEveryInstructionSet) {
  const Vector phases = Vector::LinSpaced(43, 0, 1);
  for (const InstructionSet instructions : supported_instruction_sets()) {
    set_instruction_set(instructions);
    for (const auto kind : {Basis::Kind::gaussian, Basis::Kind::von_mises}) {
      for (const Index size : {2, 5, 19, 20, 21, 32, 33, 70, 500}) {
        const Basis basis(size, kind);
        const Matrix error = basis.evaluate(phases) - evaluate_reference_basis(basis, phases);
        EXPECT_LT(error.cwiseAbs().maxCoeff(), 1e-11) << size;
      }
    }
  }
}

TEST(Features, HaveTheDerivativesOfFiniteDifferences) {
  const Basis gaussian_basis(25);
  const Basis periodic_basis(40, Basis::Kind::von_mises);
  const Vector interior_times = Vector::LinSpaced(37, 0.01, 2.49);
  // These include the cycle boundaries and the knots.
  const Vector cyclic_times = Vector::LinSpaced(31, -2.5, 5);
  for (const Phase& shape :
       {Phase(), Phase::exponential(), Phase::exponential(-2), make_uneven_phase(),
        Phase().with_cyclic(true), make_uneven_phase().with_cyclic(true)}) {
    const auto evaluate = [&](double shift, Derivative derivative) {
      return features(shape.is_cyclic() ? periodic_basis : gaussian_basis, shape.with_duration(2.5),
                      (shape.is_cyclic() ? cyclic_times : interior_times).array() + shift,
                      derivative);
    };
    for (const auto& [lower, higher] : {std::pair{Derivative::position, Derivative::velocity},
                                        {Derivative::velocity, Derivative::acceleration}}) {
      const Matrix difference = (evaluate(1e-6, lower) - evaluate(-1e-6, lower)) / 2e-6;
      EXPECT_LT((difference - evaluate(0, higher)).norm(), 1e-5 * difference.norm());
    }
  }
}

TEST(Features, AtOneTimeMatchTheBatchAndDoNotAllocate) {
  for (const auto kind : {Basis::Kind::gaussian, Basis::Kind::von_mises}) {
    const Basis basis(40, kind);
    const Phase phase = make_uneven_phase().with_cyclic(basis.is_periodic());
    Matrix rows = Matrix::Constant(3, 40, 7);
    const auto row = [&](Index index) { return std::span(&rows(index, 0), 40); };
    const auto step = [&] { basis.evaluate_into(phase.state_at(0.93), row(0), row(1), row(2)); };
    EXPECT_EQ(test::allocations_in(step), 0);
    for (int order = 0; order < 3; ++order) {
      const Matrix batch =
          features(basis, phase, Vector::Constant(8, 0.93), static_cast<Derivative>(order));
      EXPECT_TRUE(rows.row(order).isApprox(batch.row(5), 1e-13));
    }
  }
  EXPECT_EQ(make_uneven_phase().state_at(9).value, 1);
  EXPECT_EQ(make_uneven_phase().state_at(NAN).value, 0);
}

TEST(Phases, InterpolateKnotsSampledFromASmoothCurve) {
  const Vector knot_times = Vector::LinSpaced(201, 0, 1).array().pow(1.1);
  const Vector phases = (1 - (-3 * knot_times.array()).exp()) / (1 - std::exp(-3.0));
  EXPECT_TRUE(Phase::exponential(3).states_at(knot_times).col(0).isApprox(phases, 1e-14));
  const Vector times = Vector::LinSpaced(500, 0.05, 0.95);
  const Matrix exact = Phase::exponential(3).states_at(times);
  const Matrix error = Phase::through(knot_times, phases).states_at(times) - exact;
  EXPECT_LT(error.col(0).cwiseAbs().maxCoeff(), 1e-9);
  EXPECT_LT(error.col(2).cwiseAbs().maxCoeff(), 1e-3);
}

TEST(Phases, InterpolateRandomKnotsMonotonicallyWithTwoContinuousDerivatives) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Index count = 2 + trial % 9;
    Vector knot_times = Vector::Zero(count);
    Vector phases = Vector::Zero(count);
    for (Index knot = 1; knot < count; ++knot) {
      const bool is_pause = knot > 1 && random.normal() > 1;
      knot_times[knot] = knot_times[knot - 1] + std::exp(random.normal());
      phases[knot] = phases[knot - 1] + (is_pause ? 0 : std::exp(2 * random.normal()));
    }
    knot_times /= knot_times.maxCoeff();
    phases /= phases.maxCoeff();
    const Phase phase = Phase::through(knot_times, phases).with_cyclic(trial % 2 == 0);
    const Vector values = phase.states_at(Vector::LinSpaced(1000, 0, 0.9999)).col(0);
    ASSERT_GE((values.tail(999) - values.head(999)).minCoeff(), -1e-15);
    for (Index knot = 1; knot < count; ++knot) {
      const PhaseState before = phase.state_at(knot_times[knot] - 1e-13);
      const PhaseState after = phase.state_at(knot_times[knot] + 1e-13);
      ASSERT_NEAR(before.value, phases[knot], 1e-9);
      ASSERT_NEAR(before.rate, after.rate, 1e-7);
      ASSERT_NEAR(before.acceleration, after.acceleration, 1e-4);
    }
  }
}

TEST(Phases, RejectInvalidKnotsAndDecays) {
  const auto make_constructor = [](const Eigen::Vector4d& knot_times,
                                   const Eigen::Vector4d& phases) {
    return [=] { return Phase::through(knot_times, phases); };
  };
  EXPECT_THAT(make_constructor({0, 1, 2, 3}, {0, 0.1, 0.2, 1}),
              refused_with("fractions of the duration"));
  EXPECT_THAT(make_constructor({0, 0.5, 0.5, 1}, {0, 0.1, 0.2, 1}), refused_with("must increase"));
  EXPECT_THAT(make_constructor({0, 0.3, 0.5, 1}, {0, 0.4, 0.2, 1}),
              refused_with("must not decrease"));
  EXPECT_THAT(make_constructor({0, 0.3, 0.5, 1}, {0, NAN, 0.2, 1}),
              refused_with("must not decrease"));
  EXPECT_THAT(make_constructor({0, 0.3, 0.5, 1}, {0, 0.4, 1.2, 1}),
              refused_with("must be <= 1, got 1.2"));
  EXPECT_THAT([] { return Phase::exponential(NAN); }, refused_with("decay"));
  EXPECT_THAT([] { return Phase::exponential().with_cyclic(true); },
              refused_with("would be discontinuous"));
}

}  // namespace
}  // namespace kinema
