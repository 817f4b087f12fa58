#pragma once

#include <span>

#include "kinema/primitives/basis.hpp"

namespace kinema {

/// An additive offset that decays with minimum jerk: the quintic from `initial_state` at
/// `start_time` to zero position, velocity and acceleration at `start_time + duration`.
struct MinimumJerkOffset {
  double start_time = 0;
  double duration = 1;     ///< Negative for an offset that decays backwards in time.
  Matrix initial_state{};  ///< (derivative, coordinate): position, velocity and acceleration.

  /// Adds one derivative of the offset. Requires `(time - start_time) / duration >= 0`.
  void add_to(std::span<double> values, double time, Derivative derivative) const noexcept;
  /// Adds all three derivatives to `state`, which has the shape of `initial_state`.
  void add_to(Eigen::Ref<Matrix> state, double time) const noexcept;
};

}  // namespace kinema
