#include "kinema/primitives/player.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "control/plan_model.hpp"
#include "control/playback.hpp"
#include "kinema/core/require.hpp"

namespace kinema {
namespace {

constexpr double max_speed_factor = 100;
constexpr double max_cycles_ahead = 100;
// The final fraction of a stroke in which `spare_acceleration` applies.
constexpr double late_goal_fraction = 0.15;
// A controller's memory is quadratic in the weights, so a larger one is constructed on demand.
constexpr Index max_eager_weight_count = 2000;

void validate_player_options(const ProMP& model, const PlayerOptions& options) {
  require(options.period >= 1e-9 * model.duration() && options.period <= model.duration(),
          "{} must be positive and <= the duration of {} s, got {}", OptionReference{"period"},
          model.duration(), options.period);
  require(options.ramp >= 1e-9 && std::isfinite(options.ramp),
          "{} must be finite and >= 1e-9 s, got {}", OptionReference{"ramp"}, options.ramp);
  require(model.parameters().phase.contains(options.start_time), "{} must be in [0, {}] s, got {}",
          OptionReference{"start_time"}, model.duration(), options.start_time);
  const Vector& spare = options.spare_acceleration;
  const Index count = model.parameters().ranges.size();
  if (spare.size() > 0) {
    require((spare.size() == 1 || spare.size() == count) && (spare.array() >= 0).all(),
            "{} must have 1 or {} values, each >= 0, got {} with a minimum of {}",
            OptionReference{"spare_acceleration"}, count, spare.size(), spare.minCoeff());
  }
}

// Two rows for each of evenly spaced times: the variances of the position and of the velocity.
Matrix tabulate_variances(const ProMP& model) {
  const ProMP flat = model.in_coordinates();
  const Vector times =
      Vector::LinSpaced(2 * model.parameters().basis.size() + 1, 0, model.duration());
  Matrix table(2 * times.size(), flat.dimension());
  Matrix::Map(table.data(), times.size(), 2 * table.cols()) << flat.std(times),
      flat.std(times, Derivative::velocity);
  return table.cwiseAbs2();
}

void split_rows(const Matrix& state, MotionState& result) {
  result.position = state.row(0);
  result.velocity = state.row(1);
  result.acceleration = state.row(2);
}

}  // namespace

struct Player::RobotLimits : internal::MotionBounds {};

// One model's state, which `switch_to` exchanges.
struct Player::Skill {
  Skill(ProMP played_model, PlayerOptions player_options)
      : model(std::move(played_model)),
        options(std::move(player_options)),
        playback(model, options.limits, options.initial_position,
                 {.period = options.period,
                  .start_time = options.start_time,
                  .ramp_duration = options.ramp,
                  .min_settling_duration = options.ramp}) {
    Vector& spare = options.spare_acceleration;
    if (spare.size() == 1) {
      spare = Vector::Constant(variances.cols(), spare[0]);
    }
    if (model.parameters().weight_mean.size() <= max_eager_weight_count) {
      controller.emplace(model, options.period, options.system);
    }
    split_rows(next_state, step_mean);
  }

  [[nodiscard]] auto get_variances(double time) const noexcept {
    const double cycles = time / model.duration();
    const double fraction = model.is_cyclic() ? cycles - std::floor(cycles) : std::min(cycles, 1.0);
    const Index interval_count = variances.rows() / 2 - 1;
    return variances.middleRows(2 * std::lround(fraction * static_cast<double>(interval_count)), 2);
  }

  ProMP model;
  PlayerOptions options;
  internal::Playback playback;
  std::optional<Controller> controller;
  Matrix variances = tabulate_variances(model);
  // `follow` writes to the one that is not in use.
  std::array<std::shared_ptr<internal::ModelPath>, 2> followed_paths{
      std::make_shared<internal::ModelPath>(*playback.generator().path().model),
      std::make_shared<internal::ModelPath>(*playback.generator().path().model)};
  // It keeps the first path alive, so that `follow` frees no memory.
  std::shared_ptr<const internal::ModelPath> initial_path = playback.generator().path().model;
  Matrix next_state = playback.generator().state();
  MotionState step_mean;
};

Player::Player(const ProMP& model, const PlayerOptions& options) {
  validate_player_options(model, options);
  skill_ = std::make_unique<Skill>(model, options);
  limits_ = std::make_unique<RobotLimits>(skill_->playback.limits());
  update_state();
}

Player::Player(Player&& other) noexcept = default;
Player& Player::operator=(Player&& other) noexcept = default;
Player::~Player() = default;

void Player::update_state() noexcept {
  state_ = skill_->playback.state();
  split_rows(skill_->playback.generator().state(), coordinates_);
}

const MotionState& Player::step() noexcept {
  return step(skill_->options.period);
}

const MotionState& Player::step(double elapsed) noexcept {
  if (elapsed > 0 && std::isfinite(elapsed * max_speed_factor)) {
    skill_->playback.step(elapsed);
    update_state();
  }
  return state_;
}

const Gains& Player::gains() {
  Skill& skill = *skill_;
  const double period = skill.options.period;
  if (!skill.controller) {
    skill.controller.emplace(skill.model, period, skill.options.system);
  }
  const internal::MotionGenerator& generator = skill.playback.generator();
  const internal::PathClock& clock = generator.clock();
  const auto next = clock.predict(period);
  skill.step_mean = coordinates_;
  generator.path().evaluate(skill.next_state, clock.time() + next.distance);
  skill.step_mean.acceleration = next.rate / period * skill.next_state.row(1);
  generator.path().evaluate(skill.next_state, clock.time());
  skill.step_mean.acceleration -= clock.state().rate / period * skill.next_state.row(1);
  PhaseState model_clock{time(), speed(), clock.state().acceleration};
  if (time() > clock.time() || (!skill.model.is_cyclic() && time() >= skill.model.duration())) {
    model_clock = {skill.model.is_cyclic() ? time() : std::min(time(), skill.model.duration()), 0};
  }
  return skill.controller->gains(model_clock, skill.step_mean);
}

double Player::time() const noexcept {
  return skill_->playback.generator().time();
}

double Player::speed() const noexcept {
  return skill_->playback.generator().clock().state().rate;
}

bool Player::finished() const noexcept {
  return skill_->playback.generator().is_finished();
}

Replan Player::add_via_point(const ViaPoint& via_point) noexcept {
  const ProMP& model = skill_->model;
  if (!std::isfinite(via_point.time)) {
    return Replan::invalid;
  }
  if (via_point.time <= time()) {
    return Replan::in_the_past;
  }
  if (!model.parameters().phase.contains(via_point.time) ||
      via_point.time > time() + max_cycles_ahead * model.duration()) {
    return Replan::beyond_the_end;
  }
  return skill_->playback.add_via_point(via_point, skill_->get_variances(via_point.time));
}

Replan Player::set_goal(const VectorView& position) noexcept {
  internal::Playback& playback = skill_->playback;
  if (skill_->model.is_cyclic()) {
    return Replan::beyond_the_end;
  }
  if (!playback.is_complete(position)) {
    return Replan::invalid;
  }
  if (playback.generator().has_ended()) {
    return Replan::in_the_past;
  }
  const bool is_late = time() > (1 - late_goal_fraction) * skill_->model.duration();
  return is_late ? playback.set_goal(position, skill_->options.spare_acceleration)
                 : playback.set_goal(position);
}

Replan Player::set_speed(double factor) noexcept {
  if (std::isnan(factor) || factor < 0 || factor > max_speed_factor) {
    return Replan::invalid;
  }
  skill_->playback.generator().set_speed(factor);
  return Replan::accepted;
}

Replan Player::reset_state(const VectorView& position, const VectorView& velocity) noexcept {
  const Replan status = skill_->playback.reset_state(position, velocity);
  update_state();
  return status;
}

ProMP Player::plan() const {
  const ProMP& model = skill_->model;
  require(model.is_cyclic() || time() < model.duration(),
          "there is no plan at {} s: the motion ended at {} s", time(), model.duration());
  return internal::make_plan_model(model, skill_->playback.generator().path(), time());
}

Replan Player::follow(const ProMP& plan) noexcept {
  const ProMP::Parameters& expected = skill_->model.parameters();
  const ProMP::Parameters& actual = plan.parameters();
  const double test_time = plan.duration() / 3;  // One phase value distinguishes the shapes.
  if (actual.weight_mean.rows() != expected.weight_mean.rows() ||
      actual.basis.size() != expected.basis.size() ||
      plan.is_cyclic() != expected.phase.is_cyclic() ||
      plan.duration() != expected.phase.duration() ||
      actual.phase.state_at(test_time).value != expected.phase.state_at(test_time).value ||
      !std::ranges::equal(actual.chart.quaternions(), expected.chart.quaternions(), {},
                          &QuaternionColumns::frame, &QuaternionColumns::frame)) {
    return Replan::mismatch;
  }
  internal::MotionGenerator& generator = skill_->playback.generator();
  if (generator.has_ended()) {
    return Replan::in_the_past;
  }
  const auto& [first, second] = skill_->followed_paths;
  const auto& unused = generator.path().model == first ? second : first;
  return unused->assign(actual) ? generator.replace_model(unused, actual) : Replan::too_many;
}

Replan Player::switch_to(Player& prepared) noexcept {
  if (&prepared == this) {
    return Replan::accepted;
  }
  internal::Playback& next = prepared.skill_->playback;
  const Replan status = next.take_over(skill_->playback, *limits_);
  if (status == Replan::accepted) {
    std::swap(skill_, prepared.skill_);
    update_state();
    prepared.update_state();
  } else if (status == Replan::outside_limits || status == Replan::collision) {
    skill_->playback.generator().violation() = next.generator().violation();
  }
  return status;
}

std::string Player::explain(Replan status) const {
  const bool is_blocked = status == Replan::collision && skill_->playback.generator().is_blocked();
  return skill_->playback.explain(status) +
         (is_blocked ? "; the player holds the measured position until reset_state or switch_to "
                       "is accepted"
                     : "");
}

}  // namespace kinema
