// Converts a table with one row for each joint, marker or publisher to one with columns for each.

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <unordered_map>

#include "io/reader_limits.hpp"
#include "io/table/check.hpp"
#include "io/table/time_column.hpp"
#include "io/text.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

constexpr std::string_view pivot_words =
    "joint marker bodypart keypoint landmark link body sensor motor servo axis topic";
constexpr Index max_pivot_candidates = 16;

// The distinct keys in some columns, in order of first appearance.
struct EncodedKeys {
  EncodedKeys(const Table& table, std::span<const Index> columns, Index row_count) {
    std::unordered_map<std::string, Index> known;
    codes.reserve(row_count);
    std::string key;
    for (Index row = 0; row < row_count; ++row) {
      key.clear();
      for (const Index column : columns) {
        if (!key.empty()) {
          key += '.';
        }
        if (!std::isnan(table.cells(row, column))) {
          // In a saved file, a numeric name would be read as a sample.
          key += table.has_header ? table.format_column(column) : "x";
        }
        key += table.get_key_text(row, column);
      }
      const auto [entry, is_new] = known.try_emplace(key, known.size());
      codes.push_back(entry->second);
      if (is_new) {
        names.push_back(key);
      }
    }
  }

  std::vector<Index> codes;  ///< For each row, an index into `names`.
  std::vector<std::string> names;
};

// The value columns in which `row` continues `same_key_row`, minus those in which it continues the
// row above.
Index compare_continuity(const Table& table, Index key_column, Index row, Index same_key_row) {
  Index votes = 0;
  for (Index column = 0; column < table.column_count(); ++column) {
    const double drift = std::abs(table.cells(row, column) - table.cells(same_key_row, column));
    const double jump = std::abs(table.cells(row, column) - table.cells(row - 1, column));
    if (column != key_column && table.columns[column].role == value_role) {
      votes += 2 * drift < jump ? 1 : jump < drift ? -1 : 0;
    }
  }
  return votes;
}

// Whether the keys recur, and the rows with one key are a motion while consecutive rows are not.
bool is_pivot_key(const Table& table, Index column, std::optional<Index> time_column) {
  const Index row_count = std::min(table.get_motion_length(0), Increments::default_max_count);
  const EncodedKeys keys(table, {&column, 1}, row_count);
  std::vector<Index> last_rows(keys.names.size(), -1);
  Index change_count = 0;
  Index single_count = 0;  // Runs of one row.
  Index return_count = 0;  // Changes to a key that was seen before.
  Index tie_count = 0;
  Index votes = 0;
  for (Index row = 1; row < row_count; ++row) {
    last_rows[keys.codes[row - 1]] = row - 1;
    if (keys.codes[row] == keys.codes[row - 1]) {
      continue;
    }
    ++change_count;
    single_count += row == 1 || keys.codes[row - 1] != keys.codes[row - 2] ? 1 : 0;
    tie_count +=
        time_column && table.cells(row, *time_column) == table.cells(row - 1, *time_column) ? 1 : 0;
    if (const Index same_key_row = last_rows[keys.codes[row]]; same_key_row >= 0) {
      ++return_count;
      votes += compare_continuity(table, column, row, same_key_row);
    }
  }
  const bool is_text = table.columns[column].role == text_role;
  return 3 * single_count >= change_count && 2 * return_count > change_count &&
         ((is_text && 2 * tie_count >= change_count) ||
          (return_count >= 8 && 3 * votes >= return_count));
}

// Whether a text column changes, and is a numbered name as ROS writes it, or is called `joint` or
// the like and changes without an advance in time. The rows of one key may then be consecutive.
bool is_named_pivot_key(const Table& table, Index index, std::optional<Index> time_column) {
  const TableColumn& column = table.columns[index];
  const std::string_view stem = remove_index_suffix(column.name);
  const bool is_numbered = stem != column.name && to_lower_case(stem).contains("name");
  if (!is_numbered && !(time_column && has_base_name(column, pivot_words))) {
    return false;
  }
  return std::ranges::any_of(column.text_change_rows, [&](Index row) {
    return row > 0 && row < table.get_motion_length(0) &&
           (is_numbered || table.cells(row, *time_column) <= table.cells(row - 1, *time_column)) &&
           table.get_key_text(row, index) != table.get_key_text(row - 1, index);
  });
}

// The first key column, and those that are numbered like it: `name0`, `name1`.
std::vector<Index> detect_pivot_columns(const Table& table, std::optional<Index> time_column) {
  // Most tables have neither symptom, so their numeric columns need no test.
  std::optional<bool> symptom;
  const auto has_symptom = [&] {
    if (!symptom) {
      symptom = (time_column && has_repeated_times(table, *time_column)) ||
                find_alternating_column(table);
    }
    return *symptom;
  };
  Index candidate_count = 0;
  for (Index index = 0; index < table.column_count() && candidate_count < max_pivot_candidates;
       ++index) {
    const TableColumn& column = table.columns[index];
    const auto values = table.cells.col(index).array();
    const bool is_text = column.role == text_role && column.text_change_rows.size() > 1;
    const bool is_candidate = is_text
                                  ? 500 * std::ssize(column.text_change_rows) >= table.row_count
                                  : (column.role == value_role || column.role == counter_role) &&
                                        (values == values.floor()).all() && has_symptom();
    candidate_count += is_candidate ? 1 : 0;
    if ((is_text && is_named_pivot_key(table, index, time_column)) ||
        (is_candidate && is_pivot_key(table, index, time_column))) {
      return std::views::iota(Index{0}, table.column_count()) |
             std::views::filter([&](Index other) {
               return other == index ||
                      (is_text && table.has_header && table.columns[other].role == text_role &&
                       remove_index_suffix(table.columns[other].name) ==
                           remove_index_suffix(column.name));
             }) |
             std::ranges::to<std::vector>();
    }
  }
  return {};
}

class Pivot {
 public:
  Pivot(const Table& table, const std::vector<Index>& key_columns, std::optional<Index> time_column)
      : source_(table), time_column_(time_column) {
    keys_.emplace_back(table, key_columns, table.row_count);
    // ROS numbers the elements of its arrays, and `name3` is the key of `position3` alone.
    std::map<std::string_view, Index> keys_by_suffix;
    for (const Index column : key_columns) {
      const std::string_view suffix = get_suffix(column);
      if (!suffix.empty() && keys_by_suffix.try_emplace(suffix, keys_.size()).second) {
        keys_.emplace_back(table, std::span(&column, 1), table.row_count);
      }
    }
    for (Index column = 0; column < table.column_count(); ++column) {
      if (table.columns[column].role == value_role) {
        const auto key = keys_by_suffix.find(get_suffix(column));
        const std::string name = table.format_column(column);
        const bool is_numbered = key != keys_by_suffix.end();
        fields_.push_back({column, is_numbered ? key->second : 0,
                           std::string(is_numbered ? remove_index_suffix(name) : name)});
      } else {
        kept_columns_.push_back(column);
      }
    }
  }

  /// The columns that are not values come first, in their order.
  Table make_table() {
    Table table{source_.source_name, source_.format};
    table.has_header = true;
    table.header_rate = source_.header_rate;
    table.header_unit = source_.header_unit;
    for (const Index column : kept_columns_) {
      table.columns.push_back(source_.columns[column]);
      table.columns.back().name = source_.format_column(column);
    }
    add_value_columns(table);
    const std::vector<Index> target_rows = assign_rows(table);
    require(
        table.row_count * table.column_count() <= max_motion_columns + 32 * source_.cells.size(),
        "{}: with {} columns for its keys, most cells would be empty; set {}", table.source_name,
        table.column_count(), OptionReference{"pivot", "none"});
    table.cells.setConstant(table.row_count, table.column_count(), missing_value);
    for (Index row = 0; row < source_.row_count; ++row) {
      for (const Field& field : fields_) {
        const Index column = field.target_columns[keys_[field.key].codes[row]];
        table.cells(target_rows[row], column) = source_.cells(row, field.column);
      }
    }
    copy_kept_columns(table);
    return table;
  }

  /// A key on one row of many is probably mistyped.
  void report_single_key(const ReadOptions& options) const {
    const EncodedKeys& keys = keys_[0];
    std::vector<Index> counts(keys.names.size());
    for (const Index code : keys.codes) {
      ++counts[code];
    }
    const Index code = std::ranges::find(counts, 1) - counts.begin();
    if (code < std::ssize(counts) && std::ranges::max(counts) > 2) {
      warn(options,
           format_text("{}, {}: the key \"{:.40}\" occurs only once, but has its own columns",
                       source_.source_name,
                       source_.format_row(std::ranges::find(keys.codes, code) - keys.codes.begin()),
                       keys.names[code]));
    }
  }

 private:
  // A value column of the source.
  struct Field {
    Index column;
    Index key;  ///< An index into `keys_`.
    std::string name;
    std::vector<Index> target_columns{};  ///< For each code of its key.
  };

  [[nodiscard]] std::string_view get_suffix(Index column) const {
    const std::string_view name = source_.columns[column].name;
    return name.substr(remove_index_suffix(name).size());
  }

  // The columns are `hip.position`, or `hip` if all the fields have one name.
  void add_value_columns(Table& table) {
    const bool has_one_name = std::ranges::all_of(
        fields_, [&](const Field& field) { return field.name == fields_[0].name; });
    std::map<std::string, Index> columns_by_name;
    for (std::size_t code = 0; code < keys_[0].names.size(); ++code) {
      for (Field& field : fields_) {
        if (code >= keys_[field.key].names.size()) {
          continue;
        }
        const std::string& key = keys_[field.key].names[code];
        const std::string name =
            has_one_name && !key.empty() ? key : format_text("{}.{}", key, field.name);
        const auto [entry, is_new] = columns_by_name.try_emplace(name, table.column_count());
        field.target_columns.push_back(entry->second);
        if (is_new) {
          TableColumn& column = table.columns.emplace_back();
          column.name = name;
          column.unit = source_.columns[field.column].unit;
          column.role = value_role;
          check_column_limit(table.column_count(), table.source_name);
        }
      }
    }
  }

  // The rows of a motion with the time by which they are merged, in order. Without a time column,
  // the rows are in order unless those of each key are consecutive.
  [[nodiscard]] std::vector<std::pair<double, Index>> sort_rows(Index motion) const {
    const Index first_row = source_.motion_starts[motion];
    const auto codes =
        std::span(keys_[0].codes).subspan(first_row, source_.get_motion_length(motion));
    const bool has_blocks = !time_column_ && std::ranges::is_sorted(codes);
    std::vector<std::pair<double, Index>> rows;
    rows.reserve(codes.size());
    std::unordered_map<Index, double> last_times;
    bool is_monotonic = true;
    for (Index row = first_row; const Index code : codes) {
      const auto [last, is_new] = last_times.try_emplace(code, 0);
      const double time = time_column_ ? source_.cells(row, *time_column_)
                          : has_blocks ? last->second + 1
                                       : 0;
      is_monotonic = is_monotonic && !std::isnan(time) && (is_new || time >= last->second);
      rows.emplace_back(last->second = time, row++);
    }
    // Sorting would hide a clock that restarts.
    if (is_monotonic && !std::ranges::is_sorted(rows)) {
      std::ranges::sort(rows);
    }
    return rows;
  }

  // Merges consecutive rows that have one time and distinct keys. Returns the target of each.
  std::vector<Index> assign_rows(Table& table) {
    std::vector<Index> target_rows(source_.row_count);
    std::vector<Index> last_targets(keys_[0].names.size(), -1);
    table.motion_starts.clear();
    for (Index motion = 0; motion < source_.motion_count(); ++motion) {
      check_interrupt();
      table.motion_starts.push_back(std::ssize(first_rows_));
      double previous_time = missing_value;
      for (const auto& [time, row] : sort_rows(motion)) {
        Index& last_target = last_targets[keys_[0].codes[row]];
        if (time != previous_time || last_target == std::ssize(first_rows_) - 1) {
          first_rows_.push_back(row);
        }
        target_rows[row] = last_target = std::ssize(first_rows_) - 1;
        previous_time = time;
      }
    }
    table.row_count = std::ssize(first_rows_);
    return target_rows;
  }

  void copy_kept_columns(Table& table) const {
    for (Index index = 0; index < table.column_count(); ++index) {
      TableColumn& column = table.columns[index];
      const bool is_kept = index < std::ssize(kept_columns_);
      for (Index row = 0; is_kept && row < table.row_count; ++row) {
        table.cells(row, index) = source_.cells(first_rows_[row], kept_columns_[index]);
        if (column.residuals.size() > 0) {
          column.residuals[row] = source_.columns[kept_columns_[index]].residuals[first_rows_[row]];
        }
      }
      column.residuals.conservativeResize(column.residuals.size() > 0 ? table.row_count : 0);
      column.number_count = table.row_count - table.cells.col(index).array().isNaN().count();
      column.date_count = std::min(column.date_count, column.number_count);
      column.text_count = std::min(column.text_count, table.row_count - column.number_count);
      column.first_text_row = 0;
    }
    table.format_row = [rows = first_rows_, format = source_.format_row](Index row) {
      return format(rows[row]);
    };
    table.get_text = [rows = first_rows_, columns = kept_columns_, get = source_.get_text](
                         Index row, Index column) {
      return get && column < std::ssize(columns) ? get(rows[row], columns[column]) : "";
    };
  }

  const Table& source_;
  std::optional<Index> time_column_;
  std::vector<EncodedKeys> keys_;  ///< Of all the key columns, and then of each numbered one.
  std::vector<Field> fields_;
  std::vector<Index> kept_columns_;
  std::vector<Index> first_rows_;  ///< For each row of the result, its first row in the source.
};

}  // namespace

void pivot_table(Table& table, std::optional<Index>& time_column, const ReadOptions& options) {
  const std::vector<Index> keys = options.pivot ? select_key_columns(table, options.pivot)
                                                : detect_pivot_columns(table, time_column);
  if (keys.empty()) {
    return;
  }
  for (const Index column : keys) {
    require(column != time_column, "{}: {} must not select the time column", table.source_name,
            OptionReference{"pivot"});
    table.columns[column].role = "pivot key";
    table.columns[column].kind = TimeColumnKind::none;
  }
  Index preceding_value_count = 0;
  for (Index column = 0; column < table.column_count(); ++column) {
    if (table.columns[column].role == value_role || column == time_column) {
      table.check_numeric(column);
      preceding_value_count += column < time_column ? 1 : 0;
    }
  }
  table.format += format_text(", one row for each {}", table.format_column(keys[0]));
  Pivot pivot(table, keys, options.rate ? std::nullopt : time_column);
  pivot.report_single_key(options);
  table = pivot.make_table();
  time_column = time_column.transform([&](Index column) { return column - preceding_value_count; });
}

}  // namespace kinema::internal
