#include "preprocessing/cycles/closure.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/demonstrations.hpp"

namespace kinema::internal {
namespace {

// Rejects a rotation that advances in each cycle, as a crank's does.
void validate_closed_rotations(std::span<const Trajectory> cycles, const Chart& chart) {
  const auto validate = [&](std::string_view kind, Index column, Index first, Index count,
                            double turn) {
    double turns = 0;  // The mean norm of the displacement in `count` coordinates from `first`.
    for (const Trajectory& cycle : cycles) {
      double distance = 0;
      for (Index coordinate = first; coordinate < first + count; ++coordinate) {
        const auto values = collect_valid_values({&cycle, 1}, coordinate);
        distance = std::hypot(distance, values.empty() ? 0 : values.back() - values.front());
      }
      turns += distance / (turn * static_cast<double>(cycles.size()));
    }
    constexpr double max_turns = 0.25;
    require(turns < max_turns,
            "the {} column {} advances by {:.2g} turns in a cycle, but a cyclic motion must return "
            "to within {} turns of its start; learn from the angle's sine and cosine",
            kind, column, turns, max_turns);
  };
  for (const auto& [column, turn] : chart.angles()) {
    validate("angle in", column, chart.get_coordinate(column), 1, turn);
  }
  for (const auto& [columns] : chart.rotation_vectors()) {
    for (const Index column : columns) {
      validate("rotation vector in", column, chart.get_coordinate(column), 1, 2 * std::numbers::pi);
    }
  }
  for (const auto& [index, quaternion] : std::views::enumerate(chart.quaternions())) {
    validate("quaternion from", std::ranges::min(quaternion.columns), chart.first_coordinate(index),
             3, 2 * std::numbers::pi);
  }
}

// Rejects a coordinate that advances steadily, and in total by more than its range within a cycle.
// A random walk is not steady, and stays variation between the cycles.
void validate_no_drift(const PreprocessedData& data, Index coordinate) {
  constexpr double min_drift_to_range = 1.5;
  const std::span cycles = data.demonstrations();
  std::vector<double> advances;  // Of the mean, between consecutive cycles of one recording.
  double range = 0;
  double closure_error = 0;
  double previous_mean = NAN;
  for (const auto& [index, cycle] : std::views::enumerate(cycles)) {
    const std::vector<double> values = collect_valid_values({&cycle, 1}, coordinate);
    if (values.empty()) {
      previous_mean = NAN;
      continue;
    }
    const auto series = Vector::Map(values.data(), std::ssize(values));
    const bool is_consecutive =
        index > 0 && (!data.steps.cut_cycles ||
                      (data.recording_indices[index] == data.recording_indices[index - 1] &&
                       cycle.times[0] - cycles[index - 1].times[0] < 1.5 * cycle.duration()));
    if (is_consecutive && !std::isnan(previous_mean)) {
      advances.push_back(series.mean() - previous_mean);
    }
    previous_mean = series.mean();
    range += (series.maxCoeff() - series.minCoeff()) / static_cast<double>(cycles.size());
    closure_error += (values.back() - values.front()) / static_cast<double>(cycles.size());
  }
  if (advances.size() < 2) {
    return;
  }
  const auto count = static_cast<double>(advances.size());
  const auto steps = Eigen::ArrayXd::Map(advances.data(), std::ssize(advances));
  const double advance = steps.mean();
  const double deviation = std::sqrt((steps - advance).square().sum() / (count - 1));
  // Cycles that were cut beforehand may be separate, closed motions in order of their offset.
  const bool is_open = data.steps.cut_cycles || closure_error / advance > 0.5;
  if (is_open && std::abs(advance) > (2 + 12 / (count - 1)) * deviation &&
      count * std::abs(advance) > min_drift_to_range * range) {
    fail(
        "{} advances by {:.3g} in each cycle, but a cyclic motion must return to its start; "
        "subtract that trend, leave the column out, or learn its velocity instead",
        format_dimension(
            data.chart.is_curved() ? data.chart.flat_columns()[coordinate] : coordinate,
            data.names),
        advance);
  }
}

}  // namespace

void validate_closed_cycles(const PreprocessedData& data, bool has_velocities) {
  validate_closed_rotations(data.demonstrations(), data.chart);
  const Index count = data.chart.is_curved()
                          ? std::ssize(data.chart.flat_columns())
                          : data.demonstrations()[0].dimension() / (has_velocities ? 2 : 1);
  for (Index coordinate = 0; coordinate < count; ++coordinate) {
    validate_no_drift(data, coordinate);
  }
}

}  // namespace kinema::internal
