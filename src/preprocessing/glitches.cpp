#include "preprocessing/glitches.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <ranges>
#include <tuple>

#include "core/statistics.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/dropouts.hpp"

namespace kinema::internal {
namespace {

// Minimum gaps to the inlier interval, in widths of that interval.
constexpr double min_spike_gap = 4;
constexpr double min_sentinel_gap = 30;
constexpr Index max_spike_length = 2;
constexpr Index min_value_count = 5;

// A small sample has wide gaps by chance.
double compute_gap_threshold(double sample_count) {
  return min_spike_gap + 200 / sample_count;
}

// A fast sufficient test that a column has no gap, which nearly all columns pass: the trimmed range
// of a subsample already covers enough of the full `range`. It skips the `extremes`, either of
// which may be a frequent sentinel.
bool excludes_gap(std::span<const Trajectory> recordings, Index column, double range,
                  std::array<double, 2> extremes) {
  constexpr Index trimmed_count = 6;  // At each end.
  std::array<double, 32> samples{};
  Index count = 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const Trajectory& recording = recordings[index % recordings.size()];
    // The golden-ratio sequence does not alias with a periodic signal.
    const double position = static_cast<double>(index) * std::numbers::phi;
    const auto row = static_cast<Index>((position - std::floor(position)) * recording.length());
    if (const double value = recording.values(row, column);
        !std::isnan(value) && value != extremes[0] && value != extremes[1]) {
      samples[count++] = value;
    }
  }
  if (count <= 2 * trimmed_count) {
    return false;
  }
  const std::span values = std::span(samples).first(count);
  const double high = select_order_statistic(values, count - 1 - trimmed_count);
  const double low = select_order_statistic(values.first(count - trimmed_count), trimmed_count);
  return (1 + min_spike_gap) * (high - low) >= range;
}

// The interval of a column's inliers. It starts as the central 90% of the values, and grows over
// the others until it reaches a gap.
class InlierInterval {
 public:
  /// `candidate` is a value that was removed from `values`, and starts as an outlier.
  InlierInterval(std::vector<double> values, std::optional<double> candidate)
      : gap_threshold_(compute_gap_threshold(static_cast<double>(values.size()))) {
    const Index count = std::ssize(values);
    const Index tail_count = std::max<Index>(count / 20, 1);
    low_ = select_order_statistic(values, tail_count);
    high_ =
        select_order_statistic(std::span(values).subspan(tail_count), count - 1 - 2 * tail_count);
    outliers_.assign(values.begin(), values.begin() + tail_count);
    outliers_.append_range(std::span(values).last(tail_count));
    if (candidate) {
      outliers_.push_back(*candidate);
    }
    include(low_);
  }

  [[nodiscard]] double width() const { return high_ - low_; }
  /// Negative inside the interval.
  [[nodiscard]] double distance(double value) const {
    return std::max(low_ - value, value - high_);
  }
  [[nodiscard]] bool excludes(double value) const { return distance(value) > 0; }
  [[nodiscard]] bool has_outliers() const { return !outliers_.empty(); }

  /// Extends the interval to `value`, and then to the next gap.
  void include(double value) {
    extend_to(value);
    const auto include_if_near = [&](double outlier) {
      // A constant column has no width to compare with, and may be a flag that is briefly set.
      const double max_distance =
          width() > 0 ? gap_threshold_ * width() : std::max(std::abs(low_), 1.0);
      const bool is_near = distance(outlier) <= max_distance;
      extend_to(is_near ? outlier : value);
      return is_near;
    };
    while (std::erase_if(outliers_, include_if_near) > 0) {
    }
  }

 private:
  void extend_to(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  double gap_threshold_;
  double low_ = 0;
  double high_ = 0;
  std::vector<double> outliers_;
};

// Consecutive values outside the inlier interval.
using OutlierRun = std::vector<Glitch>;

// Decides which outliers of one column are glitches.
class OutlierClassifier {
 public:
  OutlierClassifier(std::span<const Trajectory> recordings, Index column,
                    std::vector<double> values, std::optional<double> candidate = std::nullopt)
      : recordings_(recordings), inliers_(std::move(values), candidate) {
    for (Index index = 0; inliers_.has_outliers() && index < std::ssize(recordings); ++index) {
      collect_runs(index, column);
    }
    keeps_zeros_ = inliers_.has_outliers() && has_genuine_zeros(recordings, column);
  }

  // A constant far from a column that otherwise moves in small steps encodes a missing reading. A
  // gripper also holds a constant, but its inliers do not move in small steps. The conventional
  // sentinels need only be outliers.
  [[nodiscard]] bool is_sentinel_value(double value) const {
    constexpr double min_steps_per_width = 12;
    constexpr std::array conventional_magnitudes{999.0, 9999.0, 99999.0, 999999.0};
    if (inliers_.width() > 0 && std::ranges::contains(conventional_magnitudes, std::abs(value))) {
      return inliers_.excludes(value);
    }
    if (value == 0 && keeps_zeros_) {
      return false;
    }
    return inliers_.width() * inlier_step_count_ > min_steps_per_width * inlier_step_sum_ &&
           inliers_.distance(value) > min_sentinel_gap * inliers_.width();
  }

  // Values whose magnitude is at most `rotation_bound` are not glitches.
  void append_glitches(double rotation_bound, std::vector<Glitch>& glitches) const {
    InlierInterval accepted = inliers_;
    for (const OutlierRun& run : runs_) {
      const bool is_motion =
          std::ssize(run) > max_spike_length ? !is_sentinel_run(run) : is_recurring_event(run[0]);
      for (const Glitch& outlier : run) {
        if ((is_motion || std::abs(outlier.value) <= rotation_bound) &&
            accepted.excludes(outlier.value)) {
          accepted.include(outlier.value);
        }
      }
    }
    std::ranges::copy_if(runs_ | std::views::join, std::back_inserter(glitches),
                         [&](const Glitch& outlier) { return accepted.excludes(outlier.value); });
  }

 private:
  void collect_runs(Index index, Index column) {
    const Trajectory& recording = recordings_[index];
    double previous = NAN;
    for (Index row = 0; row < recording.length(); ++row) {
      const double value = recording.values(row, column);
      if (std::isnan(value)) {
        continue;
      }
      const double step = std::abs(value - previous);
      if (inliers_.excludes(value)) {
        // A spike during a sustained outlier starts a new run.
        const double distance = std::min(inliers_.distance(value), inliers_.distance(previous));
        if (!inliers_.excludes(previous) || step > min_spike_gap * distance) {
          runs_.emplace_back();
        }
        runs_.back().push_back({index, row, column, value});
      } else if (!inliers_.excludes(previous) && step > 0) {
        inlier_step_sum_ += step;
        ++inlier_step_count_;
      }
      previous = value;
    }
  }

  [[nodiscard]] bool is_sentinel_run(const OutlierRun& run) const {
    const double value = run[0].value;
    return is_sentinel_value(value) &&
           std::ranges::all_of(run, [&](const Glitch& outlier) { return outlier.value == value; });
  }

  [[nodiscard]] double get_phase(const Glitch& outlier) const {
    const Trajectory& recording = recordings_[outlier.demonstration];
    return (recording.times[outlier.row] - recording.times[0]) / recording.duration();
  }

  // Whether most recordings have a similar spike at this phase, as at an impact. A spike at either
  // end of a recording is a sensor's start-up or shutdown transient.
  [[nodiscard]] bool is_recurring_event(const Glitch& spike) const {
    constexpr double phase_tolerance = 0.05;
    const Index count = std::ssize(recordings_);
    const Index last_row = recordings_[spike.demonstration].length() - 1;
    if (spike.row == 0 || spike.row + max_spike_length > last_row || count == 1 ||
        std::ssize(runs_) > 2 * count) {
      return false;
    }
    const double distance = inliers_.distance(spike.value);
    const auto is_similar = [&](const OutlierRun& other) {
      return other[0].demonstration != spike.demonstration &&
             std::abs(get_phase(other[0]) - get_phase(spike)) <= phase_tolerance &&
             std::abs(other[0].value - spike.value) < distance;
    };
    // A sentinel value can also recur at one phase, but lies further out.
    return 2 * std::ranges::count_if(runs_, is_similar) >= count &&
           (inliers_.width() == 0 || distance < 10 * min_sentinel_gap * inliers_.width());
  }

  std::span<const Trajectory> recordings_;
  InlierInterval inliers_;
  std::vector<OutlierRun> runs_;
  double inlier_step_sum_ = 0;  // Over the nonzero steps between inliers.
  double inlier_step_count_ = 0;
  bool keeps_zeros_ = false;
};

// A sentinel in over 5% of `values` would be part of the initial inlier interval. So a repeated
// extreme is first tested against the other values alone. Frequent zeros may be a stop, and are
// left to `find_zero_dropouts`.
OutlierClassifier classify_outliers(std::span<const Trajectory> recordings, Index column,
                                    std::vector<double> values, std::array<double, 2> extremes) {
  for (const double extreme : extremes) {
    const Index extreme_count = std::ranges::count(values, extreme);
    if (extreme == 0 || extreme_count <= max_spike_length ||
        std::ssize(values) - extreme_count < min_value_count) {
      continue;
    }
    std::vector<double> other_values = values;
    std::erase(other_values, extreme);
    OutlierClassifier classifier(recordings, column, std::move(other_values), extreme);
    if (classifier.is_sentinel_value(extreme)) {
      return classifier;
    }
  }
  return {recordings, column, std::move(values)};
}

// The largest magnitude that a branch change can produce in a column, or −1 for a plain column.
double get_rotation_bound(const Chart& chart, Index column) {
  // Below this, the error from the check of the quaternion's norm is more informative.
  constexpr double max_quaternion_component = 10;
  const auto columns = chart.quaternions() | std::views::transform(&QuaternionColumns::columns);
  if (std::ranges::contains(columns | std::views::join, column)) {
    return max_quaternion_component;
  }
  const auto axes =
      chart.rotation_vectors() | std::views::transform(&RotationVectorColumns::columns);
  if (std::ranges::contains(axes | std::views::join, column)) {
    return 2 * std::numbers::pi;
  }
  const auto angle = std::ranges::find(chart.angles(), column, &AngleColumn::column);
  return angle == chart.angles().end() ? -1 : 1.01 * angle->turn;
}

// The distance of `value` from the interval between its two neighbours.
double compute_spike_height(double previous, double value, double next) {
  const double rise = value - previous;
  const double fall = value - next;
  return rise * fall > 0 ? std::min(std::abs(rise), std::abs(fall)) : 0;
}

// For each column. Blocks of several rows keep the inner loop long enough to vectorise.
Vector compute_max_spike_heights(std::span<const Trajectory> recordings) {
  const Index dimension = recordings[0].dimension();
  Matrix maxima = Matrix::Zero(1 + 32 / dimension, dimension);
  double* heights = maxima.data();
  for (const Trajectory& recording : recordings) {
    const Index end = recording.values.size() - dimension;
    for (Index offset = dimension; offset < end; offset += maxima.size()) {
      const double* values = recording.values.data() + offset;
      const Index count = std::min(maxima.size(), end - offset);
      for (Index index = 0; index < count; ++index) {
        heights[index] =
            std::max(heights[index], compute_spike_height(values[index - dimension], values[index],
                                                          values[index + dimension]));
      }
    }
  }
  return maxima.colwise().maxCoeff();
}

// Single samples whose height is several times any other step of their column, even inside its
// range. For nearly every column, the search exits within a few rows.
std::vector<Glitch> find_spikes(std::span<const Trajectory> recordings, Index column,
                                double max_height) {
  std::vector<Glitch> spikes;
  double min_height = max_height;
  double max_step = 0;
  double step_count = 0;
  for (const auto& [index, recording] : std::views::enumerate(recordings)) {
    const auto values = recording.values.col(column);
    const Index length = recording.length();
    for (Index row = 1; row < length; ++row) {
      const double height =
          row + 1 < length ? compute_spike_height(values[row - 1], values[row], values[row + 1])
                           : 0;
      // A step across a gap in the time stamps can have any size.
      if (2 * height > max_height &&
          (recording.times[row + 1] - recording.times[row - 1]) * length <
              2 * min_spike_gap * recording.duration()) {
        spikes.push_back({index, row, column, values[row]});
        min_height = std::min(min_height, height);
        ++row;
      } else if (const double step = std::abs(values[row] - values[row - 1]); step > 0) {
        max_step = std::max(max_step, step);
        ++step_count;
      }
      if (min_spike_gap * max_step >= min_height) {
        return {};
      }
    }
  }
  // Recurring spikes are events, such as impacts. So is a pulse in an otherwise constant column.
  const bool is_rare = spikes.size() == 1 || 2 * spikes.size() < recordings.size();
  return is_rare && step_count > 0 && min_height > compute_gap_threshold(step_count) * max_step
             ? spikes
             : std::vector<Glitch>();
}

}  // namespace

std::vector<Glitch> find_glitches(std::span<const Trajectory> recordings, const Chart& chart) {
  // Each search must not see what the earlier ones found.
  std::vector<Glitch> glitches = find_zero_dropouts(recordings);
  std::vector<Trajectory> masked;
  const auto mask_found_glitches = [&] {
    if (!glitches.empty()) {
      masked = mask_glitches(recordings, glitches);
      recordings = masked;
    }
  };
  mask_found_glitches();
  const auto [minimum, maximum] = compute_column_bounds(recordings);
  for (Index column = 0; column < minimum.size(); ++column) {
    const double range = maximum[column] - minimum[column];
    const std::array extremes{minimum[column], maximum[column]};
    if (range <= 0 || excludes_gap(recordings, column, range, extremes)) {
      continue;
    }
    if (auto values = collect_valid_values(recordings, column);
        std::ssize(values) >= min_value_count) {
      classify_outliers(recordings, column, std::move(values), extremes)
          .append_glitches(get_rotation_bound(chart, column), glitches);
    }
  }
  mask_found_glitches();
  const Vector max_heights = compute_max_spike_heights(recordings);
  for (Index column = 0; column < max_heights.size(); ++column) {
    if (max_heights[column] > 0 && get_rotation_bound(chart, column) < 0) {
      glitches.append_range(find_spikes(recordings, column, max_heights[column]));
    }
  }
  std::ranges::sort(glitches, {}, [](const Glitch& glitch) {
    return std::tuple(glitch.demonstration, glitch.row, glitch.column);
  });
  return glitches;
}

std::vector<Trajectory> mask_glitches(std::span<const Trajectory> recordings,
                                      std::span<const Glitch> glitches) {
  std::vector<Trajectory> masked(recordings.begin(), recordings.end());
  for (const Glitch& glitch : glitches) {
    masked[glitch.demonstration].values(glitch.row, glitch.column) = NAN;
  }
  return masked;
}

}  // namespace kinema::internal
