#include "io/formats/layout.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <span>

#include "io/formats/header.hpp"
#include "io/formats/tokenizer.hpp"
#include "io/reader_limits.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

constexpr Index max_sampled_data_rows = 60;
constexpr Index min_sampled_data_rows = 12;  // Enough if they are alike.
constexpr Index max_sampled_rows = 2000;
constexpr Index max_sampled_cells = 10 * max_file_columns;
constexpr std::size_t max_sampled_bytes = 2 * max_line_bytes;

// A prefix of the file that is long enough for `sample_rows`.
std::string_view read_first_lines(InputFile& file) {
  for (std::size_t bytes = 1 << 18;; bytes *= 4) {
    const std::string_view text = file.read_lines(0, bytes);
    if (text.size() == file.size() || bytes >= max_sampled_bytes ||
        count_nonempty_lines(text) > max_sampled_rows) {
      return text;
    }
  }
}

std::vector<SampledRow> sample_rows(std::string_view text, char separator,
                                    const std::string& source_name) {
  std::vector<SampledRow> rows;
  rows.reserve(max_sampled_data_rows + 4);
  Tokenizer tokenizer(text, separator);
  tokenizer.set_decimal_mark('.');
  DateParser date_parser;
  Index data_row_count = 0;
  Index cell_count = 0;
  Index regular_row_count = 0;
  while (regular_row_count < min_sampled_data_rows && data_row_count < max_sampled_data_rows &&
         std::ssize(rows) < max_sampled_rows && cell_count < max_sampled_cells &&
         tokenizer.row_offset() < max_sampled_bytes && tokenizer.read_row()) {
    check_column_limit(std::ssize(tokenizer.cells()), source_name);
    SampledRow& row =
        rows.emplace_back(tokenizer.row_offset(), tokenizer.is_comment(), tokenizer.line());
    row.cells.reserve(tokenizer.cells().size());
    for (const auto [cell, number] : std::views::zip(tokenizer.cells(), tokenizer.numbers())) {
      row.cells.push_back(
          {std::isnan(number) ? parse_cell(cell, date_parser) : Cell{Cell::Kind::number, number},
           cell});
      row.number_count += !row.is_comment && row.cells.back().is_numeric() ? 1 : 0;
      row.nonempty_count += cell.empty() ? 0 : 1;
      row.extent = cell.empty() ? row.extent : row.size();
    }
    data_row_count += row.number_count > 0 ? 1 : 0;
    cell_count += row.size();
    const SampledRow& previous = rows[rows.size() - std::min<std::size_t>(rows.size(), 2)];
    const bool is_regular = 2 * row.number_count > row.size() && row.size() > 1 &&
                            row.size() == previous.size() && row.extent == row.size();
    regular_row_count = is_regular ? regular_row_count + 1 : 0;
  }
  return rows;
}

// The correct separator turns the most bytes into numbers, and splits the header like the data.
double score_separator(SampledRows rows) {
  double numeric_bytes = 0;
  Index data_row_count = 0;
  Index split_row_count = 0;
  Index header_size = 0;
  bool matches_header = false;
  // Samples differ in length, so the same number of rows counts in each.
  const Index skipped_count =
      std::ranges::count_if(rows, &SampledRow::number_count) - min_sampled_data_rows;
  for (const SampledRow& row : rows) {
    const bool is_split = row.number_count > 0 && row.size() > 1;
    data_row_count += row.number_count > 0 ? 1 : 0;
    split_row_count += is_split ? 1 : 0;
    matches_header = matches_header || (is_split && row.size() == header_size);
    header_size = row.number_count == 0 && !row.is_comment ? row.size() : 0;
    for (const SampledCell& cell : row.cells) {
      numeric_bytes += is_split && data_row_count > skipped_count && cell.is_numeric()
                           ? static_cast<double>(cell.text.size())
                           : 0;
    }
  }
  return 2 * split_row_count >= data_row_count ? numeric_bytes * (matches_header ? 4 : 1) : 0;
}

// The separator, and the first rows as it splits them.
std::pair<char, std::vector<SampledRow>> detect_separator(std::string_view text,
                                                          const std::string& source_name) {
  std::pair<char, std::vector<SampledRow>> best;
  double best_score = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    if (!text.contains(separator)) {
      continue;
    }
    std::vector<SampledRow> rows = sample_rows(text, separator, source_name);
    // Spaces also occur within cells, so their score is halved.
    const double score = score_separator(rows) * (separator == ' ' ? 0.5 : 1);
    if (score > best_score) {
      best = {separator, std::move(rows)};
      best_score = score;
    }
  }
  // A single column has no separator, but may have decimal commas.
  return best_score > 0 ? std::move(best) : std::pair(';', sample_rows(text, ';', source_name));
}

// A majority vote of the last two thirds of the rows with numbers, which are the most likely to be
// data. They also decide the number of columns.
std::vector<bool> detect_numeric_columns(SampledRows rows) {
  auto data_rows = rows | std::views::filter(&SampledRow::number_count) |
                   std::ranges::to<std::vector<std::reference_wrapper<const SampledRow>>>();
  data_rows.erase(data_rows.begin(), data_rows.begin() + (std::ssize(data_rows) - 1) / 3);
  std::map<Index, Index> size_counts;
  Index width = 0;
  for (const SampledRow& row : data_rows) {
    if (const Index count = ++size_counts[row.size()]; count > size_counts[width]) {
      width = row.size();
    }
  }
  std::vector<bool> is_numeric(width);
  for (Index column = 0; column < width; ++column) {
    Index votes = 0;
    for (const SampledRow& row : data_rows) {
      votes += column < row.size() ? row.cells[column].get_vote() : 0;
    }
    is_numeric[column] = votes >= 0;
  }
  return is_numeric;
}

// Whether the row has mostly text in the numeric columns.
bool is_text_row(const SampledRow& row, const std::vector<bool>& is_numeric) {
  Index votes = 0;
  for (Index column = 0; column < row.size(); ++column) {
    votes +=
        column >= std::ssize(is_numeric) || is_numeric[column] ? row.cells[column].get_vote() : 0;
  }
  return row.number_count == 0 || votes < 0 ||
         (votes == 0 && row.cells[0].kind == Cell::Kind::text);
}

// Whether the row holds the column indices, as pandas writes for columns without names.
bool is_index_header(const SampledRow& row, const SampledRow& next) {
  const Index first = row.cells[0].is_numeric() ? 0 : 1;
  const Index base = first == 1 && row.size() > 1 && row.cells[1].text == "1" ? 1 : 0;
  for (Index column = first; column < row.size(); ++column) {
    if (row.cells[column].text != std::to_string(column - first + base)) {
      return false;
    }
  }
  return row.size() >= 3 && std::ranges::any_of(next.cells, [](const SampledCell& cell) {
           return cell.text.contains('.') || cell.text.contains(',');
         });
}

// Whether the row starts with a label in a numeric column, and is part of a header that continues
// below it or has another width.
bool is_labelled_setting(const SampledRow& row, SampledRows below,
                         const std::vector<bool>& is_numeric) {
  const Index column = std::ranges::find_if(row.cells, &SampledCell::get_vote) - row.cells.begin();
  if (column >= std::min(row.size(), std::ssize(is_numeric)) || !is_numeric[column] ||
      row.cells[column].is_numeric()) {
    return false;
  }
  return row.size() < std::ssize(is_numeric) - 1 ||
         std::ranges::any_of(
             below | std::views::take(min_sampled_data_rows),
             [&](const SampledRow& later) {
               return !later.is_comment && later.nonempty_count > 1 &&
                      is_text_row(later, is_numeric);
             });
}

Index find_first_data_row(SampledRows rows, const std::vector<bool>& is_numeric) {
  Index max_text_width = 0;
  for (Index index = 0; index < std::ssize(rows); ++index) {
    const SampledRow& row = rows[index];
    if (is_text_row(row, is_numeric)) {
      max_text_width = std::max(max_text_width, row.is_comment ? 0 : row.nonempty_count);
      continue;
    }
    const SampledRows below = rows.subspan(index + 1);
    const bool has_header_below = std::ranges::any_of(below, [&](const SampledRow& later) {
      return !later.is_comment &&
             later.nonempty_count > std::max(row.nonempty_count, max_text_width) &&
             is_text_row(later, is_numeric);
    });
    if ((has_header_below && max_text_width < std::ssize(is_numeric) - 1) ||
        is_labelled_setting(row, below, is_numeric)) {
      continue;  // A setting or a date in the preamble.
    }
    return max_text_width < 2 && !below.empty() && is_index_header(row, below[0]) ? index + 1
                                                                                  : index;
  }
  return std::ssize(rows);
}

bool is_timestamp_column(SampledRows data, Index column) {
  return std::ranges::any_of(data, [&](const SampledRow& row) {
    const SampledCell cell = column < row.size() ? row.cells[column] : SampledCell{};
    return cell.kind == Cell::Kind::date || (cell.value >= 1e8 && cell.text.size() > 15);
  });
}

}  // namespace

TextLayout detect_layout(InputFile& file, Table& table) {
  const std::string_view text = read_first_lines(file);
  const auto [separator, rows] = detect_separator(text, file.name());
  require(!rows.empty(), "{} is empty", file.name());
  const std::vector<bool> is_numeric = detect_numeric_columns(rows);
  const Index width = std::ssize(is_numeric);
  const SampledRows preamble = SampledRows(rows).first(find_first_data_row(rows, is_numeric));
  const SampledRows data = SampledRows(rows).subspan(preamble.size());
  require(!data.empty(), "{} has no rows of numbers", file.name());

  table.columns.resize(width);
  TextLayout layout{separator, data[0].offset};
  std::vector<Index> extents;
  for (const SampledRow& row : data) {
    if (row.number_count > 0 && row.size() <= width) {
      extents.push_back(row.extent);
    }
  }
  if (!extents.empty()) {
    std::ranges::sort(extents);
    layout.min_cell_count = extents.back();
    layout.median_cell_count = extents[extents.size() / 2];
  }
  std::ranges::copy_if(std::views::iota(Index{0}, width),
                       std::back_inserter(layout.timestamp_columns),
                       [&](Index column) { return is_timestamp_column(data, column); });
  read_column_names(preamble, layout, file, table);
  if (!table.has_header && !preamble.empty() && preamble.back().size() == 1 &&
      !preamble.back().is_comment && separator == ',' && width == 2 &&
      !text.substr(layout.data_offset).contains('.')) {
    fail(
        "{}, line {}: one name heads two columns, or one with decimal commas; name both columns, "
        "or use decimal points",
        file.name(), file.find_line_number(preamble.back().offset));
  }
  read_settings(preamble, separator, table);
  return layout;
}

}  // namespace kinema::internal
