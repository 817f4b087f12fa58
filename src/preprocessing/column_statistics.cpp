#include "preprocessing/column_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/statistics.hpp"

namespace kinema::internal {
namespace {

constexpr double float64_tolerance = 1e-13;
/// Half the smallest relative float32 ULP. At most one float32 value is this close to any number.
constexpr double half_float32_ulp = std::numeric_limits<float>::epsilon() / 4;

bool are_relatively_close(double tolerance, double first, double second) {
  return std::abs(first - second) <= tolerance * std::abs(first);
}

bool differ_below_float32_ulp(double first, double second) {
  return are_relatively_close(half_float32_ulp, first, second) &&
         !are_relatively_close(float64_tolerance, first, second);
}

std::vector<double> compute_running_median(const std::vector<double>& values) {
  const Index count = std::ssize(values);
  if (count < FilteredColumn::median_window) {
    return values;
  }
  static_assert(FilteredColumn::median_window == 5);
  std::vector<double> medians(count);
  for (Index index = 2; index < count - 2; ++index) {
    // Neither the minimum nor the maximum of the four neighbours can be the median.
    const double* value = &values[index];
    const double first = std::max(std::min(value[-2], value[-1]), std::min(value[1], value[2]));
    const double second = std::min(std::max(value[-2], value[-1]), std::max(value[1], value[2]));
    medians[index] = std::max(std::min(first, second), std::min(std::max(first, second), *value));
  }
  medians[0] = medians[1] = medians[2];
  medians[count - 1] = medians[count - 2] = medians[count - 3];
  return medians;
}

// Absolute second differences. A long series is subsampled in evenly spaced blocks.
std::vector<double> sample_second_differences(const std::vector<double>& values) {
  constexpr Index block_size = 16;
  constexpr Index max_blocks = 64;
  const Index count = std::ssize(values);
  std::vector<double> differences;
  differences.reserve(std::min(count, block_size * (max_blocks + 1)));
  for (Index first = 2; first < count; first += std::max(block_size, count / max_blocks)) {
    for (Index index = first; index < std::min(first + block_size, count); ++index) {
      differences.push_back(std::abs(values[index] - 2 * values[index - 1] + values[index - 2]));
    }
  }
  return differences;
}

// The quantile of `values` divided by `scale`, clamped to [low, high]. Counting is much cheaper
// than selection, and usually shows that the result is one of the bounds.
double compute_clamped_quantile(std::span<double> values, double probability, double scale,
                                double low, double high) {
  const auto rank = static_cast<Index>(probability * static_cast<double>(values.size()));
  const auto is_at_most = [&](double bound) {
    return std::ranges::count_if(values, [&](double value) { return value <= bound * scale; }) >
           rank;
  };
  if (high <= low || is_at_most(low)) {
    return low;
  }
  return is_at_most(high) ? select_order_statistic(values, rank) / scale : high;
}

}  // namespace

void ConstantDetector::add_value(double value) {
  const auto is_same = [&](double other) {
    return are_relatively_close(float64_tolerance, other, value);
  };
  if (!is_constant_ || std::isnan(value) || std::ranges::any_of(distinct_values_, is_same)) {
    return;
  }
  distinct_values_.insert(std::ranges::lower_bound(distinct_values_, value), value);
  const Index sub_ulp_steps = std::ranges::count(
      distinct_values_ | std::views::pairwise_transform(differ_below_float32_ulp), true);
  is_constant_ =
      sub_ulp_steps <= 1 &&
      are_relatively_close(float32_tolerance, distinct_values_.front(), distinct_values_.back());
}

void ConstantDetector::add_recording(const ColumnView& values) {
  double previous = std::numeric_limits<double>::quiet_NaN();
  for (Index row = 0; is_constant_ && row < values.size(); ++row) {
    if (values[row] != previous && !std::isnan(values[row])) {
      is_constant_ = !differ_below_float32_ulp(previous, values[row]);
      previous = values[row];
      add_value(previous);
    }
  }
}

Vector find_constant_columns(std::span<const Trajectory> motions) {
  Vector constants(motions.front().dimension());
  for (Index column = 0; column < constants.size(); ++column) {
    ConstantDetector detector;
    for (const Trajectory& motion : motions) {
      detector.add_recording(motion.values.col(column));
    }
    constants[column] = detector.value();
  }
  return constants;
}

Matrix fill_constant_columns(Matrix values, const Vector& constants) {
  for (Index column = 0; column < constants.size(); ++column) {
    if (!std::isnan(constants[column])) {
      values.col(column).setConstant(constants[column]);
    }
  }
  return values;
}

FilteredColumn::FilteredColumn(const Trajectory& recording, Index column)
    : rows(recording.length()), values(recording.length()) {
  std::size_t count = 0;
  for (Index row = 0; row < recording.length(); ++row) {
    rows[count] = row;
    values[count] = recording.values(row, column);
    count += std::isnan(values[count]) ? 0 : 1;
  }
  rows.resize(count);
  values.resize(count);
  if (count > 0) {
    medians = compute_running_median(values);
    const auto filtered = Vector::Map(medians.data(), std::ssize(medians));
    const double minimum = filtered.minCoeff();
    const double maximum = filtered.maxCoeff();
    midrange = std::midpoint(minimum, maximum);
    range = maximum - minimum;
  }
}

// Motion adds little to the lower quartile of the second differences. An encoder's quantisation
// noise appears only in their upper tail, so that estimate counts too, up to a limit.
double FilteredColumn::estimate_noise(double minimum) const {
  constexpr double max_quantization_noise = 0.005;  // As a fraction of the range.
  std::vector<double> differences = sample_second_differences(values);
  if (differences.empty()) {
    return minimum;
  }
  // The scales are the same quantiles of |N(0, 6)|, the second difference of unit white noise.
  const double tail_estimate = compute_clamped_quantile(differences, 0.9, 1.645 * std::sqrt(6.0),
                                                        minimum, max_quantization_noise * range);
  return compute_clamped_quantile(differences, 0.25, 0.3186 * std::sqrt(6.0), tail_estimate,
                                  std::numeric_limits<double>::infinity());
}

bool FilteredColumn::has_constant_rate(const Vector& times, double noise) const {
  // The running median is constant over its first and last half window.
  constexpr Index first = median_window / 2;
  const Index last = std::ssize(rows) - 1 - first;
  if (last - first < median_window) {
    return false;
  }
  const double start = times[rows[first]];
  const double rate = (medians[last] - medians[first]) / (times[rows[last]] - start);
  const double tolerance = std::max(0.01 * range, 3 * noise);
  return std::ranges::all_of(std::views::iota(first, last), [&](Index index) {
    return std::abs(medians[index] - medians[first] - rate * (times[rows[index]] - start)) <=
           tolerance;
  });
}

}  // namespace kinema::internal
