#include "control/motion_bounds.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace kinema::internal {
namespace {

constexpr double infinite_bound = std::numeric_limits<double>::infinity();

// The default bounds allow positions this many scales outside the model's path, and motions this
// many times as fast.
constexpr double default_position_margin = 5;
constexpr double default_speedup = 4;
// A coordinate's scale is at least this fraction of the largest one's, because a nearly
// constant coordinate says nothing about what the robot can do.
constexpr double min_relative_scale = 0.2;
// A moving coordinate whose range is below this fraction of the largest has another unit.
constexpr double other_unit_ratio = 0.02;
// The preferred pace is at least this fraction of the fastest that the limits allow.
constexpr double min_preferred_speed = 0.25;
// The fraction of the limits that an offset plans with. The rest is for the motion under it.
constexpr double offset_limit_fraction = 0.7;

double raise_to_order(double value, Index row) {
  return std::array{value, value * value, value * value * value}[row];
}

// For a rotation vector v, ω = J(v) v̇ with ‖J‖ ≤ 1, ‖J̇‖ ≤ |v̇|/2 and ‖J̈‖ ≤ |v̈|/2 + |v̇|²/3. So
// |ω̇| ≤ |v̈| + |v̇|²/2, and |ω̈| ≤ |v⃛| + 3|v̇||v̈|/2 + |v̇|³/3. The products take at most half of each
// bound.
Eigen::Vector3d bound_rotation_vector(const std::array<double, 3>& max_angular) {
  const auto [max_velocity, max_acceleration, max_jerk] = max_angular;
  const double velocity =
      std::min({max_velocity, std::sqrt(max_acceleration), std::cbrt(0.6 * max_jerk)});
  if (std::isinf(velocity)) {
    return Eigen::Vector3d::Constant(infinite_bound);
  }
  const double acceleration =
      std::min(max_acceleration - velocity * velocity / 2, 0.2 * max_jerk / velocity);
  return {velocity, acceleration, max_jerk / 2};
}

// `row` indexes `bound_names`.
void fill_missing_bound(MotionBounds& bounds, Index row, Index coordinate, double value) {
  Vector& positions = row == 0 ? bounds.min_position : bounds.max_position;
  double& bound = row < 2 ? positions[coordinate] : bounds.max_derivatives(row - 2, coordinate);
  bound = std::isinf(bound) && std::isfinite(value) ? value : bound;
}

}  // namespace

MotionBounds to_motion_bounds(const CoordinateLimits& limits, const Chart& chart) {
  MotionBounds bounds{limits.min_position, limits.max_position, limits.max_derivatives};
  bounds.max_derivatives.rightCols(3 * std::ssize(chart.quaternions())).colwise() =
      bound_rotation_vector(limits.max_angular) / std::numbers::sqrt3;
  return bounds;
}

double compute_transition_time(const MatrixView& offset, const Matrix& max_derivatives) noexcept {
  // The time, its square and its cube. The constants are the peaks of the quintic Hermite basis.
  std::array<double, 3> powers{};
  for (Index index = 0; index < offset.cols(); ++index) {
    const Eigen::Vector3d state = offset.col(index).cwiseAbs();
    const Eigen::Vector3d bounds = max_derivatives.col(index);
    for (Index row = 0; row < 3; ++row) {
      powers[row] = std::fmax(powers[row], unit_stroke_peaks[row] * state[0] / bounds[row]);
    }
    powers[0] = std::fmax(powers[0], 3.94 * state[1] / bounds[1]);
    powers[0] = std::fmax(powers[0], 9 * state[2] / bounds[2]);
    powers[1] = std::fmax(powers[1], 36 * state[1] / bounds[2]);
  }
  return std::max({powers[0], std::sqrt(powers[1]), std::cbrt(powers[2])});
}

PlayerBounds::PlayerBounds(const MotionBounds& limits, const MotionBounds& extent,
                           const Vector& ranges, double duration, const Chart& chart)
    : own_limits_(limits),
      limits_(limits),
      duration_(duration),
      peaks_(extent.max_derivatives),
      scales_(extent.max_position - extent.min_position),
      nominal_(extent),
      planning_(extent),
      filtering_(extent),
      fastest_(peaks_),
      preferred_(peaks_) {
  if (ranges.size() > 0) {
    scales_ = scales_.cwiseMax(ranges);
  }
  const double max_scale = scales_.maxCoeff();
  for (Index index = 0; index < scales_.size(); ++index) {
    const bool is_moving = ranges.size() > 0 && ranges[index] > 0;
    if (!is_moving || scales_[index] > other_unit_ratio * max_scale) {
      scales_[index] = std::max(scales_[index], max_scale > 0 ? min_relative_scale * max_scale : 1);
    }
  }
  nominal_.min_position -= default_position_margin * scales_;
  nominal_.max_position += default_position_margin * scales_;
  // Every unit quaternion is a valid target.
  const Index rotation_count = 3 * std::ssize(chart.quaternions());
  nominal_.min_position.tail(rotation_count).setConstant(-infinite_bound);
  nominal_.max_position.tail(rotation_count).setConstant(infinite_bound);
  for (Index row = 0; row < 3; ++row) {
    const double relative_peak = peaks_.row(row).cwiseQuotient(scales_.transpose()).maxCoeff();
    const double stroke_peak = unit_stroke_peaks[row] / raise_to_order(duration, row);
    nominal_.max_derivatives.row(row) =
        peaks_.row(row).cwiseMax(std::max(relative_peak / 2, stroke_peak) * scales_.transpose());
  }
  update();
}

void PlayerBounds::allow_speed(double speed) noexcept {
  if (speed > max_speed_) {
    max_speed_ = speed;
    update();
  }
}

void PlayerBounds::inherit(const PlayerBounds& previous,
                           const MotionBounds& robot_limits) noexcept {
  limits_.min_position = own_limits_.min_position.cwiseMax(robot_limits.min_position);
  limits_.max_position = own_limits_.max_position.cwiseMin(robot_limits.max_position);
  limits_.max_derivatives = own_limits_.max_derivatives.cwiseMin(robot_limits.max_derivatives);
  nominal_.min_position = nominal_.min_position.cwiseMin(previous.nominal_.min_position);
  nominal_.max_position = nominal_.max_position.cwiseMax(previous.nominal_.max_position);
  nominal_.max_derivatives = nominal_.max_derivatives.cwiseMax(previous.nominal_.max_derivatives);
  max_speed_ = std::max(max_speed_, previous.max_speed_);
  update();
}

void PlayerBounds::add_missing_limits(const ProMP::Parameters& plan) noexcept {
  const Limits& stored = plan.limits;
  if (stored.empty()) {
    return;
  }
  const auto add_limit = [&](Index row, Index coordinate, double value) {
    fill_missing_bound(own_limits_, row, coordinate, value);
    fill_missing_bound(limits_, row, coordinate, value);
  };
  const Index flat_count = scales_.size() - 3 * std::ssize(plan.chart.quaternions());
  for (Index coordinate = 0; coordinate < flat_count; ++coordinate) {
    const Index column =
        plan.chart.is_curved() ? plan.chart.flat_columns()[coordinate] : coordinate;
    if (std::ranges::contains(plan.discrete_columns, column, &DiscreteColumn::column)) {
      continue;
    }
    for (Index row = 0; row < std::ssize(column_bounds); ++row) {
      if (const Vector& values = stored.*column_bounds[row]; values.size() > 0) {
        add_limit(row, coordinate, values[std::min(column, values.size() - 1)]);
      }
    }
  }
  const auto angular = bound_rotation_vector(
      {stored.max_angular_velocity, stored.max_angular_acceleration, stored.max_angular_jerk});
  for (Index coordinate = flat_count; coordinate < scales_.size(); ++coordinate) {
    for (Index row = 0; row < 3; ++row) {
      add_limit(row + 2, coordinate, angular[row] / std::numbers::sqrt3);
    }
  }
  update();
}

void PlayerBounds::shift_default_positions(const Vector& shift) noexcept {
  nominal_.min_position += shift;
  nominal_.max_position += shift;
  update();
}

void PlayerBounds::update() noexcept {
  const auto with_default = [](const auto& limits, const auto& defaults) {
    return limits.array().isFinite().select(limits, defaults);
  };
  has_limits_ = limits_.min_position.array().isFinite().any() ||
                limits_.max_position.array().isFinite().any() ||
                limits_.max_derivatives.array().isFinite().any();
  planning_.min_position = with_default(limits_.min_position, nominal_.min_position);
  planning_.max_position = with_default(limits_.max_position, nominal_.max_position);
  filtering_.min_position = limits_.min_position;
  filtering_.max_position = limits_.max_position;
  const Eigen::Vector3d ratios = peaks_.cwiseQuotient(limits_.max_derivatives).rowwise().maxCoeff();
  model_speed_ = 1 / std::max({1.0, ratios[0], std::sqrt(ratios[1]), std::cbrt(ratios[2])});
  for (Index row = 0; row < 3; ++row) {
    const auto limits = limits_.max_derivatives.row(row);
    auto nominal = preferred_.row(row);
    // Without a limit of its own, a derivative must still allow the pace of the one below it.
    nominal.setZero();
    if (row > 0) {
      nominal =
          unit_stroke_peaks[row] / unit_stroke_peaks[row - 1] / duration_ * preferred_.row(row - 1);
    }
    nominal = with_default(raise_to_order(min_preferred_speed, row) * limits, nominal);
    nominal = nominal.cwiseMax(nominal_.max_derivatives.row(row));
    const double speedup = default_speedup * max_speed_;
    planning_.max_derivatives.row(row) =
        with_default(limits, raise_to_order(speedup, row) * nominal);
    filtering_.max_derivatives.row(row) =
        with_default(limits, raise_to_order(2 * speedup, row) * nominal);
    fastest_.row(row) =
        offset_limit_fraction * with_default(limits / raise_to_order(model_speed_, row),
                                             raise_to_order(default_speedup, row) * nominal);
  }
  preferred_ = preferred_.cwiseMin(fastest_);
}

}  // namespace kinema::internal
