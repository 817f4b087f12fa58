// Construction and stepping. The requests are in requests.cpp and handover.cpp.
#include "control/motion_generator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "primitives/timing/spring.hpp"

namespace kinema::internal {
namespace {

// It bounds the work of one step, however long that is.
constexpr double max_substep_count = 1e4;
// A request may slow the motion down by at most this factor.
constexpr double max_slowdown = 10;
// The command keeps the room to stop this many radii before an obstacle of a step.
constexpr double braking_clearance = 0.01;
// It has passed the obstacle once it is within this fraction of the scales from the path.
constexpr double rejoined_fraction = 1e-3;

}  // namespace

MotionGenerator::Plan MotionGenerator::make_plan(ModelPath model, const MotionBounds& limits,
                                                 const Vector& ranges, const Chart& chart,
                                                 const Options& options) {
  const Index count = model.weights().rows();
  PlayerBounds bounds(limits, model.compute_extent(), ranges, model.duration(), chart);
  Matrix end_state(3, count);
  Matrix workspace(3, model.weights().cols());
  model.evaluate(end_state, model.duration(), workspace);
  end_state.row(0).setZero();
  model.set_settling_duration(std::max(options.min_settling_duration,
                                       compute_transition_time(end_state, bounds.fastest())));
  return {ReferencePath(std::make_shared<const ModelPath>(std::move(model)), options.start_time),
          std::move(bounds), PathClock(count, options.start_time, options.ramp_duration)};
}

MotionGenerator::MotionGenerator(ModelPath model, const MotionBounds& limits, const Vector& ranges,
                                 const Chart& chart, const Options& options)
    : options_(options),
      plan_(make_plan(std::move(model), limits, ranges, chart, options)),
      filter_(path().gains.size(), options.period),
      interpolator_(path().gains.size(), path().model->time_tolerance()),
      detour_planner_(path().gains.size()),
      previous_obstacles_(chart, path().gains.size()),
      step_obstacles_(Chart(), path().gains.size()) {}

Replan MotionGenerator::start() noexcept {
  candidate_ = plan_;
  candidate_.clock.reset(options_.start_time, bounds().has_limits() ? 0 : 1);
  const Replan status = commit();
  evaluate_reference();
  const MotionBounds& limits = bounds().filtering();
  reference_.row(0) =
      reference_.row(0).transpose().cwiseMax(limits.min_position).cwiseMin(limits.max_position);
  filter_.reset(reference_);
  command_ = reference_;
  return status;
}

void MotionGenerator::warm_up() {
  const Plan plan = plan_;
  const LimitFilter filter = filter_;
  const Matrix command = command_;
  const Vector change = 1e-3 * bounds().scales();
  Matrix targets = Matrix::Constant(2, change.size(), std::nan(""));
  targets.row(0) = command.row(0);
  const Matrix gains = Matrix::Constant(2, change.size(), 1e-3);
  set_goal(compute_goal() - change);
  for (const double fraction : {0.5, 1.0}) {
    add_via_point(time() + fraction * path().model->local_duration(), targets, gains);
  }
  set_speed(0.5);
  step(options_.period);
  try_approach({.state = command, .shift = change, .may_blend = false}, /*brakes_at_limits=*/true);
  step(options_.period);
  plan_ = plan;
  filter_ = filter;
  command_ = command;
}

// The chain rule, from the model's clock to real time.
void MotionGenerator::evaluate_reference() noexcept {
  if (is_blocked_) {
    reference_ = blocked_state_;
    return;
  }
  const RateRamp::State& rates = clock().state();
  path().evaluate(reference_, clock().time());
  reference_.row(2) =
      rates.rate * rates.rate * reference_.row(2) + rates.acceleration * reference_.row(1);
  reference_.row(1) *= rates.rate;
}

// If braking from one command clears the obstacles, so does braking from the next.
void MotionGenerator::filter_reference(double time_step) noexcept {
  const MotionBounds& limits = bounds().filtering();
  if (step_obstacles_.size() == 0) {
    filter_.step(reference_, time_step, limits);
    return;
  }
  const auto compute_clearance = [&](const Matrix& state) {
    second_state_ = state;
    return step_obstacles_.compute_braking_clearance(second_state_, limits, braking_clearance);
  };
  first_state_ = filter_.state();
  filter_.step(reference_, time_step, limits);
  const double clearance = compute_clearance(filter_.state());
  if (clearance < braking_clearance && clearance < compute_clearance(first_state_)) {
    filter_.brake_from(first_state_, time_step, limits);
    plan_.clock.set_paused(true);
  }
  is_obstructed_ = is_obstructed_ || filter_.state() != reference_;
  // Anti-windup: the repulsion near a surface would otherwise leave the reference far behind.
  coupling_response_.topRows(2) += filter_.state().topRows(2) - reference_.topRows(2);
}

void MotionGenerator::advance(double time_step, std::span<const double> coupling) noexcept {
  if (!is_blocked_) {
    plan_.clock.advance(time_step, path(), bounds().planning());
  }
  evaluate_reference();
  if (has_coupling_) {
    const SpringStep spring(options_.spring_frequency, time_step);
    for (Index index = 0; index < coupling_response_.cols(); ++index) {
      auto response = coupling_response_.col(index);
      const auto next =
          spring.propagate(response[0], response[1], coupling.empty() ? 0 : coupling[index]);
      response << next[0], next[1], next[2];
    }
  }
  // A coupling's acceleration jumps, and the default bounds must not alter its exact response.
  if (has_coupling_ && bounds().has_limits()) {
    reference_ += coupling_response_;
  }
  filter_reference(time_step);
  if (filter_.is_on_reference()) {
    plan_.clock.set_paused(false);
    is_obstructed_ = is_obstructed_ && (coupling_response_.row(0).transpose().array().abs() >
                                        rejoined_fraction * bounds().scales().array())
                                           .any();
  }
  command_ = filter_.state();
  if (has_coupling_ && !bounds().has_limits()) {
    command_ += coupling_response_;
  }
  is_absorbing_noise_ = is_absorbing_noise_ && !filter_.is_on_reference();
}

// The filter connects the ends of a step by one quintic, so a step must resolve the path.
void MotionGenerator::step(double elapsed, std::span<const double> coupling) noexcept {
  has_coupling_ = has_coupling_ || !coupling.empty() || step_obstacles_.size() > 0;
  const double distance = elapsed * std::max(clock().get_peak_rate(), 1.0);
  const double count =
      std::clamp(std::ceil(distance / path().model->resolution()), 1.0, max_substep_count);
  for (double substep = 0; substep < count; ++substep) {
    advance(elapsed / count, coupling);
  }
  step_obstacles_.clear();
}

Replan MotionGenerator::reject_coordinate(Index coordinate, const PlayerBounds& violated) noexcept {
  const MotionBounds& limits = violated.planning();
  violation_ = {coordinate, limits.min_position[coordinate], limits.max_position[coordinate],
                limits.max_derivatives(0, coordinate), violation_.collision};
  return Replan::outside_limits;
}

double MotionGenerator::get_min_rate() const noexcept {
  return bounds().model_speed() / max_slowdown;
}

// Detours that have not begun are planned anew for each request.
void MotionGenerator::reset_candidate() noexcept {
  candidate_ = plan_;
  candidate_.path.detours.keep_active(time());
}

// Finds a time scaling of the candidate that satisfies the bounds at `min_rate` or more.
Replan MotionGenerator::schedule_candidate(double min_rate) noexcept {
  PathClock& new_clock = candidate_.clock;
  const Index coordinate = new_clock.scan_path(candidate_.path, candidate_.bounds);
  if (coordinate >= 0) {
    return reject_coordinate(coordinate, candidate_.bounds);
  }
  const bool is_feasible = new_clock.get_max_rate() > min_rate &&
                           new_clock.plan_rate(candidate_.path, candidate_.bounds.planning());
  return is_feasible ? Replan::accepted : Replan::too_close;
}

// Makes the candidate the plan if it can be scheduled, with detours around the obstacles.
Replan MotionGenerator::commit(double min_rate) noexcept {
  if (is_blocked_) {
    return Replan::collision;
  }
  auto& [new_path, new_bounds, new_clock, handover_end_time] = candidate_;
  const double now = new_clock.time();
  bool has_detour = false;
  for (;;) {
    const ObstacleSet* obstacles = &previous_obstacles_;
    auto collision =
        detour_planner_.find_collision(new_path, *obstacles, new_bounds, now, handover_end_time);
    if (!collision) {
      obstacles = &new_path.model->obstacles();
      collision = detour_planner_.find_collision(new_path, *obstacles, new_bounds, now,
                                                 new_path.compute_horizon(now));
    }
    if (!collision) {
      break;
    }
    if (!std::exchange(has_detour, true)) {
      violation_.collision = *collision;
    }
    if (!detour_planner_.add_detour(new_path, *obstacles, new_bounds, *collision, now)) {
      return Replan::collision;
    }
  }
  const Replan status =
      schedule_candidate(has_detour ? std::max(min_rate, get_min_rate()) : min_rate);
  if (status == Replan::accepted) {
    std::swap(plan_, candidate_);
  }
  return has_detour && status != Replan::accepted ? Replan::collision : status;
}

void MotionGenerator::set_speed(double speed) noexcept {
  if (speed == clock().requested_speed()) {
    return;
  }
  plan_.clock.request_speed(speed);
  if (speed > 1) {
    plan_.bounds.allow_speed(speed);
    plan_.clock.scan_path(path(), bounds());
  }
  plan_.clock.update_rate(path(), bounds().planning());
}

bool MotionGenerator::has_ended() const noexcept {
  return !path().model->is_cyclic() && time() >= path().compute_end_time();
}

bool MotionGenerator::is_finished() const noexcept {
  // The tolerance covers the rounding error in a sum of time steps.
  const double end_time = std::max(path().compute_end_time(), path().model->rest_time());
  return !path().model->is_cyclic() && !is_blocked_ && !is_obstructed_ &&
         clock().time() >= end_time * (1 - 1e-9) &&
         (filter_.is_on_reference() || is_absorbing_noise_);
}

}  // namespace kinema::internal
