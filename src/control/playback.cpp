#include "control/playback.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "control/model_preparation.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "primitives/promp/events.hpp"

namespace kinema::internal {
namespace {

// A coordinate is constant if its range is at most this fraction of its scale.
constexpr double constant_tolerance = 1e-6;

double find_nearest_level(const DiscreteColumn& discrete, std::span<const Event> events,
                          double value) noexcept {
  double level = discrete.initial_value;
  for (const Event& event : events) {
    if (event.column == discrete.column &&
        std::abs(event.value - value) < std::abs(level - value)) {
      level = event.value;
    }
  }
  return level;
}

}  // namespace

template <typename Model>
Playback::Playback(const Model& model, const Limits& limits, const Vector& initial_position,
                   const MotionGenerator::Options& options)
    : names_(model.names()),
      schedule_{model.parameters().discrete_columns, model.events(), model.parameters().phase},
      limits_(resolve_player_limits(model, limits)),
      generator_(
          make_model_path(select_branches(model, initial_position, options.start_time, limits_),
                          limits, limits_),
          limits_, get_demonstrated_ranges(model), model.chart(), options),
      converter_(model.chart(), limits_.min_position.size()),
      state_{Vector::Zero(model.dimension()), Vector::Zero(model.dimension()),
             Vector::Zero(model.dimension())} {
  schedule_.discrete_columns.reserve(model.dimension());  // For `adopt_discrete_columns`.
  start(initial_position);
}

template Playback::Playback(const ProMP&, const Limits&, const Vector&,
                            const MotionGenerator::Options&);
template Playback::Playback(const DMP&, const Limits&, const Vector&,
                            const MotionGenerator::Options&);

void Playback::start(const Vector& initial_position) {
  if (const Replan status = generator_.start(); status != Replan::accepted) {
    fail("the model cannot be played: {}", explain(status));
  }
  generator_.warm_up();
  update_state();
  if (initial_position.size() == 0) {
    return;
  }
  constexpr OptionReference option{"initial_position"};
  require(initial_position.size() == converter_.column_count(),
          "{} has {} values, but the model has {} dimensions", option, initial_position.size(),
          converter_.column_count());
  if (const Replan status = reset_state(initial_position, Vector()); status != Replan::accepted) {
    fail("cannot start from {}: {}", option, explain(status));
  }
  held_position_ = state_.position;
  for (const DiscreteColumn& discrete : schedule_.discrete_columns) {
    if (const double value = initial_position[discrete.column]; !std::isnan(value)) {
      held_position_[discrete.column] = find_nearest_level(discrete, schedule_.events, value);
    }
  }
  holds_levels_ = true;
  update_state();
}

void Playback::update_state() noexcept {
  const bool is_waiting = generator_.clock().time() < generator_.path().start_time;
  converter_.to_columns(generator_.state(), state_);
  write_discrete_levels(schedule_.discrete_columns, schedule_.events, schedule_.phase,
                        generator_.time(), as_span(state_.position));
  for (const DiscreteColumn& discrete : schedule_.discrete_columns) {
    const auto first = std::ranges::find(schedule_.events, discrete.column, &Event::column);
    if (holds_levels_ &&
        (is_waiting || first == schedule_.events.end() || generator_.time() < first->time)) {
      state_.position[discrete.column] = held_position_[discrete.column];
    }
    state_.velocity[discrete.column] = state_.acceleration[discrete.column] = 0;
  }
}

bool Playback::is_complete(const VectorView& position) const noexcept {
  const auto is_given = [&](Index column) {
    return std::isfinite(position[column]) ||
           std::ranges::contains(schedule_.discrete_columns, column, &DiscreteColumn::column);
  };
  return position.size() == converter_.column_count() &&
         std::ranges::all_of(std::views::iota(Index{0}, position.size()), is_given);
}

// Whether each discrete column of `position` is NaN or nearest to the level that it has at `time`.
bool Playback::matches_levels(const VectorView& position, double time) const noexcept {
  const auto is_matched = [&](const DiscreteColumn& discrete) {
    const double target = position[discrete.column];
    const double level = find_nearest_level(discrete, schedule_.events, target);
    return std::isnan(target) ||
           DiscreteSignals(schedule_).is_target_met(discrete, time, Derivative::position, level);
  };
  return position.size() != converter_.column_count() ||
         std::ranges::all_of(schedule_.discrete_columns, is_matched);
}

void Playback::step(double elapsed, std::span<const double> coupling) noexcept {
  generator_.step(elapsed, coupling);
  update_state();
}

// Sets `targets_`, and `gains_` to their variances. The events decide the discrete columns.
Replan Playback::convert_request(const ViaPoint& via, const VectorView& reference) noexcept {
  if (!converter_.is_valid(via)) {
    return Replan::invalid;
  }
  converter_.to_targets(via, reference, targets_, gains_);
  if (targets_.array().isNaN().all()) {
    return Replan::invalid;
  }
  const Chart& chart = converter_.chart();
  for (const DiscreteColumn& discrete : schedule_.discrete_columns) {
    targets_.col(chart.get_coordinate(discrete.column)).setConstant(std::nan(""));
  }
  // An angle that is neither wrapped nor near the motion is in other units, not on another branch.
  for (const auto& [column, turn] : chart.angles()) {
    const Index coordinate = chart.get_coordinate(column);
    if (via.position.size() > 0 && std::abs(via.position[column]) > 2 * turn &&
        std::abs(via.position[column] - reference[coordinate]) > 2 * turn) {
      return generator_.reject_coordinate(coordinate, generator_.bounds());
    }
  }
  return Replan::accepted;
}

Replan Playback::set_goal(const VectorView& position, const Vector& max_acceleration) noexcept {
  if (position.size() != converter_.column_count() ||
      !matches_levels(position, schedule_.phase.duration())) {
    return Replan::invalid;
  }
  request_.position = position;
  const Vector& goal = generator_.compute_goal();
  if (const Replan status = convert_request(request_, goal); status != Replan::accepted) {
    return status;
  }
  goal_ = targets_.row(0);
  const double remaining = generator_.path().model->duration() - generator_.time();
  if (max_acceleration.size() > 0 && (unit_stroke_peaks[1] * (goal_ - goal).array().abs() >
                                      remaining * remaining * max_acceleration.array())
                                         .any()) {
    return Replan::too_close;
  }
  return generator_.set_goal(goal_);
}

Replan Playback::add_via_point(const ViaPoint& via, const MatrixView& variances) noexcept {
  if (!matches_levels(via.position, via.time)) {
    return Replan::invalid;
  }
  generator_.path().evaluate(reference_, via.time);
  if (const Replan status = convert_request(via, reference_.row(0)); status != Replan::accepted) {
    return status;
  }
  // The Kalman gain of each target on its own value.
  gains_ = (gains_.array() > 0).select(variances.cwiseQuotient(variances + gains_), 1);
  return generator_.add_via_point(via.time, targets_, gains_);
}

Replan Playback::join(const MotionState& columns, bool may_blend, const Playback* previous,
                      const MotionBounds* robot_limits) noexcept {
  const Chart& chart = converter_.chart();
  generator_.path().evaluate(reference_, generator_.time());
  coordinates_ = converter_.to_coordinates(columns, reference_.row(0));
  for (const DiscreteColumn& discrete : schedule_.discrete_columns) {
    const Index coordinate = chart.get_coordinate(discrete.column);
    coordinates_.col(coordinate) << reference_(0, coordinate), 0, 0;
  }
  // The command stays on the robot's branch of each angle, and the path moves to that branch.
  shift_.setZero();
  for (const auto& [column, turn] : chart.angles()) {
    const Index coordinate = chart.get_coordinate(column);
    shift_[coordinate] =
        turn * std::round((columns.position[column] - coordinates_(0, coordinate)) / turn);
    coordinates_(0, coordinate) = columns.position[column];
  }
  const MotionGenerator::Handover handover{coordinates_, shift_, may_blend,
                                           previous != nullptr ? &previous->generator_ : nullptr,
                                           robot_limits};
  Replan status = generator_.join(handover);
  if (status == Replan::outside_limits && !shift_.isZero(0)) {
    shift_.setZero();  // The joint's range does not hold the path on this branch.
    status = generator_.join(handover);
  }
  if (status == Replan::accepted || (status == Replan::collision && previous == nullptr)) {
    converter_.match_signs(coordinates_, columns.position);
  }
  return status;
}

Replan Playback::reset_state(const VectorView& position, const VectorView& velocity) noexcept {
  const Index count = converter_.column_count();
  if (!is_complete(position) ||
      (velocity.size() > 0 && (velocity.size() != count || !velocity.allFinite()))) {
    return Replan::invalid;
  }
  request_.position = position;
  Replan status = convert_request(request_, generator_.state().row(0));
  if (status != Replan::accepted) {
    return status;
  }
  measured_.position = position;
  measured_.velocity.setZero();
  measured_.acceleration.setZero();
  status = Replan::outside_limits;
  if (velocity.size() > 0 && !velocity.isZero(0)) {
    // The acceleration is not measured. The command's is the best estimate, if it is viable.
    measured_.velocity = velocity;
    measured_.acceleration = state_.acceleration;
    status = join(measured_, /*may_blend=*/true);
    measured_.acceleration.setZero();
  }
  if (status != Replan::accepted) {
    status = join(measured_, /*may_blend=*/true);
  }
  update_state();
  return status;
}

// A gripper that never switches in this model is learned as a constant, and not as discrete.
void Playback::adopt_discrete_columns(const Playback& previous) noexcept {
  std::vector<DiscreteColumn>& columns = schedule_.discrete_columns;
  const Matrix& hull = generator_.path().model->hull();
  for (const DiscreteColumn& discrete : previous.schedule_.discrete_columns) {
    const Index index = converter_.chart().get_coordinate(discrete.column);
    if (hull(1, index) - hull(0, index) <=
            constant_tolerance * generator_.bounds().scales()[index] &&
        !std::ranges::contains(columns, discrete.column, &DiscreteColumn::column)) {
      columns.push_back({discrete.column, hull(0, index)});
    }
  }
}

Replan Playback::take_over(const Playback& previous, const MotionBounds& robot_limits) noexcept {
  const auto is_moved = [&](Index column) {
    const auto found = std::ranges::find(previous.names_, names_[column]);
    return found != previous.names_.end() && previous.names_[column] != names_[column];
  };
  if (!converter_.is_compatible(previous.converter_) ||
      std::ranges::any_of(std::views::iota(Index{0}, std::ssize(names_)), is_moved)) {
    return Replan::mismatch;
  }
  if (generator_.has_ended()) {
    return Replan::in_the_past;
  }
  // A stroke that has not begun is played whole.
  const bool may_blend = generator_.time() > 0 || generator_.path().model->is_cyclic();
  const Index own_count = std::ssize(schedule_.discrete_columns);
  adopt_discrete_columns(previous);
  const Replan status = join(previous.state_, may_blend, &previous, &robot_limits);
  if (status == Replan::accepted) {
    held_position_ = previous.state_.position;
    holds_levels_ = true;
    update_state();
  } else {
    schedule_.discrete_columns.resize(own_count);
  }
  return status;
}

std::string Playback::explain(Replan status) const {
  const auto [coordinate, min_position, max_position, max_velocity, collision] =
      generator_.violation();
  if (status == Replan::collision) {
    return format_text(
        "the path would enter obstacle {} of radius {:.6g}, and no detour within the limits was "
        "found",
        collision.obstacle, collision.radius);
  }
  if (status != Replan::outside_limits) {
    return describe(status);
  }
  const Chart& chart = converter_.chart();
  if (chart.is_curved() && coordinate >= chart.first_coordinate(0)) {
    return "it is outside the angular limits";
  }
  const bool is_default =
      std::isinf(limits_.min_position[coordinate]) || std::isinf(limits_.max_position[coordinate]);
  return format_text(
      "it is outside the limits of {}, which allow positions in [{:.6g}, {:.6g}] and speeds up to "
      "{:.6g}{}",
      format_dimension(get_column(chart, coordinate), names_), min_position, max_position,
      max_velocity,
      is_default ? "; check its units, or replace the default bounds by the robot's limits" : "");
}

}  // namespace kinema::internal
