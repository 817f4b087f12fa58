#pragma once

#include <algorithm>
#include <concepts>
#include <format>
#include <string>
#include <string_view>

#include "kinema/core/error.hpp"

template <>
struct std::formatter<kinema::OptionReference> {
  static constexpr auto parse(std::format_parse_context& context) { return context.begin(); }
  static auto format(const kinema::OptionReference& option, std::format_context& context) {
    return std::ranges::copy(kinema::to_string(option), context.out()).out;
  }
};

template <std::derived_from<kinema::Error> Exception>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): the constraint admits only our own types.
struct std::formatter<Exception> {
  static constexpr auto parse(std::format_parse_context& context) { return context.begin(); }
  static auto format(const Exception& error, std::format_context& context) {
    return std::ranges::copy(std::string_view(error.what()), context.out()).out;
  }
};

namespace kinema {

std::string vformat_text(std::string_view format, std::format_args arguments);

/// `std::format` with its implementation compiled once. Inline, it adds seconds to the build of
/// every source file.
template <typename... Arguments>
std::string format_text(std::format_string<const Arguments&...> format,
                        const Arguments&... arguments) {
  return vformat_text(format.get(), std::make_format_args(arguments...));
}

}  // namespace kinema
