#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "kinema/io/read.hpp"
#include "kinema/recognition/training.hpp"
#include "recognition/classification/generator_training.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"

namespace kinema {
namespace {

using recognition::Adam;
using recognition::Network;
using recognition::NetworkGradient;
using test::refused_with;

const TrainingOptions small_options{.channels = 2, .matrix_size = 4, .max_epochs = 30};

/// Noisy loops of uneven lengths and timing, which differ only in the order of their points.
LabelledSet simulate_loops(Index count_per_class, std::uint64_t seed) {
  Random random(seed);
  LabelledSet set;
  for (Index index = 0; index < 2 * count_per_class; ++index) {
    const double direction = index % 2 == 0 ? 1 : -1;
    const Index length = 10 + random.below(8);
    Trajectory loop{Vector(length), Matrix(length, 2), {"x", "y"}};
    for (Index row = 0; row < length; ++row) {
      loop.times[row] = (static_cast<double>(row) + random.uniform()) / static_cast<double>(length);
      const double angle = 2 * std::numbers::pi * direction * loop.times[row];
      loop.values(row, 0) = std::cos(angle) + 0.1 * random.normal();
      loop.values(row, 1) = std::sin(angle) + 0.1 * random.normal();
    }
    set.series.push_back(loop);
    set.labels.emplace_back(direction > 0 ? "left turn" : "right turn");
  }
  return set;
}

double compute_accuracy(const Classifier& classifier, const LabelledSet& set) {
  return classifier.classify(set.series).accuracy(set.labels);
}

const Classifier& get_loop_classifier() {
  static const Classifier classifier =
      train_classifier(simulate_loops(10, 1), small_options).classifier;
  return classifier;
}

TEST(Adam, TakesThePapersFirstTwoSteps) {
  Adam adam;
  Vector parameter{{1.0}};
  adam.step(parameter, Vector{{4.0}}, 0.1);
  EXPECT_NEAR(parameter[0], 0.9, 1e-8);
  adam.step(parameter, Vector{{-2.0}}, 0.1);
  const double mean = (0.09 * 4 - 0.1 * 2) / (1 - 0.81);
  const double square = (0.000999 * 16 + 0.001 * 4) / (1 - 0.998001);
  EXPECT_NEAR(parameter[0], 0.9 - 0.1 * mean / std::sqrt(square), 1e-8);
}

TEST(SeriesPreparation, BridgesGapsInTimeAndIgnoresConstants) {
  const SeriesPreparation preparation{
      {}, 2.0, Vector{{1.0, 7.0}}, Vector{{2.0, 0.0}}, Vector::Ones(5)};
  const Trajectory incomplete{Vector{{10.0, 12.0, 14.0, 20.0, 22.0}},
                              Matrix{{NAN, 7}, {3, 8}, {NAN, NAN}, {11, 9}, {NAN, 7}}};
  const std::vector<float> expected{0, 0, 0, 0,   0, 0, 1, 0, 0,  0, 1, 1, 0, 1,  0,
                                    2, 2, 0, 2.5, 0, 5, 5, 0, 13, 0, 6, 5, 0, 18, 0};
  EXPECT_EQ(preparation.make_path(incomplete, 0), expected);
}

class EveryGroup : public ::testing::TestWithParam<Group> {};

TEST_P(EveryGroup, NetworkGradientMatchesFiniteDifferences) {
  Random random(2);
  const auto noise = [&] { return 0.3 * random.normal(); };
  std::vector<float> samples(3 * 5 * 2);
  std::ranges::generate(samples, noise);
  const PathBatch<float> paths(samples, 3, 5, 2);
  const std::vector<Index> targets{2, 0, 1};
  const auto features = DevelopmentFeatures::random(GetParam(), {2, 2, 4}, random);
  Network network{
      features,
      {Matrix::NullaryExpr(3, features.feature_count(), noise), Vector::NullaryExpr(3, noise)}};
  const Vector weights = Vector::LinSpaced(paths.count(), 0.2, 1.8);
  const NetworkGradient gradient = network.compute_gradient(paths, targets, weights);

  const auto check = [&]<typename Array>(Array& parameters, const Array& derivatives) {
    constexpr double step = 1e-2;
    const Array direction = Array::NullaryExpr(parameters.rows(), parameters.cols(), noise);
    parameters += step * direction;
    const double above = network.compute_gradient(paths, targets, weights).loss;
    parameters -= 2 * step * direction;
    const double below = network.compute_gradient(paths, targets, weights).loss;
    parameters += step * direction;
    EXPECT_NEAR((above - below) / (2 * step), derivatives.cwiseProduct(direction).sum(), 2e-4);
  };
  check(network.features.generators, gradient.generators);
  check(network.head.weights, gradient.head.weights);
  check(network.head.biases, gradient.head.biases);
}

TEST_P(EveryGroup, SeparatesLoopsByOrientation) {
  TrainingOptions options = small_options;
  options.group = GetParam();
  const Classifier trained = train_classifier(simulate_loops(10, 1), options).classifier;
  const LabelledSet test_set = simulate_loops(10, 2);
  EXPECT_EQ(compute_accuracy(trained, test_set), 1.0);
}

INSTANTIATE_TEST_SUITE_P(Classifier, EveryGroup,
                         ::testing::Values(Group::so, Group::u, Group::su, Group::sp, Group::se,
                                           Group::hyperbolic, Group::sl, Group::gl),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(Classifier, GivesProbabilitiesForManySeriesWithGaps) {
  LabelledSet test_set = simulate_loops(150, 3);
  for (Trajectory& loop : test_set.series) {
    loop.values(0, 0) = loop.values(4, 0) = loop.values(4, 1) = loop.values(7, 1) = NAN;
  }
  const Classification result = get_loop_classifier().classify(test_set.series);
  EXPECT_EQ(result.accuracy(test_set.labels), 1.0);
  EXPECT_TRUE(result.probabilities.rowwise().sum().isOnes(1e-12));
}

TEST(Classifier, DoesNotDependOnUnitsOrTimeOrigin) {
  const auto convert_units = [](LabelledSet set) {
    for (Trajectory& loop : set.series) {
      loop.times = 1000 * loop.times.array() + 1e9;
      loop.values.col(0) = 1e6 * loop.values.col(0).array() - 3e7;
      loop.values.col(1) *= 1e-200;
    }
    return set;
  };
  const LabelledSet test_set = simulate_loops(3, 4);
  const Classifier other =
      train_classifier(convert_units(simulate_loops(10, 1)), small_options).classifier;
  EXPECT_TRUE(other.classify(convert_units(test_set).series)
                  .probabilities.isApprox(
                      get_loop_classifier().classify(test_set.series).probabilities, 1e-4));
}

TEST(Classifier, MatchesDimensionsByName) {
  LabelledSet swapped = simulate_loops(3, 5);
  for (Trajectory& loop : swapped.series) {
    loop.values.col(0).swap(loop.values.col(1));
    loop.names = {"y", "x"};
  }
  EXPECT_EQ(get_loop_classifier().classify(swapped.series).probabilities,
            get_loop_classifier().classify(simulate_loops(3, 5).series).probabilities);
}

TEST(Classifier, DiscriminatesByDurationAlone) {
  const auto label_by_speed = [](LabelledSet set) {
    for (Index index = 0; index < std::ssize(set.series); ++index) {
      set.series[index].times *= index % 4 < 2 ? 1 : 2;
      set.labels[index] = index % 4 < 2 ? "fast" : "slow";
    }
    return set;
  };
  const Classifier classifier =
      train_classifier(label_by_speed(simulate_loops(10, 1)), small_options).classifier;
  EXPECT_EQ(compute_accuracy(classifier, label_by_speed(simulate_loops(10, 2))), 1.0);
}

TEST(Classifier, IgnoresDurationAfterTrainingOnUntimedSeries) {
  const auto make_set = [](std::optional<double> seconds) {
    LabelledSet set = simulate_loops(3, 1);
    for (Trajectory& loop : set.series) {
      loop = seconds ? Trajectory::evenly_spaced(loop.values, *seconds)
                     : Trajectory::evenly_spaced(loop.values);
    }
    return set;
  };
  const Classifier classifier = train_classifier(make_set({}), small_options).classifier;
  EXPECT_EQ(classifier.classify(make_set(64).series).probabilities,
            classifier.classify(make_set({}).series).probabilities);
}

TEST(Training, NeedsOnlyOneExampleOfEachClass) {
  const auto [classifier, summary] = train_classifier(simulate_loops(1, 6), small_options);
  EXPECT_FALSE(summary.held_out_accuracy);
  EXPECT_EQ(compute_accuracy(classifier, simulate_loops(10, 7)), 1.0);
}

TEST(Training, StopsEarlyOnRandomLabelsAndReportsEachEpoch) {
  LabelledSet set = simulate_loops(20, 8);
  Random(9).shuffle(std::span(set.labels));
  std::vector<TrainingProgress> reports;
  const TrainingSummary summary =
      train_classifier(set, {.channels = 2, .matrix_size = 4}, [&](const TrainingProgress& report) {
        reports.push_back(report);
      }).summary;
  EXPECT_TRUE(summary.stopped_early);
  EXPECT_EQ(summary.held_out, 8);
  EXPECT_LT(summary.epochs, 100);
  ASSERT_EQ(std::ssize(reports), summary.epochs);
  EXPECT_EQ(reports.back().step, reports.back().planned_steps);
}

TEST(Training, IsDeterministicGivenTheSeed) {
  TrainingOptions options = small_options;
  const LabelledSet set = simulate_loops(10, 1);
  EXPECT_EQ(train_classifier(set, options).classifier.head().weights,
            get_loop_classifier().head().weights);
  options.seed = 1;
  EXPECT_NE(train_classifier(set, options).classifier.head().weights,
            get_loop_classifier().head().weights);
}

TEST(TrainingOptions, AnOptionAtItsDefaultValueImpliesItsModeAndConflictsWithOthers) {
  using Options = TrainingOptions;
  const std::vector<std::pair<std::string, Options>> cases{
      {"group", {.group = Options::default_group}},
      {"matrix_size", {.matrix_size = Options::default_matrix_size}},
      {"learning_rate", {.learning_rate = Options::default_learning_rate}},
      {"held_out_share", {.held_out_share = Options::default_held_out_share}},
      {"patience", {.patience = Options::default_patience}},
      {"max_epochs", {.max_epochs = Options::default_max_epochs}}};
  for (auto [name, options] : cases) {
    const auto validate = [&] { options.validate(); };
    EXPECT_EQ(options.resolve_mode(), Mode::trained);
    options.depth = 2;
    EXPECT_THAT(validate,
                refused_with(name + " requires mode=trained, so it conflicts with depth"));
    options.depth.reset();
    options.mode = Mode::random;
    EXPECT_THAT(validate,
                refused_with(name + " requires mode=trained, so it conflicts with mode=random"));
  }
  EXPECT_EQ(Options{.channels = 16}.resolve_mode(), Mode::random);
  EXPECT_EQ(Options{.depth = 2}.resolve_mode(), Mode::signature);
}

TEST(SeriesPreparation, ResamplingAveragesTheInterpolatedSeries) {
  const SeriesPreparation preparation{{}, 7.0, Vector::Zero(1), Vector::Ones(1), Vector::Ones(3)};
  const Vector times{{0.0, 1.0, 1.5, 2.0, 6.0, 9.0, 13.0, 14.0}};
  // The 8 interpolated points of this ramp are 0, 2, ..., 14, so the pairs' means are 1, 5, 9, 13.
  const UniformSeries resampled = preparation.resample({times, times}, 4, 0);
  EXPECT_EQ(resampled.prefix_sums, (Matrix{{0, 1, 6, 15, 28}}));
  EXPECT_EQ(resampled.sample_time, 2);
}

TEST(Training, RefusesBadInput) {
  LabelledSet set = simulate_loops(2, 1);
  const auto train = [&](const TrainingOptions& options = small_options) {
    return [&set, options] { train_classifier(set, options); };
  };
  EXPECT_THAT(train({.group = Group::sp, .matrix_size = 5}), refused_with("even"));
  EXPECT_THAT(train({.channels = 0}), refused_with("channels"));
  EXPECT_THAT(train({.matrix_size = Index{1} << 40}), refused_with("limit"));
  EXPECT_THAT(train({.held_out_share = NAN}), refused_with("held_out_share"));
  set.series[3].values.setConstant(NAN);
  EXPECT_THAT(train(), refused_with("series 3 has only missing values"));
  set.series[2] = Trajectory::evenly_spaced(Matrix::Zero(4, 3));
  EXPECT_THAT(train(), refused_with("series 2 has 3 dimensions"));
  set.labels.assign(4, "wave");
  EXPECT_THAT(train(), refused_with("every series is 'wave'"));
  set.labels.clear();
  EXPECT_THAT(train(), refused_with("class of each series"));
}

TEST(Training, ReportsThatANonCompactGroupOverflowsWhereACompactOneDoesNot) {
  Random random(10);
  LabelledSet rough{{}, {"a", "b"}};
  for (Index index = 0; index < 2; ++index) {
    rough.series.push_back(
        Trajectory::evenly_spaced(Matrix::NullaryExpr(2000, 4, [&] { return random.normal(); })));
  }
  TrainingOptions options{.channels = 1, .matrix_size = 4, .learning_rate = 1, .max_epochs = 4};
  EXPECT_NO_THROW(train_classifier(rough, options));
  options.group = Group::gl;
  EXPECT_THAT([&] { train_classifier(rough, options); }, refused_with<Overflow>("compact group"));
}

TEST(Classifier, RefusesBadInput) {
  const Classifier& classifier = get_loop_classifier();
  std::vector<Trajectory> series = simulate_loops(1, 1).series;
  const auto classify = [&] { return classifier.classify(series); };
  series[1].values *= 1e30;
  EXPECT_THAT(classify, refused_with<Overflow>("series 1 lies"));
  series[0].times[3] = -1;
  EXPECT_THAT(classify, refused_with("series 0: time runs backwards"));
  series[0] = Trajectory::evenly_spaced(Matrix::Zero(4, 1));
  EXPECT_THAT(classify, refused_with("series 0 has 1 dimensions"));
  EXPECT_THAT([&] { Classifier({"a", "b", "c"}, classifier.encoder(), classifier.head()); },
              refused_with("3 outputs"));
}

using ClassifierOnRealData = test::RealData;

TEST_F(ClassifierOnRealData, SlowCharacterTrajectories) {
  const auto file = [&](const std::string& part) {
    return read_labelled(data("labelled/CharacterTrajectories/CharacterTrajectories_" + part));
  };
  EXPECT_GE(compute_accuracy(train_classifier(file("TRAIN.ts")).classifier, file("TEST.ts")), 0.98);
}

}  // namespace
}  // namespace kinema
