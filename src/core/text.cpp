#include "kinema/core/text.hpp"

#include <algorithm>
#include <charconv>

#include "kinema/core/format.hpp"

namespace kinema {

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) {
    if (byte >= 'A' && byte <= 'Z') {
      byte = static_cast<char>(byte - 'A' + 'a');
    }
  }
  return lower;
}

std::string join(std::span<const std::string> items, std::string_view separator,
                 std::size_t max_count) {
  std::string joined;
  for (std::size_t item = 0; item < std::min(items.size(), max_count); ++item) {
    joined.append(item > 0 ? separator : "").append(items[item]);
  }
  if (items.size() > max_count) {
    joined += " and " + std::to_string(items.size() - max_count) + " more";
  }
  return joined;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  const auto is_blank = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };
  const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 128; };
  while (!text.empty() &&
         (is_ascii(text.front()) ? is_blank(text.front()) : text.starts_with(no_break_space))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : no_break_space.size());
  }
  while (!text.empty() &&
         (is_ascii(text.back()) ? is_blank(text.back()) : text.ends_with(no_break_space))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : no_break_space.size());
  }
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::string format_dimension(Index dimension, std::span<const std::string> names) {
  return names.empty() ? format_text("dimension {}", dimension)
                       : format_text("dimension {} ({})", dimension, names[dimension]);
}

std::string format_dimension_count(Index count, std::span<const std::string> names) {
  return format_text("{} dimension{}{}", count, count == 1 ? "" : "s",
                     names.empty() ? "" : format_text(" ({})", join(names)));
}

std::string format_columns(std::span<const Index> columns, std::span<const std::string> names) {
  std::string label;
  for (const Index column : columns) {
    label += label.empty() ? "" : ", ";
    label += names.empty() ? std::to_string(column) : names[column];
  }
  return (columns.size() > 1 ? "columns " : "column ") + label;
}

}  // namespace kinema
