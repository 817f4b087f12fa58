#include "control/chunks/chunk_playback.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kinema::internal {
namespace {

// It bounds the limit filter's work in one step, however long that is.
constexpr double max_filter_step_count = 1e4;
// After this many time constants, the spline's transient has decayed by a factor of 3e-7.
constexpr double settling_time_constants = 30;
// Switches of a discrete column within these seconds of each other are predictions of one event.
constexpr double debounce_duration = 0.25;
// It covers the rounding error in a sum of time steps.
constexpr double switch_time_tolerance = 1e-9;
// A column stays within the range of the targets of this many knots ahead.
constexpr Index lookahead_knot_count = 12;

}  // namespace

ChunkPlayback::ChunkPlayback(const ChunkSettings& settings, const ChunkPlan& empty_plan,
                             const VectorView& position)
    : settings_(settings),
      plan_(&empty_plan),
      filter_(settings.column_count, std::min(settings.options.period, settings.knot_spacing)),
      jerks_(Vector::Zero(settings.column_count)),
      ranges_(settings.column_count),
      filter_bounds_(settings.bounds),
      is_stopped_(settings.column_count, true),
      level_states_(settings.level_columns.size(), {-std::numeric_limits<double>::infinity(), 0}) {
  reference_.row(0) = position;
  filter_.reset(reference_);
}

void ChunkPlayback::set_plan(const ChunkPlan& plan) noexcept {
  plan_ = &plan;
  is_active_ = true;
  bool resumes = false;
  for (Index column = 0; column < reference_.cols(); ++column) {
    if (is_stopped_[column]) {
      reference_.col(column) = state().col(column);
      is_stopped_[column] = false;
      resumes = true;
    }
  }
  if (resumes) {
    update_jerks();
  }
  has_new_ranges_ = true;
  debounce_levels();
}

void ChunkPlayback::update_jerks() noexcept {
  const auto start = plan_->setpoints.row(plan_->get_row(knot_));
  const auto end = plan_->setpoints.row(plan_->get_row(knot_ + 1));
  const double fraction = time_since_knot_ / settings_.knot_spacing;
  for (Index column = 0; column < reference_.cols(); ++column) {
    const double setpoint = std::lerp(start[column], end[column], fraction);
    const Eigen::Vector3d current = reference_.col(column);
    const double jerk =
        settings_.smoother.compute_jerk(setpoint, current[0], current[1], current[2]);
    const OvershootBarrier barrier(current, settings_.knot_spacing);
    ranges_[column] =
        barrier.widen_range(find_target_range(*plan_, column, knot_, lookahead_knot_count));
    jerks_[column] = is_stopped_[column] ? 0 : barrier.limit_jerk(jerk, ranges_[column]);
  }
  has_new_ranges_ = true;
}

// A column that cannot follow its reference must still brake in time for the targets. Twice its
// braking time ahead, they never restrict a column that tracks them.
void ChunkPlayback::update_filter_bounds() noexcept {
  const MotionBounds& limits = settings_.bounds;
  for (Index column = 0; column < reference_.cols(); ++column) {
    const BrakingRange braking = compute_braking_range(state(), column, limits);
    const double count = std::min(2 * braking.duration / settings_.knot_spacing,
                                  static_cast<double>(plan_->knot_count));
    const PositionRange ahead = find_target_range(*plan_, column, knot_ + lookahead_knot_count - 1,
                                                  1 + static_cast<Index>(count));
    const auto [min, max] =
        std::minmax({braking.min_position, braking.max_position, ahead.min, ahead.max,
                     ranges_[column].min, ranges_[column].max, reference_(0, column)});
    filter_bounds_.min_position[column] = std::max(min, limits.min_position[column]);
    filter_bounds_.max_position[column] = std::min(max, limits.max_position[column]);
  }
  has_new_ranges_ = false;
}

void ChunkPlayback::advance_reference(double time_step) noexcept {
  const double spacing = settings_.knot_spacing;
  while (is_active_ && time_step > 0) {
    const double length = std::min(time_step, spacing - time_since_knot_);
    const auto jerks = jerks_.transpose();
    reference_.row(0) +=
        length * (reference_.row(1) + length / 2 * (reference_.row(2) + length / 3 * jerks));
    reference_.row(1) += length * (reference_.row(2) + length / 2 * jerks);
    reference_.row(2) += length * jerks;
    const bool reaches_knot = length == spacing - time_since_knot_;
    time_step -= length;
    time_since_knot_ = reaches_knot ? 0 : time_since_knot_ + length;
    if (reaches_knot) {
      ++knot_;
      update_jerks();
    }
  }
  if (time_step > 0) {
    const double total = time_since_knot_ + time_step;
    time_since_knot_ = std::fmod(total, spacing);
    knot_ += std::llround((total - time_since_knot_) / spacing);
  }
}

// Replaces the reference of each column that lags behind it by the nearest point of rest.
void ChunkPlayback::brake_columns(bool includes_tracking_columns) noexcept {
  workspace_ = state();
  apply_braking(workspace_, settings_.bounds);
  for (Index column = 0; column < reference_.cols(); ++column) {
    if (includes_tracking_columns ||
        (!is_stopped_[column] && state().col(column) != reference_.col(column))) {
      reference_.col(column) = workspace_.col(column);
      jerks_[column] = 0;
      is_stopped_[column] = true;
    }
  }
}

void ChunkPlayback::handle_plan_end() noexcept {
  const double overrun = time() - plan_->end_time;
  if (overrun >= settings_.options.timeout) {
    brake_columns(/*includes_tracking_columns=*/false);
  }
  if (overrun <
      std::max(settings_.options.timeout, settling_time_constants * settings_.options.smoothing)) {
    return;
  }
  is_active_ = false;
  for (Index column = 0; column < reference_.cols(); ++column) {
    if (!is_stopped_[column] && !is_discrete(column)) {
      reference_.col(column) << plan_->setpoints(plan_->knot_count - 1, column), 0, 0;
    }
    is_stopped_[column] = true;
  }
  has_new_ranges_ = true;
}

// The plan's row whose levels are in effect, or -1 if there is none.
Index ChunkPlayback::find_level_row() const noexcept {
  const Index row =
      plan_->get_row(knot_ + (time_since_knot_ >= settings_.knot_spacing / 2 ? 1 : 0));
  for (const Index candidate : {row, row - 1}) {
    if (candidate >= 0 && plan_->levels.times[candidate] <= time() + switch_time_tolerance) {
      return candidate;
    }
  }
  return -1;
}

// A new chunk may predict a switch that has just happened for a later time. It is not undone.
void ChunkPlayback::debounce_levels() noexcept {
  const LevelSchedule& levels = plan_->levels;
  const Index first_row = std::max<Index>(find_level_row(), 0);
  const Index last_row =
      plan_->get_row(knot_ + 1 + std::llround(debounce_duration / settings_.knot_spacing));
  for (Index index = 0; index < std::ssize(level_states_); ++index) {
    auto& [switch_time, hold_until] = level_states_[index];
    hold_until = 0;
    const double level = state()(0, settings_.level_columns[index]);
    for (Index row = first_row; row <= last_row; ++row) {
      if (levels.values(row, index) == level &&
          levels.times[row] <= switch_time + debounce_duration) {
        hold_until = levels.times[row];
        break;
      }
    }
  }
}

// The filter and the reference follow each level, in case its column becomes continuous.
void ChunkPlayback::update_levels() noexcept {
  const Index row = is_active_ ? find_level_row() : -1;
  workspace_ = state();
  for (Index index = 0; index < std::ssize(level_states_); ++index) {
    const Index column = settings_.level_columns[index];
    if (!plan_->levels.is_discrete[index]) {
      continue;
    }
    double level = workspace_(0, column);
    auto& [switch_time, hold_until] = level_states_[index];
    if (row >= 0 && time() >= hold_until && plan_->levels.values(row, index) != level) {
      level = plan_->levels.values(row, index);
      has_new_ranges_ = true;
      switch_time = time();
    }
    reference_.col(column) << level, 0, 0;
    workspace_.col(column) = reference_.col(column);
  }
  filter_.reset(workspace_);
}

// The filter connects the ends of a step by one quintic, so a step must resolve the spline.
void ChunkPlayback::step(double elapsed) noexcept {
  double remaining = elapsed;
  const double count = std::ceil(elapsed / settings_.knot_spacing);
  for (double substep = 1; substep <= count; ++substep) {
    // Beyond the limit on their number, the substeps cover the remainder at once.
    const bool is_last = substep >= max_filter_step_count && !is_active_;
    const double time_step = is_last ? remaining : elapsed / count;
    remaining -= time_step;
    advance_reference(time_step);
    if (!level_states_.empty()) {
      update_levels();
    }
    if (has_new_ranges_) {
      update_filter_bounds();
    }
    workspace_ = reference_;
    // Unbounded derivatives in the filter's feedforward would override its feedback.
    const auto max_derivatives = settings_.bounds.max_derivatives.topRows(2);
    workspace_.bottomRows(2) =
        workspace_.bottomRows(2).cwiseMin(max_derivatives).cwiseMax(-max_derivatives);
    filter_.step(workspace_, time_step, filter_bounds_);
    if (is_active_) {
      handle_plan_end();
    }
    if (is_last) {
      break;
    }
  }
}

Index ChunkPlayback::reset_state(const VectorView& position, const VectorView& velocity) noexcept {
  workspace_.setZero();
  workspace_.row(0) = position;
  if (velocity.size() > 0 && !velocity.isZero(0)) {
    // The acceleration is not measured. The command's is the best estimate, if it is viable.
    workspace_.row(1) = velocity;
    workspace_.row(2) = state().row(2);
  }
  for (const Index column : settings_.level_columns) {
    if (is_discrete(column)) {
      workspace_.col(column) = state().col(column);
    }
  }
  if (find_inviable_coordinate(workspace_, settings_.bounds) >= 0) {
    workspace_.row(2).setZero();
    if (const Index column = find_inviable_coordinate(workspace_, settings_.bounds); column >= 0) {
      return column;
    }
  }
  filter_.reset(workspace_);
  reference_ = workspace_;
  has_new_ranges_ = true;
  is_active_ = is_active_ && time() < plan_->end_time;
  if (is_active_) {
    update_jerks();
  } else {
    brake_columns(/*includes_tracking_columns=*/true);
  }
  return -1;
}

bool ChunkPlayback::is_finished() const noexcept {
  return !is_active_ && state().bottomRows(2).isZero(0);
}

bool ChunkPlayback::is_discrete(Index column) const noexcept {
  const auto found = std::ranges::find(settings_.level_columns, column);
  return found != settings_.level_columns.end() &&
         plan_->levels.is_discrete[found - settings_.level_columns.begin()];
}

}  // namespace kinema::internal
