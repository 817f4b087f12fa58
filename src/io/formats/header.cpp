#include "io/formats/header.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "io/formats/tokenizer.hpp"
#include "io/table/time_axis.hpp"
#include "io/text.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

bool is_time_name(std::string_view text) {
  TableColumn column;
  column.name = text;
  return NameHints(column).is_time;
}

// With spaces as the separator, `Time (s)` is one name.
std::vector<std::string> join_name_cells(const auto& cells, char separator) {
  std::vector<std::string> names;
  for (std::string_view cell : cells) {
    if (separator == ' ' && !names.empty() && cell.find_first_of("([") == 0) {
      names.back().append(" ").append(cell);
    } else {
      cell.remove_suffix(separator == ' ' && cell.ends_with(',') ? 1 : 0);
      names.push_back(unescape_cell(cell));
    }
  }
  return names;
}

// A row above the data, as a candidate for the names or units of the columns.
struct HeaderRow {
  const SampledRow* row;
  std::vector<std::string> names;
  bool fits = false;  ///< Whether it has a name for each column.
  bool has_units = false;
};

class HeaderParser {
 public:
  HeaderParser(const TextLayout& layout, Index width) : layout_(layout), width_(width) {}

  [[nodiscard]] HeaderRow parse_row(const SampledRow& row, const SampledRow* above) const {
    HeaderRow header{&row, join_name_cells(row.cells | std::views::take(row.extent) |
                                               std::views::transform(&SampledCell::text),
                                           layout_.separator)};
    // LabVIEW names a last column that the rows omit.
    if (std::ssize(header.names) == width_ + 1 && header.names.back() == "Comment") {
      header.names.pop_back();
    }
    header.fits = has_column_count(header.names);
    if (row.is_comment || layout_.separator == ' ' || row.extent == 1) {
      parse_free_text(header);
    }
    header.has_units =
        header.has_units ||
        2 * std::ranges::count_if(header.names, is_unit) >
            std::ranges::count_if(header.names, [](const auto& name) { return !name.empty(); });
    // A row of units may have unknown ones, but has that of time below its name.
    for (Index column = 0; above != nullptr && above->extent == row.extent &&
                           above->nonempty_count == row.extent && column < row.extent;
         ++column) {
      header.has_units = header.has_units ||
                         (parse_time_unit(row.get_text(column)) && has_distinct_cells(*above) &&
                          std::ranges::contains(split_words(above->get_text(column)),
                                                WordKind::time, classify_word));
    }
    return header;
  }

  /// Comments and rows of units rank lower. Nullopt if the row cannot be the header.
  [[nodiscard]] std::optional<int> compute_rank(const HeaderRow& header) const {
    const SampledRow& row = *header.row;
    const bool is_delimited = !row.is_comment && layout_.separator != ' ' && row.nonempty_count > 1;
    const bool is_dense =
        2 * std::max(row.nonempty_count, row.extent == 1 ? std::ssize(header.names) : 0) >=
            layout_.median_cell_count ||
        (row.is_comment && header.fits);
    if (!(header.fits || is_delimited) || !is_dense) {
      return std::nullopt;
    }
    // A row of too many names must cause an error, and not give way to a row of settings.
    const bool has_names = header.fits || (row.number_count == 0 && row.nonempty_count > width_);
    return (has_names ? 8 : 0) + (header.has_units || is_uniform_row(row) ? 0 : 4) +
           (!row.is_comment                                   ? 2
            : std::ranges::any_of(header.names, is_time_name) ? 1
                                                              : 0);
  }

 private:
  // As in a row of types.
  static bool is_uniform_row(const SampledRow& row) {
    const std::string_view last = row.get_text(row.extent - 1);
    return row.nonempty_count > 1 &&
           std::ranges::count(row.cells, last, &SampledCell::text) == row.nonempty_count;
  }

  static bool has_distinct_cells(const SampledRow& row) {
    return std::ranges::adjacent_find(row.cells, {}, &SampledCell::text) >=
           row.cells.begin() + row.extent - 1;
  }

  [[nodiscard]] bool has_column_count(const std::vector<std::string>& names) const {
    return std::ssize(names) >= layout_.min_cell_count && std::ssize(names) <= width_;
  }

  // Names in a comment may follow a label, as in `# columns: t x y`, and have any separator.
  void parse_free_text(HeaderRow& header) const {
    std::string_view text = header.row->line;
    const std::size_t colon = text.find(": ");
    if (colon < text.size() && text.find_first_of("([") > colon) {
      const std::vector<std::string> label = split_words(text.substr(0, colon));
      const std::string last_word = label.empty() ? "" : label.back();
      header.has_units = last_word == "units";
      text.remove_prefix(colon + 2);
      if (!is_one_of(last_word,
                     "columns fields format header names labels variables channels units") &&
          !std::ranges::any_of(split_words(text), is_time_name)) {
        header.fits = false;
        return;
      }
    } else if (!header.fits && !header.row->is_comment && layout_.separator != ' ') {
      return;  // A title.
    }
    for (const char separator : {'\t', ';', '|', ',', ' '}) {
      if (Tokenizer tokenizer(text, separator);
          (colon < header.row->line.size() || !header.fits) && tokenizer.read_row()) {
        if (auto names = join_name_cells(tokenizer.cells(), separator); has_column_count(names)) {
          header.names = std::move(names);
          header.fits = true;
          break;
        }
      }
    }
    // A number makes it a sentence or a setting.
    header.fits = header.fits && !(header.row->is_comment &&
                                   std::ranges::count_if(header.names, [](const auto& name) {
                                     return parse_number(name).has_value();
                                   }) == 1);
  }

  const TextLayout& layout_;
  Index width_;
};

std::map<std::string, Index> count_names(const std::vector<std::string>& names) {
  std::map<std::string, Index> counts;
  for (const std::string& name : names) {
    ++counts[name];
  }
  return counts;
}

// Prefixes duplicate names with the header rows above (`Hand.Position.X`), and numbers the rest.
void qualify_duplicate_names(std::vector<std::string>& names, SampledRows above) {
  const std::vector<std::string> original = names;
  const auto counts = count_names(original);
  if (counts.size() == names.size()) {
    return;
  }
  for (const SampledRow& row : std::views::reverse(above)) {
    // Rows labelled ID or Type are less informative than the row of names beside them.
    const auto label =
        std::ranges::find_if(row.cells, [](const auto& cell) { return !cell.text.empty(); });
    if (row.nonempty_count < 2 || 2 * row.size() <= std::ssize(names) ||
        is_one_of(to_lower_case(label->text), "id type")) {
      continue;
    }
    std::vector<std::string> qualified = names;
    std::string_view prefix;
    for (Index column = 0; column < std::ssize(names); ++column) {
      prefix =
          column < row.size() && !row.cells[column].text.empty() ? row.cells[column].text : prefix;
      if (!prefix.empty() && !original[column].empty() && counts.at(original[column]) > 1) {
        qualified[column] = format_text("{}.{}", unescape_cell(prefix), names[column]);
      }
    }
    if (count_names(qualified).size() > count_names(names).size()) {
      names = qualified;
    }
  }
  deduplicate_names(names);
}

// Names the columns that the header leaves empty, or gives only a unit of time, from another row.
void complete_names(std::span<const HeaderRow> rows, const HeaderRow& header, Table& table) {
  for (const HeaderRow& other : std::views::reverse(rows)) {
    const SampledRow& row = *other.row;
    if (&other == &header || other.has_units || row.number_count > 0 ||
        row.is_comment != header.row->is_comment) {
      continue;
    }
    for (Index index = 0; index < std::min(row.extent, table.column_count()); ++index) {
      TableColumn& column = table.columns[index];
      const bool is_adjacent = std::abs(&other - &header) == 1 && row.nonempty_count > 1;
      if (column.name.empty() ? is_adjacent || is_time_name(row.get_text(index))
                              : is_unit(column.name) && is_time_name(row.get_text(index))) {
        column.unit = column.unit.empty() ? column.name : column.unit;
        column.name = unescape_cell(row.get_text(index));
      }
    }
  }
}

// Qualisys lists the markers, of which each has three columns, after the frame number and time.
void apply_marker_names(SampledRows preamble, Table& table) {
  for (const SampledRow& row : preamble) {
    const Index first = table.column_count() - 3 * (row.extent - 1);
    if (row.get_text(0) != "MARKER_NAMES" || (first != 0 && first != 2)) {
      continue;
    }
    for (Index column = 0; column < table.column_count(); ++column) {
      table.columns[column].name =
          column < first ? (column == 0 ? "Frame" : "Time")
                         : format_text("{}.{}", row.get_text(1 + (column - first) / 3),
                                       "XYZ"[(column - first) % 3]);
    }
    table.has_header = true;
  }
}

}  // namespace

void read_column_names(SampledRows preamble, const TextLayout& layout, InputFile& file,
                       Table& table) {
  const Index width = table.column_count();
  const HeaderParser parser(layout, width);
  std::vector<HeaderRow> rows;
  std::optional<std::size_t> best;  // The last of the best rank.
  int best_rank = 0;
  for (const SampledRow& row : preamble) {
    rows.push_back(parser.parse_row(row, rows.empty() ? nullptr : rows.back().row));
    if (const auto rank = parser.compute_rank(rows.back()); rank >= best_rank) {
      best = rows.size() - 1;
      best_rank = *rank;
    }
  }
  // A row of settings above the markers' names may also have a cell for each column.
  apply_marker_names(preamble.subspan(best && rows[*best].fits ? *best : 0), table);
  if (!best || table.has_header) {
    return;
  }
  HeaderRow& header = rows[*best];
  const Index cell_count =
      header.fits || layout.separator == ' ' ? std::ssize(header.names) : header.row->size();
  if (cell_count < layout.min_cell_count || std::ssize(header.names) > width) {
    fail("{}, line {}: the header has {} names, but the rows below have {} cells", file.name(),
         file.find_line_number(header.row->offset), header.names.size(), width);
  }
  qualify_duplicate_names(header.names, preamble.first(*best));
  const auto units =
      std::ranges::find_if(rows.begin() + *best + 1, rows.end(), &HeaderRow::has_units);
  for (Index column = 0; column < width; ++column) {
    const auto get_cell = [&](const HeaderRow& row) {
      return column < std::ssize(row.names) ? row.names[column] : "";
    };
    table.columns[column].name = get_cell(header);
    table.columns[column].unit =
        units != rows.end() && (units->fits || !units->row->is_comment) ? get_cell(*units) : "";
  }
  complete_names(rows, header, table);
  table.is_header_comment = header.row->is_comment;
  table.has_header = true;
}

}  // namespace kinema::internal
