#include "preprocessing/idle_time.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "kinema/core/interpolation.hpp"
#include "preprocessing/column_statistics.hpp"

namespace kinema::internal {
namespace {

// A subsample of one recording, reduced to its distance from the initial and the final position.
// Each column is relative to its own range, so units do not matter.
struct DistanceProfile {
  DistanceProfile(const Trajectory& recording, std::span<const Index> event_coordinates,
                  bool has_velocities) {
    constexpr Index max_length = 256;
    const Index length = std::min(recording.length(), max_length);
    const Index dimension = recording.dimension() / (has_velocities ? 2 : 1);
    Trajectory samples{Vector(length), Matrix(length, dimension)};
    for (Index row = 0; row < length; ++row) {
      const Index source = row * (recording.length() - 1) / std::max<Index>(length - 1, 1);
      samples.times[row] = recording.times[source];
      samples.values.row(row) = recording.values.row(source).head(dimension);
    }
    times = normalize_times(samples);
    from_start = from_end = Vector::Zero(length);
    drifts = Vector::Zero(dimension);
    for (Index column = 0; column < dimension; ++column) {
      if (!std::ranges::contains(event_coordinates, column)) {
        add_column(samples, column);
      }
    }
    from_start = (from_start / from_start.maxCoeff()).cwiseSqrt();
    from_end = (from_end / from_end.maxCoeff()).cwiseSqrt();
  }

  void add_column(const Trajectory& samples, Index column) {
    constexpr double min_range_to_noise = 50;
    const FilteredColumn filtered(samples, column);
    if (filtered.range == 0) {
      return;
    }
    const double noise = filtered.estimate_noise(0.005 * filtered.range);
    const std::vector<double>& medians = filtered.medians;
    if (filtered.has_constant_rate(samples.times, noise)) {
      drifts[column] = filtered.range > 8 * noise ? medians.back() - medians.front() : 0;
      return;
    }
    const double weight = 1 / std::max(filtered.range, min_range_to_noise * noise);
    const auto compute_square = [&](double deviation) {
      const double distance = weight * std::max(std::abs(deviation) - 2 * noise, 0.0);
      return distance * distance;
    };
    // A missing value repeats the previous one.
    for (Index row = 0, index = 0; row < times.size(); ++row) {
      index += index + 1 < std::ssize(medians) && filtered.rows[index + 1] == row ? 1 : 0;
      from_start[row] += compute_square(medians[index] - medians.front());
      from_end[row] += compute_square(medians[index] - medians.back());
    }
  }

  // Nothing if the motion is absent, or too brief to have a shape.
  [[nodiscard]] std::optional<MotionInterval> find_interval() const {
    constexpr double threshold = 0.05;
    constexpr Index min_row_count = 5;
    const auto is_moving = [](double distance) { return distance > threshold; };
    const Index first = std::ranges::find_if(from_start, is_moving) - from_start.begin();
    const Index last = std::ranges::find_last_if(from_end, is_moving).begin() - from_end.begin();
    if (last == times.size() || last - first < min_row_count || times[last] <= times[first]) {
      return std::nullopt;
    }
    const auto find_crossing = [&](const Vector& distances, Index idle, Index moving) {
      return std::lerp(times[idle], times[moving],
                       (threshold - distances[idle]) / (distances[moving] - distances[idle]));
    };
    return MotionInterval{find_crossing(from_start, first - 1, first),
                          find_crossing(from_end, last + 1, last)};
  }

  Vector times;       // Normalised.
  Vector from_start;  // From 0 to 1, or NaN without motion.
  Vector from_end;
  Vector drifts;  // The change of each column that has a constant rate, and 0 for the others.
};

// The affine map of normalised time that takes `source` to `target`.
double map_time(double time, MotionInterval source, MotionInterval target) {
  return target.onset + (time - source.onset) * target.length() / source.length();
}

// A column that changes at a constant rate, and equally in all demonstrations, is part of the
// motion, which is then never idle. A counter or a sensor's drift differs between them.
bool has_common_ramp(std::span<const DistanceProfile> profiles) {
  Eigen::ArrayXd minima = profiles[0].drifts;
  Eigen::ArrayXd maxima = minima;
  for (const DistanceProfile& profile : profiles) {
    minima = minima.min(profile.drifts.array());
    maxima = maxima.max(profile.drifts.array());
  }
  return (maxima - minima < 0.25 * maxima.abs()).any();
}

}  // namespace

std::optional<MotionInterval> select_motion_interval(std::span<const Trajectory> demonstrations,
                                                     std::span<const Index> event_coordinates,
                                                     bool has_velocities) {
  constexpr double min_jitter = 0.08;      // RMS, as a fraction of the interval's length.
  constexpr double min_distortion = 0.03;  // Of the mean, as a fraction of the largest distance.
  constexpr Index grid_size = 64;
  if (demonstrations.size() < 2) {
    return std::nullopt;
  }
  std::vector<DistanceProfile> profiles;
  std::vector<MotionInterval> intervals;
  // Weighting by duration gives the motion its mean duration in seconds.
  Eigen::Array3d sums = Eigen::Array3d::Zero();
  for (const Trajectory& demonstration : demonstrations) {
    DistanceProfile profile(demonstration, event_coordinates, has_velocities);
    if (const auto interval = profile.find_interval()) {
      profiles.push_back(std::move(profile));
      intervals.push_back(*interval);
      sums += demonstration.duration() * Eigen::Array3d(interval->onset, interval->end, 1);
    }
  }
  if (profiles.size() < 2 || has_common_ramp(profiles)) {
    return std::nullopt;
  }
  const MotionInterval target{sums[0] / sums[2], sums[1] / sums[2]};
  double squared_jitter = 0;
  for (const auto [onset, end] : intervals) {
    squared_jitter += std::pow(onset - target.onset, 2) + std::pow(end - target.end, 2);
  }
  if (std::sqrt(squared_jitter / (2.0 * intervals.size())) < min_jitter * target.length()) {
    return std::nullopt;
  }
  Matrix recorded(profiles.size(), grid_size);
  Matrix aligned(profiles.size(), grid_size);
  for (const auto& [index, profile] : std::views::enumerate(profiles)) {
    for (Index point = 0; point < grid_size; ++point) {
      const double time = static_cast<double>(point) / (grid_size - 1);
      recorded(index, point) = interpolate(profile.times, profile.from_start, time);
      aligned(index, point) =
          interpolate(profile.times, profile.from_start, map_time(time, target, intervals[index]));
    }
  }
  const Matrix recorded_mean = recorded.colwise().mean();
  const Matrix aligned_mean = aligned.colwise().mean();
  const double distortion = (aligned_mean - recorded_mean).cwiseAbs().maxCoeff();
  const double variance_ratio = (aligned.rowwise() - aligned_mean.row(0)).squaredNorm() /
                                (recorded.rowwise() - recorded_mean.row(0)).squaredNorm();
  // The less the mean is distorted, the more of the variance the idle times must explain.
  const double max_variance_ratio = std::max(0.1, 0.6 * distortion);
  return distortion > min_distortion && variance_ratio < max_variance_ratio ? std::optional(target)
                                                                            : std::nullopt;
}

Trajectory align_motion_interval(const Trajectory& recording, MotionInterval target,
                                 std::span<const Index> event_coordinates, bool has_velocities) {
  const auto source = DistanceProfile(recording, event_coordinates, has_velocities).find_interval();
  if (!source) {
    return recording;
  }
  // The affine map extends over a margin, where a smooth motion is still below the threshold.
  const double margin = 0.3 * target.length();
  const Vector times = normalize_times(recording).unaryExpr(
      [&](double time) { return map_time(time, *source, target); });
  const Index length = recording.length();
  const Index first = std::min(
      (times.array() < std::max(target.onset - margin, target.onset / 5)).count(), length - 1);
  const Index last = std::max(
      (times.array() <= std::min(target.end + margin, 1 - (1 - target.end) / 5)).count() - 1,
      first);

  // Idle intervals are sampled evenly, and about as densely as the motion.
  const double slope = target.length() / source->length();
  const auto count_rows = [&](Index idle_count, double span) {
    return std::max(idle_count, 1 + static_cast<Index>(std::min(span / slope, 1.0) * length));
  };
  const double start = std::clamp(times[first], 0.0, 1.0);
  const double stop = std::clamp(times[last], 0.0, 1.0);
  const Index trailing_count = length - 1 - last;
  const Index before = count_rows(first, start);
  const Index after = count_rows(trailing_count, 1 - stop);
  const Index total = before + last - first + 1 + after;
  Trajectory result{Vector(total), Matrix(total, recording.dimension()), recording.names,
                    recording.is_timed};
  Index count = 0;
  const auto append_row = [&](Index row, double time) {
    result.times[count] = recording.duration() * std::clamp(time, 0.0, 1.0);
    result.values.row(count++) = recording.values.row(row);
  };
  for (Index index = 0; index < before; ++index) {
    append_row(index * first / before, start * index / before);
  }
  for (Index row = first; row <= last; ++row) {
    append_row(row, times[row]);
  }
  for (Index index = after - 1; index >= 0; --index) {
    append_row(length - 1 - index * trailing_count / after, 1 - (1 - stop) * index / after);
  }
  if (has_velocities) {
    result.values.rightCols(recording.dimension() / 2) /= slope;
  }
  return result;
}

}  // namespace kinema::internal
