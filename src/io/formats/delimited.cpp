// Delimited text is read one window at a time, and the blocks of a window are parsed in parallel.

#include <algorithm>
#include <array>
#include <cmath>

#include "io/formats/decimal_marks.hpp"
#include "io/formats/formats.hpp"
#include "io/formats/layout.hpp"
#include "io/formats/tokenizer.hpp"
#include "io/reader_limits.hpp"
#include "io/text.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/parallel.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {
namespace {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION  // So that small inputs have several blocks.
constexpr std::size_t block_bytes = 64;
#else
constexpr std::size_t block_bytes = 1 << 18;
#endif
constexpr int max_window_blocks = 24;  // Keeps a window below `max_line_bytes`.

std::string_view format_separator(char separator) {
  constexpr std::array<std::string_view, 5> names{"commas", "semicolons", "tabs", "bars", "spaces"};
  return names[std::string_view(",;\t| ").find(separator)];
}

// Whether no number follows, as after a logger's "End of recording".
bool is_footer(Tokenizer tokenizer) {
  const auto is_numeric = [](std::string_view cell) { return parse_cell(cell).is_numeric(); };
  do {
    if (!tokenizer.is_comment() && std::ranges::any_of(tokenizer.cells(), is_numeric)) {
      return false;
    }
  } while (tokenizer.read_row());
  return true;
}

// The rows that start in one range of a window.
struct TextBlock {
  std::size_t begin;
  std::size_t end;
  Index first_row;  ///< The start of the table rows that are reserved for it.
  Index row_count = 0;
  std::size_t first_offset = 0;  ///< Of the first row at or after `begin`.
  std::size_t next_offset = 0;   ///< Of the first row that was not read.
  /// Whether that row is a footer, is malformed, or has a quote that the window does not close.
  bool is_interrupted = false;
  std::vector<CellCounts> counts{};  ///< `number_count` lacks `row_count` until it is appended.
  DecimalMarks decimal_marks{};
};

// The last cell of a column that was not a plain number. Labels repeat for many rows.
struct CachedCell {
  Index row = -2;
  std::string_view text{};
  Cell cell{};
  DateParser date_parser{};
};

class DelimitedReader {
 public:
  DelimitedReader(InputFile& file, LayoutReader read_layout)
      : file_(file), layout_(read_layout(file, table_)) {
    table_.format_row = [this](Index row) {
      return format_text("line {}", file_.find_line_number(row_offsets_[row]));
    };
    table_.get_text = [this](Index row, Index column) {
      return unescape_cell(reread_cell(row, column));
    };
  }

  /// Call it once. The table refers to this reader.
  Table read_table(const ReadOptions& options) {
    if (const auto offset = find_incomplete_last_line(file_, layout_)) {
      warn(options, format_text("{}, line {} is incomplete and was dropped", file_.name(),
                                file_.find_line_number(*offset)));
      file_.truncate(*offset);
    }
    const std::size_t window_bytes =
        block_bytes * std::min(num_threads() == 1 ? 1 : 4 * num_threads(), max_window_blocks);
    window_offset_ = layout_.data_offset;
    for (std::size_t bytes = window_bytes; window_offset_ < file_.size();) {
      check_interrupt();
      window_ = file_.read_lines(window_offset_, bytes);
      const std::size_t consumed_bytes = read_window();
      window_offset_ += consumed_bytes;
      bytes = consumed_bytes > 0 ? window_bytes : 2 * window_.size();
    }
    require(table_.row_count > 0, "{} has no rows of numbers", table_.source_name);
    allocate_rows(table_.row_count);
    row_offsets_.resize(table_.row_count);
    decimal_marks_.validate(table_, layout_.separator);
    if (const auto count = layout_.declared_row_count;
        count && *count != static_cast<double>(table_.row_count)) {
      warn(options, format_text("{} declares {} frames, but has {}", file_.name(), *count,
                                table_.row_count));
    }
    table_.format = table_.format.empty() ? describe_format() : table_.format;
    return std::move(table_);
  }

 private:
  [[nodiscard]] std::string describe_format() const {
    return format_text(
        "text{}{}, {}",
        width_ > 1 ? format_text(" separated by {}", format_separator(layout_.separator)) : "",
        decimal_marks_.has_commas() ? ", with decimal commas" : "",
        table_.has_header ? "with a header" : "no header");
  }

  [[nodiscard]] bool matches_layout(std::span<const std::string_view> cells) const {
    const Index width = std::min(std::ssize(cells), width_);
    return width >= layout_.min_cell_count &&
           std::ranges::all_of(cells.subspan(width), &std::string_view::empty);
  }

  [[nodiscard]] bool is_last_window() const {
    return window_offset_ + window_.size() == file_.size();
  }

  [[nodiscard]] bool is_incomplete_row(const Tokenizer& tokenizer) const {
    return tokenizer.has_open_quote() && !is_last_window();
  }

  // Returns the number of bytes consumed. Parsing the remainder needs more of the file.
  std::size_t read_window() {
    std::vector<TextBlock> blocks = split_window();
    parallel_for(std::ssize(blocks), 1e-9 * static_cast<double>(window_.size()),
                 [&](Index index) { read_block(blocks[index]); });
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      TextBlock& block = blocks[index];
      if (index > 0 && block.first_offset != blocks[index - 1].next_offset) {
        // The block started within a quoted cell.
        block = {blocks[index - 1].next_offset, block.end, block.first_row};
        read_block(block);
      }
      append_block(block);
      if (block.is_interrupted) {
        reject_malformed_row(block.next_offset);
        return is_last_window() ? window_.size() : block.next_offset;
      }
    }
    return window_.size();
  }

  // Also reserves a table row for each line.
  std::vector<TextBlock> split_window() {
    std::vector<TextBlock> blocks;
    Index row_count = table_.row_count;
    for (std::size_t begin = 0; begin < window_.size(); begin = blocks.back().end) {
      const bool is_last = window_.size() - begin < 3 * block_bytes / 2;
      const std::size_t end =
          is_last ? window_.size()
                  : std::min(find_line_end(window_, begin + block_bytes) + 1, window_.size());
      blocks.push_back({begin, end, row_count});
      row_count += count_nonempty_lines(window_.substr(begin, end - begin));
    }
    const Index max_rows = (max_motion_columns + 4 * static_cast<Index>(file_.size())) / width_;
    require(row_count <= max_rows,
            "{}: most lines have far fewer cells than the {} of the first rows", table_.source_name,
            width_);
    if (row_count > table_.cells.rows()) {
      // Excess rows are never written, and so take no physical memory.
      const auto read_bytes = static_cast<double>(window_offset_ + window_.size());
      const double growth = 1.25 * (static_cast<double>(file_.size()) - read_bytes) / read_bytes;
      allocate_rows(std::min(
          max_rows, row_count + static_cast<Index>(growth * static_cast<double>(row_count))));
      row_offsets_.reserve(table_.cells.rows());
    }
    row_offsets_.resize(row_count);
    return blocks;
  }

  void allocate_rows(Index count) {
    table_.allocate_rows(count);
    for (const Index column : layout_.timestamp_columns) {
      table_.columns[column].residuals.conservativeResize(count);
    }
  }

  void read_block(TextBlock& block) {
    block.counts.resize(width_);
    block.first_offset = block.next_offset = window_.size();
    std::vector<CachedCell> cache(width_);
    bool may_be_footer = true;
    for (Tokenizer tokenizer(window_, layout_.separator, block.begin); tokenizer.read_row();) {
      const std::size_t offset = tokenizer.row_offset();
      block.first_offset = std::min(block.first_offset, offset);
      if (offset >= block.end) {
        block.next_offset = offset;
        return;
      }
      if (tokenizer.is_comment()) {
        continue;
      }
      const auto cells = tokenizer.cells();
      const bool is_lone_text = width_ > 1 && cells.size() > 1 && cells[1].empty() &&
                                std::isnan(tokenizer.numbers()[0]) &&
                                parse_cell(cells[0], cache[0].date_parser).kind == Cell::Kind::text;
      if (!matches_layout(cells) || is_incomplete_row(tokenizer) ||
          (is_lone_text && may_be_footer && is_footer(tokenizer))) {
        block.next_offset = offset;
        block.is_interrupted = true;
        return;
      }
      row_offsets_[block.first_row + block.row_count] = window_offset_ + offset;
      // After a text row that is no footer, none can start before the next row with a number.
      may_be_footer = store_row(tokenizer, block, cache) || (may_be_footer && !is_lone_text);
      if (const auto mark = block.decimal_marks.get_known_mark();
          mark && mark != layout_.separator) {
        tokenizer.set_decimal_mark(*mark);
      }
    }
  }

  // Returns whether the row has a number.
  bool store_row(const Tokenizer& tokenizer, TextBlock& block, std::vector<CachedCell>& cache) {
    const auto cells = tokenizer.cells();
    const Index row = block.row_count++;
    const Index cell_count = std::min(std::ssize(cells), width_);
    double* const values = &table_.cells(block.first_row + row, 0);
    std::copy_n(tokenizer.numbers().begin(), cell_count, values);
    Index number_count = width_;
    const Index unparsed_end =
        cell_count < width_ ? width_ : std::min<Index>(tokenizer.unparsed_end(), width_);
    for (Index column = 0; column < unparsed_end; ++column) {
      if (column < cell_count && !std::isnan(values[column])) {
        continue;
      }
      const std::string_view text = column < cell_count ? cells[column] : "";
      CachedCell& last = cache[column];
      CellCounts& counts = block.counts[column];
      const bool is_repeated = last.row == row - 1 && text == last.text;
      const bool is_below_number = row > 0 && (last.row < row - 1 || last.cell.is_numeric());
      last.row = row;
      last.text = text;
      last.cell = is_repeated ? last.cell : parse_cell(text, last.date_parser);
      values[column] = last.cell.value;
      --counts.number_count;
      counts.add_cells(last.cell, row);
      if (last.cell.kind == Cell::Kind::number) {
        block.decimal_marks.add_number(text, last.cell.has_decimal_comma, row, column);
      }
      number_count -= last.cell.is_numeric() ? 0 : 1;
      if (!last.cell.is_numeric() && !is_repeated && !is_below_number) {
        counts.text_change_rows.push_back(row);
      }
    }
    for (const Index column : layout_.timestamp_columns) {
      const CachedCell& last = cache[column];
      table_.columns[column].residuals[block.first_row + row] =
          last.row == row ? compute_residual(last.text, last.cell)
                          : compute_residual(cells[column], {Cell::Kind::number, values[column]});
    }
    return number_count > 0;
  }

  // Moves the block's rows over any that earlier blocks reserved and left unused.
  void append_block(TextBlock& block) {
    const Index target_row = table_.row_count;
    const auto move_rows = [&](auto* values, Index width) {
      if (block.first_row > target_row) {
        std::copy_n(values + block.first_row * width, block.row_count * width,
                    values + target_row * width);
      }
    };
    move_rows(table_.cells.data(), width_);
    move_rows(row_offsets_.data(), 1);
    for (const Index column : layout_.timestamp_columns) {
      move_rows(table_.columns[column].residuals.data(), 1);
    }
    for (Index column = 0; column < width_; ++column) {
      block.counts[column].number_count += block.row_count;
      table_.columns[column].merge(block.counts[column], target_row);
    }
    decimal_marks_.merge(block.decimal_marks, target_row);
    table_.row_count += block.row_count;
  }

  // Rejects the row that interrupted a block, unless it may be incomplete or a footer.
  void reject_malformed_row(std::size_t offset) {
    Tokenizer tokenizer(window_, layout_.separator, offset);
    tokenizer.read_row();
    if (!is_incomplete_row(tokenizer) && !is_footer(tokenizer)) {
      const Index cell_count = std::ssize(tokenizer.cells());
      const std::string location = format_text("{}, line {}", table_.source_name,
                                               file_.find_line_number(window_offset_ + offset));
      check_column_limit(cell_count, location);
      fail("{}: the row has {} cells, expected {}", location, cell_count, width_);
    }
  }

  // The view is valid until the file is next read.
  std::string_view reread_cell(Index row, Index column) {
    const std::size_t end =
        row + 1 < std::ssize(row_offsets_) ? row_offsets_[row + 1] : file_.size();
    row_tokenizer_.reset(file_.read_bytes(row_offsets_[row], end - row_offsets_[row]));
    const bool has_cell =
        row_tokenizer_.read_row(column + 1) && column < std::ssize(row_tokenizer_.cells());
    return has_cell ? row_tokenizer_.cells()[column] : "";
  }

  InputFile& file_;
  Table table_{file_.name(), {}};
  TextLayout layout_;
  Index width_ = table_.column_count();
  std::vector<std::size_t> row_offsets_;  ///< In the file.
  DecimalMarks decimal_marks_;
  std::string_view window_;
  std::size_t window_offset_ = 0;
  Tokenizer row_tokenizer_{{}, layout_.separator};
};

}  // namespace

std::vector<Recording> read_delimited(InputFile& file, LayoutReader read_layout,
                                      const ReadOptions& options) {
  return to_recordings(DelimitedReader(file, read_layout).read_table(options), options);
}

}  // namespace kinema::internal
