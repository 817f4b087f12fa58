#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "kinema/core/format.hpp"

namespace kinema {
namespace internal {

template <typename Argument>
void collect_options(const Argument& argument, std::vector<std::string>& identifiers) {
  if constexpr (std::same_as<Argument, OptionReference>) {
    identifiers.emplace_back(argument.identifier);
  } else if constexpr (std::derived_from<Argument, Error>) {
    identifiers.append_range(argument.options());
  }
}

}  // namespace internal

/// Throws `Exception` with the formatted message. It carries the identifier of each argument that
/// is an `OptionReference`, and the options of each that is a caught `Error`.
template <typename Exception = InvalidInput, typename... Arguments>
[[noreturn, gnu::cold]] void fail(std::format_string<const Arguments&...> message,
                                  const Arguments&... arguments) {
  std::vector<std::string> options;
  (internal::collect_options(arguments, options), ...);
  throw Exception(format_text(message, arguments...), std::move(options));
}

/// Checks a user's input. The library's own invariants use `assert`.
template <typename... Arguments>
void require(bool condition, std::format_string<const Arguments&...> message,
             const Arguments&... arguments) {
  if (!condition) [[unlikely]] {
    fail(message, arguments...);
  }
}

}  // namespace kinema
