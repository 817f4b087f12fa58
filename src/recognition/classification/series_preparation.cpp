#include "kinema/recognition/series_preparation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "kinema/core/interpolation.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/paths/augmentation.hpp"
#include "kinema/preprocessing/pipeline.hpp"
#include "preprocessing/column_statistics.hpp"
#include "recognition/time_stamps.hpp"

namespace kinema {
namespace {

/// A streaming mean and standard deviation, updated in batches (Chan, Golub and LeVeque 1979).
class RunningMoments {
 public:
  /// Ignores NaN.
  void add(const internal::ColumnView& batch) {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const double value : batch) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    if (low > high) {
      return;
    }
    // Scaling to [-1, 1] avoids overflow and cancellation in the squares.
    const double midpoint = low / 2 + high / 2;
    const double radius = std::max(high / 2 - low / 2, std::numeric_limits<double>::min());
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const double value : batch) {
      if (const double offset = (value - midpoint) / radius; !std::isnan(offset)) {
        count += 1;
        sum += offset;
        squares += offset * offset;
      }
    }
    const long double unit = radius;
    const long double shift = midpoint - mean_ + unit * sum / count;
    squares_ += unit * unit * (squares - sum * sum / count) +
                shift * shift * count * count_ / (count + count_);
    count_ += count;
    mean_ += shift * count / count_;
  }

  [[nodiscard]] double mean() const { return static_cast<double>(mean_); }
  [[nodiscard]] double deviation() const {
    return static_cast<double>(std::sqrt(squares_ / std::max(count_, 1.0L)));
  }

 private:
  // The exponent range of long double holds the square of any double.
  long double count_ = 0;
  long double mean_ = 0;
  long double squares_ = 0;
};

/// The end of an error message that lists the `names` that `other_names` lacks, if both are known.
std::string describe_unmatched_names(std::string_view prefix, std::vector<std::string> names,
                                     std::span<const std::string> other_names) {
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::contains(other_names, to_lower_case(name),
                                 [](const std::string& other) { return to_lower_case(other); });
  });
  return names.empty() || other_names.empty() ? "" : format_text("; {} {}", prefix, join(names));
}

/// Validates the series, and returns its values in the training set's column order.
Matrix extract_values(const SeriesPreparation& preparation, const Trajectory& series, Index index) {
  const std::string series_name = format_text("series {}", index);
  series.validate(series_name);
  if (series.dimension() != preparation.dimension()) {
    fail("series {} has {} dimensions, but the first training series has {}{}{}", index,
         series.dimension(), preparation.dimension(),
         describe_unmatched_names("extra columns:", series.names, preparation.names),
         describe_unmatched_names("missing columns:", preparation.names, series.names));
  }
  require(!series.values.array().isNaN().all(), "series {} has only missing values", index);
  return match_columns(series, preparation.names, series_name).values;
}

/// The mean and the standard deviation of each column. The latter is 0 for a constant column.
std::pair<Vector, Vector> compute_column_statistics(const SeriesPreparation& preparation,
                                                    std::span<const Trajectory> series) {
  const Index dimension = preparation.dimension();
  std::vector<RunningMoments> moments(dimension);
  std::vector<internal::ConstantDetector> detectors(dimension);
  for (Index index = 0; index < std::ssize(series); ++index) {
    const Matrix values = extract_values(preparation, series[index], index);
    for (Index column = 0; column < dimension; ++column) {
      moments[column].add(values.col(column));
      detectors[column].add_recording(values.col(column));
    }
  }
  Vector means(dimension);
  Vector deviations(dimension);
  for (Index column = 0; column < dimension; ++column) {
    means[column] = moments[column].mean();
    deviations[column] = detectors[column].is_constant() ? 0 : moments[column].deviation();
  }
  return {means, deviations};
}

/// Clips spikes instead of removing them, since they may be discriminative. A column that is mostly
/// out of range probably has other units, and is left for `require_float_range` to reject.
void clip_spikes(Matrix& standardised, Index column) {
  constexpr double limit = 30;
  auto values = standardised.col(column).array();
  if (const Index outliers = (values.abs() > limit).count();
      outliers > 0 && 2 * outliers < values.size()) {
    values = (values.abs() > limit).select(limit * values.sign(), values);
  }
}

/// Durations whose relative spread is below this are equal.
constexpr double duration_resolution = 1e-3;

/// "MIN to MAX", or one number if the two have the same text.
std::string format_bounds(const std::string& min, const std::string& max) {
  return min == max ? min : format_text("{} to {}", min, max);
}

/// Refuses a duration that the training set gives no evidence about.
void check_duration(const SeriesPreparation& preparation, const Trajectory& series, Index index) {
  const auto [min, max, sample_period, is_timed, accepts_single_samples] =
      preparation.training_durations;
  if (series.length() == 1) {
    require(accepts_single_samples,
            "series {} has 1 sample, but every training series has several; if the input is one "
            "series of shape (time, dimension), pass it in a list",
            index);
    return;
  }
  if (!series.is_timed) {
    recognition::require_duration_ignored(preparation, format_text("series {}", index));
  }
  // Seconds cannot be compared with sample counts, so such a series is taken as one whole clip.
  if (max == 0 || (series.is_timed && !is_timed)) {
    return;
  }
  // The tolerance grows with the spread of the training durations, but always detects another unit.
  const double tolerance = std::clamp(1.25 * std::pow(max / min, 2), is_timed ? 1.0 : 2.0, 10.0);
  const double duration = series.is_timed
                              ? series.duration()
                              : static_cast<double>(series.length() - 1) * sample_period;
  if (duration >= min / tolerance && duration <= max * tolerance) {
    return;
  }
  if (!is_timed) {
    fail(
        "series {} has {} samples, but the training series have {}; cut it to that length or "
        "segment it, or if only its sample rate differs, give {} times or {}",
        index, series.length(),
        format_bounds(format_text("{:.0f}", min + 1), format_text("{:.0f}", max + 1)),
        min == max ? "its" : "it and the training series", OptionReference{"rate", "HZ"});
  }
  fail(
      "series {} has a duration of {:.4g} s{}, but the training series last {} s and "
      "the model accepts {:.4g} to {:.4g} s; check the unit of time, or cut the recording into "
      "windows of the training duration",
      index, duration, series.is_timed ? "" : " at the training sample rate",
      format_bounds(format_text("{:.4g}", min), format_text("{:.4g}", max)), min / tolerance,
      max * tolerance);
}

DurationRange measure_durations(std::span<const Trajectory> series) {
  DurationRange range{.min = std::numeric_limits<double>::infinity()};
  double interval_count = 0;
  for (const Trajectory& item : series) {
    interval_count += static_cast<double>(item.length() - 1);
  }
  for (const Trajectory& item : series) {
    if (item.length() > 1) {
      const double duration =
          item.is_timed ? item.duration() : static_cast<double>(item.length() - 1);
      range = {std::min(range.min, duration), std::max(range.max, duration),
               range.sample_period + duration / interval_count, item.is_timed};
    }
  }
  if (!range.is_timed) {
    range.sample_period = 1;  // Without the sum's rounding error.
  }
  range.accepts_single_samples = std::ranges::contains(series, 1, &Trajectory::length);
  return range.max > 0 ? range : DurationRange();
}

/// Standardises times and values, and interpolates missing values.
Trajectory standardise_series(const SeriesPreparation& preparation, const Trajectory& series,
                              Index index) {
  check_interrupt();
  Matrix values = extract_values(preparation, series, index);
  check_duration(preparation, series, index);
  Vector times = series.times.array() - series.times[0];
  if (const double unit = preparation.duration > 0 ? preparation.duration : series.duration();
      unit > 0) {
    times /= unit;
  }
  for (Index column = 0; column < values.cols(); ++column) {
    if (const double deviation = preparation.deviations[column]; deviation > 0) {
      values.col(column) = (values.col(column).array() - preparation.means[column]) / deviation;
      clip_spikes(values, column);
      bridge_gaps(times, values, column);
    } else {
      values.col(column).setZero();
    }
  }
  return {std::move(times), std::move(values)};
}

/// Above 1 / ε, float32 cannot represent a step's rotation to within one radian.
void require_float_range(double magnitude, Index index) {
  if (!(magnitude < 1 / std::numeric_limits<float>::epsilon())) {
    fail<Overflow>(
        "series {} lies millions of standard deviations from the training series; its values "
        "and times must be in the same units",
        index);
  }
}

/// (t, x, ∫x dt), without the gains and the base point.
Matrix augment_series(const SeriesPreparation& preparation, const Trajectory& series, Index index) {
  const auto [times, values, names, has_times] = standardise_series(preparation, series, index);
  Matrix coordinates(values.rows(), 2 * values.cols());
  coordinates << values, augment(times, values, {.running_sum = true});
  return augment(times, coordinates, {.time = true});
}

}  // namespace

SeriesPreparation SeriesPreparation::fit(std::span<const Trajectory> series) {
  require(!series.empty(), "there are no series to train on");
  SeriesPreparation result{series.front().names, 0.0, Vector(series.front().dimension()), {}, {}};
  std::tie(result.means, result.deviations) = compute_column_statistics(result, series);
  if (const auto index = recognition::find_untimed_among_timed(series)) {
    recognition::fail_on_mixed_times(format_text("series {}", *index));
  }
  if (const auto cleaned = apply_preprocessing(series, {.remove_glitches = true});
      !cleaned.glitches.empty()) {
    // Outliers determine a column's scale only if it is otherwise constant.
    const auto [means, deviations] = compute_column_statistics(result, cleaned.demonstrations());
    result.means = (deviations.array() > 0).select(means, result.means);
    result.deviations = (deviations.array() > 0).select(deviations, result.deviations);
  }

  Vector durations(series.size());
  std::ranges::transform(series, durations.begin(), &Trajectory::duration);
  result.training_durations = measure_durations(series);
  RunningMoments duration_moments;
  duration_moments.add(durations);
  if (result.training_durations.is_timed &&
      duration_moments.deviation() > duration_resolution * duration_moments.mean()) {
    result.duration = duration_moments.mean();
  }

  std::vector<RunningMoments> coordinates(result.path_dimension());
  constexpr Index max_examples = 256;
  const Index count = std::min(std::ssize(series), max_examples);
  for (Index example = 0; example < count; ++example) {
    const Index index = example * std::ssize(series) / count;
    const Matrix path = augment_series(result, series[index], index);
    for (Index column = 0; column < path.cols(); ++column) {
      coordinates[column].add(path.col(column));
    }
  }
  // The coordinates' variances sum to 1. The floor prevents amplifying noise in an integral that is
  // nearly zero, such as that of a fast oscillation.
  constexpr double min_deviation = 0.05;
  const auto varying_count = static_cast<double>(2 * result.deviations.count() + 1);
  result.path_gains = Vector::NullaryExpr(result.path_dimension(), [&](Index column) {
    return 1 /
           (std::max(coordinates[column].deviation(), min_deviation) * std::sqrt(varying_count));
  });
  return result;
}

void SeriesPreparation::validate() const {
  require(
      deviations.size() == dimension() && path_gains.size() == path_dimension() &&
          (names.empty() || std::ssize(names) == dimension()),
      "the preparation has {} means, which is inconsistent with its {} names, {} deviations and {} "
      "path gains",
      dimension(), names.size(), deviations.size(), path_gains.size());
  require(std::isfinite(duration) && duration >= 0,
          "the preparation's duration must be finite and >= 0, got {}", duration);
  const auto [min, max, sample_period, is_timed, accepts_single_samples] = training_durations;
  require(min >= 0 && min <= max && std::isfinite(max) && sample_period >= 0 &&
              std::isfinite(sample_period),
          "the preparation's training_durations must be finite, with 0 <= min <= max and "
          "sample_period >= 0, got {}, {} and {}",
          min, max, sample_period);
  require(
      means.allFinite() && deviations.allFinite() && path_gains.allFinite() &&
          (deviations.array() >= 0).all(),
      "the preparation's means, deviations and path_gains must be finite, and its deviations >= 0");
}

std::vector<float> SeriesPreparation::make_path(const Trajectory& series, Index index) const {
  Matrix path = augment(Vector(), augment_series(*this, series, index), {.base_point = true});
  path.array().rowwise() *= path_gains.transpose().array();
  require_float_range(path.cwiseAbs().maxCoeff<Eigen::PropagateNaN>(), index);
  return {path.data(), path.data() + path.size()};
}

// Not `resample_uniformly`: with normalised times, a grid point on a repeated time stamp can round
// to the other side of the discontinuity, which would change the predictions of saved models.
UniformSeries SeriesPreparation::resample(const Trajectory& series, Index sample_count,
                                          Index index) const {
  const auto [times, values, unused_names, has_times] = standardise_series(*this, series, index);
  const Index last = values.rows() - 1;
  const double relative_duration = duration > 0 ? times[last] : 1;
  const double magnitude = values.cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  require_float_range(magnitude * std::max(relative_duration, 1.0) + relative_duration, index);

  // Each sample is the mean of `oversampling` linearly interpolated points.
  const Index oversampling = std::max<Index>((values.rows() + sample_count / 2) / sample_count, 1);
  const Index point_count = sample_count * oversampling;
  UniformSeries result{Matrix::Zero(dimension(), sample_count + 1), relative_duration};
  Vector sums = Vector::Zero(dimension());
  Index next = std::min<Index>(1, last);
  for (Index point = 0; point < point_count; ++point) {
    const double time =
        times[last] * static_cast<double>(point) / static_cast<double>(point_count - 1);
    while (next < last && times[next] <= time) {
      ++next;
    }
    const Index row = std::max<Index>(next - 1, 0);
    const double width = times[next] - times[row];
    const double fraction = width > 0 ? (time - times[row]) / width : 1;
    for (Index column = 0; column < dimension(); ++column) {
      sums[column] += ((1 - fraction) * values(row, column) + fraction * values(next, column)) /
                      static_cast<double>(oversampling);
    }
    result.prefix_sums.col(point / oversampling + 1) = sums;
  }
  return result;
}

}  // namespace kinema
