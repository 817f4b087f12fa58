#include "kinema/core/error.hpp"

#include <atomic>

#include "kinema/core/format.hpp"

namespace kinema {
namespace {

std::atomic<std::string (*)(const OptionReference&)> option_formatter{nullptr};

}  // namespace

void set_option_formatter(std::string (*formatter)(const OptionReference&)) {
  option_formatter = formatter;
}

std::string to_string(const OptionReference& option) {
  if (const auto formatter = option_formatter.load()) {
    return formatter(option);
  }
  return format_text("{}{}{}", option.identifier, option.value.empty() ? "" : "=", option.value);
}

std::string vformat_text(std::string_view format, std::format_args arguments) {
  return std::vformat(format, arguments);
}

}  // namespace kinema
