#include "control/chunks/chunk_settings.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema::internal {
namespace {

// The limit on the product of the numbers of knots and columns.
constexpr double max_plan_size = 1e7;
// The velocity bound of a column that has no limits. It keeps all arithmetic finite.
constexpr double unlimited_velocity = 1e30;

void validate_chunk_options(const ChunkPlayerOptions& options, Index column_count) {
  const auto require_range = [](const char* name, double value, double min, double max) {
    require(value >= min && value <= max, "{} must be in [{}, {}] seconds, got {}",
            OptionReference{name}, min, max, value);
  };
  require_range("period", options.period, 1e-6, 10);
  require_range("smoothing", options.smoothing, 1e-3, 10);
  require_range("memory", options.memory, 1e-3, 1e6);
  require_range("timeout", options.timeout, 0, 1e3);
  require_range("horizon", options.horizon, 1e-3, 1e6);
  require(column_count > 0, "{} is empty, expected a value for each column",
          OptionReference{"initial_position"});
  require(options.names.empty() || std::ssize(options.names) == column_count,
          "{} has {} entries, but {} has {} values", OptionReference{"names"}, options.names.size(),
          OptionReference{"initial_position"}, column_count);
}

// `resolve_limits` gives no bounds for discrete columns. Their position limits are those that it
// reports as violated by infinite levels.
MotionBounds resolve_chunk_limits(const Limits& limits, Index column_count,
                                  const ChunkPlayerOptions& options) {
  require(limits.joints.empty() || !options.names.empty(),
          "joint limits are matched to columns by name: give {}", OptionReference{"names"});
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<DiscreteColumn> discrete_columns;
  std::vector<Event> events;
  for (const Index column : options.discrete.value_or(std::vector<Index>())) {
    require(column >= 0 && column < column_count, "{} has the index {}, expected one in [0, {}]",
            OptionReference{"discrete"}, column, column_count - 1);
    require(!std::ranges::contains(discrete_columns, column, &DiscreteColumn::column),
            "{} lists {} twice", OptionReference{"discrete"},
            format_dimension(column, options.names));
    discrete_columns.push_back({column, -infinity});
    events.push_back({column, 0, infinity});
  }
  std::vector<LimitViolation> violations;
  CoordinateLimits resolved = resolve_limits(limits, Chart(), column_count, options.names,
                                             discrete_columns, events, &violations);
  for (const LimitViolation& violation : violations) {
    Vector& bound = violation.value > 0 ? resolved.max_position : resolved.min_position;
    bound[violation.dimension] = violation.limit;
  }
  return {resolved.min_position, resolved.max_position, resolved.max_derivatives};
}

// A derivative without a limit may traverse the bound of the one below it in `smoothing` seconds.
void fill_default_bounds(MotionBounds& bounds, Index column, const ChunkPlayerOptions& options) {
  auto derivatives = bounds.max_derivatives.col(column);
  if (std::isinf(derivatives[0])) {
    // The higher derivatives' limits give a scale if the position has no range.
    constexpr double ramp_duration = 10;
    const double range = bounds.max_position[column] - bounds.min_position[column];
    derivatives[0] = std::min({range / options.smoothing, derivatives[1] * ramp_duration,
                               derivatives[2] * ramp_duration * ramp_duration});
  }
  derivatives[0] = std::min(derivatives[0], unlimited_velocity);
  for (const Index row : {1, 2}) {
    if (std::isinf(derivatives[row])) {
      derivatives[row] = derivatives[row - 1] / options.smoothing;
    }
  }
}

}  // namespace

ChunkSettings::ChunkSettings(const Limits& limits, Index count,
                             const ChunkPlayerOptions& given_options)
    : options(given_options),
      column_count(count),
      knot_spacing(options.smoothing / SplineSmoother::knots_per_time_constant),
      smoother(options.smoothing),
      level_columns(options.discrete.value_or(std::vector<Index>())) {
  validate_chunk_options(options, column_count);
  // The margin covers the rounding of both ends to knots, and the knot that holds the last action.
  knot_capacity = static_cast<Index>(options.horizon / knot_spacing) + 6;
  require(static_cast<double>(knot_capacity * column_count) <= max_plan_size,
          "{} knots of {} columns exceed the limit of {} values: reduce {} or increase {}",
          knot_capacity, column_count, max_plan_size, OptionReference{"horizon"},
          OptionReference{"smoothing"});
  bounds = resolve_chunk_limits(limits, column_count, options);
  const bool may_infer = !options.discrete && bounds.max_derivatives.array().isFinite().any();
  for (Index column = 0; column < column_count; ++column) {
    if (bounds.max_derivatives.col(column).array().isInf().all()) {
      require(std::isinf(bounds.min_position[column]) == std::isinf(bounds.max_position[column]) ||
                  (options.discrete && std::ranges::contains(level_columns, column)),
              "{} has one position limit and no scale for braking before it: give the other, or {}",
              format_dimension(column, options.names), OptionReference{"max_velocity"});
      if (may_infer) {
        level_columns.push_back(column);
      }
    }
    fill_default_bounds(bounds, column, options);
  }
}

}  // namespace kinema::internal
