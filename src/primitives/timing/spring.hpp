#pragma once

#include <array>
#include <cmath>

namespace kinema::internal {

/// The closed-form step of the critically damped spring ë = c − ω² e − 2ω ė under a constant input
/// c. It is exact, and so stable, for any time step.
struct SpringStep {
  double frequency;
  double time_step;
  double decay = std::exp(-frequency * time_step);

  /// Returns e, ė and ë after the step.
  [[nodiscard]] std::array<double, 3> propagate(double position, double velocity,
                                                double input) const {
    const double stiffness = frequency * frequency;
    const double equilibrium = input / stiffness;
    const double error = position - equilibrium;
    const double linear_term = (velocity + frequency * error) * (time_step * decay);
    const double next_error = error * decay + linear_term;
    const double next_velocity = velocity * decay - frequency * linear_term;
    return {equilibrium + next_error, next_velocity,
            -stiffness * next_error - 2 * frequency * next_velocity};
  }
};

}  // namespace kinema::internal
