#include "command.hpp"

#include <algorithm>
#include <cctype>

#include "kinema/core/format.hpp"

namespace kinema::cli {
namespace {

constexpr std::string_view negation_prefix = "--no-";

std::string quote_for_shell(std::string_view value) {
  const auto is_literal = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
           std::string_view("_-+.,:/=%@").contains(byte);
  };
  if (std::ranges::all_of(value, is_literal)) {
    return std::string(value);
  }
  std::string quoted = "'";
  for (const char byte : value) {
    quoted += byte == '\'' ? std::string(R"('\'')") : std::string(1, byte);
  }
  return quoted + '\'';
}

}  // namespace

OptionName::OptionName(const char* spellings, std::string_view library_identifier)
    : all_spellings(spellings),
      long_spelling(all_spellings.substr(all_spellings.rfind(',') + 1)),
      identifier(library_identifier) {
  if (identifier.empty() && long_spelling.starts_with("--")) {
    identifier = long_spelling.substr(
        long_spelling.starts_with(negation_prefix) ? negation_prefix.size() : 2);
    std::ranges::replace(identifier, '-', '_');
  }
}

std::string format_option(const OptionReference& reference, std::span<const Option> options) {
  const auto& [identifier, value] = reference;
  std::string spelling = format_text("{}{}{}", identifier, value.empty() ? "" : "=", value);
  for (const Option& option : options) {
    if (option.name.identifier != identifier) {
      continue;
    }
    const std::string& flag = option.name.long_spelling;
    if (value.empty() || !flag.starts_with('-')) {
      return flag;
    }
    if (!option.value_name.empty()) {
      return format_text("{} {}", flag, quote_for_shell(value));
    }
    if (flag.starts_with(negation_prefix) == (value == "false")) {
      return flag;
    }
    spelling = "no " + flag;  // Unless a later flag sets this value, it is the default.
  }
  return spelling;
}

}  // namespace kinema::cli
