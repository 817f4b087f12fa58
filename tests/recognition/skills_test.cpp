#include <gtest/gtest.h>

#include <cmath>

#include "recognition/arcs.hpp"
#include "recognition/skills/decimating_buffer.hpp"
#include "recognition/skills/likelihood.hpp"
#include "support/errors.hpp"

namespace kinema::recognition {
namespace {

using test::make_arc;

SkillSpace make_identity_space(double resolution) {
  return {{}, Vector::Zero(2), Matrix::Identity(2, 2), resolution};
}

TEST(TimedPath, KeypointsAreUniformInActiveTimeAndSkipPauses) {
  // Unit speed around a corner, with a pause of 10 s at the corner.
  const TimedPath path(Vector{{0.0, 2.0, 12.0, 14.0}}, Matrix{{0, 0}, {2, 0}, {2, 0}, {2, 2}});
  EXPECT_DOUBLE_EQ(path.compute_active_time(), 4 / (1 + 0.25 * 0.25));
  EXPECT_TRUE(
      path.compute_keypoints(4).isApprox(Matrix{{0, 0}, {4.0 / 3, 0}, {2, 2.0 / 3}, {2, 2}}));
  EXPECT_TRUE(path.compute_keypoint_times(4).isApprox(Vector{{0.0, 4.0 / 3, 38.0 / 3, 14.0}}));
  const TimedPath paused = path.extract_prefix(0.5);
  EXPECT_TRUE(paused.compute_keypoints(3).isApprox(Matrix{{0, 0}, {1, 0}, {2, 0}}));
  EXPECT_DOUBLE_EQ(paused.compute_final_idle_time(5), 5);
  EXPECT_FALSE(paused.is_moving_at_end());
  EXPECT_TRUE(path.is_moving_at_end());
}

TEST(DecimatingBuffer, ApproximatesALongMotionWithGapsInBoundedMemory) {
  Trajectory motion = make_arc(1, 1000);
  motion.values.col(0).segment(300, 200).setConstant(NAN);
  const SkillSpace space = make_identity_space(1);
  const DecimatingBuffer buffer(space, motion);
  EXPECT_EQ(buffer.samples().length(), 96);
  EXPECT_DOUBLE_EQ(buffer.compute_mean_period(), 1.0 / 999);
  const Vector times = buffer.make_path().compute_keypoint_times(20);
  const Matrix points = buffer.make_path().compute_keypoints(20);
  for (Index row = 0; row < 20; ++row) {
    EXPECT_NEAR(points(row, 0), times[row], 1e-12);
    // The interpolation error is at most (πh)² / 8, here for a sample spacing h of 0.05.
    EXPECT_NEAR(points(row, 1), std::sin(std::numbers::pi * times[row]), 3.1e-3);
  }
}

// For a deterministic straight line, the keypoints in each bin have a known mean and covariance
// σ²I.
TEST(ProgressLikelihood, MatchesTheClosedFormMixtureOfStudentDistributions) {
  constexpr double sigma = 0.4;
  const std::vector<ProMP> models{ProMP::fit(std::vector(3, make_arc(0)))};
  const Matrix keypoints = make_arc(0.3, 12, 0.5).values;
  const TimedPath prefix(Vector::LinSpaced(12, 0, 1), keypoints);
  const Matrix observed = prefix.compute_keypoints(12);

  double density = 0;
  double min_distance = INFINITY;
  for (Index bin = 1; bin <= progress_bins; ++bin) {
    const Matrix mean = make_arc(0, 12, static_cast<double>(bin) / progress_bins).values;
    const double distance = (observed - mean).squaredNorm() / (sigma * sigma);
    min_distance = std::min(min_distance, distance);
    density += std::exp(bin == progress_bins ? 1 : 0) * std::pow(sigma, -24) *
               std::pow(1 + distance / 4, -(4 + 24) / 2.0);
  }
  const SkillMatch match =
      ProgressLikelihood(make_identity_space(sigma), models).match_prefix(prefix)[0];
  EXPECT_NEAR(match.log_likelihood, std::log(density), 0.02);
  EXPECT_NEAR(match.distance, min_distance / 24, 1e-3);
  EXPECT_NEAR(match.progress, 0.5, 0.01);
}

TEST(SkillTracker, SlowEqualsTheLibraryAndPredictsTheTrueContinuation) {
  const std::vector<Trajectory> demonstrations{make_arc(0.4),  make_arc(0.5),  make_arc(0.6),
                                               make_arc(-0.4), make_arc(-0.5), make_arc(-0.6)};
  const auto library =
      SkillLibrary::fit_groups(demonstrations, std::vector<Index>{0, 0, 0, 1, 1, 1});
  Trajectory prefix = make_arc(-0.55, 150, 0.4);
  prefix.times *= 2;  // The whole motion takes 5 s.
  SkillTracker tracker(library);
  EXPECT_FALSE(tracker.is_ready());
  for (Index row = 0; row < prefix.length(); ++row) {
    tracker.push(prefix.values.row(row).transpose(), prefix.times[row]);
  }
  EXPECT_THAT([&] { tracker.push(Vector::Zero(2), 0.0); }, test::refused_with("backwards"));

  const auto [result, rest, deviations, model] = tracker.complete();
  EXPECT_EQ(result.probabilities, library.recognise(prefix).probabilities);
  EXPECT_EQ(result.skill, 1);
  EXPECT_TRUE(result.is_known());
  EXPECT_NEAR(result.progress, 0.4, 0.02);
  EXPECT_NEAR(model.duration(), 5, 0.25);
  EXPECT_TRUE(rest.values.row(0).isApprox(prefix.values.row(149), 1e-8));
  for (const auto& point : rest.values.rowwise()) {
    EXPECT_NEAR(point[1], -0.55 * std::sin(std::numbers::pi * point[0]), 0.02);
  }
  EXPECT_FALSE(library.recognise(make_arc(5)).is_known());
}

}  // namespace
}  // namespace kinema::recognition
