// The requests that deform the path of a `MotionGenerator`.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "control/motion_generator.hpp"
#include "primitives/dmp/dynamics.hpp"

namespace kinema::internal {
namespace {

// A stroke is one-way if its displacement is at least this fraction of its total variation.
constexpr double min_one_way_fraction = 0.85;
// To end on time, a late offset may be this many times as fast as the preferred pace.
constexpr double max_late_speedup = 2;
// The durations that a goal transition tries, in multiples of its shortest one.
constexpr std::array goal_time_factors{0.0, 1.0, 1.5, 2.25, 3.4};

}  // namespace

// When an `offset` at `time` has decayed: after `duration` if the limits allow, and after the
// motion's end only if it must.
double MotionGenerator::choose_settling_time(double time, const MatrixView& offset,
                                             double duration) const noexcept {
  const ModelPath& model = *candidate_.path.model;
  const double min_duration = std::max(compute_transition_time(offset, candidate_.bounds.fastest()),
                                       4 * model.time_tolerance());
  const double latest_time = std::max(
      model.duration(),
      time + compute_transition_time(offset, candidate_.bounds.preferred()) / max_late_speedup);
  return std::max(time + min_duration,
                  model.is_cyclic() ? time + duration : std::min(time + duration, latest_time));
}

// Makes the candidate's path continue from `state`, which is on the model's clock and is not
// `second_state_`. The difference decays at the preferred pace, within the given durations.
bool MotionGenerator::solve_local_offset(const Matrix& state, double min_duration,
                                         double max_duration) noexcept {
  ReferencePath& new_path = candidate_.path;
  new_path.evaluate(second_state_, time());
  second_state_ = state - second_state_;
  const double duration =
      std::clamp(compute_transition_time(second_state_, candidate_.bounds.preferred()),
                 min_duration, max_duration);
  new_path.local_offset.extend_until(choose_settling_time(time(), second_state_, duration));
  new_path.local_offset.spline().add_to(second_state_, time());
  return new_path.local_offset.solve(time(), second_state_, *new_path.model, interpolator_);
}

const Vector& MotionGenerator::compute_goal() noexcept {
  const QuinticSpline& offset = path().goal_offset;
  goal_ = path().gains.cwiseProduct(path().model->goal()) +
          offset.get_state(offset.size() - 1).row(0).transpose();
  return goal_;
}

// An offset that does not follow a stroke's own progress would overshoot a nearer goal. So in each
// one-way coordinate the rest of the stroke is scaled instead, as far as its gain stays in [0, 1].
// If a gain changed, returns the time in which the surplus velocity would reach the goal.
std::optional<double> MotionGenerator::shrink_strokes() noexcept {
  const ModelPath& model = *path().model;
  model.evaluate(first_state_, time(), path().basis_workspace);
  std::optional<double> min_time;
  for (Index index = 0; index < goal_.size(); ++index) {
    const double displacement = model.goal()[index] - first_state_(0, index);
    double& gain = candidate_.path.gains[index];
    const double change = std::clamp(goal_change_[index] / displacement, -gain, 1 - gain);
    if (std::abs(change) > 0 &&
        std::abs(displacement) >
            min_one_way_fraction * model.compute_remaining_distance(index, time())) {
      gain += change;
      goal_shift_[index] = -change * first_state_(0, index);
      remaining_change_[index] -= change * displacement;
      const double time_to_goal = std::abs(gain * displacement / (change * first_state_(1, index)));
      min_time = std::fmin(min_time.value_or(model.duration()), time_to_goal);
    }
  }
  return min_time;
}

// The transition starts after the last fixed point of the path. With `time_factor` zero it must not
// slow the motion down.
Replan MotionGenerator::try_goal(double time_factor) noexcept {
  reset_candidate();
  const ModelPath& model = *path().model;
  const double now = time();
  const double start = path().find_last_fixed_time(now);
  remaining_change_ = goal_change_;
  goal_shift_.setZero();
  const bool can_shrink = start == now && now < model.duration() && !model.is_cyclic();
  const std::optional<double> braking_time = can_shrink ? shrink_strokes() : std::nullopt;

  const QuinticSpline& previous = path().goal_offset;
  QuinticSpline& offset = candidate_.path.goal_offset;
  previous.evaluate(first_state_, now);
  offset.reset(now, first_state_);
  for (Index knot = 0; knot < previous.size(); ++knot) {
    const double knot_time = previous.get_time(knot);
    if (knot_time > now + model.time_tolerance() && knot_time < start - model.time_tolerance()) {
      if (offset.size() + 3 > offset.capacity()) {
        return Replan::too_many;
      }
      offset.append(knot_time, previous.get_state(knot));
    }
  }
  if (start > now) {
    previous.evaluate(first_state_, start);
    offset.append(start, first_state_);
  }
  second_state_.setZero();
  second_state_.row(0) = remaining_change_;
  const double preferred_duration =
      std::min(compute_transition_time(second_state_, bounds().preferred()) / max_late_speedup,
               min_transition_fraction * model.duration());
  second_state_.row(0) =
      previous.get_state(previous.size() - 1).row(0) + remaining_change_.transpose();
  first_state_ -= second_state_;
  const double min_duration =
      std::max({options_.min_goal_duration, model.time_tolerance(), preferred_duration,
                time_factor * compute_transition_time(first_state_, bounds().fastest())});
  offset.append(std::max({model.duration(), previous.end_time(), start + min_duration}),
                second_state_);
  if (braking_time) {
    offset.add_constant(goal_shift_);
    path().evaluate(first_state_, now);
    if (!solve_local_offset(first_state_, 0, *braking_time)) {
      return Replan::too_many;
    }
  }
  const double current_rate =
      std::min(clock().get_max_rate(), std::max(clock().get_peak_rate(), 1.0));
  return commit(time_factor == 0 ? 0.99 * current_rate : get_min_rate());
}

Replan MotionGenerator::set_goal(const Vector& goal) noexcept {
  goal_change_ = goal - compute_goal();
  goal_change_ = goal.array().isNaN().select(0, goal_change_);
  // A loop may set the same goal at every step, which must not delay the arrival.
  if ((goal_change_.array().abs() <= 1e-13 * (goal_.cwiseAbs() + bounds().scales()).array())
          .all()) {
    return Replan::accepted;
  }
  const MotionBounds& limits = bounds().planning();
  for (Index index = 0; index < goal.size(); ++index) {
    if (goal[index] < limits.min_position[index] || goal[index] > limits.max_position[index]) {
      return reject_coordinate(index, bounds());
    }
  }
  Replan status = Replan::too_close;
  for (const double factor : goal_time_factors) {
    status = try_goal(factor);
    if (status != Replan::too_close && status != Replan::collision) {
      break;
    }
  }
  return status;
}

Replan MotionGenerator::add_via_point(double via_time, const Matrix& targets,
                                      const Matrix& gains) noexcept {
  const ModelPath& model = *path().model;
  if (model.is_cyclic() || via_time < model.duration() - model.time_tolerance()) {
    return add_local_request(via_time, targets, gains);
  }
  backup_ = plan_;
  via_goal_ = compute_goal();
  via_goal_ += gains.row(0).transpose().cwiseProduct(targets.row(0).transpose() - via_goal_);
  Replan status = set_goal(via_goal_);
  if (status == Replan::accepted && !targets.row(1).array().isNaN().all()) {
    status = add_local_request(model.duration(), targets, gains);
  }
  if (status != Replan::accepted) {
    std::swap(plan_, backup_);
  }
  return status;
}

Replan MotionGenerator::add_local_request(double via_time, const Matrix& targets,
                                          const Matrix& gains) noexcept {
  const ModelPath& model = *path().model;
  const double now = time();
  if (via_time <= now + model.time_tolerance()) {
    return Replan::too_close;
  }
  reset_candidate();
  LocalOffset& local_offset = candidate_.path.local_offset;
  auto* request = local_offset.find_or_add_request(via_time, now, model.time_tolerance());
  if (request == nullptr) {
    return Replan::too_many;
  }
  candidate_.path.evaluate_base(first_state_, via_time);
  auto offset = request->offset.topRows(2);
  offset =
      targets.array().isNaN().select(offset, gains.cwiseProduct(targets - first_state_.topRows(2)));
  if (via_time == model.duration() && !model.is_cyclic()) {
    offset.row(0).setZero();  // The goal offset sets the position there.
  }
  const double duration = std::max(model.local_duration(),
                                   compute_transition_time(request->offset, bounds().preferred()));
  request->start_time = std::min(request->start_time, via_time - duration);
  request->end_time =
      std::max(request->end_time, choose_settling_time(via_time, request->offset, duration));
  path().local_offset.spline().evaluate(first_state_, now);
  if (!local_offset.solve(now, first_state_, model, interpolator_)) {
    return Replan::too_many;
  }
  return commit(get_min_rate());
}

Replan MotionGenerator::replace_model(const std::shared_ptr<const ModelPath>& model,
                                      const ProMP::Parameters& plan) noexcept {
  reset_candidate();
  candidate_.bounds.add_missing_limits(plan);
  ReferencePath& new_path = candidate_.path;
  new_path.model = model;
  new_path.gains.setOnes();
  new_path.detours.clear();
  first_state_.setZero();
  new_path.goal_offset.reset(time(), first_state_);
  // The pending via-points keep their positions.
  for (Waypoint& request : new_path.local_offset.requests()) {
    if (request.time > time()) {
      path().evaluate_base(first_state_, request.time);
      new_path.evaluate_base(second_state_, request.time);
      request.offset += first_state_ - second_state_;
    }
  }
  path().evaluate(first_state_, time());
  return solve_local_offset(first_state_, model->local_duration()) ? commit(get_min_rate())
                                                                   : Replan::too_many;
}

}  // namespace kinema::internal
