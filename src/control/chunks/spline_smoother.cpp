#include "control/chunks/spline_smoother.hpp"

#include <cmath>

namespace kinema::internal {

SplineSmoother::SplineSmoother(double smoothing) {
  // The recursion contracts by 0.6 in each iteration.
  constexpr int iteration_count = 100;
  const Eigen::Matrix3d transition{{1, 1, 0.5}, {0, 1, 1}, {0, 0, 1}};
  const Eigen::Vector3d input{1.0 / 6, 0.5, 1};
  const double jerk_cost = std::pow(knots_per_time_constant, 6);
  Eigen::Matrix3d cost = Eigen::Matrix3d::Zero();
  double input_cost = jerk_cost;
  for (int iteration = 0; iteration < iteration_count; ++iteration) {
    const Eigen::Vector3d weighted_input = cost * input;
    input_cost = jerk_cost + input.dot(weighted_input);
    gains_ = transition.transpose() * weighted_input / input_cost;
    costate_transition_ = transition.transpose() - gains_ * input.transpose();
    // The Joseph form damps the asymmetric part of the rounding error.
    cost = costate_transition_ * cost * costate_transition_.transpose() +
           jerk_cost * gains_ * gains_.transpose();
    cost(0, 0) += 1;
  }
  costate_per_target_ = cost.col(0);
  setpoint_per_costate_ = input / (input_cost * gains_[0]);
  const double knot_rate = knots_per_time_constant / smoothing;
  gains_.array() *=
      Eigen::Array3d{knot_rate * knot_rate * knot_rate, knot_rate * knot_rate, knot_rate};
}

// The costate is relative to that of holding the knot's target, so a constant target is exact.
void SplineSmoother::compute_setpoints(const MatrixView& targets, Matrix& setpoints,
                                       Matrix& costates) const noexcept {
  const Index last = targets.rows() - 1;
  costates.setZero();
  setpoints.row(last) = targets.row(last);
  for (Index knot = last - 1; knot >= 0; --knot) {
    for (Index column = 0; column < targets.cols(); ++column) {
      const double target = targets(knot, column);
      const double change = targets(knot + 1, column) - target;
      const double first = costates(0, column) + change * costate_per_target_[0];
      const double second = costates(1, column) + change * costate_per_target_[1];
      const double third = costates(2, column) + change * costate_per_target_[2];
      const auto project = [&](const auto& weights) {
        return weights[0] * first + weights[1] * second + weights[2] * third;
      };
      setpoints(knot, column) = target + project(setpoint_per_costate_);
      costates(0, column) = project(costate_transition_.row(0));
      costates(1, column) = project(costate_transition_.row(1));
      costates(2, column) = project(costate_transition_.row(2));
    }
  }
}

}  // namespace kinema::internal
