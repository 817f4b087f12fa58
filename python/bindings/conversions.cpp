#include "conversions.hpp"

#include "kinema/core/require.hpp"

namespace kinema::python {

Trajectory to_trajectory(nb::handle motion, std::string_view name) {
  const nb::object times = motion[0];
  const Array<double> values(motion[1], name);
  values.require_shape(values.rank() == 1 || values.rank() == 2, "(time, dimension) or (time,)");
  Trajectory result = Trajectory::evenly_spaced(as_matrix(values));
  if (!times.is_none()) {
    result.times = to_vector(times, format_text("the times of {}", name));
    result.is_timed = nb::cast<bool>(motion[3]);
  }
  result.names = from_texts(motion[2]);
  return result;
}

std::vector<Trajectory> to_trajectories(nb::handle motions, std::string_view name) {
  std::vector<Trajectory> result;
  for (const nb::handle motion : motions) {
    result.push_back(to_trajectory(motion, format_text("{} {}", name, result.size())));
  }
  return result;
}

std::vector<Trajectory> to_demonstrations(nb::handle motions) {
  std::vector<Trajectory> result = to_trajectories(motions, "demonstration");
  for (std::size_t index = 0; index < result.size(); ++index) {
    const Trajectory& trajectory = result[index];
    const nb::object times = motions[index][0];
    const bool is_plain_array = times.is_none() && trajectory.names.empty();
    require(!is_plain_array || trajectory.length() == 0 || !is_likely_transposed(trajectory.values),
            "demonstration {} has {} samples of {} dimensions, and looks like (dimension, time); "
            "pass its transpose, or give its times to take it as it is",
            index, trajectory.length(), trajectory.dimension());
  }
  return result;
}

MotionTuple from_trajectory(Trajectory trajectory) {
  return nb::make_tuple(to_numpy(std::move(trajectory.times)),
                        to_numpy(std::move(trajectory.values)), to_texts(trajectory.names),
                        trajectory.is_timed);
}

std::vector<ViaPoint> to_via_points(ViaPointsArgument via_points) {
  std::vector<ViaPoint> points;
  for (const nb::handle fields : via_points) {
    const nb::tuple point(fields);
    require(!nb::isinstance<nb::str>(point[0]),
            "a via-point's time is a number of seconds, not text: the start is 0, and the end is "
            "model.duration");
    const Vector time = to_vector(point[0], "the via-point's time");
    require(time.size() == 1, "a via-point has one time, not {}; condition_on takes several points",
            time.size());
    points.push_back({time[0], to_vector(point[1], "position"), to_vector(point[2], "velocity"),
                      to_vector(point[3], "position_variance"),
                      to_vector(point[4], "velocity_variance")});
  }
  return points;
}

ObjectFrames to_object_frames(ArrayLike source) {
  if (source.is_none()) {
    return {};
  }
  const Array<double> array(source, "frames");
  const Index rank = array.rank();
  const Index size = rank < 2 ? 0 : array.shape(rank - 1);
  array.require_shape((rank == 2 || rank == 3) && (size == 3 || size == 4) &&
                          array.shape(rank - 2) == size && array.size() > 0,
                      "(frame, 4, 4), or (frame, 3, 3) in the plane, for each motion");
  ObjectFrames frames;
  for (Index offset = 0; offset < array.size(); offset += size * size) {
    frames.emplace_back(Matrix::Map(array.data() + offset, size, size));
  }
  return frames;
}

Limits to_limits(const LimitsArgument& fields) {
  const auto to_number = [](nb::handle source, std::string_view name, double default_value) {
    const Vector values = to_vector(source, name);
    require(values.size() <= 1, "{} must be one number, got {}", name, values.size());
    return values.size() == 0 ? default_value : values[0];
  };
  const Limits defaults;
  Limits limits{to_vector(fields[0], "min_position"),
                to_vector(fields[1], "max_position"),
                to_vector(fields[2], "max_velocity"),
                to_vector(fields[3], "max_acceleration"),
                to_vector(fields[4], "max_jerk"),
                to_number(fields[5], "max_angular_velocity", defaults.max_angular_velocity),
                to_number(fields[6], "max_angular_acceleration", defaults.max_angular_acceleration),
                to_number(fields[7], "max_angular_jerk", defaults.max_angular_jerk)};
  for (const nb::handle item : nb::object(fields[8])) {
    JointLimits& joint = limits.joints.emplace_back(from_text(item[0]));
    for (Index index = 0; index < std::ssize(joint.bounds); ++index) {
      joint.bounds[index] = to_number(item[index + 1], bound_names[index], joint.bounds[index]);
    }
    joint.scale = to_number(item[joint.bounds.size() + 1], "scale", joint.scale);
    joint.origin = to_number(item[joint.bounds.size() + 2], "origin", joint.origin);
  }
  return limits;
}

std::vector<Obstacle> to_obstacles(ObstaclesArgument pairs) {
  std::vector<Obstacle> obstacles;
  for (const nb::handle fields : pairs) {
    const nb::tuple pair(fields);
    const Vector radius = to_vector(pair[1], "obstacle radius");
    require(radius.size() == 1, "obstacle radius must be one number, got {}", radius.size());
    obstacles.push_back({to_vector(pair[0], "obstacle centre"), radius[0]});
  }
  return obstacles;
}

}  // namespace kinema::python
