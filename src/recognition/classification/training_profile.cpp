#include "kinema/recognition/training_profile.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "core/statistics.hpp"
#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "recognition/parallel_blocks.hpp"

namespace kinema {
namespace {

constexpr Index statistics_per_dimension = 8;
using DimensionStatistics = Eigen::Matrix<double, 1, statistics_per_dimension>;

constexpr double min_amplitude = 1e-4;  // Keeps the logarithms finite for a constant signal.

/// The means of the statistics over the varying dimensions, the overall RMS about the training
/// mean, and the cross-correlation.
constexpr Index summary_statistic_count = statistics_per_dimension + 2;

/// The statistics of each varying dimension, followed by the summary statistics.
Index count_statistics(const SeriesPreparation& preparation) {
  return statistics_per_dimension * preparation.deviations.count() + summary_statistic_count;
}

/// Level, amplitude, the variogram at three lags, peakedness, skewness and autocorrelation. All but
/// the first two are invariant to gain and offset. `signal` is standardised, and is centred in
/// place.
DimensionStatistics describe_signal(Eigen::Ref<Eigen::ArrayXd> signal, Index training_length) {
  const Index count = signal.size();
  const double mean = signal.mean();
  signal -= mean;
  const double amplitude = signal.abs().mean() + min_amplitude;
  const double deviation = std::sqrt(signal.square().mean()) + min_amplitude;
  const double variance = deviation * deviation;
  const auto compute_variogram = [&](double lag) {
    const Index overlap = count - std::clamp<Index>(std::lround(lag), 1, count / 2);
    const double difference = (signal.tail(overlap) - signal.head(overlap)).abs().mean();
    return std::log((difference + min_amplitude) / amplitude);
  };
  const Index lag_count = std::clamp<Index>(count / 4, 1, 8);
  double squared_correlation = 0;
  for (Index lag = 1; lag <= lag_count; ++lag) {
    const double covariance = (signal.tail(count - lag) * signal.head(count - lag)).mean();
    squared_correlation += std::pow(covariance / variance, 2) / static_cast<double>(lag_count);
  }
  const double max_lag = static_cast<double>(training_length) / 4;
  return {std::asinh(mean),
          std::log(amplitude),
          compute_variogram(1),
          compute_variogram(std::sqrt(max_lag)),
          compute_variogram(max_lag),
          2 * std::log(deviation / amplitude),
          (signal * signal.abs()).mean() / variance,
          std::log(squared_correlation + 1 / static_cast<double>(count)) / 2};
}

/// The logarithm of the RMS correlation between nearby columns, which are centred. Limiting the
/// pairs keeps the time linear in the dimension.
double describe_cross_correlation(const Eigen::ArrayXXd& signals) {
  constexpr Index max_column_distance = 6;
  const auto count = static_cast<double>(signals.rows());
  Vector deviations(signals.cols());
  double sum = 0;
  double pair_count = 0;
  for (Index column = 0; column < signals.cols(); ++column) {
    deviations[column] = std::sqrt(signals.col(column).square().mean()) + min_amplitude;
    for (Index other = std::max<Index>(column - max_column_distance, 0); other < column; ++other) {
      const double covariance = (signals.col(column) * signals.col(other)).mean();
      sum += std::pow(covariance / (deviations[column] * deviations[other]), 2);
      ++pair_count;
    }
  }
  return pair_count > 0 ? std::log(sum / pair_count + 1 / count) / 2 : 0;
}

/// The row nearest to each point of a uniform grid at the training set's rate. Interpolation would
/// smooth noise, and so change the statistics.
std::vector<Index> select_grid_rows(const TrainingProfile& profile, const Trajectory& series) {
  const double ratio =
      profile.duration > 0 && series.is_timed ? series.duration() / profile.duration : 1;
  // The bounds make the grid independent of the time unit where the lengths agree.
  const auto length = static_cast<double>(profile.length);
  const auto own_length = static_cast<double>(std::max<Index>(series.length(), 2));
  const Index count = std::lround(std::clamp(1 + ratio * (length - 1), std::min(length, own_length),
                                             std::max(length, own_length)));
  const Vector& times = series.times;
  const double step = series.duration() / static_cast<double>(count - 1);
  std::vector<Index> rows(count);
  Index row = 0;
  for (Index point = 0; point < count; ++point) {
    // The offset resolves ties in the same way whatever the rounding.
    const double time = times[0] + step * (static_cast<double>(point) + 1e-3);
    while (row + 1 < times.size() && times[row + 1] - time <= time - times[row]) {
      ++row;
    }
    rows[point] = row;
  }
  return rows;
}

Vector describe_series(const TrainingProfile& profile, const SeriesPreparation& preparation,
                       const Trajectory& source, Index index) {
  constexpr double max_deviations = 30;  // Bounds the effect of a spike, as in the encoder.
  const std::string name = format_text("series {}", index);
  source.validate(name);
  require(source.dimension() == preparation.dimension(),
          "{} has {} dimensions, but the training series have {}", name, source.dimension(),
          preparation.dimension());
  Trajectory series = match_columns(source, preparation.names, name);
  const std::vector<Index> rows = select_grid_rows(profile, series);
  const Index varying_count = preparation.deviations.count();
  Matrix statistics = Matrix::Zero(varying_count + 1, statistics_per_dimension);
  Eigen::ArrayXXd signals(std::ssize(rows), varying_count);
  double mean_square = 0;
  for (Index column = 0, output = 0; column < series.dimension(); ++column) {
    if (const double deviation = preparation.deviations[column]; deviation > 0) {
      auto values = series.values.col(column).array();
      values = (values - preparation.means[column]) / deviation;
      values = values.isNaN().select(values, values.min(max_deviations).max(-max_deviations));
      bridge_gaps(series.times, series.values, column);
      auto signal = signals.col(output);
      std::ranges::transform(rows, signal.data(), [&](Index row) { return values[row]; });
      mean_square += signal.square().mean() / static_cast<double>(varying_count);
      statistics.row(output) = describe_signal(signal, profile.length);
      statistics.row(varying_count) += statistics.row(output++) / varying_count;
    }
  }
  Vector result(count_statistics(preparation));
  std::ranges::copy(std::span(statistics.data(), statistics.size()), result.begin());
  result[statistics.size()] = std::log(std::sqrt(mean_square) + min_amplitude);
  result[statistics.size() + 1] = describe_cross_correlation(signals);
  return result;
}

/// Calls `consume(index, statistics)` for each series, in parallel.
void describe_each_series(const TrainingProfile& profile, const SeriesPreparation& preparation,
                          std::span<const Trajectory> series,
                          const std::function<void(Index, const Vector&)>& consume) {
  const double seconds = 2e-8 * static_cast<double>(series.size()) *
                         static_cast<double>(profile.length * preparation.dimension());
  recognition::parallel_for_blocks(std::ssize(series), 16, seconds, [&](Index first, Index count) {
    for (Index index = first; index < first + count; ++index) {
      consume(index, describe_series(profile, preparation, series[index], index));
    }
  });
}

/// The distance from `point` to each row. The power mean of order 4 responds to a change in few
/// statistics, such as those of one dead channel, without the noise of the maximum.
Vector compute_distances(const Matrix& rows, const VectorView& point, const Vector& scales) {
  const Vector weights = scales.cwiseInverse();
  Vector distances(rows.rows());
  for (Index row = 0; row < rows.rows(); ++row) {
    const auto residuals = (rows.row(row).transpose() - point).array() * weights.array();
    distances[row] = std::sqrt(std::sqrt(residuals.square().square().mean()));
  }
  return distances;
}

/// Farthest-point sampling from the most central member, which covers rare modes too. Appends each
/// member's distance from the nearest exemplar other than itself to `held_out_distances`.
Matrix select_exemplars(const Matrix& members, const Vector& scales,
                        std::vector<double>& held_out_distances) {
  const Index max_count = std::clamp<Index>(8192 / members.cols(), 4, 32);
  Matrix exemplars(std::min(members.rows(), max_count), members.cols());
  Vector nearest = Vector::Constant(members.rows(), std::numeric_limits<double>::infinity());
  Vector priorities = nearest;
  Index next = 0;
  compute_distances(members, members.colwise().mean().transpose(), scales).minCoeff(&next);
  for (auto exemplar : exemplars.rowwise()) {
    exemplar = members.row(next);
    Vector distances = compute_distances(members, exemplar.transpose(), scales);
    distances[next] = std::numeric_limits<double>::infinity();
    nearest = nearest.cwiseMin(distances);
    priorities = priorities.cwiseMin(distances);
    priorities[next] = -1;
    priorities.maxCoeff(&next);
  }
  if (members.rows() > 1) {
    held_out_distances.append_range(nearest);
  }
  return exemplars;
}

Vector sum_squared_residuals(const Matrix& members) {
  return (members.rowwise() - members.colwise().mean()).colwise().squaredNorm().transpose();
}

/// Factors on the scales that give the summary statistics half of the weight in a distance, so that
/// many dimensions do not dilute a change in all of them, such as another unit.
Vector compute_scale_factors(Index count) {
  const auto compute_factor = [&](Index group_size) {
    return std::pow(2 * static_cast<double>(group_size) / static_cast<double>(count), 0.25);
  };
  Vector factors = Vector::Constant(count, compute_factor(count - summary_statistic_count));
  factors.tail(summary_statistic_count).setConstant(compute_factor(summary_statistic_count));
  return factors;
}

/// Each class's standard deviations, shrunk towards the pooled ones, and its exemplars.
std::vector<TrainingProfile::ClassProfile> fit_class_profiles(std::span<const Matrix> classes) {
  constexpr double prior_variance = 0.25;  // Dominates where each class has only one series.
  constexpr double pooled_weight = 3;      // In series.
  constexpr double min_scale = 0.12;       // For statistics that preprocessing made constant.
  Vector pooled = Vector::Constant(classes.front().cols(), prior_variance);
  double degrees_of_freedom = 1;
  for (const Matrix& members : classes) {
    pooled += sum_squared_residuals(members);
    degrees_of_freedom += static_cast<double>(members.rows() - 1);
  }
  pooled /= degrees_of_freedom;

  std::vector<TrainingProfile::ClassProfile> profiles;
  std::vector<double> distances;
  const Vector factors = compute_scale_factors(pooled.size());
  for (const Matrix& members : classes) {
    const Vector variances = (sum_squared_residuals(members) + pooled_weight * pooled) /
                             (static_cast<double>(members.rows() - 1) + pooled_weight);
    const Vector scales = factors.array() * (variances.array() + min_scale * min_scale).sqrt();
    profiles.push_back({select_exemplars(members, scales, distances), scales});
  }
  // The upper tail is extrapolated from a quantile that a few outliers cannot move.
  constexpr double tail_factor = 1.4;
  const double quantile = distances.empty() ? 0 : compute_quantile(distances, 0.9);
  for (auto& profile : profiles) {
    profile.scales *= tail_factor * std::max(quantile, 1.0);
  }
  return profiles;
}

}  // namespace

TrainingProfile TrainingProfile::fit(const SeriesPreparation& preparation,
                                     std::span<const Trajectory> series,
                                     std::span<const Index> targets, double confidence) {
  require(!series.empty() && targets.size() == series.size() && std::ranges::min(targets) >= 0,
          "a profile requires series and a class index >= 0 for each, got {} series and {} targets",
          series.size(), targets.size());
  std::vector<double> lengths;
  std::vector<double> durations;
  std::vector<std::vector<Index>> members(std::ranges::max(targets) + 1);
  for (Index index = 0; index < std::ssize(series); ++index) {
    lengths.push_back(static_cast<double>(series[index].length()));
    durations.push_back(series[index].duration());
    members[targets[index]].push_back(index);
  }
  TrainingProfile profile{
      std::max<Index>(std::lround(compute_quantile(lengths, 0.5)), 2),
      preparation.training_durations.is_timed ? compute_quantile(durations, 0.5) : 0,
      confidence,
      {}};

  Matrix statistics(series.size(), count_statistics(preparation));
  describe_each_series(profile, preparation, series,
                       [&](Index index, const Vector& row) { statistics.row(index) = row; });
  std::vector<Matrix> classes;
  for (const std::vector<Index>& rows : members) {
    require(!rows.empty(), "class {} has no series", classes.size());
    classes.emplace_back(statistics(rows, Eigen::indexing::all));
  }
  profile.classes = fit_class_profiles(classes);
  return profile;
}

void TrainingProfile::validate(const SeriesPreparation& preparation, Index class_count) const {
  constexpr Index max_length = 100'000'000;
  require(length >= 2 && length <= max_length && std::isfinite(duration) && duration >= 0,
          "the profile's length must be from 2 to {} and its duration finite and >= 0, got {} and "
          "{}",
          max_length, length, duration);
  require(confidence > 0 && confidence <= 1, "the profile's confidence must be in (0, 1], got {}",
          confidence);
  require(std::ssize(classes) == class_count, "the profile has {} classes, but the model has {}",
          classes.size(), class_count);
  const Index count = count_statistics(preparation);
  for (const auto& [exemplars, scales] : classes) {
    require(exemplars.rows() > 0 && exemplars.cols() == count && scales.size() == count,
            "each class of the profile requires exemplars and scales with {} statistics", count);
    require((exemplars.array().abs() <= 1e6).all() && (scales.array() >= 1e-6).all(),
            "the profile's exemplars must be at most 1e6 in magnitude, and its scales >= 1e-6");
  }
}

Matrix TrainingProfile::compute_novelty(const SeriesPreparation& preparation,
                                        std::span<const Trajectory> series) const {
  Matrix novelty(series.size(), classes.size());
  describe_each_series(*this, preparation, series, [&](Index index, const Vector& statistics) {
    for (Index column = 0; column < novelty.cols(); ++column) {
      const auto& [exemplars, scales] = classes[column];
      novelty(index, column) = compute_distances(exemplars, statistics, scales).minCoeff();
    }
  });
  return novelty;
}

}  // namespace kinema
