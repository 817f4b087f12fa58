#include "io/table/table.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>

#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {

void CellCounts::add_cells(const Cell& cell, Index row, Index count) {
  number_count += cell.is_numeric() ? count : 0;
  date_count += cell.kind == Cell::Kind::date ? count : 0;
  has_infinity = has_infinity || std::isinf(cell.value);
  if (cell.kind == Cell::Kind::text) {
    first_text_row = text_count == 0 ? row : first_text_row;
    text_count += count;
  }
}

void CellCounts::merge(const CellCounts& later, Index first_row) {
  if (text_count == 0 && later.text_count > 0) {
    first_text_row = first_row + later.first_text_row;
  }
  number_count += later.number_count;
  date_count += later.date_count;
  text_count += later.text_count;
  has_infinity = has_infinity || later.has_infinity;
  for (const Index row : later.text_change_rows) {
    text_change_rows.push_back(first_row + row);
  }
}

std::vector<std::string> split_name(const TableColumn& column) {
  return column.unit.empty() ? split_words(column.name)
                             : split_words(column.name + ' ' + column.unit);
}

bool has_base_name(const TableColumn& column, std::string_view nouns) {
  std::vector<std::string> words = split_name(column);
  std::erase_if(words, [](const std::string& word) {
    return is_one_of(word, "id ids index idx no nr num number name");
  });
  return words.size() == 1 && is_one_of(words[0], nouns);
}

std::string Table::get_key_text(Index row, Index column) const {
  return get_text ? get_text(row, column) : format_key(cells(row, column));
}

void Table::set_timestamp(Index row, Index column, const Timestamp& timestamp) {
  columns[column].residuals.resize(row_count);
  cells(row, column) = timestamp.to_double();
  columns[column].residuals[row] = timestamp.compute_residual(cells(row, column));
}

std::string Table::format_location(Index row, Index column) const {
  const std::string& name = columns[column].name;
  return format_text("{}, {}, column {}{}", source_name, format_row(row), column,
                     name.empty() ? "" : format_text(" ({})", name));
}

void Table::allocate_rows(Index count) {
  cells.conservativeResize(count, column_count());
#ifdef MADV_HUGEPAGE
  // Faults on small pages would take a sixth of the time of a large file. The advice covers whole
  // pages, so that the allocation stays one mapping, which can grow without a copy.
  if (const std::size_t bytes = cells.size() * sizeof(double); bytes >= 4'000'000) {
    const std::size_t page_offset = reinterpret_cast<std::uintptr_t>(cells.data()) % getpagesize();
    madvise(reinterpret_cast<char*>(cells.data()) - page_offset, page_offset + bytes,
            MADV_HUGEPAGE);
  }
#endif
}

void Table::check_numeric(Index column) const {
  const CellCounts& counts = columns[column];
  if (counts.text_count > 0) {
    fail("{}: \"{:.60}\" is not a plain number; correct it, or select columns with {} and {}",
         format_location(counts.first_text_row, column), get_text(counts.first_text_row, column),
         OptionReference{"columns"}, OptionReference{"time"});
  }
  if (counts.date_count > 0 && counts.date_count < counts.number_count) {
    fail("{}: column {} mixes numbers and dates", source_name, format_column(column));
  }
  for (Index row = 0; counts.has_infinity && row < row_count; ++row) {
    if (std::isinf(cells(row, column))) {
      fail("{}: the value is infinite", format_location(row, column));
    }
  }
}

void deduplicate_names(std::vector<std::string>& names) {
  std::map<std::string, Index> counts;
  for (std::string& name : names) {
    for (const std::string stem = name; !name.empty() && counts[name]++ > 0;) {
      name = format_text("{}.{}", stem, counts[stem] - 1);
      counts[stem] += counts.contains(name) ? 1 : 0;
    }
  }
}

Index count_unpadded_rows(const Matrix& values) {
  Index row_count = values.rows();
  while (row_count > 1 && values.row(row_count - 1).array().isNaN().all()) {
    --row_count;
  }
  return row_count;
}

}  // namespace kinema::internal
