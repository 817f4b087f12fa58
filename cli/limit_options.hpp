#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command.hpp"
#include "kinema/geometry/chart.hpp"
#include "kinema/primitives/limits.hpp"

namespace kinema::cli {

/// The options that give a robot's limits.
struct LimitArguments {
  std::vector<std::filesystem::path> files;
  std::optional<std::string> joint_units;
  std::array<std::optional<std::string>, bound_names.size()> bounds;
  std::array<std::optional<double>, 3> angular_bounds;

  /// Their declarations, which point into this object.
  [[nodiscard]] std::vector<Option> declare_options();
  /// Reads the files and parses the flags, for a model with these columns. Warns of each column
  /// that the files leave without limits.
  [[nodiscard]] Limits parse(const Chart& chart, const std::vector<std::string>& names,
                             Index dimension) const;
};

/// Notes the violations that reshaping removed.
void write_correction_notes(std::span<const LimitViolation> violations,
                            std::span<const std::string> names);

}  // namespace kinema::cli
