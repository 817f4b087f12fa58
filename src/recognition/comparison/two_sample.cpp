#include "kinema/recognition/two_sample.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "preprocessing/column_statistics.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"
#include "recognition/comparison/common_grid.hpp"
#include "recognition/comparison/paired_sampling.hpp"
#include "recognition/comparison/permutation_test.hpp"
#include "recognition/rotation_bank.hpp"
#include "recognition/rotation_embedding.hpp"
#include "recognition/time_stamps.hpp"

namespace kinema {
namespace {

/// Paths (time, dimension) on one grid.
using GridPaths = std::vector<Matrix>;
using RowVector = Eigen::RowVectorXd;
using recognition::FloatPath;
using recognition::RotationBank;

/// The third row of a rotation follows from the others, and would only add to the cost.
constexpr Index tested_entries = 6 * RotationBank::channels;

/// (path, feature)
Matrix stack_features(const GridPaths& paths,
                      const std::function<RowVector(const Matrix&)>& compute_row) {
  Matrix result;
  for (Index row = 0; row < std::ssize(paths); ++row) {
    check_interrupt();
    const RowVector features = compute_row(paths[row]);
    result.resize(std::ssize(paths), features.size());
    result.row(row) = features;
  }
  return result;
}

/// (path, dimension): the mean square of the values, or of their differences over `lag` samples.
Matrix compute_mean_squares(const GridPaths& paths, Index lag = 0) {
  const Index rows = paths.front().rows() - lag;
  const auto sum_squares = [&](const Matrix& path) -> RowVector {
    if (lag == 0) {
      return path.colwise().squaredNorm();
    }
    return (path.bottomRows(rows) - path.topRows(rows)).colwise().squaredNorm();
  };
  return stack_features(paths, sum_squares) / static_cast<double>(rows);
}

/// (path, dimension): the mean square of the second differences, in which noise dominates a smooth
/// motion even after interpolation has attenuated it. At a lag of 1, they would be sensitive to the
/// small difference that remains between the interpolation of two partners.
Matrix compute_second_difference_squares(const GridPaths& paths) {
  const Index lag = paths.front().rows() > 4 ? 2 : 1;
  const Index rows = paths.front().rows() - 2 * lag;
  const auto sum_squares = [&](const Matrix& path) -> RowVector {
    return (path.topRows(rows) - 2 * path.middleRows(lag, rows) + path.bottomRows(rows))
        .colwise()
        .squaredNorm();
  };
  return stack_features(paths, sum_squares) / static_cast<double>(rows);
}

/// The gains that give each dimension a pooled RMS of 1, or 0 where the RMS is below `floor`.
RowVector compute_unit_gains(const Matrix& squares, double floor = 1e-6) {
  const RowVector rms = squares.colwise().mean().cwiseSqrt();
  return (rms.array() > floor).select(rms.cwiseInverse(), 0.0);
}

void scale_dimensions(GridPaths& paths, const RowVector& gains) {
  const Matrix factors = gains.replicate(paths.front().rows(), 1);
  for (Matrix& path : paths) {
    path.array() *= factors.array();
  }
}

/// The result is invariant to rounding in constant columns, quaternion signs and angle wrapping.
recognition::PairedSamples resample_to_common_grid(std::vector<Trajectory> pool, Index first_count,
                                                   std::span<const std::string> names) {
  const Chart chart = internal::detect_rotations(pool, pool.front().dimension(), names, {});
  const Vector constants = internal::find_constant_columns(pool);
  constexpr Index max_grid_length = 512;
  const Index length = recognition::choose_grid_length(pool, max_grid_length);
  for (Trajectory& series : pool) {
    series.values = recognition::embed_rotations(
        chart, internal::fill_constant_columns(std::move(series.values), constants));
  }
  return recognition::resample_in_pairs(pool, first_count, length);
}

/// Whether all paths are equal in a dimension, up to float32 rounding. A mean path whose range is
/// itself below that tolerance can only be a float64 signal.
bool are_paths_equal(const GridPaths& paths, const Matrix& mean, Index dimension) {
  const double low = mean.col(dimension).minCoeff();
  const double high = mean.col(dimension).maxCoeff();
  if (high - low <= internal::float32_tolerance * std::abs(high)) {
    return false;
  }
  for (Index row = 0; row < paths.front().rows(); ++row) {
    internal::ConstantDetector detector;
    for (const Matrix& path : paths) {
      detector.add_value(path(row, dimension));
    }
    if (!detector.is_constant()) {
      return false;
    }
  }
  return true;
}

/// Subtracts the pooled mean path, which would otherwise dominate small differences, and scales
/// each dimension to a mean square of 1.
GridPaths standardise_paths(GridPaths paths) {
  Matrix mean = Matrix::Zero(paths.front().rows(), paths.front().cols());
  Matrix magnitudes = mean;
  const double weight = 1 / static_cast<double>(paths.size());
  for (const Matrix& path : paths) {
    mean += weight * path;
    magnitudes = magnitudes.cwiseMax(path.cwiseAbs());
  }
  // Squares in the series' own units could overflow.
  RowVector gains = magnitudes.colwise().maxCoeff().cwiseMax(1e-300).cwiseInverse();
  for (Index dimension = 0; dimension < gains.size(); ++dimension) {
    gains[dimension] *= are_paths_equal(paths, mean, dimension) ? 0 : 1;
  }
  for (Matrix& path : paths) {
    path -= mean;
  }
  scale_dimensions(paths, gains);
  scale_dimensions(paths, compute_unit_gains(compute_mean_squares(paths), 1e-12));
  return paths;
}

Matrix compute_segment_means(const GridPaths& paths, Index segment_count) {
  return stack_features(paths, [&](const Matrix& path) {
    const Index count = std::min(segment_count, path.rows());
    RowVector means(count * path.cols());
    for (Index index = 0; index < count; ++index) {
      const Index start = index * path.rows() / count;
      means.segment(index * path.cols(), path.cols()) =
          path.middleRows(start, (index + 1) * path.rows() / count - start).colwise().mean();
    }
    return means;
  });
}

Matrix compute_log_power(const Matrix& squares) {
  return ((squares.array().rowwise() * compute_unit_gains(squares).cwiseAbs2().array()) + 1e-3)
      .log();
}

/// Random generators for which a step of 1 / gain in every coordinate rotates by about 1 radian.
RotationBank sample_rotation_bank(const RowVector& gains, Random& random) {
  const double deviation = std::sqrt(0.5 / static_cast<double>(gains.size()));
  Matrix generators(RotationBank::channels, 3 * gains.size());
  for (Index entry = 0; entry < generators.size(); ++entry) {
    generators.data()[entry] = deviation * gains[entry / 3 % gains.size()] * random.normal();
  }
  return RotationBank(generators);
}

/// Develops whole paths, augmented with time and a base point. The mean over paths is the empirical
/// characteristic function. `time_angle` is the rotation due to time alone, in radians.
Matrix develop_whole_paths(const GridPaths& paths, const Matrix& step_squares, double time_angle,
                           Random& random) {
  const Index length = paths.front().rows();
  const Index dimension = paths.front().cols();
  // The quadratic variation of a rough path must stay near 1 rad², or its developments become
  // uniformly distributed.
  const double variation = step_squares.mean() * static_cast<double>(length - 1);
  RowVector gains = RowVector::Constant(dimension + 1, 0.7 / std::sqrt(1 + variation / 4));
  gains[0] = time_angle;
  const RotationBank bank = sample_rotation_bank(gains, random);
  FloatPath augmented = FloatPath::Zero(length + 1, dimension + 1);
  augmented.col(0).tail(length).setLinSpaced(0, 1);
  return stack_features(paths, [&](const Matrix& path) {
    for (Index column = 0; column < dimension; ++column) {
      augmented.col(column + 1).tail(length) = path.col(column).cast<float>();
    }
    return bank.develop_path(augmented);
  });
}

/// Each path's mean development over sliding windows of 2 · `lag` samples.
/// `squares` are the mean squared differences over `lag` samples.
Matrix develop_sliding_windows(const GridPaths& paths, const Matrix& squares, Index lag,
                               Random& random) {
  const RotationBank bank = sample_rotation_bank(compute_unit_gains(squares), random);
  const Index stride = (lag + 1) / 2;
  FloatPath displacement(paths.front().rows(), paths.front().cols());
  return stack_features(paths, [&](const Matrix& path) -> RowVector {
    // Subtracting the start preserves steps that are small relative to the offset in float32.
    for (Index column = 0; column < path.cols(); ++column) {
      displacement.col(column) = (path.col(column).array() - path(0, column)).cast<float>();
    }
    return bank.develop_windows(displacement, stride, 2 * lag / stride).head<tested_entries>();
  });
}

/// All zero if the durations agree within clock tolerance.
Matrix compute_relative_durations(const Vector& durations) {
  if (durations.minCoeff() >= (1 - 1e-3) * durations.maxCoeff()) {
    return Matrix::Zero(durations.rows(), 1);
  }
  return durations / durations.mean();
}

void require_enough_series(Index first, Index second, double level) {
  require(first >= 2 && second >= 2, "too few series: each set requires at least 2, got {} and {}",
          first, second);
  // Swapping two sets of equal size leaves every statistic unchanged.
  const double min_p_value =
      (first == second ? 2 : 1) / recognition::count_splits(first + second, first);
  require(min_p_value <= level,
          "too few series: with {} and {} the p-value cannot fall below {:.3g}, which is above {}",
          first, second, min_p_value, OptionReference{"level", format_text("{}", level)});
}

}  // namespace

void ComparisonOptions::validate() const {
  require(level > 0 && level < 1, "{} must be strictly between 0 and 1, got {}",
          OptionReference{"level"}, level);
  const double min_permutations = std::ceil(1 / level) - 1;
  require(static_cast<double>(permutations) >= min_permutations && permutations <= max_permutations,
          "{} must be from {} to {} with {}, got {}", OptionReference{"permutations"},
          min_permutations, max_permutations, OptionReference{"level", format_text("{}", level)},
          permutations);
}

double Comparison::p_value() const {
  return std::ranges::min(aspects, {}, &Aspect::p_value).p_value;
}

Comparison two_sample_test(std::span<const Trajectory> first, std::span<const Trajectory> second,
                           const ComparisonOptions& options) {
  options.validate();
  const Index first_count = std::ssize(first);
  require_enough_series(first_count, std::ssize(second), options.level);
  const auto& names = (first.front().names.empty() ? second : first).front().names;
  const auto match_set = [&](std::span<const Trajectory> series, std::string_view set_name) {
    return recognition::match_set_columns(series, set_name, first.front().dimension(), names,
                                          "series 0 of the first set");
  };
  std::vector<Trajectory> pool = match_set(first, "the first set");
  std::ranges::move(match_set(second, "the second set"), std::back_inserter(pool));
  if (const auto index = recognition::find_untimed_among_timed(pool)) {
    recognition::fail_on_mixed_times(
        *index < first_count ? format_text("series {} of the first set", *index)
                             : format_text("series {} of the second set", *index - first_count));
  }
  auto [grid_paths, durations] = resample_to_common_grid(std::move(pool), first_count, names);
  const GridPaths paths = standardise_paths(std::move(grid_paths));

  // A small time rotation is sensitive to the order of increments, a large one to their timing.
  constexpr double small_time_angle = 2.5;
  constexpr double large_time_angle = 7;
  Random random(options.seed);
  const Index lag = std::max<Index>(1, paths.front().rows() / 8);
  const Matrix step_squares = compute_mean_squares(paths, 1);
  const Matrix developments = develop_whole_paths(paths, step_squares, small_time_angle, random);
  const std::array<recognition::FeatureSet, 10> feature_sets{{
      {"position", compute_segment_means(paths, 1)},
      {"position", compute_segment_means(paths, 12)},
      {"spread", compute_log_power(compute_mean_squares(paths))},
      {"shape", developments.leftCols(tested_entries)},
      {"shape",
       develop_whole_paths(paths, step_squares, large_time_angle, random).leftCols(tested_entries)},
      {"shape", develop_sliding_windows(paths, compute_mean_squares(paths, lag), lag, random)},
      {"roughness", compute_log_power(step_squares)},
      {"roughness", compute_log_power(compute_second_difference_squares(paths))},
      {"roughness", develop_sliding_windows(paths, step_squares, 1, random)},
      {"duration", compute_relative_durations(durations)},
  }};
  const RowVector difference = developments.topRows(first_count).colwise().mean() -
                               developments.bottomRows(std::ssize(second)).colwise().mean();
  return {
      recognition::run_permutation_test(feature_sets, first_count, options.permutations, random),
      options.level, difference.norm() / std::sqrt(double{RotationBank::channels})};
}

}  // namespace kinema
