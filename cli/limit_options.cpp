#include "limit_options.hpp"

#include "console.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/io/csv_writer.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/limits_file.hpp"
#include "notation.hpp"

namespace kinema::cli {

std::vector<Option> LimitArguments::declare_options() {
  return {
      {"--limits", "FILE", &files,
       "A URDF or MoveIt's joint_limits.yaml, matched to the columns by name"},
      {"--joint-units", "UNITS", &joint_units,
       "The recording's units: radians, degrees, lerobot (-100 to 100) or lerobot-degrees"},
      {"--min-position", "VALUES", &bounds[0],
       "Lower position limit; one number applies to all dimensions"},
      {"--max-position", "VALUES", &bounds[1], "Upper position limit"},
      {"--max-velocity", "VALUES", &bounds[2], "Limit on the magnitude of each velocity"},
      {"--max-acceleration", "VALUES", &bounds[3], "Limit on the magnitude of each acceleration"},
      {"--max-jerk", "VALUES", &bounds[4], "Limit on the magnitude of each jerk"},
      {"--max-angular-velocity", "X", &angular_bounds[0],
       "Limit on each quaternion's angular speed, in rad/s"},
      {"--max-angular-acceleration", "X", &angular_bounds[1], "Likewise, in rad/s^2"},
      {"--max-angular-jerk", "X", &angular_bounds[2], "Likewise, in rad/s^3"}};
}

Limits LimitArguments::parse(const Chart& chart, const std::vector<std::string>& names,
                             Index dimension) const {
  require(!joint_units || !files.empty(), "--joint-units needs --limits");
  Limits limits = files.empty()
                      ? Limits()
                      : read_limits(files, parse_joint_units(joint_units.value_or("radians")));
  const std::array vectors{&limits.min_position, &limits.max_position, &limits.max_velocity,
                           &limits.max_acceleration, &limits.max_jerk};
  for (std::size_t index = 0; index < bounds.size(); ++index) {
    try {
      if (bounds[index]) {
        *vectors[index] = parse_values(*bounds[index], make_column_names(names, dimension));
      }
    } catch (const InvalidInput& error) {
      fail("{} {}: {}", OptionReference{bound_names[index]}, bounds[index].value_or(""), error);
    }
  }
  limits.max_angular_velocity = angular_bounds[0].value_or(limits.max_angular_velocity);
  limits.max_angular_acceleration = angular_bounds[1].value_or(limits.max_angular_acceleration);
  limits.max_angular_jerk = angular_bounds[2].value_or(limits.max_angular_jerk);
  if (const auto columns = list_unmatched_columns(limits, chart, names);
      !columns.empty() && columns.size() < names.size()) {
    write_note(format_text("warning: --limits has no joint for {}, so only flags can limit {}",
                           format_columns(columns, names), columns.size() == 1 ? "it" : "them"));
  }
  return limits;
}

void write_correction_notes(std::span<const LimitViolation> violations,
                            std::span<const std::string> names) {
  for (const auto& [dimension, derivative, time, value, limit] : violations) {
    write_note(format_text("reshaped: the {} of {} was {:.4g} at {:.4g} s, past its limit of {}",
                           to_string(derivative), format_dimension(dimension, names), value, time,
                           limit));
  }
}

}  // namespace kinema::cli
