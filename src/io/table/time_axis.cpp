#include "io/table/time_axis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

// The ticks per second, and the names of which the last is used in messages.
constexpr std::array<std::pair<double, std::string_view>, 7> time_units{
    {{1, "s sec secs second seconds"},
     {1e3, "ms msec msecs millis millisec millisecond milliseconds"},
     {1e6, "us µs μs usec usecs micros microsec microsecond microseconds"},
     {1e9, "ns nsec nsecs nanos nanosec nanosecs nanosecond nanoseconds"},
     {1.0 / 60, "min mins minute minutes"},
     {1.0 / 3600, "h hr hrs hour hours"},
     {1.0 / 86400, "days"}}};

// The unit in which `tick_count` is `seconds`, within a relative `tolerance`.
std::optional<double> match_time_unit(double tick_count, double seconds, double tolerance) {
  const auto* unit = std::ranges::find_if(time_units, [&](const auto& candidate) {
    return std::abs(std::log(tick_count / candidate.first / seconds)) < tolerance;
  });
  return unit == time_units.end() ? std::nullopt : std::optional(unit->first);
}

// Spreadsheets count days from 1900, so these are the years 1995 to 2064.
bool may_be_serial_dates(const Increments& increments) {
  return increments.first_value >= 35'000 && increments.first_value <= 60'000 &&
         increments.median <= 2e-4;
}

std::optional<double> get_declared_unit(const TableColumn& column) {
  std::optional<double> ticks;
  for (const std::string& word : split_name(column)) {
    ticks = ticks ? ticks : parse_time_unit(word);
  }
  return column.date_count > 0 || column.is_joined_clock ? 1 : ticks;
}

// Uses the column's name or magnitude, another time column, or the header's rate.
std::optional<double> infer_time_unit(const Table& table, Index column,
                                      const Increments& increments) {
  auto ticks = get_declared_unit(table.columns[column]);
  ticks =
      ticks ? ticks : infer_unit_from_magnitude(increments, table.row_count / table.motion_count());
  ticks = ticks ? ticks : infer_unit_from_other_clock(table, column);
  if (!ticks && table.header_rate && increments.median > 0) {
    return match_time_unit(increments.median, 1 / *table.header_rate, 0.22)
        .value_or(increments.median * *table.header_rate);
  }
  return ticks;
}

// Whether a column that is read as seconds only for its small increments is also plausible in
// milliseconds: as a short log at up to 4 kHz, or as a log of 0.3 s or more at up to 20 kHz.
bool may_count_milliseconds(const Table& table, Index column, const Increments& increments) {
  const bool is_plausible = increments.median > max_common_period ||
                            (increments.median > 0.049 &&
                             increments.median * table.row_count > 300.0 * table.motion_count());
  return is_plausible && !get_declared_unit(table.columns[column]) &&
         !increments.find_unix_time_unit() && increments.median < 2 &&
         !(table.header_rate &&
           match_time_unit(increments.median, 1 / *table.header_rate, 0.22) == 1) &&
         infer_unit_from_other_clock(table, column) != 1;
}

// Whether each word of the name of `fraction` denotes time, or is also in the name of `whole`.
bool is_named_as_fraction(const TableColumn& whole, const TableColumn& fraction) {
  return std::ranges::all_of(split_name(fraction), [&](const std::string& word) {
    return parse_time_unit(word) || classify_word(word) == WordKind::time ||
           std::ranges::contains(split_name(whole), word);
  });
}

// The unit of the next column, if it is the fraction of the whole units in `column`. Either their
// names say so, or it is a sawtooth that wraps exactly where `column` advances.
std::optional<double> find_fraction_unit(const Table& table, Index column) {
  const TableColumn& first = table.columns[column];
  const TableColumn& second = table.columns[column + 1];
  const auto whole = table.cells.col(column).array();
  const auto fraction = table.cells.col(column + 1).array();
  const Index row =
      std::min<Index>(table.get_motion_length(0) - 1, 7);  // Rules out most columns quickly.
  if (!first.role.empty() || !second.role.empty() || second.date_count > 0 ||
      whole[row] != std::floor(whole[row])) {
    return std::nullopt;
  }
  const std::optional<double> whole_unit = get_declared_unit(first);
  const bool is_clock = whole_unit || NameHints(first).mentions_time || whole[0] > 1.2e9;
  if ((!is_clock && (table.has_header || std::abs(fraction[row] - fraction[0]) < 1e3)) ||
      !(whole == whole.floor() && whole.abs() < 1e11 && fraction >= 0 && fraction < 1e9).all()) {
    return std::nullopt;
  }
  const double max = fraction.maxCoeff() * whole_unit.value_or(1);
  const std::optional<double> declared = get_declared_unit(second);
  if (is_clock && declared > whole_unit.value_or(1) && max < *declared &&
      is_named_as_fraction(first, second)) {
    return declared;
  }
  const Index count = table.get_motion_length(0) - 1;
  const auto steps = whole.segment(1, count) - whole.head(count);
  const auto drops = fraction.segment(1, count) < fraction.head(count);
  const double unit = max < 1 ? 1 : max < 1e3 ? 1e3 : max < 1e6 ? 1e6 : 1e9;
  if (whole_unit.value_or(1) != 1 ||
      !((steps == 0 && !drops) || (steps == 1 && drops) || steps > 1).all()) {
    return std::nullopt;
  }
  const Increments increments(table, column + 1);
  // If every row has another whole, the drops are no evidence. A slow log of ROS stamps has that.
  const bool is_observed = 2 * (steps <= 1).count() > count ||
                           (unit >= 1e6 && !table.has_header && first.date_count == 0);
  const bool is_fraction = drops.any() ? is_observed && max + 2 * increments.median > 0.9 * unit
                                       : is_clock && !table.has_header && increments.is_integer;
  return is_fraction && increments.median > 0 && (increments.is_integer || unit == 1)
             ? std::optional(unit)
             : std::nullopt;
}

// In floating point, 10.1 - 10 is not 0.1. So times that are all short decimals are subtracted as
// integer multiples of a power of ten.
void subtract_first_time(Eigen::Ref<Vector> times) {
  constexpr double rounding_offset = 0x1.8p52;  // Adding it leaves no bits for a fraction.
  const double magnitude = std::max(std::abs(times[0]), std::abs(times[times.size() - 1]));
  const auto* bound = std::ranges::upper_bound(powers_of_ten, 0x1p51 / magnitude);
  const double scale = bound == powers_of_ten.begin() ? 1 : bound[-1];
  const auto integers = (times.array() * scale + rounding_offset) - rounding_offset;
  if (times[0] != 0 && (integers / scale == times.array()).all()) {
    times = (integers - double{integers[0]}) / scale;
  } else {
    times.array() -= double{times[0]};
  }
}

// The seconds to add where a time of day passes a full hour, noon or midnight and jumps by
// `increment`. The last three are for hhmmss as one number.
double find_rollover(double increment, double timestamp) {
  for (const double period : {3600, 43200, 86400, -40, -4040, 235960}) {
    if (std::abs(increment + period - 0.5) <= 0.5 && std::abs(std::fmod(timestamp, 100)) < 1) {
      return period;
    }
  }
  return 0;
}

// Fills `elapsed` with the seconds since `first_row`. It holds the residuals, if there are any.
void compute_elapsed_time(const Table& table, Index column, Index first_row, double ticks,
                          bool has_residuals, Eigen::Ref<Vector> elapsed) {
  const auto timestamps = table.cells.col(column).segment(first_row, elapsed.size());
  if (has_residuals) {
    elapsed = (timestamps.array() - timestamps[0]) + (elapsed.array() - double{elapsed[0]});
  } else {
    elapsed = timestamps;
    subtract_first_time(elapsed);
  }
  double previous = 0;
  double offset = 0;
  for (Index row = 0; row < elapsed.size(); previous = elapsed[row++]) {
    const double time = elapsed[row] / ticks;
    if (!(time + offset >= previous && time + offset < previous + 40)) [[unlikely]] {
      offset += find_rollover(time + offset - previous, timestamps[row] / ticks);
      if (std::isnan(time)) {
        fail("{}: the time is missing; fill it in, or set {} to space the rows uniformly",
             table.format_location(first_row + row, column), rate_option);
      }
      if (time + offset < previous) {
        fail(
            "{}: time decreases from {} to {}; set {} to space the rows uniformly, select another "
            "column with {}, or identify the motions with {} or the joints with {}",
            table.format_location(first_row + row, column), timestamps[row - 1], timestamps[row],
            rate_option, OptionReference{"time"}, OptionReference{"id", "COLUMNS"},
            OptionReference{"pivot", "COLUMNS"});
      }
    }
    elapsed[row] = time + offset;
  }
  require(elapsed.size() == 1 || previous > 0,
          "{}: time column {} is constant; set {} or select another column with {}",
          table.source_name, table.format_column(column), rate_option, OptionReference{"time"});
}

}  // namespace

std::optional<double> parse_time_unit(std::string_view name) {
  const auto* unit = std::ranges::find_if(
      time_units, [&](const auto& candidate) { return is_one_of(name, candidate.second); });
  return unit == time_units.end() ? std::nullopt : std::optional(unit->first);
}

std::optional<double> infer_unit_from_magnitude(const Increments& increments, Index row_count) {
  if (const auto ticks = increments.find_unix_time_unit();
      ticks || may_be_serial_dates(increments)) {
    return ticks;
  }
  // Motion is sampled at about 1 Hz or more, so only the finest unit gives such increments.
  const double period = increments.median;
  if (increments.is_integer && period >= 1e6) {
    return 1e9;
  }
  // Increments near 1 may be the milliseconds of a log at 1 to 4 kHz, unless it has too few rows.
  const bool may_be_milliseconds =
      period > max_common_period && row_count > (period > 0.9 ? 20 : 200);
  return period < 2 && !may_be_milliseconds ? std::optional(1.0) : std::nullopt;
}

std::optional<double> infer_unit_from_other_clock(const Table& table, Index column) {
  const Increments increments(table, column);
  for (Index other = 0; other < table.column_count(); ++other) {
    if (other != column && table.columns[other].kind >= TimeColumnKind::timestamp) {
      const Increments clock(table, other);
      auto ticks = get_declared_unit(table.columns[other]);
      ticks = ticks ? ticks : infer_unit_from_magnitude(clock, table.row_count);
      if (ticks && clock.is_increasing() && clock.size() == increments.size()) {
        return match_time_unit(increments.sum, clock.sum / *ticks, 0.05 + clock.median / clock.sum);
      }
    }
  }
  return std::nullopt;
}

void join_split_clocks(Table& table) {
  for (Index column = table.column_count() - 2; column >= 0; --column) {
    if (const std::optional<double> unit = find_fraction_unit(table, column)) {
      const double whole_unit = get_declared_unit(table.columns[column]).value_or(1);
      for (Index row = 0; row < table.row_count; ++row) {
        table.set_timestamp(row, column,
                            {std::llround(table.cells(row, column) / whole_unit),
                             table.cells(row, column + 1) / *unit});
      }
      table.columns[column].is_joined_clock = true;
      table.columns[column + 1].role = timestamp_role;
    }
  }
}

TimeAxis convert_time_column(Table& table, Index column, std::optional<double> ticks,
                             const ReadOptions& options) {
  table.check_numeric(column);
  if (table.columns[column].has_ambiguous_dates && options.needs_seconds) {
    fail(
        "{}: \"{:.40}\" may have the day or the month first, and no later date shows which; write "
        "the "
        "dates as YYYY-MM-DD, or set {}",
        table.format_location(0, column), table.get_text(0, column), rate_option);
  }
  const Increments increments(table, column);
  if (!ticks) {
    ticks = infer_time_unit(table, column, increments);
    if (ticks == 1 && options.needs_seconds && may_count_milliseconds(table, column, increments)) {
      warn(options, format_text("{}: time column {} has no unit, and was read as seconds, with a "
                                "median increment of {:g}; set {} (or :s)",
                                table.source_name, table.format_column(column), increments.median,
                                OptionReference{"time", table.format_column(column) + ":ms"}));
    }
  }
  Vector times = std::exchange(table.columns[column].residuals, {});
  const bool has_residuals = times.size() > 0;
  times.resize(table.row_count);
  for (Index motion = 0; motion < table.motion_count(); ++motion) {
    const Index first_row = table.motion_starts[motion];
    compute_elapsed_time(table, column, first_row, ticks.value_or(1), has_residuals,
                         times.segment(first_row, table.get_motion_length(motion)));
  }
  const std::string name = table.format_column(column);
  if (!ticks && options.needs_seconds) {
    require(
        !may_be_serial_dates(increments),
        "{}: time column {} may hold spreadsheet serial dates, which count days; set {} (or :s)",
        table.source_name, name, OptionReference{"time", name + ":days"});
    fail(
        "{}: time column {} has a median increment of {:g} and no unit; set {} (or :s, :us, :ns) "
        "or {}",
        table.source_name, name, increments.median, OptionReference{"time", name + ":ms"},
        rate_option);
  }
  std::string unit = ticks ? format_text("ticks of {:g} Hz", *ticks) : "an unknown unit";
  for (const auto& [unit_ticks, names] : time_units) {
    unit = ticks == unit_ticks ? names.substr(names.rfind(' ') + 1) : unit;
  }
  return {std::move(times), format_text("column {}, in {}", name,
                                        table.columns[column].date_count > 0 ? "dates" : unit)};
}

TimeAxis make_uniform_time_axis(Index row_count, std::optional<double> rate) {
  const double rows_per_second = rate.value_or(std::max<Index>(row_count - 1, 1));
  return {Vector::LinSpaced(row_count, 0, static_cast<double>(row_count - 1)) / rows_per_second,
          rate ? format_text("{:g} samples a second", *rate) : ""};
}

}  // namespace kinema::internal
