#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>
#include <utility>

#include "kinema/preprocessing/event_mismatches.hpp"
#include "primitives/learning/training_state.hpp"
#include "primitives/promp/moments.hpp"
#include "serialization/fields.hpp"

namespace kinema {
namespace {

using internal::CompressedColumn;
using internal::TrainingState;

// Calls `visit` with the key and the value of each option that is stored as it is.
void visit_plain_options(auto& options, const auto& visit) {
  visit("with_velocities", options.with_velocities);
  visit("quaternions", options.rotations.quaternions);
  visit("degrees", options.rotations.degrees);
  visit("radians", options.rotations.radians);
  visit("plain", options.rotations.plain);
  visit("rotation_vectors", options.rotations.rotation_vectors);
  visit("periods", options.rotations.periods);
  visit("maximum_likelihood", options.maximum_likelihood);
  visit("tolerance", options.tolerance);
  visit("align", options.align);
  visit("context", options.context);
  visit("cyclic", options.cyclic);
  visit("already_cut", options.already_cut);
  visit("remove_glitches", options.remove_glitches);
  visit("discrete", options.events.discrete);
  visit("grippers", options.events.grippers);
  visit("align_events", options.events.align);
  visit("frames", options.frames);
  visit("position_columns", options.position_columns);
  visit("orientation_columns", options.orientation_columns);
  visit("average_routes", options.average_routes);
}

// The phase is the model's. An option without a value is left out.
Json serialize_fit_options(const FitOptions& options) {
  Json fields{{"max_iterations", options.max_iterations}};
  visit_plain_options(
      options, [&](const char* key, const auto& value) { append_fields(fields, {{key, value}}); });
  fields["tolerance"] = std::min(options.tolerance, 1e300);  // JSON has no infinity.
  const auto write_optional = [&](const char* key, const auto& value) {
    if (value) {
      fields[key] = *value;
    }
  };
  write_optional("trim", options.trim);
  write_optional("n_basis", options.n_basis);
  write_optional("n_components", options.n_components);
  write_optional("rough_period", options.rough_period);
  if (options.rest) {
    fields["rest"] = to_string(*options.rest);
  }
  return fields;
}

FitOptions read_fit_options(const Json& fields) {
  FitOptions options;
  visit_plain_options(options, [&]<typename Value>(const char* key, Value& value) {
    value = read_field<Value>(fields, key);
  });
  options.max_iterations = static_cast<int>(read_integer(fields, "max_iterations"));
  for (auto [key, count] :
       {std::pair{"n_basis", &options.n_basis}, {"n_components", &options.n_components}}) {
    if (fields.contains(key)) {
      *count = read_integer(fields, key);
    }
  }
  if (fields.contains("trim")) {
    options.trim = read_field<bool>(fields, "trim");
  }
  if (fields.contains("rough_period")) {
    options.rough_period = read_field<double>(fields, "rough_period");
  }
  if (fields.contains("rest")) {
    options.rest = parse_rest_ends(read_field<std::string>(fields, "rest"));
  }
  return options;
}

Json serialize_column(const CompressedColumn& column) {
  if (column.levels.size() > 0) {
    return make_object({{"levels", column.levels}, {"codes", column.codes}});
  }
  return make_object({{"origin", column.origin}, {"step", column.step}, {"codes", column.codes}});
}

CompressedColumn read_compressed_column(const Json& fields) {
  auto codes = read_field<std::string>(fields, "codes");
  if (fields.contains("levels")) {
    return {.levels = read_field<Vector>(fields, "levels"), .codes = std::move(codes)};
  }
  return {{},
          read_field<double>(fields, "origin"),
          read_field<double>(fields, "step"),
          std::move(codes)};
}

TrainingState read_compressed_state(const Json& fields) {
  TrainingState state{.names = read_field<std::vector<std::string>>(fields, "names"),
                      .options = read_fit_options(get_field(fields, "options"))};
  for (const Json& item : get_list(fields, "recordings")) {
    state.recordings.push_back(
        {read_field<double>(item, "duration"),
         read_compressed_column(get_field(item, "times")),
         {std::from_range,
          get_list(item, "columns") | std::views::transform(read_compressed_column)},
         !item.contains("is_timed") || read_field<bool>(item, "is_timed")});
  }
  require(!state.recordings.empty(), "training_state.recordings is empty");
  return state;
}

// Version 3 stored each demonstration's weights, and no options. These declare what its fit found.
FitOptions infer_version_3_options(const Json& fields, const ProMP::Parameters& model) {
  const PreprocessingSteps steps = model.preprocessing.value_or(PreprocessingSteps{});
  FitOptions options{.n_basis = model.basis.size(),
                     .with_velocities = model.velocity_noise.size() > 0,
                     .maximum_likelihood = read_field<bool>(fields, "maximum_likelihood"),
                     .trim = steps.trim,
                     .align = steps.align,
                     .cyclic = model.phase.is_cyclic(),
                     .already_cut = model.phase.is_cyclic() && !steps.cut_cycles,
                     .remove_glitches = steps.remove_glitches,
                     .average_routes = read_field<bool>(fields, "average_routes")};
  if (steps.cut_cycles) {
    options.rough_period = model.phase.duration();
  }
  if (read_field<bool>(fields, "is_rest_declared")) {
    options.rest = model.rest;
  }
  for (const auto& [columns, is_ordered, frame] : model.chart.quaternions()) {
    options.rotations.quaternions.push_back(
        is_ordered ? format_text("{},{},{},{}", columns[0], columns[1], columns[2], columns[3])
                   : std::to_string(std::ranges::min(columns)));
  }
  for (const auto& [column, turn] : model.chart.angles()) {
    options.rotations.periods.push_back(format_text("{}:{}", column, turn));
  }
  for (const auto& [columns] : model.chart.rotation_vectors()) {
    options.rotations.rotation_vectors.push_back(std::to_string(columns[0]));
  }
  options.rotations.plain = {"*"};
  options.events = declare_event_columns(get_event_timeline(model));
  options.events.align = steps.align_events;
  return options;
}

// `cycle_count` durations of the mean of `model`. `constants` has the value of each constant
// coordinate, and NaN for the others.
Trajectory sample_version_3_motion(const ProMP& model, const Vector& constants, Index cycle_count) {
  const Index length = std::max(TrainingState::min_length, 4 * model.parameters().basis.size());
  const Vector times = Vector::LinSpaced(cycle_count * (length - 1) + 1, 0,
                                         static_cast<double>(cycle_count) * model.duration());
  const bool has_velocities = model.parameters().velocity_noise.size() > 0;
  Matrix values(times.size(), (has_velocities ? 2 : 1) * model.dimension());
  values.leftCols(model.dimension()) = model.mean(times);
  if (has_velocities) {
    values.rightCols(model.dimension()) = model.mean(times, Derivative::velocity);
  }
  // Rounding must not give a constant column a range.
  for (auto column : values.leftCols(model.dimension()).colwise()) {
    for (const double constant : constants) {
      if (((column.array() - constant).abs() <= 1e-9 * std::max(std::abs(constant), 1.0)).all()) {
        column.setConstant(constant);
      }
    }
  }
  return {times, std::move(values)};
}

TrainingState migrate_version_3_state(const Json& fields, ProMP::Parameters model) {
  const auto weights = read_field<Matrix>(fields, "weights");
  const auto durations = read_field<Vector>(fields, "durations");
  const auto context = read_field<Matrix>(fields, "context");
  const auto minima = read_field<Vector>(fields, "minimum");
  const auto maxima = read_field<Vector>(fields, "maximum");
  const Index count = durations.size();
  require(count > 0 && weights.rows() == count && weights.cols() == model.weight_mean.size() &&
              (context.size() == 0 || context.rows() == count) && minima.size() == maxima.size(),
          "training_state must have weights and a context for each of its {} durations", count);
  const Vector constants = (minima.array() == maxima.array()).select(minima, std::nan(""));
  TrainingState state{.options = infer_version_3_options(fields, model)};
  // The velocities' names are unknown.
  state.names = state.options.with_velocities ? std::vector<std::string>() : model.names;
  const bool is_cut = state.options.rough_period.has_value();

  // Consecutive cycles with one context form a recording, which needs several to be cut again.
  std::vector<Trajectory> recordings;
  for (Index index = 0; index < count; ++index) {
    const auto is_continued = [&](Index next) {
      return is_cut && next > 0 && next < count &&
             (context.size() == 0 || context.row(next) == context.row(next - 1));
    };
    model.weight_mean = weights.row(index).reshaped<Eigen::RowMajor>(model.weight_mean.rows(),
                                                                     model.weight_mean.cols());
    const bool is_only_cycle = is_cut && !is_continued(index) && !is_continued(index + 1);
    Trajectory motion = sample_version_3_motion(ProMP(model).with_duration(durations[index]),
                                                constants, is_only_cycle ? 2 : 1);
    if (is_continued(index)) {
      Trajectory& recording = recordings.back();
      const Index added = motion.length() - 1;
      const double offset = recording.duration();
      recording.times.conservativeResize(recording.length() + added);
      recording.times.tail(added) = motion.times.tail(added).array() + offset;
      internal::append_rows(recording.values, motion.values.bottomRows(added));
    } else {
      recordings.push_back(std::move(motion));
      if (context.size() > 0) {
        internal::append_rows(state.options.context, context.row(index));
      }
    }
  }
  for (const Trajectory& recording : recordings) {
    state.recordings.push_back(internal::compress_recording(recording, recording.length()));
  }
  return state;
}

}  // namespace

Json serialize_training_state(const ProMP::Parameters& model) {
  const TrainingState* state = internal::get_training_state(model);
  if (state == nullptr) {
    return Json::object();
  }
  Json::array_t recordings;
  for (const auto& [duration, times, columns, is_timed] : state->recordings) {
    recordings.push_back(make_object(
        {{"duration", duration},
         {"is_timed", is_timed},
         {"times", serialize_column(times)},
         {"columns",
          Json::array_t(std::from_range, columns | std::views::transform(serialize_column))}}));
  }
  return make_object({{"options", serialize_fit_options(state->options)},
                      {"names", state->names},
                      {"recordings", std::move(recordings)}});
}

std::shared_ptr<const TrainingState> read_training_state(const Json& fields,
                                                         const ProMP::Parameters& model) {
  TrainingState state = fields.contains("weights") ? migrate_version_3_state(fields, model)
                                                   : read_compressed_state(fields);
  state.options.phase = model.phase;
  state.model_weights = model.weight_mean;
  return std::make_shared<const TrainingState>(std::move(state));
}

}  // namespace kinema
