#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kinema::internal {

/// Splits delimited text into rows and cells, and parses plain numbers, in one pass. A line ends in
/// LF, CR or both. The separator ' ' stands for any run of spaces and tabs.
class Tokenizer {
 public:
  Tokenizer(std::string_view text, char separator, std::size_t offset = 0)
      : text_(text), separator_(separator), offset_(offset) {}

  void reset(std::string_view text) {
    text_ = text;
    offset_ = translated_end_ = 0;
  }

  /// Lets plain numbers have this decimal mark. Until then they have none.
  void set_decimal_mark(char mark) {
    translated_end_ = mark == decimal_mark_ ? translated_end_ : 0;
    decimal_mark_ = mark;
  }

  /// Advances to the next non-empty row. Returns false at the end of the text. Of the cells beyond
  /// `max_file_columns`, only one is kept. With `max_cells` it parses no numbers and may stop
  /// within the row, and must then be reset.
  bool read_row(std::size_t max_cells = std::string_view::npos);

  /// Without enclosing quotes and white space. Inner quotes stay doubled.
  [[nodiscard]] std::span<const std::string_view> cells() const { return {cells_.data(), count_}; }
  /// The value of each cell that is a plain number, and NaN for the others.
  [[nodiscard]] std::span<const double> numbers() const { return {numbers_.data(), count_}; }
  /// The cells from this index on are plain numbers.
  [[nodiscard]] std::size_t unparsed_end() const { return unparsed_end_; }
  /// Whether a quote was opened that further text might close.
  [[nodiscard]] bool has_open_quote() const { return has_open_quote_; }
  /// Whether the row starts with `#`, `%` or `//`. That marker is not part of its first cell.
  [[nodiscard]] bool is_comment() const { return is_comment_; }
  [[nodiscard]] std::size_t row_offset() const { return row_offset_; }
  /// The text of the row, without its terminator.
  [[nodiscard]] std::string_view line() const {
    return text_.substr(row_offset_, offset_ - 1 - row_offset_);
  }

 private:
  void skip_blanks();
  void skip_comment_marker();
  std::string_view translate_decimal_marks();
  bool read_numbers();
  std::string_view read_text_cell();
  [[nodiscard]] bool is_end_of_cell(std::size_t offset) const;
  [[nodiscard]] bool is_end_of_line(std::size_t offset) const;

  std::string_view text_;
  char separator_;
  char decimal_mark_ = '\0';
  std::size_t offset_;
  std::size_t row_offset_ = 0;
  bool is_comment_ = false;
  bool has_open_quote_ = false;
  std::size_t count_ = 0;
  std::size_t unparsed_end_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<double> numbers_;
  std::string
      translated_;  ///< The lines before `translated_end_`, as `std::from_chars` needs them.
  std::size_t translated_end_ = 0;
};

/// Removes the escapes that `CsvWriter` adds: doubled quotes, and the apostrophe before a formula.
std::string unescape_cell(std::string_view cell);

}  // namespace kinema::internal
