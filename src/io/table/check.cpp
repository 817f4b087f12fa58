#include "io/table/check.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <span>
#include <vector>

#include "io/table/time_axis.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

constexpr Index min_checked_rows = 12;
constexpr Index max_alternation_rows = 600;
constexpr Index max_source_lag = 16;  // In rows, between two of one source.
constexpr OptionReference pivot_option{"pivot", "COLUMNS"};

// Whether most samples are much nearer to the one `lag` rows above than to the previous one. The
// levels must also drift: exact repetitions are a periodic signal, or zeros between updates.
bool has_alternation_period(const Vector& values, Index lag) {
  Index miss_count = 0;
  Index drift_count = 0;
  for (Index row = lag; row < values.size(); ++row) {
    const double drift = std::abs(values[row] - values[row - lag]);
    const double jump = std::abs(values[row] - values[row - 1]);
    miss_count += drift < 0.25 * jump ? 0 : 1;
    drift_count += drift > 1e-9 * jump ? 1 : 0;
    if (5 * miss_count > std::min(row - lag + 15, values.size() - lag)) {
      return false;
    }
  }
  return 5 * drift_count > 3 * (values.size() - lag);
}

// A signal with 7 samples or more in each cycle has smaller second than first differences.
bool is_rough(const Vector& values) {
  const Index count = values.size() - 2;
  const auto differences = values.segment(1, count) - values.head(count);
  const auto next_differences = values.tail(count) - values.segment(1, count);
  return (next_differences - differences).cwiseAbs().sum() > 0.95 * differences.cwiseAbs().sum();
}

// A few rows are compared with all the earlier ones first, which rules out most periods of noise.
bool has_regular_alternation(const Vector& values) {
  constexpr Index probe_count = 8;
  const Index max_lag = values.size() / 4;
  std::array<double, max_alternation_rows / 4> hit_counts{};  // For the lags from `max_lag` down.
  for (Index probe = 0; probe < probe_count; ++probe) {
    const Index row = max_lag + probe * (values.size() - max_lag) / probe_count;
    const double value = values[row];
    const double tolerance = 0.25 * std::abs(value - values[row - 1]);
    for (Index index = 0; index < max_lag; ++index) {
      hit_counts[index] += std::abs(value - values[row - max_lag + index]) < tolerance ? 1.0 : 0.0;
    }
  }
  for (Index lag = 2; lag <= max_lag; ++lag) {
    if (2 * hit_counts[max_lag - lag] >= probe_count && has_alternation_period(values, lag)) {
      return true;
    }
  }
  return false;
}

// Whether most of `columns` jump at `row`, to near their values in one recent row. They must drift,
// since a quantised signal repeats its levels exactly.
bool resumes_recent_row(std::span<const Vector> columns, Index row) {
  std::array<double, max_source_lag> hit_counts{};
  for (const Vector& values : columns) {
    const double value = values[row];
    const double jump = std::abs(value - values[row - 1]);
    for (Index index = 0; index < max_source_lag; ++index) {
      const double drift = std::abs(value - values[row - max_source_lag + index]);
      hit_counts[index] += drift < 0.05 * jump && drift > 1e-9 * jump ? 1.0 : 0.0;
    }
  }
  return 2 * std::ranges::max(hit_counts) > static_cast<double>(columns.size());
}

// Whether such rows are frequent, and make up most of the total variation. In a single column, the
// differences of an encoder's counts look the same.
bool has_irregular_alternation(std::span<const Vector> columns) {
  const Index row_count = columns.size() < 2 ? 0 : columns[0].size();
  Index resume_count = 0;
  double resumed_variation = 0;
  double variation = 0;
  for (Index row = row_count - 1; row >= max_source_lag; --row) {
    double jump = 0;
    for (const Vector& values : columns) {
      jump += std::abs(values[row] - values[row - 1]);
    }
    const bool resumes = resumes_recent_row(columns, row);
    resume_count += resumes ? 1 : 0;
    resumed_variation += resumes ? jump : 0;
    variation += jump;
    if (6 * resume_count + 12 < row_count - row) {
      return false;
    }
  }
  return resume_count >= min_checked_rows && resumed_variation > 0.75 * variation;
}

// A clock that wraps or restarts. An angle wraps at a full turn, and an encoder at a power of two.
bool is_clock_sawtooth(const Table& table, Index column, bool has_time) {
  const double first = table.cells(0, column);
  const double second = table.cells(1, column);
  const bool may_restart = !has_time && first == 0 && !table.columns[column].is_real;
  if (!(second > first) || !(may_restart || (first >= 0 && second == std::floor(second))) ||
      NameHints(table.columns[column]).is_measurement ||
      !Increments(table, column).is_uniform(0.3)) {
    return false;
  }
  const Increments increments(table, column, table.row_count);
  const auto wraps_at = [&](double modulus) {
    return std::abs(increments.median - increments.min - modulus) < 0.5 * increments.median;
  };
  if (increments.min > -5 * increments.median) {
    return false;
  }
  if (increments.is_integer) {
    return std::ranges::any_of(std::array{1e3, 1e6, 1e9}, wraps_at);
  }
  return may_restart && increments.median < max_common_period && !wraps_at(360) &&
         is_common_period(increments.median, 0.005) &&
         (table.cells.col(column).tail(table.row_count - 2).array() == 0).any();
}

[[noreturn]] void reject_repeated_times(const Table& table, Index time_column) {
  std::string finer_column = "COLUMN";
  for (Index column = table.column_count() - 1; column >= 0; --column) {
    const Increments increments(table, column);
    if (table.columns[column].role == value_role && increments.min > 0 &&
        increments.is_uniform(0.3)) {
      finer_column = table.format_column(column);
    }
  }
  const std::string name = table.format_column(time_column);
  fail(
      "{}: most rows repeat the time of the row above in column {}; if that clock is too coarse, "
      "set {} or {}; if each row is one joint, set {}; to keep these times, set {}",
      table.source_name, name, rate_option, OptionReference{"time", finer_column}, pivot_option,
      OptionReference{"time", name});
}

// Whether a word of `text` is a decimal number, as in `[0.1, 0.2]` or `x=0.1`.
bool contains_decimal_number(std::string text) {
  std::ranges::replace_if(
      text, [](char byte) { return std::string_view("[](){},;:=\t").contains(byte); }, ' ');
  return std::ranges::any_of(split(text, ' '), [](std::string_view word) {
    return word.contains('.') && parse_number(word).has_value();
  });
}

void warn_of_numbers_in_text(const Table& table, Index column, const ReadOptions& options) {
  const std::string first = table.get_text(0, column);
  if (!contains_decimal_number(first)) {
    return;
  }
  if (const std::string middle = table.get_text(table.row_count / 2, column);
      middle != first && contains_decimal_number(middle)) {
    warn(options, format_text("{}: \"{:.40}\" is text, so this column's numbers are not read; give "
                              "each its own column, or select the others with {}",
                              table.format_location(0, column), first, OptionReference{"columns"}));
  }
}

// Whether a value changes far more before `row` than in the rows around it.
bool has_value_jump(const Table& table, Index row) {
  constexpr Index margin = 4;
  for (Index column = 0;
       row > margin && row + margin < table.row_count && column < table.column_count(); ++column) {
    const auto values = table.cells.col(column).segment(row - margin - 1, 2 * margin + 2);
    const auto steps = (values.tail(2 * margin + 1) - values.head(2 * margin + 1)).cwiseAbs();
    const double other_steps = steps.head(margin).sum() + steps.tail(margin).sum();
    if (table.columns[column].role == value_role && other_steps > 0 &&
        steps[margin] > 2 * other_steps) {
      return true;
    }
  }
  return false;
}

// Unlike a counter that wraps, one of concatenated motions restarts where the values jump.
void warn_of_counter_restart(const Table& table, Index column, const ReadOptions& options) {
  const auto counts = table.cells.col(column).head(table.get_motion_length(0));
  Index row = 1;
  while (row < counts.size() && !(counts[row] < counts[row - 1])) {
    ++row;
  }
  if (row < counts.size() && counts[row] == counts[0] && has_value_jump(table, row)) {
    warn(options,
         format_text("{}: the counter restarts and the values jump, but the rows are read as one "
                     "motion; name a column that identifies the motions with {}, or set {}",
                     table.format_location(row, column), OptionReference{"id", "COLUMNS"},
                     OptionReference{"id", "none"}));
  }
}

}  // namespace

double compute_mean_magnitude(const Matrix& differences) {
  const auto is_missing = differences.array().isNaN();
  return is_missing.select(0.0, differences.array().abs()).sum() /
         static_cast<double>(differences.size() - is_missing.count());
}

Matrix compute_row_differences(const Matrix& values) {
  return values.bottomRows(values.rows() - 1) - values.topRows(values.rows() - 1);
}

void warn_of_unread_columns(const Table& table, bool has_time, const ReadOptions& options) {
  for (Index column = 0; column < table.column_count(); ++column) {
    const std::string_view role = table.columns[column].role;
    if (role == text_role && options.columns.empty()) {
      warn_of_numbers_in_text(table, column, options);
    } else if (role == counter_role && !has_time && !options.id) {
      warn_of_counter_restart(table, column, options);
    }
  }
}

bool has_repeated_times(const Table& table, Index time_column) {
  const Vector& residuals = table.columns[time_column].residuals;
  const auto is_repeat = [&](Index row) {
    return table.cells(row, time_column) == table.cells(row - 1, time_column) &&
           (residuals.size() == 0 || residuals[row] == residuals[row - 1]);
  };
  const Index sample_count = std::min(table.row_count, Increments::default_max_count);
  if (20 * std::ranges::count_if(std::views::iota(Index{1}, sample_count), is_repeat) <
      9 * sample_count) {
    return false;
  }
  // Duplicate rows are harmless, and so are rows that fill different columns.
  Index change_count = 0;
  Index conflict_count = 0;
  for (Index row = 1; row < table.row_count; ++row) {
    const auto has_changed = [&](Index column) {
      return table.columns[column].role == value_role &&
             std::abs(table.cells(row, column) - table.cells(row - 1, column)) > 0;
    };
    if (std::ranges::any_of(std::views::iota(Index{0}, table.column_count()), has_changed)) {
      ++change_count;
      conflict_count += is_repeat(row) ? 1 : 0;
    }
  }
  return change_count >= min_checked_rows && 20 * conflict_count >= 9 * change_count;
}

std::optional<Index> find_alternating_column(const Table& table) {
  const Index row_count = std::min(table.get_motion_length(0), max_alternation_rows);
  std::optional<Index> first_regular;
  std::optional<Index> first_rough;
  std::vector<Vector> rough_columns;
  Index varying_count = 0;
  Index votes = 0;
  for (Index column = 0;
       row_count >= min_checked_rows && votes >= -8 && column < table.column_count(); ++column) {
    const auto cells = table.cells.col(column).head(row_count);
    if (table.columns[column].role != value_role || (cells.array() == cells[0]).all()) {
      continue;
    }
    ++varying_count;
    --votes;
    if (Vector values = cells; is_rough(values)) {
      if (has_regular_alternation(values)) {
        first_regular = first_regular.value_or(column);
        votes += 3;  // Velocities and efforts of different joints may be alike.
      }
      first_rough = first_rough.value_or(column);
      rough_columns.push_back(std::move(values));
    }
  }
  if (votes >= 0) {
    return first_regular;
  }
  const bool are_most_rough = 3 * std::ssize(rough_columns) > 2 * varying_count;
  return are_most_rough && has_irregular_alternation(rough_columns) ? first_rough : std::nullopt;
}

void check_reading(const Table& table, std::optional<Index> time_column,
                   const ReadOptions& options) {
  if (time_column && !options.time && has_repeated_times(table, *time_column)) {
    reject_repeated_times(table, *time_column);
  }
  if (const auto column = options.pivot ? std::nullopt : find_alternating_column(table)) {
    fail(
        "{}: the rows of column {} alternate between levels, as if each were another joint or "
        "source; name the column that identifies it with {}, or set {} to keep the rows",
        table.source_name, table.format_column(*column), pivot_option,
        OptionReference{"pivot", "none"});
  }
  const bool checks_values =
      options.columns.empty() && options.time != "none" && table.row_count >= min_checked_rows;
  for (Index column = 0; checks_values && column < table.column_count(); ++column) {
    if (table.columns[column].role == value_role &&
        is_clock_sawtooth(table, column, time_column.has_value())) {
      fail(
          "{}: column {} increases steadily and restarts, as a clock does; select the measurements "
          "with {}, or set {} and identify the motions with {}",
          table.source_name, table.format_column(column), OptionReference{"columns"},
          OptionReference{"time", table.format_column(column)}, OptionReference{"id", "COLUMNS"});
    }
  }
}

}  // namespace kinema::internal
