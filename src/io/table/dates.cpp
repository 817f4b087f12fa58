// Converts the dates that can be interpreted only with their whole column.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/table/table.hpp"

namespace kinema::internal {
namespace {

// Whether no motion lasts over a day. The wrong order adds weeks to one that passes midnight.
bool has_short_motions(const Table& table, const auto& get_seconds) {
  constexpr double seconds_per_day = 86400;
  for (Index motion = 0; motion < table.motion_count(); ++motion) {
    const Index first = table.motion_starts[motion];
    const Index last = first + table.get_motion_length(motion) - 1;
    if (!(std::abs(get_seconds(last) - get_seconds(first)) <= seconds_per_day)) {
      return false;
    }
  }
  return true;
}

// The order that one cell allows, if it allows only one. A date with points has the day first.
std::optional<DateOrder> find_forced_order(std::string_view text) {
  const std::size_t separator = text.find_first_not_of("0123456789");
  if (separator >= text.size()) {
    return std::nullopt;
  }
  int first = 0;
  int second = 0;
  std::from_chars(text.data(), text.data() + separator, first);
  std::from_chars(text.data() + separator + 1, text.data() + text.size(), second);
  if (first <= 12 && second > 12) {
    return DateOrder::month_first;
  }
  return first > 12 || text[separator] == '.' ? std::optional(DateOrder::day_first) : std::nullopt;
}

void resolve_column_order(Table& table, Index index) {
  TableColumn& column = table.columns[index];
  DateParser parser(DateOrder::month_first);
  const auto parse_month_first = [&](Index row) {
    return parse_cell(table.get_text(row, index), parser);
  };
  // The cells of a frame's date type are ticks, and no text.
  if (has_short_motions(table, [&](Index row) { return table.cells(row, index); }) ||
      parse_month_first(0).kind == Cell::Kind::number) {
    return;
  }
  std::optional<DateOrder> order;
  if (has_short_motions(table, [&](Index row) { return parse_month_first(row).value; })) {
    order = DateOrder::month_first;
  }
  for (Index row = 0; !order && row < table.row_count; ++row) {
    order = find_forced_order(table.get_text(row, index));
    const double difference = parse_month_first(row).value - table.cells(row, index);
    column.has_ambiguous_dates = !order && (column.has_ambiguous_dates || std::abs(difference) > 1);
  }
  for (Index row = 0; order == DateOrder::month_first && row < table.row_count; ++row) {
    if (const Cell cell = parse_month_first(row); cell.kind == Cell::Kind::date) {
      table.cells(row, index) = cell.value;
      if (column.residuals.size() > 0) {
        column.residuals[row] = cell.residual;
      }
    }
  }
}

}  // namespace

void resolve_date_order(Table& table) {
  for (Index index = 0; index < table.column_count(); ++index) {
    if (table.columns[index].date_count > 0) {
      resolve_column_order(table, index);
    }
  }
}

void decode_compact_dates(Table& table) {
  for (Index index = 0; index < table.column_count(); ++index) {
    TableColumn& column = table.columns[index];
    if (!column.role.empty() ||
        !(table.cells(0, index) > 1e13 || column.text_count == table.row_count)) {
      continue;
    }
    std::vector<Timestamp> dates;
    for (Index row = 0; row == std::ssize(dates) && row < table.row_count; ++row) {
      if (const auto date = parse_compact_date(table.get_key_text(row, index))) {
        dates.push_back(*date);
      }
    }
    if (std::ssize(dates) == table.row_count) {
      for (Index row = 0; row < table.row_count; ++row) {
        table.set_timestamp(row, index, dates[row]);
      }
      column.date_count = column.number_count = table.row_count;
      column.text_count = 0;
    }
  }
}

}  // namespace kinema::internal
