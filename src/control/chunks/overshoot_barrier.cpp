#include "control/chunks/overshoot_barrier.hpp"

#include <algorithm>

namespace kinema::internal {
namespace {

// p / (1 − p): the barrier's time constant, in knots.
constexpr double barrier_lag = 0.75;
// A reversal's height is measured against the targets this many knots to each side.
constexpr Index reversal_knot_count = 4;

}  // namespace

PositionRange find_target_range(const ChunkPlan& plan, Index column, Index first_knot,
                                Index knot_count) noexcept {
  const Index first_row = plan.get_row(first_knot);
  const Index last_row = plan.get_row(first_knot + knot_count - 1);
  const auto targets = plan.targets.col(column);
  PositionRange range{targets[first_row], targets[first_row]};
  for (Index row = first_row; row <= last_row; ++row) {
    const double target = targets[row];
    const double fall = target - targets[std::min(row + reversal_knot_count, plan.knot_count - 1)];
    const double rise =
        row < reversal_knot_count ? fall : target - targets[row - reversal_knot_count];
    range.min = std::min(range.min, target + std::min(0.0, std::max(rise, fall)));
    range.max = std::max(range.max, target + std::max(0.0, std::min(rise, fall)));
  }
  return range;
}

OvershootBarrier::OvershootBarrier(const Eigen::Vector3d& state, double knot_spacing) noexcept
    : knot_spacing_(knot_spacing),
      second_difference_(knot_spacing * knot_spacing * state[2]),
      first_difference_(knot_spacing * state[1] + second_difference_ / 2),
      control_point_(state[0] + knot_spacing * state[1] + second_difference_ / 3) {}

PositionRange OvershootBarrier::widen_range(const PositionRange& range) const noexcept {
  const double first_order = control_point_ + barrier_lag * first_difference_;
  const double second_order =
      first_order + barrier_lag * (first_difference_ + barrier_lag * second_difference_);
  const auto [min, max] = std::minmax({range.min, range.max, control_point_ - first_difference_,
                                       control_point_, first_order, second_order});
  return {min, max};
}

double OvershootBarrier::limit_jerk(double jerk, const PositionRange& range) const noexcept {
  const double prediction = control_point_ +
                            (1 + 3 * barrier_lag) * (first_difference_ + second_difference_) +
                            3 * barrier_lag * barrier_lag * second_difference_;
  const double time = (1 + barrier_lag) * knot_spacing_;
  const double gain = 1 / (time * time * time);
  return std::clamp(jerk, gain * (range.min - prediction), gain * (range.max - prediction));
}

}  // namespace kinema::internal
