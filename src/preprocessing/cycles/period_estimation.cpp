#include "preprocessing/cycles/period_estimation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/statistics.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

// Periods are searched one octave at a time, each at its own resolution, so the cost is linear in
// the number of samples. The criterion is the cumulative mean normalised difference function of the
// YIN pitch detector, applied to the signal's increments to remove drift.

namespace kinema::internal {
namespace {

// An octave covers periods from this many bins to twice as many.
constexpr Index octave_bins = 16;
constexpr double min_samples_per_cycle = 6;
// Increments below this fraction of a column's standard deviation are quantisation ripple.
constexpr double min_change = 0.03;

// YIN's difference function of each column at one resolution.
struct DifferenceFunction {
  double bin_width;
  double bin_count;
  Vector variances;  // Of each column's increments.
  Matrix values;     // (column, lag): 0 for an exactly periodic column, and near 1 for noise.

  // A chance match is more likely with few cycles and with many columns, so both tighten the
  // threshold.
  [[nodiscard]] bool is_periodic(Index column, Index lag) const {
    const double cycle_count = bin_count / static_cast<double>(lag);
    const double max_value = std::min(0.06 * (cycle_count - 1), 0.6);
    const double value = values(column, lag);
    return cycle_count >= 1.9 && variances[column] >= min_change * min_change &&
           value < max_value &&
           std::pow(variances.size(), 0.7 / (cycle_count - 1)) * value < max_value;
  }

  [[nodiscard]] Vector compute_periodicity(Index lag) const {
    return (values.col(lag).array() < 0.8).select(1 - values.col(lag).array(), 0.0);
  }
};

// A row with Σᵢ first[i] second[i + lag] for each lag from 0.
Matrix cross_correlate(const Eigen::ArrayXd& first, const Eigen::ArrayXd& second, Index lags) {
  Vector padded = Vector::Zero(second.size() + lags);
  padded.head(second.size()) = second;
  Matrix sums(1, lags);
  kernels::write_thin_product_transposed(
      sums, Matrix::Map(first.data(), 1, first.size()),
      Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>(padded.data(), lags, second.size(),
                                                        Eigen::OuterStride<>(1)));
  return sums;
}

DifferenceFunction compute_difference_function(const Trajectory& signal, double bin_width,
                                               Index max_lag) {
  constexpr Index stride = octave_bins / 2;
  const Matrix bins = compute_bin_means(signal, bin_width);
  DifferenceFunction function{bin_width, signal.duration() / bin_width, Vector::Zero(bins.rows()),
                              Matrix::Ones(bins.rows(), max_lag + 1)};
  const Index count = bins.cols() - stride - 2;
  for (Index column = 0; count > 0 && column < bins.rows(); ++column) {
    check_interrupt();
    const auto series = bins.row(column).transpose().array();
    const Index size = count + stride;
    const auto smoothed = (series.head(size) + series.segment(1, size) + series.tail(size)) / 3;
    Eigen::ArrayXd changes = smoothed.tail(count) - smoothed.head(count);
    const Eigen::ArrayXd is_valid = changes.isFinite().cast<double>();
    const double valid_count = std::max(is_valid.sum(), 1.0);
    changes = (is_valid > 0).select(changes, 0.0);
    changes = (changes - changes.sum() / valid_count) * is_valid;
    // Clipping keeps a single jump or spike from dominating the sums.
    const double bound = 3 * std::sqrt(changes.square().sum() / valid_count);
    changes = changes.min(bound).max(-bound);
    function.variances[column] = changes.square().sum() / valid_count;

    // (a − b)² = a² + b² − 2ab, summed over the pairs in which both are valid.
    const Index lags = std::min(max_lag, count - 1) + 1;
    const Eigen::ArrayXd squares = changes.square();
    const Matrix autocorrelation = cross_correlate(changes, changes, lags);
    const bool is_complete = is_valid.sum() == static_cast<double>(count);
    const Matrix counts = is_complete ? Matrix() : cross_correlate(is_valid, is_valid, lags);
    const Matrix energies = is_complete ? Matrix()
                                        : Matrix(cross_correlate(squares, is_valid, lags) +
                                                 cross_correlate(is_valid, squares, lags));
    double energy = 2 * squares.sum();
    double total = 0;
    for (Index lag = 1; lag < lags; ++lag) {
      const double pair_count = is_complete ? static_cast<double>(count - lag) : counts(0, lag);
      energy = is_complete ? energy - squares[lag - 1] - squares[count - lag] : energies(0, lag);
      if (pair_count < static_cast<double>(lag) / 4) {
        break;
      }
      const double difference = std::max(energy - 2 * autocorrelation(0, lag), 0.0) / pair_count;
      total += difference;
      if (total > 1e-18 + 1e-12 * function.variances[column]) {
        function.values(column, lag) = difference * static_cast<double>(lag) / total;
      }
    }
  }
  return function;
}

// The period at a local minimum of the difference function, by parabolic interpolation.
PeriodEstimate interpolate_minimum(const DifferenceFunction& function, Index lag) {
  const Vector periodicity = function.compute_periodicity(lag);
  const auto evaluate = [&](Index index) { return -periodicity.dot(function.values.col(index)); };
  const double shift = locate_parabola_peak(evaluate(lag - 1), evaluate(lag), evaluate(lag + 1));
  return {(static_cast<double>(lag) + shift) * function.bin_width, periodicity};
}

// The means of the polyline through the rows of `values` over `count` bins, as (bin, column).
// `positions` are in bins. A row is either free of NaN, or all NaN and skipped.
Matrix average_polyline(const Vector& positions, const MatrixView& values, Index count) {
  constexpr double max_gap_bins = 8;
  Matrix areas = Matrix::Zero(count, values.cols());
  Vector widths = Vector::Zero(count);
  for (Index previous = -1, row = 0; row < values.rows(); ++row) {
    if (std::isnan(values(row, 0))) {
      continue;
    }
    const double start = previous < 0 ? positions[row] : positions[previous];
    if (const double end = positions[row]; end > start && end - start <= max_gap_bins) {
      const Index last = std::min(static_cast<Index>(end), count - 1);
      for (auto bin = static_cast<Index>(start); bin <= last; ++bin) {
        const double from = std::max(start, static_cast<double>(bin));
        const double width = std::min(end, static_cast<double>(bin + 1)) - from;
        const double fraction = (from + width / 2 - start) / (end - start);
        areas.row(bin) +=
            width * (1 - fraction) * values.row(previous) + width * fraction * values.row(row);
        widths[bin] += width;
      }
    }
    previous = row;
  }
  areas.array().colwise() /= widths.array();  // 0 / 0 gives NaN for a bin without data.
  return areas;
}

// The shortest period whose score is over a quarter of the best. The score sums the columns'
// periodic variances, each relative to its maximum over all periods.
PeriodEstimate find_shortest_dominant_period(const Trajectory& signal, double min_period,
                                             std::string_view source_name) {
  constexpr Index first_lag = octave_bins - 1;
  constexpr Index last_lag = 2 * octave_bins + 1;
  std::vector<DifferenceFunction> functions;
  std::vector<Matrix> octave_scores;
  Vector max_scores = Vector::Constant(signal.dimension(), std::numeric_limits<double>::min());
  for (int octave = 0; std::ldexp(min_period, octave) * 1.9 <= signal.duration(); ++octave) {
    const double bin_width = std::ldexp(min_period, octave) / octave_bins;
    const DifferenceFunction& function =
        functions.emplace_back(compute_difference_function(signal, bin_width, last_lag + 1));
    octave_scores.emplace_back(
        Matrix::NullaryExpr(signal.dimension(), last_lag + 2, [&](Index column, Index lag) {
          return lag >= first_lag - 1 && function.is_periodic(column, lag)
                     ? function.variances[column] * (1 - function.values(column, lag))
                     : 0.0;
        }));
    max_scores = max_scores.cwiseMax(octave_scores.back().rowwise().maxCoeff());
  }

  double best_score = 0;
  for (Matrix& scores : octave_scores) {
    scores = (scores.array().colwise() / max_scores.array()).colwise().sum().eval();
    best_score = std::max(best_score, scores.maxCoeff());
  }
  for (std::size_t octave = 0; octave < functions.size(); ++octave) {
    const auto scores = octave_scores[octave].row(0);
    for (Index lag = first_lag; lag <= last_lag; ++lag) {
      if (scores[lag] > best_score / 4 &&
          scores[lag] >= std::max(scores[lag - 1], scores[lag + 1])) {
        return interpolate_minimum(functions[octave], lag);
      }
    }
  }
  fail(
      "nothing in {} repeats clearly: it needs two or more cycles of at least {} samples, and "
      "{} if they are few and irregular",
      source_name, min_samples_per_cycle, OptionReference{"rough_period"});
}

// `period` is a harmonic if some column matches much better at a multiple of it.
std::optional<PeriodEstimate> find_fundamental_period(const Trajectory& signal, double period) {
  constexpr Index max_multiple = 6;
  const DifferenceFunction function =
      compute_difference_function(signal, period / octave_bins, (max_multiple + 1) * octave_bins);
  for (Index multiple = 2; multiple <= max_multiple; ++multiple) {
    for (Index column = 0; column < signal.dimension(); ++column) {
      const auto values = function.values.row(column);
      const double at_period = values.segment(octave_bins - 1, 3).minCoeff();
      Index lag = 0;
      const double at_multiple = values.segment(multiple * octave_bins - 2, 5).minCoeff(&lag);
      lag += multiple * octave_bins - 2;
      if (function.is_periodic(column, lag) && at_multiple < 0.5 * at_period - 0.02 &&
          at_multiple <= std::min(values[lag - 1], values[lag + 1])) {
        return interpolate_minimum(function, lag);
      }
    }
  }
  return std::nullopt;
}

PeriodEstimate refine_period(const Trajectory& signal, double period,
                             std::string_view source_name) {
  constexpr Index bins = 24;
  constexpr Index first_lag = 18;
  constexpr Index last_lag = 32;
  const DifferenceFunction function =
      compute_difference_function(signal, period / bins, last_lag + 1);
  const Vector periodicities = Vector::NullaryExpr(
      last_lag + 2, [&](Index lag) { return function.compute_periodicity(lag).sum(); });
  Index lag = 0;
  const double best_score =
      periodicities.segment(first_lag, last_lag - first_lag + 1).maxCoeff(&lag);
  lag += first_lag;
  require(best_score > 0 && best_score >= std::max(periodicities[lag - 1], periodicities[lag + 1]),
          "nothing in {} repeats with a period near {} s", source_name, period);
  return interpolate_minimum(function, lag);
}

}  // namespace

double locate_parabola_peak(double left, double centre, double right) {
  const double curvature = 2 * centre - left - right;
  return curvature > 0 ? std::clamp((right - left) / (2 * curvature), -1.0, 1.0) : 0;
}

Trajectory standardize_recording(const Trajectory& recording) {
  Trajectory signal{recording.times.array() - recording.times[0], recording.values};
  for (auto column : signal.values.colwise()) {
    const auto is_valid = column.array().isFinite().eval();
    const auto compute_mean = [&](const auto& values) {
      return is_valid.select(values, 0.0).sum() / static_cast<double>(is_valid.count());
    };
    const double minimum = column.minCoeff<Eigen::PropagateNumbers>();
    const double range = column.maxCoeff<Eigen::PropagateNumbers>() - minimum;
    Eigen::ArrayXd values = (column.array() - minimum) / range;
    const Eigen::ArrayXd times = signal.times.array() - compute_mean(signal.times.array());
    values -= compute_mean(values) +
              times * (compute_mean(times * values) / compute_mean(times.square()));
    // The lower bound keeps the rounding error of a counter or clock from being amplified.
    const double deviation = std::sqrt(compute_mean(values.square()));
    column = values / std::max(deviation, 3e-3);
    if (!std::isfinite(deviation)) {
      column.setZero();
    }
  }
  return signal;
}

Matrix compute_bin_means(const Trajectory& signal, double bin_width) {
  const auto count = static_cast<Index>(signal.duration() / bin_width + 1e-6);
  const Vector positions = signal.times / bin_width;
  if (!std::isnan(signal.values.sum())) {
    return average_polyline(positions, signal.values, count).transpose();
  }
  Matrix means(signal.dimension(), count);
  for (Index column = 0; column < signal.dimension(); ++column) {
    means.row(column) = average_polyline(positions, signal.values.col(column), count).transpose();
  }
  return means;
}

PeriodEstimate estimate_period(const Trajectory& signal, std::optional<double> rough_period,
                               std::string_view source_name) {
  const Index count = signal.length() - 1;
  Vector steps = signal.times.tail(count) - signal.times.head(count);
  const double median_step = select_order_statistic(std::span(steps.data(), count), count / 2);
  // The lower bound on the sample interval limits the bin count for a recording of bursts.
  const double min_period = min_samples_per_cycle * std::max(median_step, steps.mean() / 8);
  if (rough_period) {
    require(*rough_period >= 0.75 * min_period && *rough_period <= signal.duration() / 1.5,
            "{} can show periods from {:.4g} s to {:.4g} s, but {} is {} s", source_name,
            min_period, signal.duration() / 2, OptionReference{"rough_period"}, *rough_period);
    return refine_period(signal, *rough_period, source_name);
  }
  PeriodEstimate estimate = find_shortest_dominant_period(signal, min_period, source_name);
  while (auto fundamental = find_fundamental_period(signal, estimate.period)) {
    estimate = std::move(*fundamental);
  }
  return estimate;
}

}  // namespace kinema::internal
