#include "kinema/planning/joint_trajectory.hpp"

#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "planning/interpolation_grid.hpp"
#include "primitives/correction/coordinate_limits.hpp"

namespace kinema {
namespace {

constexpr double max_trajectory_values = 5e7;
// Up to this fraction of the peak speed, a last velocity is rounding error.
constexpr double max_relative_end_velocity = 1e-6;
// Three turns. A joint that has no limits and goes further is taken to be in other units.
constexpr double max_unverified_position = 6 * std::numbers::pi;
constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

std::string to_joint_name(std::string_view column_name) {
  for (const std::string_view suffix : {".position", ".pos", "/position"}) {
    column_name.remove_suffix(column_name.ends_with(suffix) ? suffix.size() : 0);
  }
  for (const std::string_view prefix : {"action.", "observation.state.", "position."}) {
    column_name.remove_prefix(column_name.starts_with(prefix) ? prefix.size() : 0);
  }
  return std::string(column_name);
}

// The columns of the `joints`, or all.
std::vector<Index> select_joint_columns(std::span<const std::string> names,
                                        std::span<const std::string> joints) {
  std::vector<Index> columns;
  for (const std::string& joint : joints.empty() ? names : joints) {
    const Index column = std::ranges::find(names, to_joint_name(joint)) - names.begin();
    require(column < std::ssize(names), "{} names \"{}\", but the model's joints are {}",
            OptionReference{"joints"}, joint, join(names));
    require(!joint.empty() && !std::ranges::contains(columns, column),
            "a JointTrajectory needs distinct, non-empty joint names, got \"{}\"", joint);
    columns.push_back(column);
  }
  return columns;
}

// Every number has a decimal point, without which YAML 1.1 reads 1e-05 as text and ROS rejects 1.
void append_field(std::string& text, std::string_view name, const Matrix& values, Index row) {
  text.append(1, '"').append(name).append("\": [");
  for (Index column = 0; column < values.cols(); ++column) {
    std::array<char, 32> buffer{};
    const std::string_view number(
        buffer.data(),
        std::to_chars(buffer.data(), buffer.data() + buffer.size(), values(row, column)).ptr);
    const std::size_t exponent = std::min(number.find('e'), number.size());
    text.append(number.substr(0, exponent))
        .append(number.contains('.') ? "" : ".0")
        .append(number.substr(exponent))
        .append(column == values.cols() - 1 ? "], " : ", ");
  }
}

void convert_to_si_units(JointTrajectory& message, const Limits& limits) {
  for (Index column = 0; column < message.positions.cols(); ++column) {
    const std::string& name = message.joint_names[column];
    auto positions = message.positions.col(column).array();
    if (const JointLimits* joint = internal::find_joint(limits.joints, name)) {
      require(joint->scale > 0 && std::isfinite(joint->scale + joint->origin),
              "joint {} needs a finite scale > 0 and a finite origin, got {} and {}", name,
              joint->scale, joint->origin);
      positions = joint->origin + positions / joint->scale;
      message.velocities.col(column) /= joint->scale;
      message.accelerations.col(column) /= joint->scale;
    } else {
      const double peak = positions.abs().maxCoeff();
      require(peak <= max_unverified_position,
              "a JointTrajectory is in radians and metres, and {} reaches a magnitude of {:.4g}: "
              "give the robot's {}, read with the recording's {}",
              name, peak, OptionReference{"limits"}, OptionReference{"joint_units"});
    }
  }
}

template <typename Model, typename Evaluate>
JointTrajectory sample_joint_trajectory(const Model& model, double rate,
                                        std::span<const std::string> joints, const Limits& limits,
                                        const Evaluate& evaluate) {
  require_exportable(model.chart(), model.names(), model.parameters().phase);
  const double value_count = 3 * model.duration() * rate * static_cast<double>(model.dimension());
  require(!(value_count > max_trajectory_values),
          "the trajectory would hold {:.3g} numbers, and the limit is {:.3g}: lower {}",
          value_count, max_trajectory_values, OptionReference{"rate"});
  const Vector times = internal::refine_interpolation_grid(
      make_sample_times(model.duration(), rate), model.parameters().phase, evaluate);
  return make_joint_trajectory({times, evaluate(times, Derivative::position), model.names()},
                               evaluate(times, Derivative::velocity),
                               evaluate(times, Derivative::acceleration), joints, limits);
}

}  // namespace

Vector make_sample_times(double duration, double rate) {
  require(rate > 0 && duration * rate < 1e12, "{} must be positive and finite, got {}",
          OptionReference{"rate"}, rate);
  const auto period_count =
      std::max<Index>(1, static_cast<Index>(std::ceil(duration * rate - 1e-6)));
  return Vector::NullaryExpr(period_count + 1, [&](Index index) {
    return index < period_count ? static_cast<double>(index) / rate : duration;
  });
}

void require_exportable(const Chart& chart, std::span<const std::string> names,
                        const Phase& phase) {
  if (chart.is_curved()) {
    fail("a JointTrajectory holds joints, but {} hold a quaternion",
         format_columns(chart.quaternions()[0].columns, names));
  }
  require(phase.is_timed(),
          "the demonstrations had no times, so the model's duration of {:.6g} s is a placeholder: "
          "give {}, "
          "retime the model to the robot's limits, or learn it from demonstrations with times",
          phase.duration(), OptionReference{"duration", "SECONDS"});
}

JointTrajectory make_joint_trajectory(const Trajectory& positions, const MatrixView& velocities,
                                      const MatrixView& accelerations,
                                      std::span<const std::string> joints, const Limits& limits) {
  positions.validate("the motion");
  for (const MatrixView& field : {MatrixView(positions.values), velocities, accelerations}) {
    require(field.rows() == positions.length() && field.cols() == positions.dimension() &&
                field.allFinite(),
            "positions, velocities and accelerations must be finite and have the same shape");
  }
  require(
      !positions.names.empty(),
      "a JointTrajectory needs joint names, but the model has none: learn it from named columns");
  const Index last = positions.length() - 1;
  require(
      positions.times[0] >= 0 && positions.times[last] < std::numeric_limits<std::int32_t>::max(),
      "time_from_start must be from 0 to 2^31 s, got {} s to {} s", positions.times[0],
      positions.times[last]);
  std::vector<std::string> names(positions.names.size());
  std::ranges::transform(positions.names, names.begin(), to_joint_name);
  const std::vector<Index> columns = select_joint_columns(names, joints);

  JointTrajectory message;
  const double peak_speed = velocities.lpNorm<Eigen::Infinity>();
  for (const Index column : columns) {
    message.joint_names.push_back(names[column]);
    require(std::abs(velocities(last, column)) <= max_relative_end_velocity * peak_speed + 1e-9,
            "joint_trajectory_controller rejects a motion that does not end at rest, and {} ends "
            "at velocity {:.4g}: add a via-point of zero velocity at the end, or retime with {}",
            names[column], velocities(last, column), OptionReference{"vary_pace", "true"});
  }
  std::vector<Index> rows;
  const auto get_nanoseconds = [&](Index row) { return std::llround(1e9 * positions.times[row]); };
  for (Index row = 0; row <= last; ++row) {
    if (const std::int64_t time = get_nanoseconds(row);
        row == last || get_nanoseconds(row + 1) != time) {
      rows.push_back(row);
      message.times_from_start.push_back(
          {static_cast<std::int32_t>(time / nanoseconds_per_second),
           static_cast<std::int32_t>(time % nanoseconds_per_second)});
    }
  }
  const auto select = [&](const MatrixView& values) -> Matrix { return values(rows, columns); };
  message.positions = select(positions.values);
  message.velocities = select(velocities);
  message.velocities.bottomRows(1).setZero();
  message.accelerations = select(accelerations);
  convert_to_si_units(message, limits);
  return message;
}

std::string format_joint_trajectory(const JointTrajectory& message) {
  YAML::Emitter quoted_names;
  quoted_names << YAML::Flow << YAML::BeginSeq;
  for (const std::string& name : message.joint_names) {
    quoted_names << YAML::DoubleQuoted << name;
  }
  quoted_names << YAML::EndSeq;
  // A zero stamp tells the controller to start on receipt.
  std::string text =
      format_text(R"({{"header": {{"stamp": {{"sec": 0, "nanosec": 0}}, "frame_id": ""}},)"
                  "\n \"joint_names\": {},\n \"points\": [\n",
                  quoted_names.c_str());
  const Index count = std::ssize(message.times_from_start);
  for (Index row = 0; row < count; ++row) {
    const auto [seconds, nanoseconds] = message.times_from_start[row];
    text += "  {";
    append_field(text, "positions", message.positions, row);
    append_field(text, "velocities", message.velocities, row);
    append_field(text, "accelerations", message.accelerations, row);
    text += format_text(R"("effort": [], "time_from_start": {{"sec": {}, "nanosec": {}}}}}{})",
                        seconds, nanoseconds, row < count - 1 ? ",\n" : "\n ]}\n");
  }
  return text;
}

JointTrajectory make_joint_trajectory(const ProMP& model, double rate,
                                      std::span<const std::string> joints, const Limits& limits) {
  const Limits& units = limits.joints.empty() ? model.parameters().limits : limits;
  return sample_joint_trajectory(
      model, rate, joints, units,
      [&](const Vector& times, Derivative order) { return model.mean(times, order); });
}

JointTrajectory make_joint_trajectory(const DMP& model, double rate,
                                      std::span<const std::string> joints, const Limits& limits) {
  return sample_joint_trajectory(
      model, rate, joints, limits,
      [&](const Vector& times, Derivative order) { return model.rollout(times, order); });
}

}  // namespace kinema
