#include "kinema/preprocessing/pipeline.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kinema/core/random.hpp"
#include "kinema/primitives/cycles.hpp"
#include "kinema/primitives/preparation.hpp"
#include "preprocessing/column_statistics.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using std::numbers::pi;

template <typename Function>
Trajectory sample_function(Index length, double duration, const Function& function) {
  Trajectory result = Trajectory::evenly_spaced(Matrix(length, 1), duration);
  result.values.col(0) = result.times.unaryExpr(function);
  return result;
}

// Rests until 0.25 s, moves linearly from `start` to `end` until 0.75 s, and rests until 1 s.
Trajectory make_ramp(double start, double end) {
  return sample_function(101, 1, [=](double time) {
    return std::lerp(start, end, std::clamp(2 * time - 0.5, 0.0, 1.0));
  });
}

TEST(FilteredColumn, NoiseEstimateMatchesTheSortedQuantiles) {
  Random random(1);
  for (const double deviation : {0.0, 1e-4, 3e-3, 0.1}) {
    for (const double resolution : {1e-12, 0.004, 0.2}) {
      Vector noise(500);
      random.fill_normal({noise.data(), noise.data() + noise.size()});
      Trajectory recording = sample_function(500, 1, [](double time) { return time * time; });
      recording.values = ((recording.values + deviation * noise) / resolution).array().round();
      const internal::FilteredColumn column(recording, 0);
      std::vector<double> differences;
      for (std::size_t row = 2; row < column.values.size(); ++row) {
        const double* value = &column.values[row];
        differences.push_back(std::abs(value[0] - 2 * value[-1] + value[-2]) / std::sqrt(6.0));
      }
      std::ranges::sort(differences);
      const double expected = std::max(
          differences[differences.size() / 4] / 0.3186,
          std::min(differences[differences.size() * 9 / 10] / 1.645, 0.005 * column.range));
      for (const double minimum : {0.0, 0.001 * column.range, 0.02 * column.range}) {
        EXPECT_NEAR(column.estimate_noise(minimum), std::max(expected, minimum),
                    1e-12 * column.range);
      }
    }
  }
}

TEST(Trim, KeepsTheRowsFromTheLastRestToTheFirst) {
  const Trajectory trimmed = trim(make_ramp(3, -1));
  EXPECT_NEAR(trimmed.times[0], 0.25, 1e-12);
  EXPECT_NEAR(trimmed.duration(), 0.5, 1e-12);
  EXPECT_EQ(trim(make_ramp(2, 2)).length(), 101);
}

TEST(Align, RecoversAKnownWarp) {
  const auto warp = [](double time) { return time + 0.08 * std::sin(pi * time); };
  const auto shape = [](double phase) { return std::sin(3 * pi * phase) + 4 * phase; };
  const std::vector demonstrations{
      sample_function(200, 1, shape),
      sample_function(150, 1, [&](double time) { return shape(warp(time)); })};
  const std::vector<Trajectory> aligned = align(demonstrations);
  EXPECT_LT((aligned[0].times - demonstrations[0].times).cwiseAbs().maxCoeff(), 1e-12);
  EXPECT_LT((aligned[1].times - demonstrations[1].times.unaryExpr(warp)).cwiseAbs().maxCoeff(),
            0.02);
}

TEST(Cycles, FindsTheFundamentalPeriodDespiteDriftAndAStrongerHarmonic) {
  const std::vector recordings{sample_function(600, 6, [](double time) {
    return 0.7 * std::sin(2 * pi * time / 0.9) + std::sin(4 * pi * time / 0.9) + 0.5 * time;
  })};
  const Cycles found = find_cycles(recordings);
  EXPECT_NEAR(found.period, 0.9, 0.005);
  EXPECT_EQ(found.cycles.size(), 6);
}

TEST(Pipeline, ReturnsTheInputItselfIfNoStepChangesIt) {
  const std::vector recordings{make_ramp(0, 1), make_ramp(0, 2)};
  const PreprocessedData data = preprocess(recordings);
  EXPECT_EQ(data.demonstrations().data(), recordings.data());
  EXPECT_EQ(data.steps, PreprocessingSteps{});
}

TEST(Pipeline, RemovesGlitchesOnlyIfEnabled) {
  std::vector recordings{make_ramp(0, 1), make_ramp(0, 2)};
  recordings[1].values(40, 0) = -9999;
  const PreprocessedData cleaned = preprocess(recordings, {.align = true});
  EXPECT_THAT(cleaned.glitches, testing::ElementsAre(testing::FieldsAre(1, 40, 0, -9999)));
  EXPECT_TRUE(std::isnan(cleaned.demonstrations()[1].values(40, 0)));

  const PreprocessedData raw = preprocess(recordings, {.remove_glitches = false, .align = true});
  EXPECT_TRUE(raw.glitches.empty());
  EXPECT_EQ(raw.demonstrations()[1].values(40, 0), -9999);
  // The alignment does not remove the glitch internally either.
  EXPECT_NE(raw.demonstrations()[1].times, cleaned.demonstrations()[1].times);
}

TEST(Pipeline, DetectsGlitchesPerClass) {
  std::vector recordings{make_ramp(0, 1000), make_ramp(0, 1), make_ramp(0, 1000), make_ramp(0, 1)};
  recordings[3].values(40, 0) = recordings[3].values(41, 0) = 500;
  const std::vector<std::string> labels{"large", "small", "large", "small"};
  EXPECT_TRUE(clean_recordings(recordings, {}).glitches.empty());
  EXPECT_THAT(
      clean_recordings(recordings, {}, labels).glitches,
      testing::ElementsAre(testing::FieldsAre(3, 40, 0, 500), testing::FieldsAre(3, 41, 0, 500)));
}

TEST(Pipeline, ARecordRepeatsTheStepsOnAWrappingAngle) {
  std::vector recordings{make_ramp(150, 230), make_ramp(170, 220)};
  for (Trajectory& recording : recordings) {
    recording.values =
        recording.values.unaryExpr([](double angle) { return std::remainder(angle, 360); });
  }
  const PreprocessedData fitted = preprocess(recordings, {.trim = true, .align = true});
  ASSERT_EQ(fitted.chart.angles().size(), 1);
  const PreprocessedData repeated = apply_preprocessing(recordings, fitted.steps, fitted.chart);
  const Trajectory& expected = fitted.demonstrations()[1];
  ASSERT_EQ(repeated.demonstrations()[1].length(), expected.length());
  EXPECT_LT((repeated.demonstrations()[1].times - expected.times).norm(), 1e-9);
}

TEST(Pipeline, RejectsInconsistentInput) {
  const std::vector recordings{make_ramp(0, 1)};
  EXPECT_THAT([&] { preprocess(recordings, {.already_cut = true}); },
              test::refused_with("requires cyclic=true"));
  EXPECT_THAT([&] { apply_preprocessing(recordings, {}, Chart(2, {}, {{1, 360}})); },
              test::refused_with("has 1 dimensions, expected 2"));
}

}  // namespace
}  // namespace kinema
