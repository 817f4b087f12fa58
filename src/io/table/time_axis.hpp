#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/table/time_column.hpp"
#include "kinema/core/error.hpp"

// Converts times to seconds. A unit of time is represented by its ticks per second.
namespace kinema::internal {

constexpr OptionReference rate_option{"rate", "HZ"};
/// Larger increments are more often milliseconds than seconds.
constexpr double max_common_period = 0.22;

struct TimeAxis {
  Vector times;        ///< Seconds from each motion's first row.
  std::string source;  ///< As in `Recording::time_source`.
};

std::optional<double> parse_time_unit(std::string_view name);

/// The only unit that is plausible for `increments`, in motions of `row_count` rows.
std::optional<double> infer_unit_from_magnitude(const Increments& increments, Index row_count);

/// The unit in which `column` has the duration of another time column.
std::optional<double> infer_unit_from_other_clock(const Table& table, Index column);

/// Where consecutive columns are the parts of one clock, such as seconds and microseconds, puts
/// their sum in the first.
void join_split_clocks(Table& table);

/// Infers the unit unless `ticks` is set, and consumes the column's residuals.
TimeAxis convert_time_column(Table& table, Index column, std::optional<double> ticks,
                             const ReadOptions& options);

/// Uniform times at `rate`, or without a rate from 0 to 1.
TimeAxis make_uniform_time_axis(Index row_count, std::optional<double> rate);

}  // namespace kinema::internal
