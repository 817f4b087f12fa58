#include <optional>

#include "conversions.hpp"
#include "kinema/io/files.hpp"
#include "kinema/planning/joint_trajectory.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/limits_file.hpp"
#include "kinema/planning/motion_plan.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "kinema/primitives/adaptation.hpp"
#include "kinema/primitives/combine.hpp"
#include "kinema/primitives/task_space.hpp"

namespace kinema::python {
namespace {

auto from_violations(const std::vector<LimitViolation>& violations) {
  return to_list(violations, [](const LimitViolation& violation) {
    return pack_tuple(violation.dimension, to_string(violation.derivative), violation.time,
                      violation.value, violation.limit);
  });
}

// A dict of the fields of each JointTrajectoryPoint.
auto from_points(const JointTrajectory& message) {
  const nb::str positions("positions");
  const nb::str velocities("velocities");
  const nb::str accelerations("accelerations");
  const nb::str effort("effort");
  const nb::str time_from_start("time_from_start");
  const nb::str sec("sec");
  const nb::str nanosec("nanosec");
  nb::typed<nb::list, nb::object> points;
  for (Index row = 0; row < message.positions.rows(); ++row) {
    const auto from_row = [&](const Matrix& values) {
      nb::list_builder list(values.cols());
      for (const double value : values.row(row)) {
        list.put(value);
      }
      return list.commit();
    };
    const nb::dict time;
    time[sec] = message.times_from_start[row].sec;
    time[nanosec] = message.times_from_start[row].nanosec;
    const nb::dict point;
    point[positions] = from_row(message.positions);
    point[velocities] = from_row(message.velocities);
    point[accelerations] = from_row(message.accelerations);
    point[effort] = nb::list();
    point[time_from_start] = time;
    points.append(point);
  }
  return points;
}

template <typename Model>
auto list_unmatched(const Model& model, const LimitsArgument& bounds) {
  return to_list(list_unmatched_columns(to_limits(bounds), model.chart(), model.names()),
                 [](Index column) { return column; });
}

template <typename Model>
void bind_limits(nb::module_& module) {
  module.def("list_unmatched_columns", list_unmatched<Model>);
  module.def("violations", [](const Model& model, const LimitsArgument& bounds) {
    const Limits limits = to_limits(bounds);
    return from_violations(without_gil([&] { return find_limit_violations(model, limits); }));
  });
  module.def("within", [](const Model& model, const LimitsArgument& bounds) {
    const Limits limits = to_limits(bounds);
    return without_gil([&] { return enforce_limits(model, limits); });
  });
  module.def("shortest_duration",
             [](const Model& model, const LimitsArgument& bounds, bool reshape, bool vary_pace) {
               const Limits limits = to_limits(bounds);
               return without_gil([&] {
                 return find_shortest_duration(model, limits, select_retiming(reshape, vary_pace));
               });
             });
  module.def("retime", [](const Model& model, const LimitsArgument& bounds, bool reshape,
                          bool vary_pace) {
    const Limits limits = to_limits(bounds);
    return without_gil([&] { return retime(model, limits, select_retiming(reshape, vary_pace)); });
  });
  module.def("make_joint_trajectory",
             [](const Model& model, double rate, TextsArgument joints, const LimitsArgument& bounds,
                const std::optional<FilePath>& path, bool overwrite) {
               const JointTrajectory message =
                   make_joint_trajectory(model, rate, from_texts(joints), to_limits(bounds));
               if (path) {
                 write_file(*path, format_joint_trajectory(message),
                            {"make_joint_trajectory", nullptr, overwrite});
               }
               return pack_tuple(to_texts(message.joint_names), from_points(message));
             });
  module.def("is_timed", [](const Model& model) { return model.parameters().phase.is_timed(); });
}

// The fields of `Limits` but its joints.
auto get_stored_limits(const ProMP& model) {
  const Limits& limits = model.parameters().limits;
  return pack_tuple(to_tuple(limits.min_position), to_tuple(limits.max_position),
                    to_tuple(limits.max_velocity), to_tuple(limits.max_acceleration),
                    to_tuple(limits.max_jerk), limits.max_angular_velocity,
                    limits.max_angular_acceleration, limits.max_angular_jerk);
}

auto get_stored_obstacles(const ProMP& model) {
  return to_list(model.parameters().obstacles, [](const Obstacle& obstacle) {
    return pack_tuple(to_tuple(obstacle.centre), obstacle.radius);
  });
}

template <typename Model>
void bind_requirement_removal(nb::module_& module) {
  module.def("without_limits", [](const Model& model) { return without_limits(model); });
  module.def("without_obstacles", [](const Model& model) { return without_obstacles(model); });
}

auto read_joint_limits(const std::vector<FilePath>& paths, std::string_view units) {
  const std::vector<std::filesystem::path> files(paths.begin(), paths.end());
  return to_list(read_limits(files, parse_joint_units(units)).joints, [](const JointLimits& joint) {
    return pack_tuple(to_text(joint.name), to_tuple(joint.bounds), joint.scale, joint.origin);
  });
}

auto adapt_with_warnings(const ProMP& model, ViaPointsArgument via_points) {
  const std::vector<ViaPoint> points = to_via_points(via_points);
  ProMP adapted = without_gil([&] { return adapt(model, points); });
  const auto warnings = without_gil([&] { return adaptation_warnings(model, points, adapted); });
  return pack_tuple(std::move(adapted), to_texts(warnings));
}

template <typename Model>
auto plan_from_arguments(const Model& model, ArrayLike context, ArrayLike frames,
                         std::optional<double> duration, bool is_shortest,
                         const std::optional<Phase>& phase, ViaPointsArgument via_points,
                         bool free_ends, const LimitsArgument& bounds, bool reshape, bool vary_pace,
                         ObstaclesArgument obstacles) {
  MotionRequest request{.phase = phase,
                        .via_points = to_via_points(via_points),
                        .free_ends = free_ends,
                        .limits = to_limits(bounds),
                        .reshape = reshape,
                        .vary_pace = vary_pace};
  request.frames = to_object_frames(frames);
  request.obstacles = to_obstacles(obstacles);
  if (!context.is_none()) {
    request.context = to_vector(context, "context");
  }
  if (is_shortest) {
    request.duration = ShortestDuration{};
  } else if (duration) {
    request.duration = *duration;
  }
  MotionPlan plan = without_gil([&] { return plan_motion(model, request); });
  return pack_tuple(std::move(plan.model), from_violations(plan.corrected_violations),
                    to_texts(plan.warnings));
}

using KinematicsArgument = nb::typed<nb::handle, nb::typed<nb::callable, ArrayLike(Floats)>>;

// `via_points` holds tuples of TaskViaPoint's fields. The GIL stays held for the callbacks.
ProMP condition_with_callbacks(const ProMP& model,
                               Iterable<Tuple<double, ArrayLike, ArrayLike>> via_points,
                               KinematicsArgument forward, KinematicsArgument jacobian,
                               std::optional<bool> free_ends) {
  std::vector<TaskViaPoint> points;
  for (const nb::handle fields : via_points) {
    points.push_back({nb::cast<double>(fields[0]), to_vector(fields[1], "target"),
                      to_vector(fields[2], "variance")});
  }
  const Kinematics kinematics{
      [&](const Vector& joints) {
        return to_vector(forward(to_numpy(joints)), "the result of the kinematics");
      },
      [&](const Vector& joints) -> Matrix {
        const Array<double> array(jacobian(to_numpy(joints)), "the Jacobian");
        array.require_shape(array.rank() == 2, "(task value, joint)");
        return as_matrix(array);
      }};
  return condition_in_task_space(model, points, kinematics, free_ends);
}

// A number, a function of time, or knots as (times, values).
using ActivationArgument =
    Argument<"float | collections.abc.Callable[[float], float] | tuple[list[float], list[float]]">;

Activation to_activation(nb::handle source) {
  if (nb::isinstance<nb::tuple>(source)) {
    return Activation::through(to_vector(source[0], "activation times"),
                               to_vector(source[1], "activation values"));
  }
  if (nb::isinstance<nb::callable>(source)) {
    return Activation([source](double time) {
      const nb::gil_scoped_acquire gil;
      return nb::cast<double>(source(time));
    });
  }
  return nb::cast<double>(source);
}

}  // namespace

void bind_planning(nb::module_& module) {
  module.def("adapt", adapt_with_warnings);
  module.def("plan_motion", plan_from_arguments<ProMPMixture>);
  module.def("plan_motion", plan_from_arguments<ProMP>);
  module.def("list_unmatched_columns", list_unmatched<ProMPMixture>);
  bind_limits<ProMP>(module);
  bind_limits<DMP>(module);
  bind_requirement_removal<ProMPMixture>(module);
  bind_requirement_removal<ProMP>(module);
  module.def("get_stored_limits", get_stored_limits);
  module.def("get_stored_obstacles", get_stored_obstacles);
  module.def("read_limits", read_joint_limits);
  module.def("avoid_obstacles", [](const ProMP& model, ObstaclesArgument pairs) {
    const std::vector<Obstacle> obstacles = to_obstacles(pairs);
    return without_gil([&] { return avoid_obstacles(model, obstacles); });
  });
  module.def("condition_in_task_space", condition_with_callbacks);
  module.def("blend", [](const std::vector<ProMP>& primitives, Iterable<ActivationArgument> sources,
                         std::optional<double> duration) {
    std::vector<Activation> activations;
    for (const nb::handle source : sources) {
      activations.push_back(to_activation(source));
    }
    return without_gil([&] { return blend(primitives, activations, duration); });
  });
  module.def("chain", [](const std::vector<ProMP>& primitives, std::optional<double> handover,
                         std::optional<double> pause) {
    return without_gil([&] { return chain(primitives, {handover, pause}); });
  });
}

}  // namespace kinema::python
