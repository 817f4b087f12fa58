#include <gtest/gtest.h>

#include <format>
#include <tuple>

#include "backend.hpp"
#include "development_harness.hpp"

namespace kinema::test {
namespace {

/// Between them these reach both layouts, every fixed size and tile shape, and cut paths.
struct Case {
  GeneratorShape shape;
  Index paths;
  Index longest;
};
constexpr std::array<Case, 13> cases{{{{1, 2, 1}, 3, 6},
                                      {{2, 1, 2}, 18, 5},
                                      {{1, 3, 3}, 33, 20},
                                      {{2, 2, 3}, 1, 150},
                                      {{2, 5, 4}, 2, 70},
                                      {{1, 2, 5}, 16, 4},
                                      {{1, 19, 7}, 16, 3},
                                      {{1, 2, 8}, 16, 3},
                                      {{1, 2, 10}, 16, 3},
                                      {{1, 2, 6}, 1, 2},
                                      {{1, 2, 13}, 1, 3},
                                      {{1, 2, 18}, 1, 2},
                                      {{1, 2, 34}, 1, 2}}};

/// The laws of a development, for one group, backend and precision.
class Laws : public ::testing::TestWithParam<std::tuple<Group, std::string, bool>> {
 protected:
  void SetUp() override { use_backend(std::get<1>(GetParam())); }
  void TearDown() override { use_backend(backends().back()); }

  static Group group() { return std::get<0>(GetParam()); }
  static bool single() { return std::get<2>(GetParam()); }
  // Outside the compact groups, large factors can cancel, which magnifies their rounding.
  static double tolerance() { return single() ? 1e-5 : is_compact(group()) ? 3e-14 : 1e-13; }

  Layer layer(GeneratorShape shape = {1, 3, 4}) {
    shape.matrix_size += group() == Group::sp ? shape.matrix_size % 2 : 0;
    shape.matrix_size = std::min(shape.matrix_size, largest_size(is_complex(group())));
    return Layer::random(group(), single(), shape, random_);
  }
  Matrix path(Index length = 20, double step = 0.2) {
    return random_path(length, 3, step, random_);
  }

  /// Ragged, with one path of full length and, among several, one of a single sample.
  Paths paths_for(const Case& sizes, double step) {
    Paths paths;
    for (Index index = 0; index < sizes.paths; ++index) {
      const Index length = index == 2 ? 1 : sizes.longest - (index > 0 ? random_.below(2) : 0);
      paths.push_back(random_path(length, sizes.shape.dimension, step, random_));
    }
    return paths;
  }

  /// Compares the gradients with central differences of the oracle, along one random direction
  /// each.
  void expect_exact_gradients(const Layer& subject, const Paths& paths, Output output) {
    const Index m = subject.shape.matrix_size;
    const Squares cotangents =
        random_squares(std::ssize(subject.develop(paths, output)), m, subject.complex, random_);
    const auto inner = [](const Squares& a, const Squares& b) {
      double sum = 0;
      for (std::size_t at = 0; at < a.size(); ++at) {
        sum += a[at].conjugate().cwiseProduct(b[at]).sum().real();
      }
      return sum;
    };
    const auto expect_slope = [&](const auto& loss, double slope, double squared_norm) {
      constexpr double h = 1e-6;
      EXPECT_NEAR(slope, (loss(h) - loss(-h)) / (2 * h),
                  (single() ? 3e-5 : 2e-7) * (std::sqrt(squared_norm) + 1));
    };
    const Layer::Gradients gradients = subject.gradients(paths, output, cotangents);

    // The direction leaves the algebra, so the projection is differentiated too.
    Layer direction = subject;
    direction.single_precision = false;
    direction.generators =
        random_squares(std::ssize(subject.generators), m, subject.complex, random_);
    const Squares within_algebra = direction.projected();
    const auto loss_along_generators = [&](double h) {
      Layer moved = subject;
      for (std::size_t at = 0; at < within_algebra.size(); ++at) {
        moved.generators[at] += h * within_algebra[at];
      }
      return inner(cotangents, moved.oracle(paths, output));
    };
    expect_slope(loss_along_generators, inner(gradients.generators, direction.generators),
                 inner(gradients.generators, gradients.generators));

    Paths shifts;
    double slope = 0;
    double squared_norm = 0;
    for (const Matrix& gradient : gradients.paths) {
      shifts.emplace_back(gradient.unaryExpr([&](double) { return random_.normal(); }));
      slope += gradient.cwiseProduct(shifts.back()).sum();
      squared_norm += gradient.squaredNorm();
    }
    const auto loss_along_paths = [&](double h) {
      Paths moved = paths;
      for (std::size_t at = 0; at < moved.size(); ++at) {
        moved[at] += h * shifts[at].topRows(moved[at].rows());
      }
      return inner(cotangents, subject.oracle(moved, output));
    };
    expect_slope(loss_along_paths, slope, squared_norm);
  }

  Random random_{7};
};

TEST_P(Laws, AgreesWithEigensExponential) {
  for (const Case& sizes : cases) {
    const Layer subject = layer(sizes.shape);
    for (const double step : {0.002, 0.2}) {
      SCOPED_TRACE(std::format("size {}, step {}", sizes.shape.matrix_size, step));
      const Paths paths = paths_for(sizes, step);
      for (const Output output : {Output::last, Output::sequence}) {
        EXPECT_LT(relative_error(subject.develop(paths, output), subject.oracle(paths, output)),
                  tolerance());
      }
    }
  }
}

TEST_P(Laws, GradientsAgreeWithFiniteDifferences) {
  for (const Case& sizes : cases) {
    SCOPED_TRACE(std::format("size {}", sizes.shape.matrix_size));
    const Layer subject = layer(sizes.shape);
    expect_exact_gradients(subject, paths_for(sizes, 0.2), Output::last);
    expect_exact_gradients(subject, paths_for(sizes, 0.05), Output::sequence);
  }
}

TEST_P(Laws, LargeStepsAreAsRightAsSmallOnes) {
  const double step = is_compact(group()) ? 20 : 4;
  for (const Case sizes : {Case{{1, 2, 3}, 17, 3}, Case{{1, 2, 6}, 16, 2}, Case{{1, 2, 9}, 1, 2}}) {
    const Layer subject = layer(sizes.shape);
    const Paths paths = paths_for(sizes, step);
    EXPECT_LT(relative_error(subject.develop(paths), subject.oracle(paths)), 10 * tolerance());
    expect_exact_gradients(subject, paths, Output::sequence);
  }
}

TEST_P(Laws, JoiningPathsMultipliesTheirDevelopments) {
  const Layer subject = layer();
  const Matrix whole = path(41);
  const Squares z = subject.develop({whole, whole.topRows(15), whole.bottomRows(27)});
  EXPECT_LT(relative_error({product(z[1], z[2])}, {z[0]}), tolerance());
}

TEST_P(Laws, ReversingAPathInvertsItsDevelopment) {
  const Matrix there = path();
  const Squares z = layer().develop({there, there.colwise().reverse()});
  EXPECT_LT(relative_error({product(z[0], z[1])}, {Square::Identity(4, 4)}), tolerance());
}

TEST_P(Laws, ShiftingRepeatingAndSplittingChangeNothing) {
  const Matrix plain = path();
  Matrix repeated(2 * plain.rows() - 1, 3);
  Matrix split = repeated;
  for (Index row = 0; row < split.rows(); ++row) {
    repeated.row(row) = plain.row(row / 2);
    split.row(row) = (plain.row(row / 2) + plain.row((row + 1) / 2)) / 2;
  }
  const Squares z = layer().develop({plain, plain.array() + 3.0, repeated, split});
  EXPECT_LT(relative_error(z, Squares(4, z[0])), tolerance());
}

TEST_P(Laws, StaysInTheGroupOnALongPath) {
  const Index length = long_path_length();
  const double step = is_compact(group()) || group() == Group::se ? 0.5 : 0.003;
  EXPECT_LT(distance_from_group(group(), layer().develop({path(length, step)})[0]),
            3 * tolerance());
}

TEST_P(Laws, EqualsItsSignatureSeries) {
  // The words of each length, summed with their generators, obey Chen's rule: a straight segment
  // adds Aʲ/j! to the level j below.
  constexpr Index depth = 24;
  const Layer subject = layer();
  const Matrix x = path(5);
  Squares levels(depth + 1, Square::Zero(4, 4));
  levels[0].setIdentity();
  for (Index n = 1; n < x.rows(); ++n) {
    Square a = Square::Zero(4, 4);
    for (Index j = 0; j < 3; ++j) {
      a += (x(n, j) - x(n - 1, j)) * subject.generators[j];
    }
    for (Index level = depth; level > 0; --level) {
      Square horner = levels[0];
      for (Index below = 1; below <= level; ++below) {
        horner = levels[below] + product(horner, a) / static_cast<double>(level - below + 1);
      }
      levels[level] = horner;
    }
  }
  Square series = Square::Zero(4, 4);
  for (const Square& level : levels) {
    series += level;
  }
  EXPECT_LT(relative_error(subject.develop({x}), {series}), tolerance());
}

TEST_P(Laws, ProjectionIsOrthogonalAndKeepsValidGenerators) {
  Layer subject = layer({1, 1, 6});
  const Square valid = subject.generators[0];
  EXPECT_LT(relative_error(subject.projected(), {valid}), tolerance() / 30);
  subject.generators = random_squares(1, 6, subject.complex, random_);
  const Square removed = subject.generators[0] - subject.projected()[0];
  EXPECT_NEAR(removed.conjugate().cwiseProduct(valid).sum().real(), 0, tolerance());
}

TEST_P(Laws, GeneratorsAreProjectedFirst) {
  Layer raw = layer({1, 3, 6});
  raw.generators = random_squares(3, 6, raw.complex, random_);
  Layer projected = raw;
  projected.generators = raw.projected();
  const Paths paths{path(4)};
  EXPECT_LT(relative_error(raw.develop(paths), projected.oracle(paths)), tolerance());
}

TEST_P(Laws, NanStaysInItsOwnPath) {
  const Layer subject = layer();
  Paths paths{path(), path(), path(), path()};
  const Squares expected = subject.oracle(paths);
  paths[1](7, 0) = NAN;
  paths[2](19, 2) = INFINITY;
  const Squares z = subject.develop(paths);
  EXPECT_TRUE(z[1].hasNaN());
  EXPECT_TRUE(z[2].hasNaN());
  EXPECT_LT(relative_error({z[0], z[3]}, {expected[0], expected[3]}), tolerance());
  const Paths gradients = subject.gradients(paths, Output::last, expected).paths;
  EXPECT_TRUE(gradients[0].allFinite() && gradients[3].allFinite());
}

TEST_P(Laws, GradientsScaleWithTinyAndHugeCotangents) {
  const Layer subject = layer();
  const Paths paths{path()};
  const Square cotangent = random_squares(1, 4, subject.complex, random_)[0];
  const Square plain = subject.gradients(paths, Output::last, {cotangent}).generators[0];
  for (const double scale : {0x1p-80, 0x1p80}) {
    const Square scaled = subject.gradients(paths, Output::last, {scale * cotangent}).generators[0];
    EXPECT_LT(relative_error({scaled / scale}, {plain}), tolerance());
  }
}

INSTANTIATE_TEST_SUITE_P(
    Development, Laws,
    ::testing::Combine(::testing::Values(Group::so, Group::u, Group::su, Group::sp, Group::se,
                                         Group::hyperbolic, Group::sl, Group::gl),
                       ::testing::ValuesIn(backends()), ::testing::Bool()),
    [](const auto& setting) {
      return std::format("{}_{}_float{}", to_string(std::get<0>(setting.param)),
                         std::get<1>(setting.param), std::get<2>(setting.param) ? 32 : 64);
    });

}  // namespace
}  // namespace kinema::test
