// Converts a table to recordings: assigns each column a role, and extracts the times and values.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/table/check.hpp"
#include "io/table/table.hpp"
#include "io/table/time_axis.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

// False for `1,234.5` or `12 mm`: a measurement in an unsupported format must not be dropped.
bool is_text_column(const Table& table, Index index) {
  const TableColumn& column = table.columns[index];
  if (column.text_count <= column.number_count) {
    return false;
  }
  const std::string text = table.get_text(column.first_text_row, index);
  const std::string number =
      text.substr(0, text.find_first_not_of("0123456789+-.,'() \u00a0\u202f"));
  const std::string suffix = text.substr(number.size());
  const bool is_tuple = text.starts_with('(') && (!suffix.empty() || text.contains(", ") ||
                                                  std::ranges::count(text, ',') > 1);
  // Unlike 1.730.000, a version or an address is constant or does not end in three digits.
  const bool is_version =
      std::ranges::count(text, '.') > 1 && !text.contains(',') &&
      (text.rfind('.') + 4 != text.size() || text == table.get_text(table.row_count - 1, index));
  return is_tuple || is_version || std::ranges::none_of(number, is_digit) ||
         !(suffix.empty() || is_one_of(suffix, "% ° s ms m cm mm rad deg N"));
}

// A column beside a table with a header is a note if it is mostly empty, and either has no name or
// is separated from the table by an empty column without a name.
void mark_side_notes(Table& table) {
  bool is_in_table = false;
  bool is_separated = false;
  for (TableColumn& column : table.columns) {
    const Index filled_count = column.number_count + column.text_count;
    if (2 * filled_count >= table.row_count) {
      is_in_table = true;
      is_separated = false;
    } else if (const bool is_unnamed = NameHints(column).is_empty; filled_count == 0) {
      is_separated = is_separated || (is_in_table && is_unnamed);
    } else if (column.role.empty() && (is_unnamed || is_separated)) {
      column.role = "note";
    }
  }
}

// A ramp is a measurement unless it is selected as the time.
bool is_ramp(TimeColumnKind kind) {
  return kind == TimeColumnKind::inner_ramp || kind == TimeColumnKind::leading_ramp;
}

std::string_view choose_role(TimeColumnKind kind, const TableColumn& column) {
  if (kind == TimeColumnKind::none || is_ramp(kind)) {
    return column.is_index ? "index" : value_role;
  }
  return kind == TimeColumnKind::counter ? counter_role : timestamp_role;
}

void assign_roles(Table& table) {
  if (table.has_header) {
    mark_side_notes(table);
  }
  bool is_leading = true;
  for (Index index = 0; index < table.column_count(); ++index) {
    TableColumn& column = table.columns[index];
    if (column.number_count + column.text_count == 0) {
      column.role = "empty";
    } else if (column.role.empty() && is_text_column(table, index)) {
      column.role = text_role;
    } else if (column.role.empty()) {
      column.kind = classify_time_column(table, index, is_leading);
      column.role = choose_role(column.kind, column);
      is_leading = is_leading && column.kind == TimeColumnKind::counter;
    }
  }
  // A ramp that counts the milliseconds of another clock, or a finer unit, is a clock too.
  for (Index index = 0; index < table.column_count(); ++index) {
    TableColumn& column = table.columns[index];
    if (is_ramp(column.kind) && Increments(table, index).is_integer &&
        infer_unit_from_other_clock(table, index) > 1) {
      column.kind = TimeColumnKind::timestamp;
      column.role = timestamp_role;
    }
  }
}

std::vector<ColumnReport> make_column_reports(const Table& table) {
  std::vector<ColumnReport> reports;
  reports.reserve(table.columns.size());
  for (const TableColumn& column : table.columns) {
    const bool has_header_unit = column.unit.empty() && column.role == value_role;
    reports.push_back({column.name, std::string(column.role),
                       table.row_count - column.number_count - column.text_count,
                       normalize_unit(has_header_unit ? table.header_unit : column.unit)});
  }
  return reports;
}

void reject_unparsed_time(const Table& table) {
  for (Index index = 0; index < table.column_count(); ++index) {
    const TableColumn& column = table.columns[index];
    if (column.role == text_role && NameHints(column).is_time) {
      fail(
          "{}: \"{:.60}\" is not a number or a date such as 2024-01-31 12:00:00.5; correct it, or "
          "set {}",
          table.format_location(column.first_text_row, index),
          table.get_text(column.first_text_row, index), rate_option);
    }
  }
}

// A ramp is the time only if it has no name, and starts and advances as a clock does.
std::optional<Index> confirm_ramp(const Table& table, Index column, const ReadOptions& options) {
  const bool has_name = !NameHints(table.columns[column]).is_empty;
  const bool has_selection = !options.columns.empty();
  if ((has_name &&
       (options.rate || table.header_rate || has_selection || !options.needs_seconds)) ||
      (has_selection && std::ranges::contains(select_columns(make_column_reports(table),
                                                             options.columns, table.source_name),
                                              column))) {
    return std::nullopt;
  }
  const std::string name = table.format_column(column);
  require((has_selection && options.rate) ||
              (!has_name && is_unambiguous_clock(table, column, table.columns[column].kind)),
          "{}: column {} increases steadily, so it may be time or a measurement; set {} or {}",
          table.source_name, name, OptionReference{"time", name}, OptionReference{"time", "none"});
  return column;
}

std::optional<Index> detect_time_column(const Table& table, const ReadOptions& options) {
  const auto best = std::ranges::max_element(table.columns, {}, &TableColumn::kind);
  const Index column = best - table.columns.begin();
  if (best->kind >= TimeColumnKind::timestamp) {
    return column;
  }
  if (!options.rate) {
    reject_unparsed_time(table);
  }
  return is_ramp(best->kind) ? confirm_ramp(table, column, options) : std::nullopt;
}

// The column, and its ticks per second if the option states them.
std::pair<std::optional<Index>, std::optional<double>> select_time_column(
    const Table& table, const ReadOptions& options) {
  std::string name = options.time.value_or("none");
  if (name == "none") {
    return {options.time ? std::nullopt : detect_time_column(table, options), std::nullopt};
  }
  const std::size_t colon = name.rfind(':');
  const auto ticks = colon < name.size() ? parse_time_unit(name.substr(colon + 1)) : std::nullopt;
  name.resize(ticks ? colon : name.size());
  const std::vector<Index> matches =
      select_columns(make_column_reports(table), {&name, 1}, table.source_name);
  require(matches.size() == 1, "{}: {} must match one column, got {}", table.source_name,
          OptionReference{"time", name}, matches.size());
  return {matches[0], ticks};
}

// Replaces a clock that is too coarse by a finer one or, as nullopt, by the header's rate.
std::optional<Index> refine_time_column(const Table& table, Index column) {
  if (!has_repeated_times(table, column)) {
    return column;
  }
  for (Index other = 0; other < table.column_count(); ++other) {
    if (table.columns[other].kind >= TimeColumnKind::timestamp &&
        !has_repeated_times(table, other)) {
      return other;
    }
  }
  return table.header_rate ? std::nullopt : std::optional(column);
}

TimeAxis generate_times(const Table& table, const ReadOptions& options) {
  const std::optional<double> rate = options.rate ? options.rate : table.header_rate;
  TimeAxis axis = make_uniform_time_axis(table.get_motion_length(0), rate);
  axis.times.conservativeResize(table.row_count);
  for (Index motion = 1; motion < table.motion_count(); ++motion) {
    const Index length = table.get_motion_length(motion);
    axis.times.segment(table.motion_starts[motion], length) =
        make_uniform_time_axis(length, rate).times;
  }
  if (!options.rate && rate) {
    axis.source += ", as the header says";
    // Frame numbers in the first column show where frames were dropped.
    const auto frames = table.cells.col(0).array();
    if (table.columns[0].kind == TimeColumnKind::counter && table.motion_count() == 1 &&
        (frames.tail(frames.size() - 1) > frames.head(frames.size() - 1)).all()) {
      axis.times = (frames - frames[0]) / *rate;
    }
  }
  return axis;
}

// Completes the interpretation of the table, checks it, and returns its times.
TimeAxis interpret_table(Table& table, const ReadOptions& options) {
  resolve_date_order(table);
  decode_compact_dates(table);
  join_split_clocks(table);
  assign_roles(table);
  auto [column, ticks] = select_time_column(table, options);
  if (column) {
    table.columns[*column].role = timestamp_role;
  }
  pivot_table(table, column, options);
  column = options.rate              ? std::nullopt
           : column && !options.time ? refine_time_column(table, *column)
                                     : column;
  check_reading(table, column, options);
  warn_of_unread_columns(table, column.has_value(), options);
  if (!column) {
    return generate_times(table, options);
  }
  table.columns[*column].role = time_role;
  return convert_time_column(table, *column, ticks, options);
}

// The default selection includes a model's columns that are otherwise excluded, such as a counter.
std::vector<Index> select_value_columns(std::span<const ColumnReport> reports,
                                        const ReadOptions& options, std::string_view source_name) {
  std::vector<Index> selected = select_columns(reports, options.columns, source_name);
  for (Index column = 0; options.columns.empty() && column < std::ssize(reports); ++column) {
    const ColumnReport& report = reports[column];
    if (report.role != value_role && report.role != time_role &&
        std::ranges::contains(options.model_column_names, report.name)) {
      selected.push_back(column);
    }
  }
  return selected;
}

// Usually only leading or trailing columns are dropped, such as time.
bool are_consecutive(const std::vector<Index>& columns) {
  return std::ranges::is_sorted(columns) && columns.back() - columns[0] == std::ssize(columns) - 1;
}

Matrix copy_block(const Matrix& cells, Index first_row, Index row_count,
                  const std::vector<Index>& selected) {
  if (are_consecutive(selected)) {
    return cells.block(first_row, selected[0], row_count, std::ssize(selected));
  }
  Matrix block(row_count, selected.size());
  for (Index row = 0; row < row_count; ++row) {
    std::ranges::transform(selected, block.row(row).data(),
                           [&](Index column) { return cells(first_row + row, column); });
  }
  return block;
}

// Compacts the `selected` columns in place.
Matrix keep_columns(Matrix cells, const std::vector<Index>& selected) {
  const Index row_count = cells.rows();
  const Index width = std::ssize(selected);
  const bool is_contiguous = are_consecutive(selected);
  if (is_contiguous && width == cells.cols()) {
    return cells;
  }
  std::vector<double> buffer(width);
  for (Index row = 0; row < row_count; ++row) {
    for (Index column = 0; !is_contiguous && column < width; ++column) {
      buffer[column] = cells(row, selected[column]);
    }
    std::memmove(cells.data() + row * width,
                 is_contiguous ? &cells(row, selected[0]) : buffer.data(), width * sizeof(double));
  }
  // Eigen keeps the memory if the size is unchanged, and shrinks it in place if only rows are
  // removed.
  cells.resize(cells.size(), 1);
  cells.conservativeResize(row_count * width, 1);
  cells.resize(row_count, width);
  return cells;
}

}  // namespace

std::vector<Recording> to_recordings(Table table, const ReadOptions& options) {
  if (std::vector<Recording> series = read_wide_table(table, options); !series.empty()) {
    return series;
  }
  const std::vector<MotionKey> keys = group_motions(table, options);
  TimeAxis axis = interpret_table(table, options);
  require(std::isfinite(axis.times.maxCoeff()), "{}: the times overflow", table.source_name);
  std::vector<ColumnReport> reports = make_column_reports(table);
  const auto selected = select_value_columns(reports, options, table.source_name);
  require(!selected.empty(),
          "{} has no measurements, only time, counters or text; select columns with {}",
          table.source_name, OptionReference{"columns"});
  mark_selected(reports, selected);

  Trajectory all_rows{std::move(axis.times), {}};
  for (const Index column : selected) {
    table.check_numeric(column);
    if (table.columns[column].number_count == 0) {
      fail("{}: column {} is empty", table.source_name, table.format_column(column));
    }
    if (table.has_header) {
      all_rows.names.push_back(table.format_column(column));
    }
  }
  std::vector<Recording> recordings;
  if (keys.size() == 1) {  // Avoids copying the rows.
    all_rows.values = keep_columns(std::move(table.cells), selected);
    recordings.push_back({std::move(all_rows), table.source_name, table.format, axis.source,
                          std::move(reports), keys[0].label});
    return recordings;
  }
  recordings.reserve(keys.size());
  for (Index index = 0; index < std::ssize(keys); ++index) {
    const Index start = table.motion_starts[index];
    const Index length = table.get_motion_length(index);
    Trajectory motion{all_rows.times.segment(start, length),
                      copy_block(table.cells, start, length, selected), all_rows.names};
    for (Index column = 0; column < motion.dimension(); ++column) {
      const bool is_complete = table.columns[selected[column]].number_count == table.row_count;
      reports[selected[column]].missing =
          is_complete ? 0 : motion.values.col(column).array().isNaN().count();
    }
    recordings.push_back({std::move(motion), table.source_name + keys[index].source_suffix,
                          table.format, axis.source, reports, keys[index].label});
  }
  return recordings;
}

}  // namespace kinema::internal
