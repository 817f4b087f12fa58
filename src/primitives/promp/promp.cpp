#include "kinema/primitives/promp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "geometry/chart_fit.hpp"
#include "geometry/tangent.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/preparation.hpp"
#include "preprocessing/demonstrations.hpp"
#include "preprocessing/events/event_alignment.hpp"
#include "preprocessing/idle_time.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/frames/frames.hpp"
#include "primitives/learning/learner.hpp"
#include "primitives/learning/posterior.hpp"
#include "primitives/learning/training_state.hpp"
#include "primitives/mixture/routes.hpp"
#include "primitives/obstacle_validation.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/events.hpp"
#include "primitives/promp/fit.hpp"
#include "primitives/promp/moments.hpp"
#include "primitives/training_data.hpp"

namespace kinema {
namespace {

void validate_context(const ContextScale& context, Index shared_rank) {
  const Index size = context.size();
  require(size == 0 || (context.whitening.rows() == size && context.whitening.cols() == size),
          "context.whitening has shape {0} x {1}, expected {2} x {2}", context.whitening.rows(),
          context.whitening.cols(), size);
  require(size <= shared_rank,
          "context.mean has {} values, but weight_covariance.shared has only {} rows", size,
          shared_rank);
  require(context.mean.allFinite() && context.whitening.allFinite(),
          "context.mean and context.whitening must be finite");
}

void validate_constraints(const ProMP::Parameters& model) {
  const Index count = model.weight_mean.rows();
  const double duration = model.phase.duration();
  for (Index index = 0; index < std::ssize(model.constraints); ++index) {
    const auto& [time, derivative, coordinate, target, variance] = model.constraints[index];
    require(time >= 0 && time <= duration, "constraints[{}].time must be in [0, {}], got {}", index,
            duration, time);
    require(std::ranges::contains(each_derivative, derivative),
            "constraints[{}].derivative must be in [0, 2], got {}", index,
            std::to_underlying(derivative));
    require(coordinate >= 0 && coordinate < count,
            "constraints[{}].coordinate must be in [0, {}], got {}", index, count - 1, coordinate);
    require(std::isfinite(target), "constraints[{}].target must be finite, got {}", index, target);
    require(std::isfinite(variance) && variance >= 0,
            "constraints[{}].variance must be finite and >= 0, got {}", index, variance);
  }
}

internal::LearningResult learn_within_range(const internal::TrainingData& data) {
  internal::LearningResult result = internal::learn_weight_distribution(data);
  if (const auto repaired =
          check_fitted_range(data, result.parameters.basis, result.parameters.weight_mean)) {
    return learn_within_range(*repaired);
  }
  return result;
}

// Trims `demonstration`, aligns its idle time and warps it onto the mean, if the model's
// demonstrations were. Both arguments are in coordinates.
Trajectory repeat_trim_and_align(const ProMP& model, Trajectory demonstration) {
  constexpr Index mean_length = 400;
  const PreprocessingSteps& steps = *model.parameters().preprocessing;
  demonstration.names.clear();
  if (steps.trim) {
    demonstration =
        apply_preprocessing({&demonstration, 1}, {.remove_glitches = false, .trim = true}, {},
                            std::nullopt, get_event_timeline(model.parameters()))
            .modified[0];
  }
  if (steps.motion_interval) {
    demonstration = internal::align_motion_interval(
        demonstration, *steps.motion_interval,
        internal::list_event_coordinates(get_event_timeline(model.parameters()),
                                         model.parameters().chart),
        demonstration.dimension() > model.dimension());
  }
  if (!steps.align) {
    return demonstration;
  }
  const Vector times = Vector::LinSpaced(mean_length, 0, model.duration());
  // Of two motions, the first is the reference.
  return align(std::array{Trajectory{times, model.mean(times)}, std::move(demonstration)},
               steps.remove_glitches)[1];
}

// `demonstration` is in coordinates.
double compute_log_density(const ProMP::Parameters& model, const Trajectory& demonstration) {
  const Index count = model.position_noise.size();
  Vector noise(count + model.velocity_noise.size());
  noise.head(count) = model.position_noise;
  noise.tail(model.velocity_noise.size()) = model.velocity_noise;
  // Centring prevents cancellation in the sums of squares when the offset is large.
  const internal::Normalization normalization{model.weight_mean.rowwise().mean(),
                                              Vector::Ones(count)};
  const auto statistics = internal::compute_sufficient_statistics({&demonstration, 1}, model.basis,
                                                                  model.phase, normalization);
  return internal::WeightPosterior(internal::eliminate_pins(model.weight_covariance), noise,
                                   statistics[0])
      .infer_mean(model.weight_mean.colwise() - normalization.offsets, statistics[0])
      .log_likelihood;
}

// Aligns `demonstration`, which is in coordinates, as the fit would, and removes its discrete
// columns. Returns their log probability, when each sample has a small chance of a level other than
// the model's.
double extract_discrete_log_probability(const ProMP::Parameters& model, Trajectory& demonstration,
                                        bool has_velocities) {
  constexpr double mismatch_probability = 0.01;
  if (model.preprocessing && model.preprocessing->align_events) {
    internal::align_to_timeline(demonstration, get_event_timeline(model), model.chart,
                                model.preprocessing->motion_interval, has_velocities);
  }
  const internal::DiscreteSignals signals(model);
  const Vector times = model.phase.duration() * normalize_times(demonstration);
  double sum = 0;
  for (const DiscreteColumn& column : model.discrete_columns) {
    const Index coordinate = model.chart.get_coordinate(column.column);
    for (Index row = 0; row < times.size(); ++row) {
      if (!signals.is_target_met(column, times[row], Derivative::position,
                                 demonstration.values(row, coordinate))) {
        sum += std::log(mismatch_probability);
      }
    }
    for (Index index = coordinate; index < demonstration.dimension();
         index += model.weight_mean.rows()) {
      demonstration.values.col(index).setConstant(std::numeric_limits<double>::quiet_NaN());
    }
  }
  return sum;
}

// The log of the volume of rotations for each volume of coordinates, summed over the samples.
double compute_log_volume(const Chart& chart, const Matrix& coordinates) {
  double sum = 0;
  for (Index index = 0; index < std::ssize(chart.quaternions()); ++index) {
    for (const auto& row : coordinates.rowwise()) {
      const internal::Tangent position = row.segment<3>(chart.first_coordinate(index));
      sum += position.hasNaN() ? 0 : std::log(internal::compute_volume_ratio(position));
    }
  }
  return sum;
}

}  // namespace

ProMP::ProMP(Parameters parameters) : parameters_(std::move(parameters)) {
  const Matrix& weights = parameters_.weight_mean;
  const Index count = weights.rows();
  const Index size = parameters_.basis.size();
  require(count > 0 && weights.cols() == size,
          "weight_mean has shape {} x {}, expected a row of {} weights for each coordinate", count,
          weights.cols(), size);
  require(parameters_.basis.is_periodic() == is_cyclic(),
          "the phase must be cyclic if and only if the basis is von Mises");
  require(!is_cyclic() || parameters_.rest == RestEnds{},
          "a cyclic model cannot have an end at rest");
  require(weights.allFinite(), "weight_mean is not finite");
  parameters_.weight_covariance.validate(count, size);
  validate_context(parameters_.context, parameters_.weight_covariance.shared.rows());
  const auto require_positive = [&](const char* name, const Vector& values) {
    require(values.size() == count && values.allFinite() && (values.array() > 0).all(),
            "{} must be {} positive numbers, one for each coordinate", name, count);
  };
  require_positive("position_noise", parameters_.position_noise);
  require_positive("ranges", parameters_.ranges);
  if (parameters_.velocity_noise.size() > 0) {
    require_positive("velocity_noise", parameters_.velocity_noise);
  }
  const Matrix& profile = parameters_.noise_profile;
  require(profile.size() == 0 || (profile.rows() == count && profile.cols() >= 2 &&
                                  (profile.array() > 0 && profile.array() <= 1).all()),
          "noise_profile must be empty, or have {} rows of at least 2 numbers in (0, 1]", count);
  require(chart().is_plain() || chart().coordinate_count() == count,
          "the chart has {} coordinates, but weight_mean has {}", chart().coordinate_count(),
          count);
  require(names().empty() || std::ssize(names()) == dimension(),
          "the model has {} dimensions but {} names", dimension(), names().size());
  if (parameters_.frames) {
    parameters_.frames->validate(count, dimension());
  }
  validate_constraints(parameters_);
  internal::DiscreteSignals(parameters_).validate(dimension(), chart());
  for (const Obstacle& obstacle : parameters_.obstacles) {
    internal::validate_model_obstacle(*this, obstacle);
  }
}

ProMP::Parameters internal::learn_promp(const TrainingData& data, FitSummary* summary) {
  auto [parameters, fit_summary] = learn_within_range(data);
  parameters.names = data.names;
  parameters.chart = data.chart;
  parameters.preprocessing = data.steps;
  parameters.events = data.timeline.events;
  parameters.discrete_columns = data.timeline.discrete_columns;
  if (summary != nullptr) {
    *summary = std::move(fit_summary);
    summary->glitches = data.glitches;
    summary->event_mismatches = data.timeline.mismatches;
  }
  return std::move(parameters);
}

ProMP ProMP::fit(std::span<const Trajectory> demonstrations, const FitOptions& options,
                 FitSummary* summary) {
  require(!options.n_components, "{} is for a mixture", OptionReference{"n_components"});
  const internal::TrainingData data = internal::preprocess_demonstrations(demonstrations, options);
  internal::validate_single_route(data);
  ProMP model(internal::learn_promp(data, summary));
  model.parameters_.frames = internal::make_frame_data(model, data);
  std::vector<Index> indices(std::from_range,
                             std::views::iota(Index{0}, std::ssize(demonstrations)));
  internal::attach_training_state(model.parameters_, data, options, indices);
  return model;
}

Matrix ProMP::angular_velocity(const VectorView& times) const {
  require(chart().is_curved(), "the model has no quaternion, so it has no angular velocity");
  const Matrix positions = mean(times);
  const Matrix velocities = mean(times, Derivative::velocity);
  Matrix result(times.size(), 3 * chart().quaternions().size());
  for (Index index = 0; index < std::ssize(chart().quaternions()); ++index) {
    const QuaternionColumns& quaternion = chart().quaternions()[index];
    require(quaternion.ordered,
            "an angular velocity depends on the order of the quaternion in {}: name the columns, "
            "or state wxyz or xyzw when learning",
            format_columns(quaternion.columns, names()));
    for (Index row = 0; row < times.size(); ++row) {
      std::ranges::copy(kinema::angular_velocity(quaternion, as_span(positions.row(row)),
                                                 as_span(velocities.row(row))),
                        &result(row, 3 * index));
    }
  }
  return result;
}

double ProMP::log_likelihood(const Trajectory& demonstration) const {
  internal::validate_demonstration(demonstration, "the demonstration");
  const bool has_velocities =
      demonstration.dimension() == 2 * dimension() && parameters_.velocity_noise.size() > 0;
  require(has_velocities || demonstration.dimension() == dimension(),
          "the demonstration has {} dimensions, but the model has {}", demonstration.dimension(),
          dimension());
  const auto& steps = parameters_.preprocessing;
  const bool is_retimed = steps && (steps->trim || steps->align || steps->motion_interval);
  if (!is_retimed && chart().is_plain() && events().empty() &&
      parameters_.discrete_columns.empty()) {
    return compute_log_density(parameters_, demonstration);
  }
  const Vector times = Vector::LinSpaced(64, 0, duration());
  Trajectory coordinates = chart().is_plain() ? demonstration
                                              : internal::to_continuous_coordinates(
                                                    chart(), demonstration, {times, mean(times)});
  if (is_retimed) {
    coordinates = repeat_trim_and_align(in_coordinates(), std::move(coordinates));
  }
  const double log_probability =
      extract_discrete_log_probability(parameters_, coordinates, has_velocities);
  // A density over rotations, unlike one over coordinates, is comparable between models.
  const double log_volume = compute_log_volume(chart(), coordinates.values);
  return log_probability + compute_log_density(parameters_, coordinates) -
         (has_velocities ? 2 : 1) * log_volume;
}

void internal::set_duration(ProMP::Parameters& model, double seconds) {
  const double duration = model.phase.duration();
  model.phase = model.phase.with_duration(seconds);
  scale_event_times(model.events, duration, seconds);
  model.training_state.reset();
  const double speedup = duration / seconds;
  model.velocity_noise *= speedup * speedup;
  const std::array scales{1.0, speedup, speedup * speedup};
  for (Constraint& constraint : model.constraints) {
    const double scale = scales[std::to_underlying(constraint.derivative)];
    constraint.time = constraint.time / duration * seconds;
    constraint.target *= scale;
    // The minimum keeps an overflowing variance valid.
    constraint.variance =
        std::min(constraint.variance * scale * scale, std::numeric_limits<double>::max());
  }
}

void internal::set_phase_shape(ProMP::Parameters& model, const Phase& shape) {
  Phase phase = shape.with_cyclic(model.phase.is_cyclic())
                    .with_duration(model.phase.duration())
                    .with_timed(model.phase.is_timed());
  model.training_state.reset();
  model.constraints = retime_constraints(model, phase);
  retime_events(model.events, model.phase, phase);
  if (model.preprocessing) {
    model.preprocessing->motion_interval.reset();  // The new phase moves the onset and the end.
  }
  model.phase = std::move(phase);
}

ProMP ProMP::with_duration(double seconds) const {
  ProMP result = *this;
  internal::set_duration(result.parameters_, seconds);
  return internal::restore_requirements(std::move(result));
}

ProMP ProMP::with_phase(const Phase& shape) const {
  ProMP result = *this;
  internal::set_phase_shape(result.parameters_, shape);
  return internal::restore_requirements(std::move(result));
}

ProMP ProMP::in_coordinates() const {
  ProMP result = *this;
  result.parameters_.chart = {};
  result.parameters_.frames = {};
  result.parameters_.obstacles.clear();
  result.parameters_.limits = {};
  result.parameters_.training_state.reset();
  if (chart().is_curved()) {
    for (Event& event : result.parameters_.events) {
      event.column = chart().get_coordinate(event.column);
    }
    for (DiscreteColumn& discrete : result.parameters_.discrete_columns) {
      discrete.column = chart().get_coordinate(discrete.column);
    }
    std::vector<std::string>& labels = result.parameters_.names;
    labels.clear();
    for (const Index column : chart().flat_columns()) {
      labels.push_back(names().empty() ? format_text("column {}", column) : names()[column]);
    }
    while (std::ssize(labels) < result.dimension()) {
      labels.push_back(internal::format_coordinate(parameters_, std::ssize(labels)));
    }
  }
  return result;
}

}  // namespace kinema
