#include <cmath>
#include <iostream>

#include "kinema/core/format.hpp"
#include "kinema/io/read.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/promp_fixtures.hpp"

namespace kinema::test {
namespace {

TEST(MaximumLikelihood, IsMonotoneAndRecoversKnownParameters) {
  const ProMP truth = make_known_promp();
  auto motions = sample_with_noise(truth, 1500);
  motions[0].values.block(5, 1, 20, 2).setConstant(not_a_number);
  FitSummary summary;
  const ProMP model = ProMP::fit(
      motions,
      {.n_basis = 5, .with_velocities = true, .maximum_likelihood = true, .tolerance = 1e-7},
      &summary);
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  ASSERT_GT(summary.log_likelihoods.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(summary.log_likelihoods));
  double total = 0;
  for (const Trajectory& motion : motions) {
    total += model.log_likelihood(motion);
  }
  EXPECT_NEAR(total, summary.log_likelihoods.back(), 1e-3);

  const auto& estimated = model.parameters();
  const auto& expected = truth.parameters();
  EXPECT_LT(compute_max_difference(estimated.weight_mean, expected.weight_mean), 0.07);
  EXPECT_TRUE(
      estimated.weight_covariance.dense().isApprox(expected.weight_covariance.dense(), 0.1));
  EXPECT_TRUE(estimated.position_noise.isApprox(expected.position_noise, 0.03));
  EXPECT_TRUE(estimated.velocity_noise.isApprox(expected.velocity_noise, 0.03));
}

TEST(MaximumLikelihood, IsMonotoneWithFewerDemonstrationsThanWeights) {
  FitSummary summary;
  ProMP::fit(simulate_demonstrations(4),
             {.maximum_likelihood = true, .max_iterations = 30, .tolerance = 0}, &summary);
  EXPECT_EQ(summary.stop_reason, StopReason::iteration_limit);
  EXPECT_TRUE(std::ranges::is_sorted(summary.log_likelihoods));
}

TEST(Fit, DoesNotDependOnUnitsOffsetsOrTimeStamps) {
  const auto motions = simulate_demonstrations(5);
  auto changed = motions;
  const Vector scales = make_vector({1000, 1e-6, -1});
  for (Trajectory& motion : changed) {
    motion.values = motion.values * scales.asDiagonal();
    motion.values.col(2).array() += 1e4;
    motion.times = 10 * motion.times.array() + 1.7e9;
  }
  const ProMP model = ProMP::fit(motions);
  const ProMP other = ProMP::fit(changed).with_duration(fixture_duration);
  Matrix mean = other.mean(make_times());
  mean.col(2).array() -= 1e4;
  const Vector inverse_scales = scales.cwiseInverse();
  EXPECT_LT(compute_max_difference(mean * inverse_scales.asDiagonal(), model.mean(make_times())),
            1e-6);
  EXPECT_LT(
      compute_max_difference((other.std(make_times()) * inverse_scales.asDiagonal()).cwiseAbs(),
                             model.std(make_times())),
      1e-6);
}

TEST(Fit, LeavesMissingValuesOut) {
  auto motions = simulate_demonstrations(6);
  const Matrix complete = ProMP::fit(motions).mean(make_times());
  motions[0].values(3, 0) = not_a_number;
  motions[1].values.middleRows(20, 50).setConstant(not_a_number);
  motions[2].values.col(2).setConstant(not_a_number);
  EXPECT_LT(compute_max_difference(ProMP::fit(motions).mean(make_times()), complete), 0.04);
}

struct Prediction {
  double squared_error;
  double coverage;
};

Prediction predict_from_start_middle_and_end(const ProMP& model, const Trajectory& held_out) {
  std::vector<ViaPoint> via_points;
  for (const Index row : {Index{0}, held_out.length() / 2, held_out.length() - 1}) {
    via_points.push_back({held_out.times[row], held_out.values.row(row).transpose()});
  }
  const ProMP adapted = model.condition(via_points);
  const Matrix errors = (adapted.mean(held_out.times) - held_out.values).cwiseAbs();
  return {errors.squaredNorm(),
          (errors.array() < 1.96 * adapted.std(held_out.times).array()).cast<double>().mean()};
}

TEST(Fit, PredictsANewMotionIn66Dimensions) {
  const auto motions = simulate_demonstrations(7, 66);
  const Trajectory& held_out = motions.back();
  const ProMP model = ProMP::fit(std::span(motions).first(6));
  const auto [squared_error, coverage] = predict_from_start_middle_and_end(model, held_out);
  EXPECT_LT(std::sqrt(squared_error), 0.3 * (model.mean(held_out.times) - held_out.values).norm());
  EXPECT_GT(coverage, 0.85);
}

TEST(Fit, StaysNearTheRangeAcrossALongPauseInTheRecording) {
  auto motions = simulate_demonstrations(5);
  motions[0].times.tail(10).array() += 10 * fixture_duration;
  const ProMP model = ProMP::fit(motions);
  EXPECT_LT(model.mean(make_times(model.duration())).cwiseAbs().maxCoeff(), 1.5);
}

using FrankaTasks = RealData;

TEST_F(FrankaTasks, LeftOutDemonstrationsArePredictedAndCovered) {
  double error = 0;
  double coverage = 0;
  for (const auto& file : std::filesystem::directory_iterator(data("demos/robotasks9"))) {
    if (file.path().extension() != ".npy") {
      continue;
    }
    auto motions = read_demonstrations({&file.path(), 1});
    for (Trajectory& motion : motions) {
      motion = Trajectory::evenly_spaced(motion.values(Eigen::seqN(0, 200, 5), Eigen::seqN(0, 3)));
    }
    double model_error = 0;
    double baseline_error = 0;
    for (int fold = 0; fold < 9; ++fold) {
      std::rotate(motions.begin(), motions.begin() + 1, motions.end());
      const auto others = std::span(motions).subspan(1);
      const auto prediction = predict_from_start_middle_and_end(ProMP::fit(others), motions[0]);
      model_error += prediction.squared_error;
      coverage += prediction.coverage / 81;
      Matrix baseline_residuals = motions[0].values;
      for (const Trajectory& other : others) {
        baseline_residuals -= other.values / 8;
      }
      baseline_error += baseline_residuals.squaredNorm();
    }
    error += std::sqrt(model_error / baseline_error) / 9;
  }
  std::cout << format_text("error {:.3f}, coverage {:.3f}\n", error, coverage);
  EXPECT_LT(error, 0.58);
  EXPECT_NEAR(coverage, 0.945, 0.035);
}

TEST(Fit, RefusesBadDemonstrations) {
  const auto fit_corrupted = [](void (*corrupt)(Trajectory&)) {
    auto motions = simulate_demonstrations(2);
    motions[0].names = {"a", "b", "c"};
    corrupt(motions[1]);
    return [motions] { return ProMP::fit(motions); };
  };
  EXPECT_THAT([] { return ProMP::fit({}); }, refused_with("no demonstrations"));
  EXPECT_THAT(fit_corrupted([](Trajectory& motion) { motion = simulate_demonstrations(1, 2)[0]; }),
              refused_with("demonstration 1 has 2 dimensions"));
  EXPECT_THAT(fit_corrupted([](Trajectory& motion) { motion.times[9] = 0; }),
              refused_with("backwards at sample 9"));
  EXPECT_THAT(fit_corrupted([](Trajectory& motion) { motion.times.setZero(); }),
              refused_with("has zero duration"));
  EXPECT_THAT(fit_corrupted([](Trajectory& motion) { motion.values.setConstant(not_a_number); }),
              refused_with("is missing"));
  EXPECT_THAT(fit_corrupted([](Trajectory& motion) { motion.names = {"a", "c", "b"}; }),
              refused_with("dimension 1 is 'c'"));
  EXPECT_THAT([] { return ProMP::fit(simulate_demonstrations(1), {.n_basis = 1}); },
              refused_with("from 2 to 500"));
  EXPECT_THAT([] { return ProMP::fit(simulate_demonstrations(1), {.with_velocities = true}); },
              refused_with("even number"));
}

TEST(Fit, RefusesVelocitiesThatDisagreeWithTheTime) {
  const Vector times = Vector::LinSpaced(100, 0, fixture_duration);
  Matrix values(100, 2);
  values.col(0) = times.array().sin();
  values.col(1) = times.array().cos();
  const auto fit = [&](double duration) {
    return ProMP::fit(std::vector{Trajectory::evenly_spaced(values, duration)},
                      {.with_velocities = true});
  };
  EXPECT_NEAR(fit(fixture_duration).mean(make_vector({fixture_duration}))(0, 0),
              std::sin(fixture_duration), 1e-2);
  EXPECT_THAT([&] { return fit(1); }, refused_with("move 2 times as far"));
}

TEST(Fit, UntimedDemonstrationsDoNotSetTheDuration) {
  const Matrix values = Vector::LinSpaced(50, 0, 1).cwiseAbs2();
  const std::vector untimed(2, Trajectory::evenly_spaced(values));
  const std::vector timed{Trajectory::evenly_spaced(values, 3),
                          Trajectory::evenly_spaced(values, 5)};
  const ProMP model = ProMP::fit(untimed, {.trim = true, .align = true});
  EXPECT_FALSE(model.parameters().phase.is_timed());
  EXPECT_FALSE(model.add_demonstrations(untimed).parameters().phase.is_timed());
  const ProMP mixed = model.add_demonstrations(timed).add_demonstrations(untimed);
  EXPECT_TRUE(mixed.parameters().phase.is_timed());
  EXPECT_NEAR(mixed.duration(), 4, 1e-9);
}

}  // namespace
}  // namespace kinema::test
