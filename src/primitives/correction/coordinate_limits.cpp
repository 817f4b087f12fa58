#include "primitives/correction/coordinate_limits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema::internal {
namespace {

// Whether a column named `prefix` + a joint's name + `suffix` holds that joint's position.
bool is_position_qualifier(std::string_view prefix, std::string_view suffix) {
  constexpr std::string_view separators = "./: []()";
  constexpr std::array<std::string_view, 6> position_words{"position", "positions", "pos",
                                                           "angle",    "rad",       "q"};
  constexpr std::array<std::string_view, 6> other_quantities{"vel",    "acc",   "effort",
                                                             "torque", "force", "speed"};
  const auto has_only_position_words = [&](std::string_view text) {
    std::string words = to_lower_case(text);
    std::ranges::replace_if(words, [&](char letter) { return separators.contains(letter); }, '_');
    return std::ranges::all_of(split(words, '_'), [&](std::string_view word) {
      return word.empty() || std::ranges::contains(position_words, word);
    });
  };
  const std::string path = to_lower_case(prefix);
  const bool is_path = !prefix.empty() && separators.contains(prefix.back()) &&
                       std::ranges::none_of(other_quantities, [&](std::string_view quantity) {
                         return path.contains(quantity);
                       });
  return (is_path || has_only_position_words(prefix)) && has_only_position_words(suffix);
}

// A value for each column, from one for each column or for each that is not discrete.
Vector expand_bound(const Vector& values, const OptionReference& option, Index column_count,
                    std::span<const DiscreteColumn> discrete_columns) {
  if (values.size() == column_count) {
    return values;
  }
  require(values.size() == column_count - std::ssize(discrete_columns),
          "{} has {} values, expected 1 or {}, one for each dimension", option, values.size(),
          column_count);
  Vector expanded(column_count);
  for (Index column = 0, index = 0; column < column_count; ++column) {
    const bool is_discrete =
        std::ranges::contains(discrete_columns, column, &DiscreteColumn::column);
    expanded[column] = is_discrete ? JointLimits::unspecified : values[index++];
  }
  return expanded;
}

// (bound, column), with NaN where `limits` has no value.
Matrix broadcast_bounds(const Limits& limits, const Chart& chart, Index column_count,
                        std::span<const std::string> names,
                        std::span<const DiscreteColumn> discrete_columns) {
  Matrix bounds = Matrix::Constant(column_bounds.size(), column_count, JointLimits::unspecified);
  for (Index row = 0; row < bounds.rows(); ++row) {
    const Vector& values = limits.*column_bounds[row];
    const OptionReference option{bound_names[row]};
    if (values.size() == 1) {
      require(!std::isnan(values[0]), "{} is NaN", option);
      bounds.row(row).setConstant(values[0]);
    } else if (values.size() > 1) {
      bounds.row(row) = expand_bound(values, option, column_count, discrete_columns);
      for (const QuaternionColumns& quaternion : chart.quaternions()) {
        require(!bounds(row, quaternion.columns).array().isFinite().any(),
                "{} hold a quaternion, which takes no limits from {}: leave them unbounded, and "
                "use {}",
                format_columns(quaternion.columns, names), option,
                OptionReference{angular_bound_names[std::max<Index>(row - 2, 0)]});
      }
    }
  }
  return bounds;
}

// Fills the NaN of `bounds` from the joint of each column.
void apply_joint_limits(std::span<const JointLimits> joints, const Chart& chart,
                        std::span<const std::string> names, Matrix& bounds) {
  require(!names.empty(),
          "joint limits are matched to columns by name, but the model has no names: learn it from "
          "named columns, or give the limits as numbers");
  bool has_match = false;
  for (Index column = 0; column < bounds.cols(); ++column) {
    const JointLimits* joint = find_joint(joints, names[column]);
    if (joint == nullptr) {
      continue;
    }
    has_match = true;
    require(joint->scale != 1 || std::ranges::none_of(chart.angles(),
                                                      [&](const AngleColumn& angle) {
                                                        return angle.column == column &&
                                                               angle.turn == 360;
                                                      }),
            "{} is in degrees, but the limits of joint {} are in radians: read them with {}",
            format_dimension(column, names), joint->name,
            OptionReference{"joint_units", "degrees"});
    for (Index row = 0; row < bounds.rows(); ++row) {
      if (std::isnan(bounds(row, column))) {
        bounds(row, column) = joint->bounds[row];
      }
    }
  }
  if (!has_match) {
    std::vector<std::string> joint_names;
    for (const JointLimits& joint : joints) {
      joint_names.push_back(joint.name);
    }
    fail("none of the model's columns ({}) is named after a joint of the limits ({})", join(names),
         join(joint_names));
  }
}

// Replaces NaN by infinity.
void validate_bounds(Matrix& bounds, Index column, std::span<const std::string> names) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (Index row = 0; row < bounds.rows(); ++row) {
    double& bound = bounds(row, column);
    if (std::isnan(bound)) {
      bound = row == 0 ? -infinity : infinity;
    }
    if (row >= 2 && bound <= 0) {
      fail("{} of {} must be positive, got {}", OptionReference{bound_names[row]},
           format_dimension(column, names), bound);
    }
  }
  if (bounds(0, column) >= bounds(1, column)) {
    fail("{} of {} must be below {}, got {} and {}", OptionReference{bound_names[0]},
         format_dimension(column, names), OptionReference{bound_names[1]}, bounds(0, column),
         bounds(1, column));
  }
}

// The levels of a discrete column that are the furthest outside each of its position bounds.
std::vector<LimitViolation> list_level_violations(const DiscreteColumn& discrete,
                                                  std::span<const Event> events,
                                                  const Matrix& bounds) {
  std::vector<Event> levels{{discrete.column, 0, discrete.initial_value}};
  levels.append_range(events);
  std::erase_if(levels, [&](const Event& level) { return level.column != discrete.column; });
  std::vector<LimitViolation> violations;
  for (const auto& [row, sign] : {std::pair(1, 1.0), std::pair(0, -1.0)}) {
    const Event level =
        std::ranges::max(levels, {}, [&](const Event& entry) { return sign * entry.value; });
    if (const double limit = bounds(row, level.column); sign * (level.value - limit) > 0) {
      violations.push_back({level.column, Derivative::position, level.time, level.value, limit});
    }
  }
  return violations;
}

}  // namespace

const JointLimits* find_joint(std::span<const JointLimits> joints, std::string_view column_name) {
  const JointLimits* longest = nullptr;
  for (const JointLimits& joint : joints) {
    const std::size_t offset = column_name.rfind(joint.name);
    if (offset != std::string_view::npos &&
        (longest == nullptr || joint.name.size() > longest->name.size()) &&
        is_position_qualifier(column_name.substr(0, offset),
                              column_name.substr(offset + joint.name.size()))) {
      longest = &joint;
    }
  }
  return longest;
}

std::vector<Index> list_columns_without_joint(const Limits& limits, const Chart& chart,
                                              std::span<const std::string> names) {
  std::vector<Index> columns;
  for (Index column = 0; !limits.joints.empty() && column < std::ssize(names); ++column) {
    if ((!chart.is_curved() || std::ranges::binary_search(chart.flat_columns(), column)) &&
        find_joint(limits.joints, names[column]) == nullptr) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::vector<Index> list_columns_without_rate_limits(
    const Limits& limits, const Chart& chart, std::span<const std::string> names,
    std::span<const DiscreteColumn> discrete_columns) {
  std::vector<Index> columns = list_columns_without_joint(limits, chart, names);
  if (!columns.empty()) {
    const Matrix bounds =
        broadcast_bounds(limits, chart, std::ssize(names), names, discrete_columns);
    std::erase_if(columns,
                  [&](Index column) { return !bounds.col(column).tail(3).array().isNaN().all(); });
  }
  return columns;
}

Limits merge_limits(const ProMP& model, const Limits& limits) {
  const ProMP::Parameters& parameters = model.parameters();
  const auto broadcast = [&](const Limits& source) {
    Matrix bounds = broadcast_bounds(source, model.chart(), model.dimension(), model.names(),
                                     parameters.discrete_columns);
    if (!source.joints.empty()) {
      apply_joint_limits(source.joints, model.chart(), model.names(), bounds);
    }
    return bounds;
  };
  Matrix bounds = broadcast(limits);
  if (!parameters.limits.empty()) {
    bounds = bounds.array().isNaN().select(broadcast(parameters.limits), bounds).eval();
  }
  for (const QuaternionColumns& quaternion : model.chart().quaternions()) {
    for (const Index column : quaternion.columns) {
      bounds.col(column).setConstant(JointLimits::unspecified);
    }
  }
  Limits merged{.joints = (limits.joints.empty() ? parameters.limits : limits).joints};
  for (Index row = 0; row < bounds.rows(); ++row) {
    if (!bounds.row(row).array().isNaN().all()) {
      merged.*column_bounds[row] = bounds.row(row);
    }
  }
  for (const auto bound : angular_bounds) {
    merged.*bound = limits.*bound == merged.*bound ? parameters.limits.*bound : limits.*bound;
  }
  return merged;
}

Limits keep_finite_bounds(const Limits& limits) {
  Limits result;
  for (const auto bound : column_bounds) {
    if (const auto values = (limits.*bound).array(); values.isFinite().any()) {
      result.*bound = values.isFinite().select(values, JointLimits::unspecified);
    }
  }
  for (const auto bound : angular_bounds) {
    result.*bound = limits.*bound;
  }
  if (std::ranges::any_of(limits.joints,
                          [](const JointLimits& joint) { return joint.scale != 1; })) {
    for (const JointLimits& joint : limits.joints) {
      result.joints.push_back({.name = joint.name, .scale = joint.scale, .origin = joint.origin});
    }
  }
  return result;
}

CoordinateLimits resolve_limits(const Limits& limits, const Chart& chart, Index column_count,
                                std::span<const std::string> names,
                                std::span<const DiscreteColumn> discrete_columns,
                                std::span<const Event> events,
                                std::vector<LimitViolation>* level_violations) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array max_angular{limits.max_angular_velocity, limits.max_angular_acceleration,
                               limits.max_angular_jerk};
  for (Index order = 0; order < 3; ++order) {
    const OptionReference option{angular_bound_names[order]};
    require(max_angular[order] > 0, "{} must be positive, got {}", option, max_angular[order]);
    require(max_angular[order] == infinity || chart.is_curved(),
            "{} applies to quaternions, and the model has none: use {}", option,
            OptionReference{bound_names[order + 2]});
  }
  Matrix bounds = broadcast_bounds(limits, chart, column_count, names, discrete_columns);
  if (!limits.joints.empty()) {
    apply_joint_limits(limits.joints, chart, names, bounds);
  }
  const Index quaternion_count = std::ssize(chart.quaternions());
  Matrix result = Matrix::Constant(bounds.rows(), column_count - quaternion_count, infinity);
  result.row(0) *= -1;
  for (Index coordinate = 0; coordinate < column_count - 4 * quaternion_count; ++coordinate) {
    const Index column = chart.is_curved() ? chart.flat_columns()[coordinate] : coordinate;
    validate_bounds(bounds, column, names);
    if (!std::ranges::contains(discrete_columns, column, &DiscreteColumn::column)) {
      result.col(coordinate) = bounds.col(column);
    }
  }
  for (const DiscreteColumn& discrete : discrete_columns) {
    for (const LimitViolation& violation : list_level_violations(discrete, events, bounds)) {
      require(level_violations != nullptr,
              "the discrete {} takes the value {}, outside its position limits [{}, {}]",
              format_dimension(discrete.column, names), violation.value, bounds(0, discrete.column),
              bounds(1, discrete.column));
      level_violations->push_back(violation);
    }
  }
  return {result.row(0).transpose(), result.row(1).transpose(), result.bottomRows(3), max_angular};
}

}  // namespace kinema::internal
