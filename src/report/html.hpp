#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/matrix.hpp"

namespace kinema::report {

std::string escape_html(std::string_view text);

/// Such as "1 skill" or "3 skills".
std::string format_count(Index count, std::string_view noun);

/// `sources` without their common directory or, if it is empty, `noun` and an index for each.
std::vector<std::string> make_source_names(std::vector<std::string> sources, Index count,
                                           std::string_view noun);

using TableRow = std::vector<std::string>;

/// Builds an HTML page. Every argument is escaped, except those named `markup`.
class Page {
 public:
  explicit Page(std::string_view title);

  void add_heading(std::string_view text, int level = 2);
  void add_paragraph(std::string_view text);
  void add_table(const TableRow& header, std::span<const TableRow> rows);
  /// Each cell is shaded by its entry of `shades`, from −1 to 1, and holds its entry of `texts`.
  void add_heat_map(std::span<const std::string> rows, std::span<const std::string> columns,
                    const Matrix& shades, std::span<const TableRow> texts);
  /// Lays out plots in a responsive grid.
  void add_figures(std::string_view markup);
  /// Lays out pairs of a label and a full-width graphic, one pair on each row.
  void add_lanes(std::string_view markup);

  [[nodiscard]] std::string render() const { return text_ + "</body>\n</html>\n"; }

 private:
  std::string text_;
};

}  // namespace kinema::report
