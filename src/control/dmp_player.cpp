#include "kinema/primitives/dmp_player.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "control/playback.hpp"
#include "kinema/core/require.hpp"
#include "primitives/dmp/dynamics.hpp"

namespace kinema {
namespace {

// The duration of a change of speed, as a fraction of the model's.
constexpr double speed_ramp_fraction = 0.2;
constexpr double max_dmp_speed = 1e6;

}  // namespace

DMPPlayer::DMPPlayer(DMP model, const DMPPlayerOptions& options)
    : model_(std::move(model)), period_(options.period) {
  require(period_ > 0 && std::isfinite(period_), "{} must be positive and finite, got {}",
          OptionReference{"period"}, period_);
  const double goal_fraction = model_.is_cyclic() ? 1 : internal::min_transition_fraction;
  playback_ = std::make_unique<internal::Playback>(
      model_, options.limits, options.initial_position,
      internal::MotionGenerator::Options{.period = period_,
                                         .start_time = 0,
                                         .ramp_duration = speed_ramp_fraction * model_.duration(),
                                         .min_goal_duration = goal_fraction * model_.duration(),
                                         .spring_frequency = model_.natural_frequency()});
}

DMPPlayer::DMPPlayer(const DMPPlayer& other)
    : model_(other.model_),
      period_(other.period_),
      playback_(std::make_unique<internal::Playback>(*other.playback_)) {}

DMPPlayer::DMPPlayer(DMPPlayer&& other) noexcept = default;
DMPPlayer::~DMPPlayer() = default;

DMPPlayer& DMPPlayer::operator=(DMPPlayer other) noexcept {
  model_ = std::move(other.model_);
  period_ = other.period_;
  playback_ = std::move(other.playback_);
  return *this;
}

const MotionState& DMPPlayer::step() noexcept {
  playback_->step(period_);
  return state();
}

bool DMPPlayer::step(double seconds, std::span<const double> coupling) noexcept {
  if (seconds < 0 || !std::isfinite(seconds * max_dmp_speed) ||
      (!coupling.empty() && std::ssize(coupling) != model_.n_coordinates()) ||
      !std::ranges::all_of(coupling, [](double value) { return std::isfinite(value); })) {
    return false;
  }
  if (seconds > 0) {
    playback_->step(seconds, coupling);
  }
  return true;
}

void DMPPlayer::add_avoidance(const Obstacle& obstacle, std::span<double> coupling) {
  model_.validate_obstacle(obstacle);
  require(std::ssize(coupling) == model_.n_coordinates(),
          "coupling has {} values, but the model has {} coordinates", coupling.size(),
          model_.n_coordinates());
  internal::MotionGenerator& generator = playback_->generator();
  const double distance =
      internal::add_avoidance(obstacle, generator.state(), model_.natural_frequency(), coupling);
  // Limits clip the coupling, so that the barrier at the surface may not repel the command.
  if (generator.bounds().has_limits()) {
    require(distance >= obstacle.radius,
            "at {:.6g} s the command is {:.4g} from the centre of an obstacle of radius {:.4g}, "
            "which moved or appeared too near to brake within {}: stop the robot",
            time(), distance, obstacle.radius, OptionReference{"limits"});
    generator.guard_next_step(obstacle);
  }
}

Replan DMPPlayer::try_set_goal(const VectorView& goal) noexcept {
  const bool is_unchanged = goal.size() == model_.dimension() && goal.array().isNaN().all();
  return is_unchanged ? Replan::accepted : playback_->set_goal(goal);
}

void DMPPlayer::set_goal(const VectorView& goal) {
  if (const Replan status = try_set_goal(goal); status != Replan::accepted) {
    static_cast<void>(model_.with_goal(goal));  // It names the cause if the goal is invalid.
    fail("the goal was refused at {:.6g} s: {}", time(), explain(status));
  }
}

void DMPPlayer::set_speed(double speed) {
  require(speed >= 0 && speed <= max_dmp_speed, "speed must be in [0, 1e6], got {}", speed);
  playback_->generator().set_speed(speed);
}

void DMPPlayer::set_duration(double seconds) {
  require(seconds > 0, "duration must be positive, got {}", seconds);
  set_speed(model_.duration() / seconds);
}

Replan DMPPlayer::reset_state(const VectorView& position, const VectorView& velocity) noexcept {
  return playback_->reset_state(position, velocity);
}

std::string DMPPlayer::explain(Replan status) const {
  return playback_->explain(status);
}

const MotionState& DMPPlayer::state() const noexcept {
  return playback_->state();
}

double DMPPlayer::time() const {
  return playback_->generator().time();
}

bool DMPPlayer::finished() const {
  return playback_->generator().is_finished();
}

}  // namespace kinema
