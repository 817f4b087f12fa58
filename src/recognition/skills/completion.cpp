#include <algorithm>
#include <cmath>
#include <limits>

#include "geometry/chart_fit.hpp"
#include "geometry/tangent.hpp"
#include "kinema/core/require.hpp"
#include "recognition/skills/recogniser.hpp"

namespace kinema::recognition {
namespace {

constexpr Index observation_count = 8;
constexpr Index max_rest_samples = 1'000'000;
constexpr double unconstrained = std::numeric_limits<double>::quiet_NaN();

// Pairs samples with model times at equal fractions of active time, latest first. That alignment is
// approximate, so an observation's standard deviation grows with its age, up to the skill's own.
std::vector<ViaPoint> make_observations(const ProMP& model, const Trajectory& prefix,
                                        const Vector& prefix_times, const Vector& model_times) {
  const Matrix deviations = model.std(model_times);
  std::vector<ViaPoint> via_points;
  Index previous_row = prefix.length();
  for (Index point = observation_count - 1; point >= 0; --point) {
    Index row = prefix.length() - 1;
    if (point < observation_count - 1) {
      (prefix.times.array() - prefix_times[point]).abs().minCoeff(&row);
    }
    Vector position = prefix.values.row(row);
    for (const QuaternionColumns& quaternion : model.chart().quaternions()) {
      const double norm = position(quaternion.columns).norm();  // NaN if a component is missing.
      position(quaternion.columns) /= norm > 0 ? norm : unconstrained;
    }
    for (const DiscreteColumn& discrete : model.parameters().discrete_columns) {
      position[discrete.column] = unconstrained;
    }
    if (row >= previous_row || position.array().isNaN().all()) {
      continue;
    }
    previous_row = row;
    const double age = 1 - static_cast<double>(point) / (observation_count - 1);
    const Vector variances = (age * deviations.row(point)).cwiseAbs2();
    via_points.push_back(
        {.time = model_times[point], .position = position, .position_variance = variances});
  }
  return via_points;
}

// Rotations stay unconstrained, since their samples may jump in sign or branch.
void add_final_velocity(const ProMP& model, const Chart& chart, const Trajectory& prefix,
                        double time_scale, ViaPoint& via) {
  // The variance is that of the changes between the last finite differences, plus a floor relative
  // to the skill's standard deviation.
  constexpr Index step_count = 4;
  constexpr double relative_floor = 0.3;
  if (prefix.length() <= step_count) {
    return;
  }
  const auto values = prefix.values.bottomRows(step_count + 1);
  const auto times = prefix.times.tail(step_count + 1);
  const Vector steps = (times.tail(step_count) - times.head(step_count)) / time_scale;
  const Matrix slopes = steps.cwiseInverse().asDiagonal() *
                        (values.bottomRows(step_count) - values.topRows(step_count));
  const Matrix changes = slopes.bottomRows(step_count - 1) - slopes.topRows(step_count - 1);
  const Matrix deviation = model.std(Vector::Constant(1, via.time), Derivative::velocity);
  const Vector variances =
      changes.cwiseAbs2().colwise().mean() + (relative_floor * deviation).cwiseAbs2();
  const auto is_valid = variances.array().isFinite() && variances.array() > 0;
  via.velocity = is_valid.select(slopes.row(step_count - 1).transpose(), unconstrained);
  via.velocity_variance = is_valid.select(variances, 0);
  via.velocity(chart.list_rotation_columns()).setConstant(unconstrained);
  for (const DiscreteColumn& discrete : model.parameters().discrete_columns) {
    via.velocity[discrete.column] = unconstrained;
  }
}

// Moves the rotations of `rest` to the sign and branch of the prefix's last valid sample.
void match_prefix_branch(const Chart& chart, const Trajectory& prefix, Matrix& rest) {
  const auto find_last_valid = [&](const auto& measure) {
    for (Index row = prefix.length() - 1; row >= 0; --row) {
      if (const double value = measure(prefix.values.row(row)); !std::isnan(value) && value != 0) {
        return value;
      }
    }
    return 0.0;
  };
  for (const QuaternionColumns& quaternion : chart.quaternions()) {
    const auto& columns = quaternion.columns;
    if (find_last_valid([&](const auto& row) { return row(columns).dot(rest.row(0)(columns)); }) <
        0) {
      rest(Eigen::indexing::all, columns) *= -1;
    }
  }
  for (const RotationVectorColumns& vector : chart.rotation_vectors()) {
    internal::unwrap_rotation_vector(
        vector, rest.cols(),
        internal::find_first_rotation_vector(vector, prefix.values.colwise().reverse()), rest);
  }
  for (const AngleColumn& angle : chart.angles()) {
    const double offset = find_last_valid([&](const auto& row) {
      const double difference = row[angle.column] - rest(0, angle.column);
      return difference == 0 ? std::numeric_limits<double>::min() : difference;
    });
    rest.col(angle.column).array() += angle.turn * std::round(offset / angle.turn);
  }
}

// The first-order change in the mean at `times` if the progress is wrong by one bin. The time shift
// and the offset that keeps the first position both decay linearly to zero at the end.
Matrix compute_timing_errors(const ProMP& model, const Vector& times) {
  const Matrix velocities = model.mean(times, Derivative::velocity);
  Matrix errors(velocities.rows(), velocities.cols());
  const double shift = model.duration() / progress_bins;
  for (Index row = 0; row < errors.rows(); ++row) {
    const double decay = 1 - static_cast<double>(row) / static_cast<double>(errors.rows() - 1);
    errors.row(row) = shift * decay * (velocities.row(row) - decay * velocities.row(0));
  }
  return errors;
}

}  // namespace

Completion Recogniser::continue_skill(const DecimatingBuffer& buffer, const TimedPath& path,
                                      Recognition recognition,
                                      std::optional<Index> sample_count) const {
  const Chart& chart = parameters_.space.chart;
  const ProMP& skill = parameters_.skills[recognition.skill];
  const double progress = recognition.progress;
  const ReferenceMotion& reference = references_[recognition.skill];
  const Trajectory prefix = buffer.samples();

  auto via_points =
      make_observations(skill, prefix, path.compute_keypoint_times(observation_count),
                        reference.path.compute_keypoint_times(observation_count, progress));
  // A skill whose angle never wraps treats it as a plain column, so observations need its branch.
  for (ViaPoint& via : via_points) {
    const auto mean = reference.mean.row(
        std::lround(via.time / skill.duration() * (ReferenceMotion::length - 1)));
    for (const auto& [column, turn] : chart.angles()) {
      via.position[column] += turn * std::round((mean[column] - via.position[column]) / turn);
    }
    for (const RotationVectorColumns& vector : chart.rotation_vectors()) {
      internal::move_to_nearest_branch(via.position.data(), vector,
                                       internal::load_rotation_vector(mean.data(), vector));
    }
  }
  const double ratio = path.compute_active_time() / reference.path.compute_active_time(progress);
  const double time_scale = std::isnormal(ratio) ? ratio : 1;
  if (!via_points.empty() && path.is_moving_at_end()) {  // A pause's velocity is uninformative.
    add_final_velocity(skill, chart, prefix, time_scale, via_points.front());
  }
  const double duration = skill.duration() * time_scale;
  ProMP model = skill.condition(via_points).with_duration(duration);

  const double remaining = (1 - progress) * duration;
  const double period = buffer.compute_mean_period();
  const double steps = period > 0 ? std::round(remaining / period) : ReferenceMotion::length;
  const Index count =
      sample_count.value_or(static_cast<Index>(std::clamp<double>(steps + 1, 2, max_rest_samples)));
  const Vector times = Vector::LinSpaced(count, progress * duration, duration);
  Trajectory rest{times.array() - times[0] + prefix.times[prefix.length() - 1], model.mean(times),
                  skill.names()};
  match_prefix_branch(chart, prefix, rest.values);
  Matrix deviations =
      (model.std(times).cwiseAbs2() + compute_timing_errors(model, times).cwiseAbs2()).cwiseSqrt();
  return {std::move(recognition), std::move(rest), std::move(deviations), std::move(model)};
}

Completion Recogniser::complete(const DecimatingBuffer& buffer,
                                const CompletionOptions& options) const {
  const auto skill_index = options.skill ? std::optional(find_skill(*options.skill)) : std::nullopt;
  const Index requested = options.samples.value_or(2);
  require(requested >= 2 && requested <= max_rest_samples, "{} must be from 2 to {}, got {}",
          OptionReference{"samples"}, max_rest_samples, requested);
  const TimedPath path = buffer.make_path();
  const auto complete_as = [&](std::optional<Index> skill, std::optional<Index> sample_count) {
    return continue_skill(buffer, path, recognise(path, SkillEvidence::both, skill), sample_count);
  };
  Completion result = complete_as(skill_index, options.samples);
  if (skill_index) {
    return result;
  }
  // The mean squared error of `rest`, under the posterior over the skills that are not negligible.
  constexpr double min_probability = 0.02;
  const Vector& probabilities = result.recognition.probabilities;
  double total = probabilities[result.recognition.skill];
  Matrix squares = total * result.std.cwiseAbs2();
  for (Index skill = 0; skill < probabilities.size(); ++skill) {
    if (skill != result.recognition.skill && probabilities[skill] > min_probability) {
      const Completion other = complete_as(skill, result.rest.length());
      squares += probabilities[skill] *
                 (other.std.cwiseAbs2() + (other.rest.values - result.rest.values).cwiseAbs2());
      total += probabilities[skill];
    }
  }
  result.std = (squares / total).cwiseSqrt();
  return result;
}

}  // namespace kinema::recognition
