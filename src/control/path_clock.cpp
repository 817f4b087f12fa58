#include "control/path_clock.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kinema::internal {
namespace {

// Samples underestimate a peak, so a rate that the bounds restrict keeps this factor from them.
constexpr double rate_margin = 0.98;
// The relative error of the model's table. A model that touches its limits still plays at speed 1.
constexpr double rate_tolerance = 1e-4;
constexpr double ramp_tolerance = 1e-3;
// Relative to a coordinate's scale. The limit filter removes an excess this small.
constexpr double position_tolerance = 1e-6;
constexpr double min_samples_per_ramp = 16;
// A rate below the requested one is raised once it can grow by this factor.
constexpr double min_rate_increase = 1.05;
// The interval between searches for a ramp, as a fraction of the default ramp duration.
constexpr double retry_fraction = 0.05;
// The durations that a ramp tries, in multiples of the default.
constexpr std::array ramp_factors{1.0,  1.5,  2.25,  3.4, 5.0,  7.5,  11.0, 17.0,
                                  34.0, 70.0, 200.0, 0.5, 0.25, 0.12, 0.06, 0.03};

// `ratios` are those of the velocity, acceleration and jerk to their bounds at unit rate.
double compute_max_rate(const Eigen::Vector3d& ratios) {
  return 1 / std::max({ratios[0], std::sqrt(ratios[1]), std::cbrt(ratios[2])});
}

Index find_position_violation(const Matrix& state, const PlayerBounds& bounds) {
  for (Index index = 0; index < state.cols(); ++index) {
    const double tolerance = position_tolerance * bounds.scales()[index];
    if (!(state(0, index) >= bounds.planning().min_position[index] - tolerance &&
          state(0, index) <= bounds.planning().max_position[index] + tolerance)) {
      return index;
    }
  }
  return -1;
}

// Each side of a knot gets a sample, because a quintic's jerk peaks at its ends.
double find_next_sample(const ReferencePath& path, double time, double max_step) {
  const auto [time_step, knot] = path.find_sampling(time);
  const double step = std::min(time_step, max_step);
  const double before_knot = knot - 1e-3 * step;
  const double next = time < before_knot ? std::min(time + step, before_knot) : knot;
  return next > time ? next : std::nextafter(time, std::numeric_limits<double>::infinity());
}

}  // namespace

RateRamp::State RateRamp::evaluate(double time) const noexcept {
  if (time < 0) {
    return {start_rate * time, start_rate, 0, 0};
  }
  if (time >= duration) {
    const double mean_rate = (start_rate + end_rate) / 2 + start_acceleration * duration / 12;
    return {mean_rate * duration + end_rate * (time - duration), end_rate, 0, 0};
  }
  const double slope = (end_rate - start_rate) / duration;
  const double quadratic = (3 * slope - 2 * start_acceleration) / duration;
  const double cubic = (start_acceleration - 2 * slope) / (duration * duration);
  return {time * (start_rate +
                  time * (start_acceleration / 2 + time * (quadratic / 3 + time * cubic / 4))),
          start_rate + time * (start_acceleration + time * (quadratic + time * cubic)),
          start_acceleration + time * (2 * quadratic + time * 3 * cubic),
          2 * quadratic + time * 6 * cubic};
}

PathClock::PathClock(Index coordinate_count, double time, double ramp_duration)
    : time_(time),
      ramp_duration_(ramp_duration),
      derivatives_(Matrix::Zero(4, coordinate_count)),
      inverse_bounds_(Matrix::Zero(3, coordinate_count)),
      hull_(Matrix::Zero(5, coordinate_count)) {}

void PathClock::reset(double time, double rate) noexcept {
  time_ = time;
  ramp_ = {.start_rate = rate};
  state_ = ramp_.evaluate(0);
  has_pending_request_ = true;
}

void PathClock::request_speed(double speed) noexcept {
  has_pending_request_ = has_pending_request_ || speed != requested_speed_;
  requested_speed_ = speed;
}

void PathClock::set_paused(bool is_paused) noexcept {
  has_pending_request_ = has_pending_request_ || is_paused != is_paused_;
  is_paused_ = is_paused;
}

RateRamp::State PathClock::predict(double seconds) const noexcept {
  RateRamp::State next = ramp_.evaluate(ramp_.elapsed + seconds);
  next.distance = std::max(0.0, next.distance - state_.distance);
  return next;
}

Index PathClock::find_block(double time) const noexcept {
  return static_cast<Index>(
      std::clamp((time - scan_start_) / block_length_, 0.0, block_count - 1.0));
}

double PathClock::get_max_rate() const noexcept {
  return remaining_rates_[find_block(time_)];
}

// Whether the path's hull shows that no bound restricts the speed, which then needs no samples.
bool PathClock::is_unrestricted(const ReferencePath& path, const MotionBounds& bounds) noexcept {
  if (!path.compute_hull(hull_, time_) ||
      !(hull_.row(0).transpose().array() >= bounds.min_position.array()).all() ||
      !(hull_.row(1).transpose().array() <= bounds.max_position.array()).all()) {
    return false;
  }
  const double rate =
      compute_max_rate(hull_.bottomRows<3>().cwiseProduct(inverse_bounds_).rowwise().maxCoeff());
  block_rates_.fill(rate);
  remaining_rates_.fill(rate);
  return rate_margin * rate > std::max({1.0, requested_speed_, get_peak_rate()});
}

Index PathClock::scan_path(const ReferencePath& path, const PlayerBounds& bounds) noexcept {
  const ModelPath& model = *path.model;
  const double end_time = path.compute_horizon(time_);
  scan_start_ = time_;
  block_length_ = std::max(end_time - time_, model.resolution()) / block_count;
  inverse_bounds_ = bounds.planning().max_derivatives.cwiseInverse();
  if (is_unrestricted(path, bounds.planning())) {
    return -1;
  }
  Eigen::Matrix<double, 3, block_count> ratios = Eigen::Matrix<double, 3, block_count>::Zero();
  for (double time = time_; time < end_time;) {
    path.interpolate(derivatives_, time);
    // Outside the model's own time the limit filter may clip an overshoot: no task is lost there.
    if (time >= path.start_time && (model.is_cyclic() || time <= model.duration())) {
      if (const Index coordinate = find_position_violation(derivatives_, bounds); coordinate >= 0) {
        return coordinate;
      }
    }
    auto block = ratios.col(find_block(time));
    block = block.cwiseMax(
        derivatives_.bottomRows<3>().cwiseAbs().cwiseProduct(inverse_bounds_).rowwise().maxCoeff());
    time = find_next_sample(path, time, block_length_);
  }
  double remaining_rate = std::numeric_limits<double>::infinity();
  for (Index block = block_count; block-- > 0;) {
    block_rates_[block] = compute_max_rate(ratios.col(block));
    remaining_rates_[block] = remaining_rate = std::min(remaining_rate, block_rates_[block]);
  }
  if (model.is_cyclic()) {
    const Index first = find_block(end_time - model.duration());
    std::fill(remaining_rates_.begin() + first, remaining_rates_.end(), remaining_rates_[first]);
  }
  return -1;
}

double PathClock::choose_rate() const noexcept {
  const double max_rate = get_max_rate();
  return std::min(is_paused_ ? 0 : requested_speed_,
                  std::max(rate_margin * max_rate, max_rate >= 1 - rate_tolerance ? 1.0 : 0.0));
}

// The seconds for which the current rate can be held.
double PathClock::compute_braking_horizon() const noexcept {
  if (state_.acceleration != 0 || state_.rate > requested_speed_ || state_.rate <= get_max_rate()) {
    return 0;
  }
  Index block = find_block(time_);
  while (block < block_count && block_rates_[block] * (1 + rate_tolerance) >= state_.rate) {
    ++block;
  }
  const double time = scan_start_ + static_cast<double>(block - 1) * block_length_;
  return block < block_count ? (time - time_) / state_.rate : 0;
}

bool PathClock::is_at_rest(const ReferencePath& path, const MotionBounds& bounds) noexcept {
  path.interpolate(derivatives_, time_);
  return (derivatives_.middleRows(1, 2).array().abs() <=
          1e-8 * bounds.max_derivatives.topRows(2).array())
      .all();
}

bool PathClock::is_feasible(const RateRamp& ramp, const ReferencePath& path,
                            const MotionBounds& bounds) noexcept {
  if (ramp.elapsed >= ramp.duration) {
    return true;
  }
  const double origin = time_ - ramp.evaluate(ramp.elapsed).distance;
  const double last_time = ramp.duration * (1 - 1e-9);
  const double peak_rate = std::max(ramp.start_rate, ramp.end_rate);
  const auto max_values = (1 + ramp_tolerance) * bounds.max_derivatives.array();
  for (double time = ramp.elapsed;;) {
    const auto [distance, rate, acceleration, jerk] = ramp.evaluate(time);
    path.interpolate(derivatives_, origin + distance);
    // The chain rule.
    const auto first = derivatives_.row(1).array();
    const auto second = derivatives_.row(2).array();
    const auto third = derivatives_.row(3).array();
    if (rate < -1e-12 || !((rate * first).abs() <= max_values.row(0)).all() ||
        !((rate * rate * second + acceleration * first).abs() <= max_values.row(1)).all() ||
        !((rate * rate * rate * third + 3 * rate * acceleration * second + jerk * first).abs() <=
          max_values.row(2))
             .all()) {
      return false;
    }
    if (time >= last_time) {
      return true;
    }
    const auto [time_step, knot] = path.find_sampling(origin + distance);
    const double step = std::min(time_step, knot - origin - distance + time_step / 50) / peak_rate;
    const double next = time + std::max(step, 1e-6 * (ramp.duration - ramp.elapsed));
    time = std::min({next, last_time, time < 0 ? 0 : time + ramp.duration / min_samples_per_ramp});
  }
}

bool PathClock::start_ramp(double end_rate, const ReferencePath& path,
                           const MotionBounds& bounds) noexcept {
  const double change = end_rate - state_.rate;
  const double horizon = compute_braking_horizon();
  if ((change == 0 && state_.acceleration == 0) || (horizon <= 0 && is_at_rest(path, bounds))) {
    ramp_ = {.start_rate = end_rate};
    state_ = ramp_.evaluate(0);
    return true;
  }
  // A longer cubic would overshoot the requested speed.
  const bool is_approaching = end_rate == requested_speed_ && change * state_.acceleration > 0;
  const double max_duration =
      is_approaching ? 3 * change / state_.acceleration : std::numeric_limits<double>::infinity();
  // No ramp is shorter than the path's resolution by much, whatever the default is.
  const double base_duration = std::max(ramp_duration_, path.model->resolution() / 4);
  for (const double factor : ramp_factors) {
    const double duration = std::min(factor * base_duration, max_duration);
    const RateRamp ramp{state_.rate, state_.acceleration, end_rate, duration,
                        std::min(0.0, duration - horizon)};
    if (is_feasible(ramp, path, bounds)) {
      ramp_ = ramp;
      state_ = ramp_.evaluate(ramp_.elapsed);
      return true;
    }
  }
  return false;
}

void PathClock::update_rate(const ReferencePath& path, const MotionBounds& bounds) noexcept {
  double rate = choose_rate();
  const bool has_ended = ramp_.elapsed >= ramp_.duration;
  const bool can_accelerate = rate > min_rate_increase * ramp_.end_rate ||
                              (rate == requested_speed_ && rate > ramp_.end_rate);
  if (!has_pending_request_ && !(has_ended && can_accelerate)) {
    return;
  }
  // A rate near the maximum leaves little for the ramp, so it may take several.
  constexpr int max_attempt_count = 3;
  for (int attempt = 0; attempt < max_attempt_count; ++attempt) {
    if (start_ramp(rate, path, bounds)) {
      has_pending_request_ = false;
      return;
    }
    if (rate < state_.rate) {
      break;
    }
    rate = state_.rate + (rate - state_.rate) / 3;
  }
  retry_delay_ = retry_fraction * ramp_duration_;
}

bool PathClock::plan_rate(const ReferencePath& path, const MotionBounds& bounds) noexcept {
  const bool is_still_feasible = ramp_.end_rate <= get_max_rate() * (1 + 2 * rate_tolerance) &&
                                 is_feasible(ramp_, path, bounds);
  if (is_still_feasible) {
    update_rate(path, bounds);
    return true;
  }
  has_pending_request_ = true;
  return start_ramp(std::min(choose_rate(), std::max(state_.rate, ramp_.end_rate)), path, bounds);
}

void PathClock::advance(double time_step, const ReferencePath& path,
                        const MotionBounds& bounds) noexcept {
  const bool is_approaching = time_ < path.start_time;
  time_ += predict(time_step).distance;
  ramp_.elapsed += time_step;
  if (ramp_.elapsed >= ramp_.duration) {
    ramp_ = {.start_rate = ramp_.end_rate};
  }
  state_ = ramp_.evaluate(ramp_.elapsed);
  retry_delay_ -= time_step;
  if (is_approaching && time_ >= path.start_time) {
    // The approach ends at rest, and the path may start in motion.
    reset(path.start_time, 0);
    retry_delay_ = 0;
  }
  if (retry_delay_ <= 0) {
    update_rate(path, bounds);
  }
}

}  // namespace kinema::internal
