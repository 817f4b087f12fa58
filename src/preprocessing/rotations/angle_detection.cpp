#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/statistics.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

// A wrapping angle stays within one period, and crosses the branch cut with a step that, once
// unwrapped, matches the neighbouring steps. Other discontinuous signals do neither.

namespace kinema::internal {
namespace {

// The smallest range of a counter whose modulus is detected.
constexpr double min_counter_range = 64;

// The modulus that continues `series` across its jump into `row`, if it moves in that direction on
// both sides at a similar speed, and the uncertainty of that estimate.
std::optional<std::pair<double, double>> extrapolate_modulus(std::span<const double> series,
                                                             Index row) {
  constexpr Index step_count = 2;
  if (row <= step_count || row + step_count >= std::ssize(series)) {
    return std::nullopt;
  }
  const double jump = series[row] - series[row - 1];
  const double scale = (jump > 0 ? -1.0 : 1.0) / step_count;
  const double before = scale * (series[row - 1] - series[row - 1 - step_count]);
  const double after = scale * (series[row + step_count] - series[row]);
  if (std::min(before, after) <= 0 || std::abs(before - after) > 0.5 + std::min(before, after)) {
    return std::nullopt;
  }
  return std::pair(std::abs(jump) + (before + after) / 2,
                   1.5 + std::abs(before - after) + (before + after) / 8);
}

// The likely modulus of a column of integers. Without a jump to estimate it from, it is the power
// of two above their `range`.
std::optional<double> estimate_modulus(std::span<const Trajectory> demonstrations, Index column,
                                       double range) {
  const auto is_count = [](double value) {
    return value == std::floor(value) || std::isnan(value);
  };
  std::vector<double> estimates;
  std::vector<double> tolerances;
  for (const Trajectory& demonstration : demonstrations) {
    if (!std::ranges::all_of(demonstration.values.col(column), is_count)) {
      return std::nullopt;
    }
    const std::vector<double> series = collect_valid_values({&demonstration, 1}, column);
    for (Index row = 1; row < std::ssize(series); ++row) {
      if (std::abs(series[row] - series[row - 1]) > 0.75 * range) {
        if (const auto estimate = extrapolate_modulus(series, row)) {
          estimates.push_back(estimate->first);
          tolerances.push_back(estimate->second);
        }
      }
    }
  }
  const double power_of_two = std::exp2(std::ceil(std::log2(range + 1)));
  if (estimates.empty()) {
    return power_of_two >= 256 ? std::optional(power_of_two) : std::nullopt;
  }
  // The nearer of a power of two and a number of two significant digits, if that is near enough.
  const double estimate = std::max(compute_quantile(estimates, 0.5), range + 1);
  const double unit = std::pow(10, std::floor(std::log10(estimate)) - 1);
  const double decimal =
      unit * std::max(std::round(estimate / unit), std::ceil((range + 1) / unit));
  const double nearest = std::abs(power_of_two - estimate) <= 2 * std::abs(decimal - estimate)
                             ? power_of_two
                             : decimal;
  return std::abs(nearest - estimate) <= compute_quantile(tolerances, 0.5) ? nearest
                                                                           : std::round(estimate);
}

// Tests the hypothesis that a column wraps at `period`.
struct WrapTest {
  double period;
  double resolution;  // An upper bound on the quantisation step.
  bool has_angle_name;
  bool is_signed;  // Whether the values lie in [−period/2, period/2], and not in [0, period].
  bool has_evident_unit;  // Values below 2π may be degrees, unless the name says otherwise.
  Index step_count = 0;
  Index jump_count = 0;        // Steps of over half a period.
  Index continuous_count = 0;  // Jumps that match the neighbouring steps once unwrapped.
  double path_length = 0;      // Unwrapped.
  std::vector<double> means{};

  void add_series(std::span<const double> series) {
    const Index last = std::ssize(series) - 1;
    const auto unwrap_step = [&](Index row) {
      return std::abs(std::remainder(series[row] - series[row - 1], period));
    };
    double sum = series[0];
    for (Index row = 1; row <= last; ++row) {
      sum += series[row];
      if (const double step = std::abs(series[row] - series[row - 1]); step <= period / 2) {
        path_length += step;
        continue;
      }
      // Quantisation can make the steps on both sides of the cut zero.
      double max_nearby_step = resolution;
      for (Index other = std::max<Index>(row - 5, 1); other <= std::min(row + 5, last); ++other) {
        // The other edge of a spike is a jump too, and is no evidence of the usual step.
        const double nearby_step = std::abs(series[other] - series[other - 1]);
        max_nearby_step = std::max(max_nearby_step, nearby_step > period / 2 ? 0 : nearby_step);
      }
      const double step = unwrap_step(row);
      // A jump from exactly 0 to exactly 360 is a binary signal: an angle does not take both.
      const bool is_binary = step == 0 && !is_signed;
      path_length += step;
      ++jump_count;
      continuous_count += static_cast<Index>(
          step < period / 4 && (has_angle_name || (step <= 3 * max_nearby_step && !is_binary)));
    }
    step_count += last;
    means.push_back(sum / static_cast<double>(series.size()));
  }

  // Whether the means form a cluster of under half a period around the cut.
  [[nodiscard]] bool has_cluster_at_cut() const {
    std::vector<double> sorted = means;
    std::ranges::sort(sorted);
    return std::ranges::adjacent_find(sorted, [&](double low, double high) {
             return high - low > period / 2;
           }) != sorted.end();
  }

  // `gap` is the part of the period that the column's range does not cover.
  [[nodiscard]] bool is_wrapping(double gap) const {
    if (jump_count > 0) {
      const bool is_noise = path_length > static_cast<double>(step_count) * period / 9;
      return !is_noise && 2 * continuous_count >= jump_count;
    }
    // No demonstration crosses the cut, but they may lie on both sides of it.
    const auto [low, high] = std::ranges::minmax(means);
    const bool is_at_cut = is_signed ? gap < period / 36 : gap > 0 && gap < period / 100;
    return high - low > 0.75 * period &&
           (is_at_cut || (has_angle_name && (has_evident_unit || has_cluster_at_cut())));
  }
};

}  // namespace

std::optional<double> detect_angle_period(std::span<const Trajectory> demonstrations, Index column,
                                          std::string_view name, double minimum, double maximum) {
  const double range = maximum - minimum;
  const std::optional<double> modulus =
      range >= min_counter_range && std::isfinite(range) && range == std::floor(range)
          ? estimate_modulus(demonstrations, column, range)
          : std::nullopt;
  for (const double period : {2 * std::numbers::pi, modulus.value_or(0), 360.0}) {
    const double tolerance = period / 1000;
    const bool is_signed = std::max(-minimum, maximum) <= period / 2 + tolerance;
    const bool is_unsigned = minimum >= -tolerance && maximum <= period + tolerance;
    if (period == 0 || range <= 0.75 * period || !(is_signed || is_unsigned)) {
      continue;
    }
    const std::string lower_name = to_lower_case(name);
    if (lower_name == "x" || lower_name == "y" || lower_name == "z" ||
        contains_any_word(lower_name, {"gripper", "force", "torque", "veloc", "speed", "accel",
                                       "_rate", "_mm", "(mm", "[mm"})) {
      break;
    }
    const bool is_radians = period == 2 * std::numbers::pi;
    if (is_radians && contains_any_word(lower_name, {"_deg", "(deg", "[deg", " deg"})) {
      continue;
    }
    const bool has_angle_name = contains_any_word(
        lower_name, {"roll", "pitch", "yaw", "angle", "heading", "theta", "euler", "azimuth"});
    WrapTest test{period, period == modulus && period != 360 ? 1 : period / 1000, has_angle_name,
                  is_signed, !is_radians || lower_name.contains("rad")};
    for (const Trajectory& demonstration : demonstrations) {
      if (const auto series = collect_valid_values({&demonstration, 1}, column); !series.empty()) {
        test.add_series(series);
      }
    }
    if (test.is_wrapping(period - range)) {
      return period;
    }
  }
  return std::nullopt;
}

}  // namespace kinema::internal
