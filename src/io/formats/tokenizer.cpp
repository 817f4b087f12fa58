#include "io/formats/tokenizer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/reader_limits.hpp"
#include "io/table/cell.hpp"
#include "io/text.hpp"

namespace kinema::internal {

inline bool Tokenizer::is_end_of_line(std::size_t offset) const {
  return offset >= text_.size() || is_line_end(text_[offset]);
}

inline bool Tokenizer::is_end_of_cell(std::size_t offset) const {
  return is_end_of_line(offset) || text_[offset] == separator_ ||
         (text_[offset] == '\t' && separator_ == ' ');
}

inline void Tokenizer::skip_blanks() {
  while (offset_ < text_.size() &&
         (text_[offset_] == ' ' || (text_[offset_] == '\t' && separator_ != '\t'))) {
    ++offset_;
  }
}

inline void Tokenizer::skip_comment_marker() {
  const std::string_view rest = text_.substr(offset_);
  is_comment_ = rest.starts_with('#') || rest.starts_with('%') || rest.starts_with("//");
  // A lone # heads a column of row numbers, and #N/A or #DIV/0! is a spreadsheet's error value.
  is_comment_ = is_comment_ && !(rest.starts_with("#N/A") || rest.starts_with("#DIV/") ||
                                 rest.starts_with("#VALUE!") || rest.starts_with("#REF!") ||
                                 rest.starts_with("#NUM!") ||
                                 (rest.size() > 1 && rest[1] == separator_ && separator_ > ' '));
  if (is_comment_) {
    offset_ = std::min(text_.find_first_not_of(rest[0], offset_), text_.size());
  }
}

// `std::from_chars` accepts only a decimal point, so this turns decimal commas into points, and
// points into a byte that no number contains. Returns whole lines from `offset_` on.
std::string_view Tokenizer::translate_decimal_marks() {
  if (offset_ >= translated_end_) {
    translated_end_ = find_line_end(text_, offset_ + 4096);
    translated_ = text_.substr(offset_, translated_end_ - offset_);
    const int comma_shift = decimal_mark_ == ',' ? '.' - ',' : 0;
    for (char& byte : translated_) {  // Without branches, this loop vectorises.
      byte = static_cast<char>(byte + (byte == ',') * comma_shift + (byte == '.') * ('#' - '.'));
    }
  }
  return std::string_view(translated_).substr(translated_.size() - (translated_end_ - offset_));
}

// Reads a run of plain numbers, and stops at the end of the last. Most cells are numbers, and
// parsing one also finds its end.
inline bool Tokenizer::read_numbers() {
  const std::string_view text = text_.substr(offset_);
  const std::string_view input = decimal_mark_ == '.' ? text : translate_decimal_marks();
  // Local pointers stay in registers across the calls.
  const char* const input_end = input.data() + input.size();
  const char* const text_end = text.data() + input.size();
  const std::string_view* const cells_end =
      cells_.data() + std::min<std::size_t>(max_file_columns, cells_.size());
  std::string_view* const first_cell = &cells_[count_];
  std::string_view* cell = first_cell;
  double* number = &numbers_[count_];
  for (const char* begin = input.data();; ++number) {
    // Signs are often random, and a branch on one inside `from_chars` costs a fifth of the call.
    const auto sign_length = static_cast<int>(begin != input_end && *begin == '-');
    const auto [end, error] = std::from_chars(begin + sign_length, input_end, *number);
    const bool has_next = end != input_end && *end == separator_;
    if (error != std::errc() || !std::isfinite(*number) || std::signbit(*number) ||
        (!has_next && !is_end_of_cell(offset_ + (end - input.data())))) {
      break;
    }
    *number *= 1 - 2 * sign_length;
    *cell++ = {text_end - (input_end - begin), static_cast<std::size_t>(end - begin)};
    if (!has_next || cell >= cells_end) {
      break;
    }
    for (begin = end + 1; begin != input_end && *begin == ' ';) {
      ++begin;
    }
  }
  count_ += cell - first_cell;
  offset_ = cell > first_cell ? cell[-1].data() + cell[-1].size() - text_.data() : offset_;
  return cell > first_cell;
}

std::string_view Tokenizer::read_text_cell() {
  const std::size_t begin = offset_;
  if (!is_comment_ && text_.substr(begin).starts_with('"')) {
    const std::string_view searched = text_.substr(0, begin + max_line_bytes);
    std::size_t close = searched.find('"', begin + 1);
    while (close < searched.size() && searched.substr(close).starts_with("\"\"")) {
      close = searched.find('"', close + 2);
    }
    if (close < searched.size()) {
      offset_ = close + 1;
      if (separator_ != ' ') {
        skip_blanks();
      }
      if (is_end_of_cell(offset_)) {
        return trim(text_.substr(begin + 1, close - begin - 1));
      }
    } else if (text_.size() - begin < max_line_bytes) {
      has_open_quote_ = true;
    }
  }
  std::size_t end = begin;  // A quote that does not enclose the cell is part of it.
  while (!is_end_of_cell(end)) {
    ++end;
  }
  offset_ = end;
  return trim(text_.substr(begin, end - begin));
}

bool Tokenizer::read_row(std::size_t max_cells) {
  while (offset_ < text_.size()) {
    count_ = unparsed_end_ = 0;
    row_offset_ = offset_;
    skip_blanks();
    skip_comment_marker();
    bool has_content = false;
    for (bool has_more = true; has_more; ++offset_) {
      skip_blanks();
      if (count_ == cells_.size()) {
        cells_.resize(2 * count_ + 32);
        numbers_.resize(cells_.size());
      }
      if (max_cells != std::string_view::npos || !read_numbers()) {
        cells_[count_] = read_text_cell();
        numbers_[count_] = missing_value;
        unparsed_end_ = ++count_;
      }
      has_content = has_content || !cells_[count_ - 1].empty();
      count_ = std::min<std::size_t>(count_, max_file_columns + 1);
      has_more = !is_end_of_line(offset_) && (!has_content || count_ < max_cells);
    }
    if (has_content) {
      count_ -= separator_ == ' ' && cells_[count_ - 1].empty() ? 1 : 0;
      return true;
    }
  }
  return false;
}

std::string unescape_cell(std::string_view cell) {
  if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) {
    cell.remove_prefix(1);
  }
  if (!cell.contains('"')) {
    return std::string(cell);
  }
  std::string text;
  for (; !cell.empty(); cell.remove_prefix(cell.starts_with("\"\"") ? 2 : 1)) {
    text += cell[0];
  }
  return text;
}

}  // namespace kinema::internal
