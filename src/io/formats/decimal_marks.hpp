#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "io/table/table.hpp"
#include "kinema/core/require.hpp"

namespace kinema::internal {

/// Checks that the commas in a file's numbers are decimal marks, and not thousands separators.
class DecimalMarks {
 public:
  void add_number(std::string_view text, bool has_comma, Index row, Index column) {
    if (has_comma) {
      first_comma_ = first_comma_.value_or(std::pair(row, column));
      text.remove_prefix(text.find_first_of("+-") == 0 ? 1 : 0);
      const std::size_t comma = text.find(',');
      is_comma_decimal_ =
          is_comma_decimal_ || comma > 3 || text.size() != comma + 4 || text[0] == '0';
    } else if (!first_point_ && text.contains('.')) {
      first_point_ = std::pair(row, column);
    }
  }

  /// Adds the marks of later rows, whose indices are relative to `first_row`.
  void merge(const DecimalMarks& later, Index first_row) {
    const auto keep_first = [&](auto& own, const auto& other) {
      if (!own && other) {
        own = std::pair(first_row + other->first, other->second);
      }
    };
    keep_first(first_comma_, later.first_comma_);
    keep_first(first_point_, later.first_point_);
    is_comma_decimal_ = is_comma_decimal_ || later.is_comma_decimal_;
  }

  void validate(const Table& table, char separator) const {
    if (!first_comma_) {
      return;
    }
    const auto [row, column] = *first_comma_;
    if (first_point_) {
      const auto [point_row, point_column] = *first_point_;
      fail(
          "{}: \"{}\" has a comma, but \"{}\" on {} has a point; use one decimal mark and no "
          "thousands separator",
          table.format_location(row, column), table.get_text(row, column),
          table.get_text(point_row, point_column), table.format_row(point_row));
    }
    require(is_comma_decimal_ || separator == ';',
            "{}: the comma in \"{}\" may mark decimals or thousands; use decimal points and no "
            "thousands separator",
            table.format_location(row, column), table.get_text(row, column));
  }

  [[nodiscard]] bool has_commas() const { return first_comma_.has_value(); }

  /// The mark of the numbers that no longer need to be added, once that is known.
  [[nodiscard]] std::optional<char> get_known_mark() const {
    return first_point_ ? '.' : is_comma_decimal_ ? std::optional(',') : std::nullopt;
  }

 private:
  std::optional<std::pair<Index, Index>> first_comma_;  ///< Row and column.
  std::optional<std::pair<Index, Index>> first_point_;
  bool is_comma_decimal_ = false;  ///< Whether some comma cannot be a thousands separator.
};

}  // namespace kinema::internal
