#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kinema/core/error.hpp"
#include "kinema/core/index.hpp"

namespace kinema::cli {

/// The names of an option on the command line and in the library's `OptionReference`.
struct OptionName {
  /// `spellings` is `-o,--output`, or `MODEL` for a positional argument. The identifier defaults to
  /// the long flag in snake case, without `no`: `--no-remove-glitches` has `remove_glitches`.
  /// Otherwise declare both, as in `OptionName("--basis", "n_basis")`.
  OptionName(const char* spellings, std::string_view library_identifier = {});

  std::string all_spellings;
  std::string long_spelling;
  std::string identifier;
};

/// One argument of a command. Help shows the initial value of a number or string as its default.
struct Option {
  /// The variable that receives the value. A `bool` makes a flag, which inverts the initial value.
  /// An optional `bool` makes a flag that sets it, to false if the flag starts with `--no-`.
  /// A vector makes a repeatable argument.
  using Target = std::variant<bool*, Index*, std::uint64_t*, double*, std::string*,
                              std::filesystem::path*, std::optional<bool>*, std::optional<Index>*,
                              std::optional<double>*, std::optional<std::string>*,
                              std::vector<std::string>*, std::vector<std::filesystem::path>*>;

  OptionName name;
  std::string value_name;  ///< The value's placeholder in the help, such as `HZ`.
  Target target;
  std::string help;
  bool required = false;
};

/// A subcommand. The closure `run` owns the targets of `options`.
struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  std::function<void()> run;
  std::string notes{};  ///< Lines of help between the options and the examples.
  /// Recognises the command's output by its first bytes, if its format allows that.
  bool (*matches_output_prefix)(std::string_view prefix) = nullptr;
};

/// Spells `reference` with the flag that `options` declare for it, such as `--rate HZ`. If they
/// declare none, the result is `identifier` or `identifier=value`.
std::string format_option(const OptionReference& reference, std::span<const Option> options);

/// Runs the command that the arguments name, and returns the exit status.
int run_command_line(std::span<const Command> commands, int argc, char** argv);

// Each is defined in the file of its name.
Command make_inspect_command();
Command make_learn_command();
Command make_generate_command();
Command make_blend_command();     // In combine.cpp.
Command make_chain_command();     // In combine.cpp.
Command make_train_command();     // In classifier.cpp.
Command make_classify_command();  // In classifier.cpp.
Command make_segment_command();
Command make_complete_command();
Command make_features_command();
Command make_compare_command();
Command make_group_command();
Command make_report_command();

}  // namespace kinema::cli
