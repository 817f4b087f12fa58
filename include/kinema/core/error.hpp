#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kinema {

/// An option that a message mentions. Each front end has its own spelling of it.
struct OptionReference {
  std::string_view identifier;  ///< The field's name in its options struct, such as `max_epochs`.
  /// A suggested value, a placeholder such as `HZ`, or `true` or `false` for a flag. If it is
  /// empty, the message mentions the option alone.
  std::string_view value{};
};

/// Sets how errors, warnings and notes spell options in this process. The default, which null
/// restores, gives `identifier` or `identifier=value`.
void set_option_formatter(std::string (*formatter)(const OptionReference&));

/// The option as the front end spells it.
std::string to_string(const OptionReference& option);

/// The base of all that Kinema throws. Each message names the cause and the location.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::vector<std::string> options = {})
      : std::runtime_error(message), options_(std::move(options)) {}

  /// The identifiers of the options that the message mentions.
  [[nodiscard]] const std::vector<std::string>& options() const noexcept { return options_; }

 private:
  std::vector<std::string> options_;
};

/// An argument, or the content of a file, breaks a rule.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// A file cannot be opened, read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// Valid input led to a result that floating point cannot hold.
class Overflow : public Error {
 public:
  using Error::Error;
};

}  // namespace kinema
