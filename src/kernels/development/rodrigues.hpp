#pragma once

#include <array>

#include "kernels/portable.hpp"

namespace kinema::kernels {

/// In so(2) and so(3), A³ = −θ²A and ad³ = −θ²ad, where θ² = ‖A‖²_F/2 is the squared angle. So
/// every series in A or ad folds into three functions of θ², as in Rodrigues' formula.
template <typename Real, typename Vec>
struct Rodrigues {
  /// The θ² up to which the series below are exact to rounding.
  static constexpr Real reach = 2.5;

  KINEMA_PORTABLE KINEMA_INLINE explicit Rodrigues(Vec squared_angle)
      : f2(series(squared_angle, 2)), f3(series(squared_angle, 3)), f1(1 - squared_angle * f3) {}

  Vec f2;  ///< (1 − cos θ)/θ²
  Vec f3;  ///< (θ − sin θ)/θ³
  Vec f1;  ///< sin θ/θ

 private:
  static constexpr int terms = sizeof(Real) == 4 ? 7 : 11;

  static constexpr auto inverse_factorials() {
    std::array<double, 2 * terms + 2> values{1};
    for (int k = 1; k < std::ssize(values); ++k) {
      values[k] = values[k - 1] / k;
    }
    return values;
  }

  /// Σₖ (−θ²)ᵏ/(2k + first)!
  KINEMA_PORTABLE KINEMA_INLINE static Vec series(Vec squared_angle, int first) {
    constexpr auto coefficients = inverse_factorials();
    Vec sum{};
    KINEMA_UNROLL
    for (int k = terms - 1; k >= 0; --k) {
      sum = static_cast<Real>(coefficients[2 * k + first]) - squared_angle * sum;
    }
    return sum;
  }
};

}  // namespace kinema::kernels
