#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <string>
#include <string_view>

#include "kinema/core/format.hpp"
#include "kinema/core/text.hpp"

namespace kinema::internal {

inline bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

inline bool is_line_end(char byte) {
  return byte == '\n' || byte == '\r';
}

/// The offset of the first line terminator at or after `offset`, or else the size of `text`.
inline std::size_t find_line_end(std::string_view text, std::size_t offset) {
  return std::find_if(text.begin() + std::min(offset, text.size()), text.end(), is_line_end) -
         text.begin();
}

/// Whether `word` is in the space-separated list `words`.
inline bool is_one_of(std::string_view word, std::string_view words) {
  for (auto begin = words.find(word); begin < words.size(); begin = words.find(word, begin + 1)) {
    const std::size_t end = begin + word.size();
    if ((begin == 0 || words[begin - 1] == ' ') && (end == words.size() || words[end] == ' ')) {
      return !word.contains(' ');
    }
  }
  return false;
}

/// Formats a numeric label or id. An integer has no exponent, as in a text file.
template <typename Number>
std::string format_key(Number number) {
  if constexpr (std::floating_point<Number>) {
    if (number == std::trunc(number) && std::abs(number) < 1e16) {
      return format_text("{:.0f}", number);
    }
  }
  return format_text("{}", number);
}

}  // namespace kinema::internal
