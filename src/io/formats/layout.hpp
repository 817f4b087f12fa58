#pragma once

#include <optional>
#include <vector>

#include "io/input_file.hpp"
#include "io/table/table.hpp"

namespace kinema::internal {

/// The structure of delimited text.
struct TextLayout {
  char separator = ',';
  std::size_t data_offset = 0;
  Index min_cell_count = 0;                ///< A row may omit the empty cells after these.
  std::vector<Index> timestamp_columns{};  ///< With dates, or with more digits than a double.
  std::optional<double> declared_row_count{};
  Index median_cell_count = 0;  ///< Excludes a note beside a few rows.
};

/// Reads the header. It also sets the `columns` of `table` and what the header states.
using LayoutReader = TextLayout (*)(InputFile& file, Table& table);

/// Infers the layout from the first rows.
TextLayout detect_layout(InputFile& file, Table& table);
TextLayout read_trc_layout(InputFile& file, Table& table);
TextLayout read_bvh_layout(InputFile& file, Table& table);

/// The offset of a last line that has no terminator and is cut short.
std::optional<std::size_t> find_incomplete_last_line(InputFile& file, const TextLayout& layout);

}  // namespace kinema::internal
