#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/cell.hpp"
#include "io/table/words.hpp"
#include "kinema/io/read.hpp"

namespace kinema::internal {

/// The kinds of cell in a column.
struct CellCounts {
  Index number_count = 0;  ///< Includes the dates.
  Index date_count = 0;
  Index text_count = 0;
  Index first_text_row = 0;
  bool has_infinity = false;
  /// Ascending. A non-numeric cell below another has the same text, unless its row is listed.
  std::vector<Index> text_change_rows{};

  /// Adds `count` equal cells, from `row` on.
  void add_cells(const Cell& cell, Index row, Index count = 1);
  /// Adds the counts of later rows, whose indices are relative to `first_row`.
  void merge(const CellCounts& later, Index first_row);
};

/// In ascending order of the evidence that a column is the time.
enum class TimeColumnKind : std::uint8_t {
  none,
  counter,
  timestamp_part,  ///< A constant date.
  inner_ramp,      ///< Increasing at a constant rate, with no known name.
  leading_ramp,    ///< The same, and first: a clock, or a joint at constant velocity.
  timestamp,       ///< Dates, Unix times, or an increasing column with `time` in its name.
  named_time,
};

constexpr std::string_view value_role = "value";
constexpr std::string_view time_role = "time";
constexpr std::string_view timestamp_role = "time stamp";
constexpr std::string_view counter_role = "counter";
constexpr std::string_view text_role = "text";

struct TableColumn : CellCounts {
  std::string name{};
  std::string unit{};  ///< From a header row of units.
  bool is_index = false;
  bool is_real = false;              ///< Whether the source declares a floating-point type.
  bool is_joined_clock = false;      ///< Whether it holds the sum of a clock's parts, in seconds.
  bool has_ambiguous_dates = false;  ///< Whether the order of day and month is unknown.
  std::string_view role{};  ///< As in `ColumnReport`. It is inferred unless a format sets it.
  TimeColumnKind kind = TimeColumnKind::none;
  /// The rounding error of each cell, for timestamps with more digits than a double. Else empty.
  Vector residuals{};
};

/// The words of a column's name and unit.
std::vector<std::string> split_name(const TableColumn& column);

/// Whether the column's name is one of `nouns`, as in `trial`, `trial_id` or `TrialNo`.
bool has_base_name(const TableColumn& column, std::string_view nouns);

/// The cells of a file or frame, before time and value columns are selected. Its callbacks refer to
/// that source, which must outlive it.
struct Table {
  std::string source_name;
  std::string format;
  Index row_count = 0;
  std::vector<TableColumn> columns{};
  Matrix cells{};  ///< NaN where a cell is missing or text.
  bool has_header = false;
  bool is_header_comment = false;       ///< Such a header may be a sentence of the right length.
  std::optional<double> header_rate{};  ///< The sample rate in Hz, if the header states it.
  std::string header_unit{};  ///< The unit of the values, if the header states one for all.
  /// The text of a cell. Null for arrays, which have none.
  std::function<std::string(Index row, Index column)> get_text{};
  /// The location of a row, such as `line 7`.
  std::function<std::string(Index row)> format_row = [](Index row) {
    return "row " + std::to_string(row);
  };
  std::vector<Index> motion_starts{0};  ///< The first row of each motion.

  [[nodiscard]] Index column_count() const { return std::ssize(columns); }
  [[nodiscard]] Index motion_count() const { return std::ssize(motion_starts); }
  [[nodiscard]] Index get_motion_length(Index motion) const {
    return (motion + 1 < motion_count() ? motion_starts[motion + 1] : row_count) -
           motion_starts[motion];
  }
  /// How options refer to a column: by its name, or else by its index.
  [[nodiscard]] std::string format_column(Index column) const {
    return columns[column].name.empty() ? std::to_string(column) : columns[column].name;
  }
  /// The source, line and column of a cell.
  [[nodiscard]] std::string format_location(Index row, Index column) const;
  /// The text of a cell, or of its number in an array.
  [[nodiscard]] std::string get_key_text(Index row, Index column) const;
  /// Sets a cell and its residual.
  void set_timestamp(Index row, Index column, const Timestamp& timestamp);
  /// Resizes `cells`, and keeps their values.
  void allocate_rows(Index count);
  /// Rejects a column with text, an infinity, or both dates and numbers.
  void check_numeric(Index column) const;
};

inline void warn(const ReadOptions& options, std::string_view message) {
  if (options.on_warning) {
    options.on_warning(message);
  }
}

/// Renames a second `x` to `x.1`.
void deduplicate_names(std::vector<std::string>& names);

/// The number of rows before the trailing all-NaN rows, and at least 1.
Index count_unpadded_rows(const Matrix& values);

/// Rereads the columns whose dates have the month first. `table.motion_starts` must be set.
void resolve_date_order(Table& table);

/// Converts the columns of dates without separators, such as 20240305120058.1, to seconds.
void decode_compact_dates(Table& table);

/// The columns that match `patterns`, or without patterns those whose role is `value_role`. A glob
/// matches other columns only if it matches no value column.
std::vector<Index> select_columns(std::span<const ColumnReport> columns,
                                  std::span<const std::string> patterns,
                                  std::string_view source_name);

/// The columns that an option such as `id` names. An unset option and `none` give none.
std::vector<Index> select_key_columns(const Table& table, const std::optional<std::string>& option);

/// Sets `value_role` on exactly the `selected` columns.
void mark_selected(std::span<ColumnReport> columns, std::span<const Index> selected);

struct MotionKey {
  std::string source_suffix{};  ///< Such as `, trial 3`.
  std::optional<std::string> label{};
};

/// Groups the rows by the id and label columns, and returns the key of each motion. Sets
/// `table.motion_starts`, and the `role` of those columns.
std::vector<MotionKey> group_motions(Table& table, const ReadOptions& options);

/// If each row is one joint or source, gives each of them its own columns, and updates
/// `time_column`. The roles must be assigned.
void pivot_table(Table& table, std::optional<Index>& time_column, const ReadOptions& options);

/// A series for each row, or nothing if time runs down the columns. Rejects a transposed motion.
std::vector<Recording> read_wide_table(const Table& table, const ReadOptions& options);

/// Splits a table into motions, and selects their time and value columns.
std::vector<Recording> to_recordings(Table table, const ReadOptions& options);

}  // namespace kinema::internal
