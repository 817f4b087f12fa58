// How a `MotionGenerator` continues from a given state.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "control/motion_generator.hpp"

namespace kinema::internal {
namespace {

// Below this rate, a measured velocity is not attributed to the model's clock.
constexpr double min_matching_rate = 0.1;
// The longest blend, in multiples of the model's local duration.
constexpr double max_blend_length = 2;
// A state within these fractions of the scales and the preferred velocities is on the path.
constexpr double position_noise_fraction = 2e-3;
constexpr double velocity_noise_fraction = 5e-2;

}  // namespace

void MotionGenerator::prepare_handover(const Handover& handover) noexcept {
  reset_candidate();
  candidate_.path.goal_offset.add_constant(handover.shift);
  candidate_.bounds.shift_default_positions(handover.shift);
  if (handover.previous != nullptr) {
    candidate_.bounds.inherit(handover.previous->bounds(), *handover.robot_limits);
    candidate_.clock.request_speed(handover.previous->clock().requested_speed());
  }
}

// Joins the path while the clock runs, if the offset can decay locally.
Replan MotionGenerator::try_blend(const Handover& handover) noexcept {
  const Matrix& state = handover.state;
  const double now = time();
  const bool is_at_rest = state.bottomRows(2).isZero(0);
  const double rate =
      is_at_rest ? 0
                 : (handover.previous != nullptr ? *handover.previous : *this).clock().state().rate;
  if (!is_at_rest && rate < min_matching_rate) {
    return Replan::too_close;
  }
  prepare_handover(handover);
  auto& [new_path, new_bounds, new_clock, handover_end_time] = candidate_;
  new_path.start_time = now;
  new_clock.reset(now, rate);
  new_path.evaluate(second_state_, now);
  first_state_ = second_state_;
  first_state_.row(0) = state.row(0);
  if (!is_at_rest) {
    first_state_.row(1) = state.row(1) / rate;
    first_state_.row(2) = state.row(2) / (rate * rate);
  }
  second_state_ -= first_state_;
  const double local_duration = new_path.model->local_duration();
  const double max_duration =
      std::min(max_blend_length * local_duration, new_path.find_next_fixed_time(now) - now);
  if (compute_transition_time(second_state_, new_bounds.preferred()) > max_duration ||
      !solve_local_offset(first_state_, local_duration)) {
    return Replan::too_close;
  }
  if (handover.previous != nullptr) {
    handover_end_time = now + max_duration;
  }
  return commit(new_bounds.model_speed() / 2);
}

// Holds the clock, brakes, and moves to the path in a straight line. With `brakes_at_limits` the
// approach waits at the point where the limit filter stops, which is always feasible.
Replan MotionGenerator::try_approach(const Handover& handover, bool brakes_at_limits) noexcept {
  prepare_handover(handover);
  auto& [new_path, new_bounds, new_clock, handover_end_time] = candidate_;
  const double min_duration = new_path.model->resolution();
  double rate = (handover.previous != nullptr ? *handover.previous : *this).clock().state().rate;
  rate = rate < min_matching_rate ? 1 : rate;
  Matrix& state = first_state_;
  Matrix& stop = second_state_;
  state = handover.state;
  double braking_duration = 0;
  if (brakes_at_limits) {
    braking_duration = 2 * std::max(rate, 1.0) * apply_braking(state, new_bounds.filtering());
  } else {
    state.row(1) /= rate;
    state.row(2) /= rate * rate;
    stop = state;
    stop.row(0).setZero();
    // Braking takes about half as long as stopping and returning.
    braking_duration = compute_transition_time(stop, new_bounds.preferred()) / 2;
  }
  braking_duration = std::max(braking_duration, new_path.model->time_tolerance());
  stop.setZero();
  stop.row(0) =
      state.row(0) + braking_duration * (state.row(1) / 2 + braking_duration / 12 * state.row(2));
  if (find_inviable_coordinate(stop, new_bounds.filtering()) >= 0 && !brakes_at_limits) {
    return Replan::too_close;
  }

  new_path.start_time = time();
  new_path.evaluate(reference_, time());
  reference_.bottomRows(2).setZero();
  reference_ -= stop;
  const double departure_time =
      time() - std::max(min_duration, compute_transition_time(reference_, new_bounds.preferred()));
  reference_ += stop;
  new_path.approach.reset(departure_time - braking_duration, state);
  new_path.approach.append(departure_time, stop);
  new_path.approach.append(time(), reference_);
  new_path.approach_detours.clear();
  new_clock.reset(departure_time - braking_duration, rate);
  if (handover.previous != nullptr) {
    handover_end_time = time();
  }
  return commit();
}

bool MotionGenerator::is_near_reference(const Matrix& state) noexcept {
  evaluate_reference();
  reference_ = (reference_ - state).cwiseAbs();
  return (reference_.row(0).array() <=
          position_noise_fraction * bounds().scales().array().transpose())
             .all() &&
         (reference_.row(1).array() <=
          velocity_noise_fraction * bounds().preferred().row(0).array())
             .all();
}

bool MotionGenerator::collides_in_braking(const Matrix& state) noexcept {
  return std::ranges::any_of(
      std::array{&path().model->obstacles(), &std::as_const(previous_obstacles_)},
      [&](const ObstacleSet* obstacles) {
        first_state_ = state;
        return obstacles->compute_braking_clearance(first_state_, candidate_.bounds.filtering(),
                                                    0) < -DetourPlanner::depth_tolerance;
      });
}

Replan MotionGenerator::try_join(const Handover& handover, bool is_noise) noexcept {
  const bool is_late = time() + path().model->local_duration() > path().compute_end_time() &&
                       !path().model->is_cyclic();
  const bool is_approaching = clock().time() < path().start_time;
  Replan status = Replan::too_close;
  if (handover.may_blend && !(is_noise && (is_late || is_approaching))) {
    status = try_blend(handover);
  }
  is_absorbing_noise_ = status != Replan::accepted && is_noise;
  if (status == Replan::accepted || is_absorbing_noise_) {
    return Replan::accepted;
  }
  status = try_approach(handover, /*brakes_at_limits=*/false);
  // A measured state leaves no alternative to braking, but a switch does.
  if (status == Replan::accepted ||
      (handover.previous != nullptr && collides_in_braking(handover.state))) {
    return status;
  }
  return try_approach(handover, /*brakes_at_limits=*/true);
}

Replan MotionGenerator::join(const Handover& handover) noexcept {
  prepare_handover(handover);
  const Index coordinate = find_inviable_coordinate(handover.state, candidate_.bounds.planning());
  if (coordinate >= 0) {
    return reject_coordinate(coordinate, candidate_.bounds);
  }
  const bool is_measured = handover.previous == nullptr;
  if (!is_measured && !previous_obstacles_.assign(handover.previous->path().model->obstacles())) {
    return Replan::too_many;
  }
  // A loop may report its state at every step. If the noise in it cannot be blended away, it must
  // not hold the clock or postpone the end, so the limit filter absorbs it.
  const bool was_blocked = std::exchange(is_blocked_, false);
  const Replan status =
      try_join(handover, is_measured && !was_blocked && is_near_reference(handover.state));
  const bool blocks = is_measured && status == Replan::collision;
  is_blocked_ = blocks || (was_blocked && status != Replan::accepted);
  if (blocks) {
    blocked_state_ = handover.state;
    apply_braking(blocked_state_, bounds().filtering());
    plan_.clock.reset(time(), 0);
  }
  if (status == Replan::accepted || blocks) {
    filter_.reset(handover.state);
    command_ = handover.state;
    coupling_response_.setZero();
  }
  return status;
}

}  // namespace kinema::internal
