#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/index.hpp"

namespace kinema {

/// Changes ASCII letters only.
std::string to_lower_case(std::string_view text);

/// Removes leading and trailing white space, including no-break spaces.
std::string_view trim(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

/// The items with `separator` between them. Past `max_count` items, only their number is given.
std::string join(std::span<const std::string> items, std::string_view separator = ", ",
                 std::size_t max_count = 12);

/// The number that is the whole of `text`, if it is one.
std::optional<double> parse_number(std::string_view text);

// How messages name the columns of a motion. `names` has one for each column, or is empty.

/// "dimension 1 (elbow)"
std::string format_dimension(Index dimension, std::span<const std::string> names);

/// "2 dimensions (x, y)"
std::string format_dimension_count(Index count, std::span<const std::string> names);

/// "columns qw, qx, qy, qz", or indices where there are no names.
std::string format_columns(std::span<const Index> columns, std::span<const std::string> names);

}  // namespace kinema
