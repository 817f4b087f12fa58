#include "control/limit_filter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace kinema::internal {
namespace {

// The unused fraction of the jerk bound. A third difference amplifies the positions' rounding error
// by 8 / time_step³.
constexpr double jerk_margin = 1e-4;
// The relative rounding error that the viability test allows in a velocity or an acceleration.
constexpr double viability_tolerance = 1e-12;

struct AxisState {
  double position;
  double velocity;
  double acceleration;

  [[nodiscard]] AxisState integrate(double jerk, double time) const {
    return {position + time * (velocity + time * (acceleration + time * jerk * (1.0 / 3)) / 2),
            velocity + time * (acceleration + time * jerk / 2), acceleration + time * jerk};
  }
};

struct AxisBounds {
  double min_position;
  double max_position;
  double velocity;
  double acceleration;
  double jerk;

  [[nodiscard]] bool contains(double position) const {
    return position >= min_position && position <= max_position;
  }
};

AxisState get_axis_state(const Matrix& state, Index index) {
  return {state(0, index), state(1, index), state(2, index)};
}

AxisBounds get_axis_bounds(const MotionBounds& bounds, Index index) {
  const auto derivatives = bounds.max_derivatives.col(index);
  return {bounds.min_position[index], bounds.max_position[index], derivatives[0], derivatives[1],
          (1 - jerk_margin) * derivatives[2]};
}

// The velocity once the acceleration has been brought to zero in the least time.
double compute_coasting_velocity(const AxisState& state, const AxisBounds& bounds) {
  return state.velocity + state.acceleration * std::abs(state.acceleration) / (2 * bounds.jerk);
}

// The time-optimal stop: phases of full jerk, of constant acceleration, and of the opposite jerk.
class BrakingProfile {
 public:
  BrakingProfile(const AxisState& state, const AxisBounds& bounds)
      : start_(state),
        jerk_(std::copysign(bounds.jerk, -compute_coasting_velocity(state, bounds))) {
    const double sign = std::copysign(1.0, jerk_);
    const double velocity = sign * state.velocity;
    const double acceleration = sign * state.acceleration;
    const double square = std::max(0.0, acceleration * acceleration / 2 - bounds.jerk * velocity);
    const double peak = std::min(std::sqrt(square), bounds.acceleration);
    const double time_per_acceleration = 1 / bounds.jerk;
    durations_ = {std::max(0.0, peak - acceleration) * time_per_acceleration, 0,
                  peak * time_per_acceleration};
    if (peak == bounds.acceleration) {
      durations_[1] = std::max(0.0, square / peak - peak) * time_per_acceleration;
    }
    if (velocity > 0) {
      const double discriminant = acceleration * acceleration - 2 * bounds.jerk * velocity;
      reversal_time_ =
          (-acceleration - std::sqrt(std::max(0.0, discriminant))) * time_per_acceleration;
    }
  }

  [[nodiscard]] double duration() const { return durations_[0] + durations_[1] + durations_[2]; }
  /// Where the velocity changes sign on the way, or else the start.
  [[nodiscard]] double compute_reversal_position() const {
    return start_.integrate(jerk_, reversal_time_).position;
  }
  [[nodiscard]] AxisState evaluate(double time) const {
    const bool is_at_rest = time >= duration();
    AxisState state = start_;
    for (Index phase = 0; phase < 3; ++phase) {
      const double length = std::min(time, durations_[phase]);
      state = state.integrate(static_cast<double>(1 - phase) * jerk_, length);
      time -= length;
    }
    return is_at_rest ? AxisState{state.position, 0, 0} : state;
  }

 private:
  AxisState start_;
  double jerk_;
  std::array<double, 3> durations_;
  double reversal_time_ = 0;
};

bool is_viable(const AxisState& state, const AxisBounds& bounds) {
  const double speed =
      std::max(std::abs(state.velocity), std::abs(compute_coasting_velocity(state, bounds)));
  if (!bounds.contains(state.position) || !(speed <= (1 + viability_tolerance) * bounds.velocity) ||
      !(std::abs(state.acceleration) <= (1 + viability_tolerance) * bounds.acceleration)) {
    return false;
  }
  // Braking never exceeds `speed`, and this bounds its duration.
  const double reach =
      speed * (speed / bounds.acceleration + 3 * bounds.acceleration / bounds.jerk);
  if (bounds.contains(state.position - reach) && bounds.contains(state.position + reach)) {
    return true;
  }
  const BrakingProfile braking(state, bounds);
  return bounds.contains(braking.compute_reversal_position()) &&
         bounds.contains(braking.evaluate(braking.duration()).position);
}

// Whether the quintic between two states satisfies the derivative bounds. The velocity and the
// acceleration lie in the convex hulls of their Bézier control points.
bool is_reachable(const AxisState& start, const AxisState& end, double time_step,
                  const AxisBounds& bounds) {
  const double rate = 1 / time_step;
  const double first = start.velocity + time_step / 4 * start.acceleration;
  const double last = end.velocity - time_step / 4 * end.acceleration;
  const double middle =
      5 * rate * (end.position - start.position) - start.velocity - first - last - end.velocity;
  const double early = 4 * rate * (middle - first);
  const double late = 4 * rate * (last - middle);
  const std::array jerks{3 * rate * (early - start.acceleration), 3 * rate * (late - early),
                         3 * rate * (end.acceleration - late)};
  double peak_jerk = std::max(std::abs(jerks[0]), std::abs(jerks[2]));
  if (std::abs(jerks[1]) > peak_jerk) {  // The parabola has its vertex within the step.
    peak_jerk = std::max(peak_jerk, std::abs((jerks[0] * jerks[2] - jerks[1] * jerks[1]) /
                                             (jerks[0] - 2 * jerks[1] + jerks[2])));
  }
  return std::max({std::abs(first), std::abs(middle), std::abs(last)}) <= bounds.velocity &&
         std::max(std::abs(early), std::abs(late)) <= bounds.acceleration &&
         peak_jerk <= bounds.jerk;
}

// The rate at which to close `error`: linear near zero, and further out at half the second
// derivative `max_curvature`.
double compute_approach_rate(double error, double gain, double max_curvature) {
  return std::copysign(std::min(gain * std::abs(error), std::sqrt(max_curvature * std::abs(error))),
                       error);
}

// A cascade of saturated position and velocity loops, with the reference as the feedforward.
double compute_tracking_jerk(const AxisState& state, const AxisState& reference, double time_step,
                             double period, const AxisBounds& bounds) {
  const double gain = 0.5 / std::max(time_step, period);
  const AxisState predicted =
      state.integrate((reference.acceleration - state.acceleration) / time_step, time_step);
  const double error = reference.position - predicted.position;
  const double closing_speed =
      std::min(compute_approach_rate(std::abs(error), gain / 4, bounds.acceleration / 2),
               std::cbrt(bounds.jerk * error * error) / 2);
  const double velocity_error =
      reference.velocity + std::copysign(closing_speed, error) - predicted.velocity;
  const double desired =
      reference.acceleration + compute_approach_rate(velocity_error, gain, bounds.jerk);

  // The velocity bounds are approached in the same way.
  const double velocity = state.velocity + time_step / 2 * state.acceleration;
  const double acceleration = std::clamp(
      std::clamp(desired, compute_approach_rate(-bounds.velocity - velocity, gain, bounds.jerk),
                 compute_approach_rate(bounds.velocity - velocity, gain, bounds.jerk)),
      -bounds.acceleration, bounds.acceleration);
  return std::clamp((acceleration - state.acceleration) / time_step, -bounds.jerk, bounds.jerk);
}

// Only rounding can take a braking profile outside the bounds.
AxisState clamp_position(AxisState state, const AxisBounds& bounds) {
  state.position = std::clamp(state.position, bounds.min_position, bounds.max_position);
  return state;
}

// A step towards an unreachable reference if that stays viable, and otherwise a step of braking.
AxisState track_reference(const AxisState& state, const AxisState& reference, double time_step,
                          double period, const AxisBounds& bounds) {
  const double jerk = compute_tracking_jerk(state, reference, time_step, period, bounds);
  const AxisState next = state.integrate(jerk, time_step);
  const bool has_peak = state.acceleration * next.acceleration < 0;
  const double peak_velocity =
      has_peak ? state.velocity - state.acceleration * state.acceleration / (2 * jerk) : 0;
  if (std::abs(peak_velocity) <= bounds.velocity && is_viable(next, bounds)) {
    return next;
  }
  return clamp_position(BrakingProfile(state, bounds).evaluate(time_step), bounds);
}

}  // namespace

void LimitFilter::step(const Matrix& reference, double time_step,
                       const MotionBounds& bounds) noexcept {
  is_on_reference_ = true;
  for (Index index = 0; index < state_.cols(); ++index) {
    const AxisBounds axis = get_axis_bounds(bounds, index);
    const AxisState state = get_axis_state(state_, index);
    AxisState next = get_axis_state(reference, index);
    if (!axis.contains(next.position)) {
      next = {std::clamp(next.position, axis.min_position, axis.max_position), 0, 0};
    }
    if (!is_reachable(state, next, time_step, axis) || !is_viable(next, axis)) {
      next = track_reference(state, next, time_step, period_, axis);
      is_on_reference_ = false;
    }
    state_.col(index) << next.position, next.velocity, next.acceleration;
  }
}

void LimitFilter::brake_from(const Matrix& previous, double time_step,
                             const MotionBounds& bounds) noexcept {
  state_ = previous;
  apply_braking(state_, bounds, time_step);
  is_on_reference_ = false;
}

Index find_inviable_coordinate(const Matrix& state, const MotionBounds& bounds) noexcept {
  for (Index index = 0; index < state.cols(); ++index) {
    if (!is_viable(get_axis_state(state, index), get_axis_bounds(bounds, index))) {
      return index;
    }
  }
  return -1;
}

double apply_braking(Matrix& state, const MotionBounds& bounds, double time) noexcept {
  double duration = 0;
  for (Index index = 0; index < state.cols(); ++index) {
    const AxisBounds axis = get_axis_bounds(bounds, index);
    const BrakingProfile braking(get_axis_state(state, index), axis);
    const AxisState next = clamp_position(braking.evaluate(time), axis);
    state.col(index) << next.position, next.velocity, next.acceleration;
    duration = std::max(duration, braking.duration());
  }
  return duration;
}

BrakingRange compute_braking_range(const Matrix& state, Index coordinate,
                                   const MotionBounds& bounds) noexcept {
  const BrakingProfile braking(get_axis_state(state, coordinate),
                               get_axis_bounds(bounds, coordinate));
  const auto [min_position, max_position] =
      std::minmax({state(0, coordinate), braking.compute_reversal_position(),
                   braking.evaluate(braking.duration()).position});
  return {min_position, max_position, braking.duration()};
}

}  // namespace kinema::internal
