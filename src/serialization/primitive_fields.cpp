#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "primitives/correction/coordinate_limits.hpp"
#include "serialization/fields.hpp"

namespace kinema {
namespace {

Json serialize_basis(const Basis& basis) {
  return make_object(
      {{"kind", basis.is_periodic() ? "von_mises" : "gaussian"}, {"size", basis.size()}});
}

Json serialize_phase(const Phase& phase) {
  Json fields{
      {"duration", phase.duration()}, {"cyclic", phase.is_cyclic()}, {"timed", phase.is_timed()}};
  if (phase.shape() == Phase::Shape::exponential) {
    fields["shape"] = "exponential";
    fields["decay"] = phase.decay();
  } else if (phase.shape() == Phase::Shape::knots) {
    const Matrix knots = phase.knots();
    fields["shape"] = "knots";
    fields["shares"] = Vector(knots.col(0));
    fields["phases"] = Vector(knots.col(1));
  } else {
    fields["shape"] = "linear";
  }
  return fields;
}

Basis read_basis(const Json& fields) {
  const auto kind = read_field<std::string>(fields, "kind");
  require(kind == "gaussian" || kind == "von_mises",
          "the model's basis is of the unknown kind \"{}\"", kind);
  return Basis(read_integer(fields, "size"),
               kind == "gaussian" ? Basis::Kind::gaussian : Basis::Kind::von_mises);
}

Phase read_phase(const Json& fields) {
  const auto shape = read_field<std::string>(fields, "shape");
  Phase phase;
  if (shape == "exponential") {
    phase = Phase::exponential(read_field<double>(fields, "decay"));
  } else if (shape == "knots") {
    phase =
        Phase::through(read_field<Vector>(fields, "shares"), read_field<Vector>(fields, "phases"));
  } else {
    require(shape == "linear", "the model's phase has the unknown shape \"{}\"", shape);
  }
  return phase.with_duration(read_field<double>(fields, "duration"))
      .with_cyclic(read_field<bool>(fields, "cyclic"))
      .with_timed(!fields.contains("timed") || read_field<bool>(fields, "timed"));
}

// Empty if the steps are unknown.
Json serialize_preprocessing(const std::optional<PreprocessingSteps>& steps) {
  if (!steps) {
    return Json::object();
  }
  Json fields = make_object({{"remove_glitches", steps->remove_glitches},
                             {"cut_cycles", steps->cut_cycles},
                             {"trim", steps->trim},
                             {"align", steps->align},
                             {"align_events", steps->align_events}});
  if (const auto& interval = steps->motion_interval) {
    fields["motion_interval"] = make_object({{"onset", interval->onset}, {"end", interval->end}});
  }
  return fields;
}

std::optional<PreprocessingSteps> read_preprocessing(const Json& fields) {
  if (fields.empty()) {
    return std::nullopt;
  }
  PreprocessingSteps steps{
      read_field<bool>(fields, "remove_glitches"), read_field<bool>(fields, "cut_cycles"),
      read_field<bool>(fields, "trim"), read_field<bool>(fields, "align"),
      fields.contains("align_events") && read_field<bool>(fields, "align_events")};
  if (fields.contains("motion_interval")) {
    const Json& interval = get_field(fields, "motion_interval");
    const auto onset = read_field<double>(interval, "onset");
    const auto end = read_field<double>(interval, "end");
    require(onset >= 0 && end - onset > 1e-100 && end <= 1,
            "motion_interval must have 0 <= onset < end <= 1, got {} and {}", onset, end);
    steps.motion_interval = MotionInterval{onset, end};
  }
  return steps;
}

// A row for each constraint, with its fields in order and the derivative as its order.
std::vector<Constraint> read_constraints(const Matrix& table) {
  constexpr Index constraint_field_count = 5;
  require(table.rows() == 0 || table.cols() == constraint_field_count,
          "constraints must have {} columns, got {}", constraint_field_count, table.cols());
  std::vector<Constraint> constraints;
  constraints.reserve(table.rows());
  for (Index row = 0; row < table.rows(); ++row) {
    constraints.push_back(
        {table(row, 0), static_cast<Derivative>(convert_to_integer(table(row, 1), "constraints")),
         convert_to_integer(table(row, 2), "constraints"), table(row, 3), table(row, 4)});
  }
  return constraints;
}

// The list `key`, which files before version 3 lack.
std::span<const Json> get_optional_list(const Json& fields, std::string_view key) {
  return fields.contains(key) ? get_list(fields, key) : std::span<const Json>();
}

Json serialize_events(std::span<const Event> events) {
  Json::array_t items;
  for (const auto& [column, time, value] : events) {
    items.push_back({{"column", column}, {"time", time}, {"value", value}});
  }
  return items;
}

Json serialize_discrete_columns(std::span<const DiscreteColumn> columns) {
  Json::array_t items;
  for (const auto& [column, initial_value] : columns) {
    items.push_back({{"column", column}, {"initial_value", initial_value}});
  }
  return items;
}

void read_event_fields(const Json& fields, std::vector<Event>& events,
                       std::vector<DiscreteColumn>& discrete_columns) {
  for (const Json& item : get_optional_list(fields, "events")) {
    events.push_back({read_integer(item, "column"), read_field<double>(item, "time"),
                      read_field<double>(item, "value")});
  }
  for (const Json& item : get_optional_list(fields, "discrete_columns")) {
    discrete_columns.push_back(
        {read_integer(item, "column"), read_field<double>(item, "initial_value")});
  }
}

// JSON has no NaN or infinity, so this is a row (index, value) for each finite value.
Json serialize_sparse_vector(const Vector& values) {
  Json::array_t rows;
  for (Index index = 0; index < values.size(); ++index) {
    if (std::isfinite(values[index])) {
      rows.emplace_back(Vector{{static_cast<double>(index), values[index]}});
    }
  }
  return rows;
}

// It has NaN for an absent index, and a size from `min_size` to `max_size`.
Vector read_sparse_vector(const Json& fields, std::string_view key, Index min_size,
                          Index max_size) {
  const auto table = read_field<Matrix>(fields, key);
  require(table.cols() == 2, "{} must have rows of an index and a value", key);
  Vector values = Vector::Constant(max_size, NAN);
  for (Index row = 0; row < table.rows(); ++row) {
    const Index index = convert_to_integer(table(row, 0), key);
    require(index >= 0 && index < max_size, "{} has the index {}, expected 0 to {}", key, index,
            max_size - 1);
    values[index] = table(row, 1);
    min_size = std::max(min_size, index + 1);
  }
  return values.head(min_size);
}

Json serialize_obstacles(std::span<const Obstacle> obstacles) {
  Json::array_t items;
  for (const auto& [centre, radius] : obstacles) {
    items.push_back({{"centre", serialize_sparse_vector(centre)}, {"radius", radius}});
  }
  return items;
}

// A field for each kind of bound that the model has.
Json serialize_limits(const ProMP& model) {
  Json fields = Json::object();
  if (model.parameters().limits.empty()) {
    return fields;
  }
  const Limits limits = internal::keep_finite_bounds(internal::merge_limits(model, {}));
  for (std::size_t index = 0; index < bound_names.size(); ++index) {
    if (const Vector& values = limits.*internal::column_bounds[index]; values.size() > 0) {
      fields[bound_names[index]] = serialize_sparse_vector(values);
    }
  }
  for (std::size_t index = 0; index < internal::angular_bounds.size(); ++index) {
    if (const double value = limits.*internal::angular_bounds[index]; std::isfinite(value)) {
      fields[internal::angular_bound_names[index]] = value;
    }
  }
  for (const JointLimits& joint : limits.joints) {
    fields["joints"].push_back(
        make_object({{"name", joint.name}, {"scale", joint.scale}, {"origin", joint.origin}}));
  }
  return fields;
}

void read_requirement_fields(const Json& fields, ProMP::Parameters& model) {
  const Index column_count = model.weight_mean.rows() + std::ssize(model.chart.quaternions());
  for (const Json& item : get_optional_list(fields, "obstacles")) {
    model.obstacles.push_back(
        {read_sparse_vector(item, "centre", 0, column_count), read_field<double>(item, "radius")});
  }
  if (!fields.contains("limits")) {
    return;
  }
  const Json& limits = get_field(fields, "limits");
  for (std::size_t index = 0; index < bound_names.size(); ++index) {
    if (const char* name = bound_names[index]; limits.contains(name)) {
      model.limits.*internal::column_bounds[index] =
          read_sparse_vector(limits, name, column_count, column_count);
    }
  }
  for (std::size_t index = 0; index < internal::angular_bounds.size(); ++index) {
    if (const char* name = internal::angular_bound_names[index]; limits.contains(name)) {
      model.limits.*internal::angular_bounds[index] = read_field<double>(limits, name);
    }
  }
  for (const Json& item : get_optional_list(limits, "joints")) {
    model.limits.joints.push_back({.name = read_field<std::string>(item, "name"),
                                   .scale = read_field<double>(item, "scale"),
                                   .origin = read_field<double>(item, "origin")});
  }
}

// Empty if the model takes no frames.
Json serialize_frames(const FrameData* frames) {
  if (frames == nullptr) {
    return Json::object();
  }
  return make_object({{"position_columns", frames->columns.position},
                      {"orientation_columns", frames->columns.orientation},
                      {"n_basis", frames->n_basis.value_or(0)},
                      {"poses", frames->poses},
                      {"demonstrations", frames->demonstrations}});
}

std::shared_ptr<const FrameData> read_frames(const Json& model) {
  if (!model.contains("frames") || get_field(model, "frames").empty()) {
    return nullptr;
  }
  const Json& fields = get_field(model, "frames");
  const Index size = read_integer(fields, "n_basis");
  return std::make_shared<const FrameData>(
      read_field<Matrix>(fields, "demonstrations"), read_field<Matrix>(fields, "poses"),
      PoseColumns{read_integers(fields, "position_columns"),
                  read_integers(fields, "orientation_columns")},
      size > 0 ? std::optional(size) : std::nullopt);
}

}  // namespace

Json serialize(const Chart& chart) {
  Json::array_t quaternions;
  for (const QuaternionColumns& quaternion : chart.quaternions()) {
    const auto& [w, x, y, z] = quaternion.columns;
    quaternions.push_back({{"w", w},
                           {"x", x},
                           {"y", y},
                           {"z", z},
                           {"ordered", quaternion.ordered},
                           {"frame", quaternion.frame}});
  }
  Json::array_t angles;
  for (const AngleColumn& angle : chart.angles()) {
    angles.push_back({{"column", angle.column}, {"turn", angle.turn}});
  }
  Json::array_t rotation_vectors;
  for (const auto& [columns] : chart.rotation_vectors()) {
    rotation_vectors.push_back({{"x", columns[0]}, {"y", columns[1]}, {"z", columns[2]}});
  }
  return make_object(
      {{"quaternions", quaternions}, {"angles", angles}, {"rotation_vectors", rotation_vectors}});
}

Chart read_chart(const Json& fields, Index coordinate_count) {
  std::vector<QuaternionColumns> quaternions;
  for (const Json& item : get_list(fields, "quaternions")) {
    quaternions.push_back({.columns = {read_integer(item, "w"), read_integer(item, "x"),
                                       read_integer(item, "y"), read_integer(item, "z")},
                           .ordered = read_field<bool>(item, "ordered"),
                           .frame = read_field<Matrix>(item, "frame")});
  }
  std::vector<AngleColumn> angles;
  for (const Json& item : get_list(fields, "angles")) {
    angles.push_back({read_integer(item, "column"), read_field<double>(item, "turn")});
  }
  std::vector<RotationVectorColumns> rotation_vectors;
  for (const Json& item : get_optional_list(fields, "rotation_vectors")) {
    rotation_vectors.push_back(
        {{read_integer(item, "x"), read_integer(item, "y"), read_integer(item, "z")}});
  }
  const Index column_count = coordinate_count + std::ssize(quaternions);
  return column_count == coordinate_count && angles.empty() && rotation_vectors.empty()
             ? Chart()
             : Chart(column_count, std::move(quaternions), std::move(angles),
                     std::move(rotation_vectors));
}

Json serialize(std::span<const Constraint> constraints) {
  Json::array_t rows;
  for (const auto& [time, derivative, coordinate, target, variance] : constraints) {
    rows.emplace_back(Vector{{time, static_cast<double>(derivative),
                              static_cast<double>(coordinate), target, variance}});
  }
  return rows;
}

Json serialize(const ProMP& model) {
  const ProMP::Parameters& parameters = model.parameters();
  const WeightCovariance& covariance = parameters.weight_covariance;
  return make_object({
      {"names", parameters.names},
      {"chart", serialize(parameters.chart)},
      {"preprocessing", serialize_preprocessing(parameters.preprocessing)},
      {"events", serialize_events(parameters.events)},
      {"discrete_columns", serialize_discrete_columns(parameters.discrete_columns)},
      {"basis", serialize_basis(parameters.basis)},
      {"phase", serialize_phase(parameters.phase)},
      {"ranges", parameters.ranges},
      {"frames", serialize_frames(parameters.frames.get())},
      {"position_noise", parameters.position_noise},
      {"velocity_noise", parameters.velocity_noise},
      {"noise_profile", parameters.noise_profile},
      {"training_state", serialize_training_state(parameters)},
      {"weight_mean", parameters.weight_mean},
      {"weight_covariance", make_object({{"own", covariance.own},
                                         {"shared", covariance.shared},
                                         {"pinned_latents", covariance.pinned_latents},
                                         {"pinned_weights", covariance.pinned_weights}})},
      {"context", make_object({{"mean", parameters.context.mean},
                               {"whitening", parameters.context.whitening}})},
      {"rest", to_string(parameters.rest)},
      {"obstacles", serialize_obstacles(parameters.obstacles)},
      {"limits", serialize_limits(model)},
      {"constraints", serialize(parameters.constraints)},
  });
}

ProMP read_promp(const Json& fields) {
  const Json& covariance = get_field(fields, "weight_covariance");
  const Json& context = get_field(fields, "context");
  ProMP::Parameters parameters{
      .basis = read_basis(get_field(fields, "basis")),
      .phase = read_phase(get_field(fields, "phase")),
      .weight_mean = read_field<Matrix>(fields, "weight_mean"),
      .weight_covariance = {read_field<Matrix>(covariance, "own"),
                            read_field<Matrix>(covariance, "shared"),
                            read_field<Matrix>(covariance, "pinned_latents"),
                            read_field<Matrix>(covariance, "pinned_weights")},
      .position_noise = read_field<Vector>(fields, "position_noise"),
      .velocity_noise = read_field<Vector>(fields, "velocity_noise"),
      .ranges = read_field<Vector>(fields, "ranges"),
      .names = read_field<std::vector<std::string>>(fields, "names"),
      .context = {read_field<Vector>(context, "mean"), read_field<Matrix>(context, "whitening")},
      .constraints = read_constraints(read_field<Matrix>(fields, "constraints")),
      .preprocessing = read_preprocessing(get_field(fields, "preprocessing"))};
  parameters.chart = read_chart(get_field(fields, "chart"), parameters.weight_mean.rows());
  read_event_fields(fields, parameters.events, parameters.discrete_columns);
  parameters.frames = read_frames(fields);
  read_requirement_fields(fields, parameters);
  if (fields.contains("rest")) {
    parameters.rest = parse_rest_ends(read_field<std::string>(fields, "rest"));
  }
  if (fields.contains("noise_profile")) {
    parameters.noise_profile = read_field<Matrix>(fields, "noise_profile");
  }
  if (fields.contains("training_state") && !fields["training_state"].empty()) {
    parameters.training_state = read_training_state(fields["training_state"], parameters);
  }
  return ProMP(std::move(parameters));
}

Json serialize(const ProMPMixture& model) {
  Json::array_t components;
  for (const ProMP& component : model.components()) {
    components.push_back(serialize(component));
  }
  return make_object({{"weights", model.weights()},
                      {"assignments", model.assignments()},
                      {"components", std::move(components)}});
}

ProMPMixture read_promp_mixture(const Json& fields) {
  std::vector<ProMP> components;
  for (const Json& component : get_list(fields, "components")) {
    components.push_back(read_promp(component));
  }
  return {std::move(components), read_field<Vector>(fields, "weights"),
          read_integers(fields, "assignments")};
}

Json serialize(const DMP& model) {
  const auto& [basis, phase, weights, start, goal, names, chart, preprocessing, events,
               discrete_columns] = model.parameters();
  return make_object({{"names", names},
                      {"chart", serialize(chart)},
                      {"preprocessing", serialize_preprocessing(preprocessing)},
                      {"events", serialize_events(events)},
                      {"discrete_columns", serialize_discrete_columns(discrete_columns)},
                      {"basis", serialize_basis(basis)},
                      {"phase", serialize_phase(phase)},
                      {"start", start},
                      {"goal", goal},
                      {"weights", weights}});
}

DMP read_dmp(const Json& fields) {
  DMP::Parameters parameters{.basis = read_basis(get_field(fields, "basis")),
                             .phase = read_phase(get_field(fields, "phase")),
                             .weights = read_field<Matrix>(fields, "weights"),
                             .start = read_field<Vector>(fields, "start"),
                             .goal = read_field<Vector>(fields, "goal"),
                             .names = read_field<std::vector<std::string>>(fields, "names")};
  parameters.chart = read_chart(get_field(fields, "chart"), parameters.weights.rows());
  parameters.preprocessing = read_preprocessing(get_field(fields, "preprocessing"));
  read_event_fields(fields, parameters.events, parameters.discrete_columns);
  return DMP(std::move(parameters));
}

}  // namespace kinema
