#pragma once

#include <cmath>
#include <limits>

#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// The degree-8 Taylor polynomial in three products (Bader, Blanes and Casas 2019):
///
///     A₄ = A²(x₁A + x₂A²),   T₈ = I + A + y₂A² + (x₃A² + A₄)(x₄I + x₅A + x₆A² + x₇A₄)
namespace taylor8 {
constexpr double root = 13.304134695650070725;  // √177
constexpr double x3 = 2.0 / 3;
constexpr double x1 = x3 * (1 + root) / 88;
constexpr double x2 = x3 * (1 + root) / 352;
constexpr double x4 = (29 * root - 271) / (315 * x3);
constexpr double x5 = 11 * (root - 1) / (1260 * x3);
constexpr double x6 = 11 * (root - 9) / (5040 * x3);
constexpr double x7 = (89 - root) / (5040 * x3 * x3);
constexpr double y2 = (857 - 58 * root) / 630;
}  // namespace taylor8

/// A diagonal entry, raised to a bound at which ‖A²‖²_F is finite. Below it, down to −∞, exp(A) is
/// the same up to rounding: the entry's row and column are zero.
template <typename Real, typename Value>
KINEMA_PORTABLE Value clamp_decay_rate(Value entry) {
  constexpr Real bound = -64 / std::numeric_limits<Real>::epsilon();
  return entry < bound ? Value{} + bound : entry;
}

/// exp(A) by scaling and squaring, each matrix scaled for itself.
///
/// Matrices are measured by ‖A²‖²_F. That bounds the fourth power of the rate at which powers of A
/// grow, and is far tighter than a norm of A.
template <typename Algebra>
class Exponential {
 public:
  using Real = typename Algebra::Real;
  using S = typename Algebra::S;
  using Vec = typename S::Vec;
  using Matrix = typename Algebra::Matrix;

  struct Form {
    /// Whether the result is exp(A) − I, which keeps the digits of a small step, or exp(A) itself,
    /// which keeps those of a large step that shrinks.
    bool less_identity;
    int squarings;
  };

  KINEMA_PORTABLE KINEMA_INLINE Exponential(const Algebra& algebra, const Channel<Real>& channel)
      : algebra_(algebra),
        can_shrink_(channel.rotation_size == 0),
        degree4_reach_(measure(channel, std::pow(120 * channel.tolerance, Real{1} / 5))),
        degree8_reach_(measure(channel, std::pow(362880 * channel.tolerance, Real{1} / 9))),
        // Past this, rounding alone leaves a rotation's angle without a correct digit.
        limit_(channel.skew() ? measure(channel, 1 / (64 * std::numeric_limits<Real>::epsilon()))
                              : std::numeric_limits<Real>::max()),
        a2_(algebra.matrix()),
        left_(algebra.matrix()),
        right_(algebra.matrix()) {}

  /// A matrix that is not finite, or is past the limit, gives NaN.
  KINEMA_PORTABLE KINEMA_INLINE Form operator()(Matrix& out, const Matrix& a) {
    algebra_.square(a2_, a);
    Vec size = algebra_.squared_norm(a2_);
    if (!S::any(!(size <= degree4_reach_))) {
      degree4(out, a);
      return {true, 0};
    }
    Vec scale = S::splat(1);
    Real min_scale = 1;
    int squarings = 0;
    if (S::any(!(size <= degree8_reach_))) {
      scale = size <= limit_ ? scale : S::splat(std::numeric_limits<Real>::quiet_NaN());
      for (size *= scale; S::any(size > degree8_reach_); ++squarings) {
        scale = size > degree8_reach_ ? scale / 2 : scale;
        size /= 16;
        min_scale /= 2;
      }
    }
    degree8(out, a, scale);
    return {squarings == 0 || undo_scaling(out, scale, min_scale), squarings};
  }

 private:
  /// The measure of a matrix whose powers grow at `rate`. A skew one's eigenvalues come in pairs.
  KINEMA_PORTABLE static Real measure(const Channel<Real>& channel, Real rate) {
    return (channel.skew() ? 2 : 1) * rate * rate * rate * rate;
  }

  /// out = A + A²(I/2 + A/6 + A²/24)
  KINEMA_PORTABLE KINEMA_INLINE void degree4(Matrix& out, const Matrix& a) {
    algebra_.combine(
        right_, [](Vec x, Vec x2) { return x * Real{1.0 / 6} + x2 * Real{1.0 / 24}; }, a, a2_);
    algebra_.add_identity(right_, S::splat(0.5));
    algebra_.multiply_add(out, a2_, right_, 1, a);
  }

  /// out = T₈(sA) − I, with s folded into the coefficients.
  KINEMA_PORTABLE KINEMA_INLINE void degree8(Matrix& out, const Matrix& a, Vec s) {
    using namespace taylor8;
    const Vec s2 = s * s;
    // The powers of s are applied in two stages, so that the fourth cannot underflow.
    const Vec p1 = Real{x1} * s;
    const Vec p2 = Real{x2} * s2;
    algebra_.combine(right_, [=](Vec x, Vec xx) { return s2 * (p1 * x + p2 * xx); }, a, a2_);
    algebra_.add_identity(right_, Real{x3} * s2);
    algebra_.multiply(left_, a2_, right_);  // x₃A² + A₄

    const Vec r1 = Real{x5} * s;
    const Vec r2 = Real{x6 - x7 * x3} * s2;
    algebra_.combine(
        right_, [=](Vec x, Vec xx, Vec left) { return r1 * x + r2 * xx + Real{x7} * left; }, a, a2_,
        left_);
    algebra_.add_identity(right_, S::splat(x4));

    const Vec q2 = Real{y2} * s2;
    algebra_.combine(out, [=](Vec x, Vec xx) { return s * x + q2 * xx; }, a, a2_);
    algebra_.multiply_add(out, left_, right_, 1, out);
  }

  /// Squares each matrix until its scale is 1. Returns whether the identity is still left out.
  KINEMA_PORTABLE KINEMA_INLINE bool undo_scaling(Matrix& out, Vec scale, Real min_scale) {
    // Each squaring of E doubles the error of a slow mode, and squaring E − I loses a fast-decaying
    // one. So a stiff matrix gets its identity only for the last six.
    bool less_identity = true;
    for (; min_scale < 1; min_scale *= 2) {
      if (can_shrink_ && less_identity && 64 * min_scale >= 1) {
        algebra_.add_identity(out, S::splat(1));
        less_identity = false;
      }
      // With F = E − I, E² − I = F² + 2F.
      algebra_.multiply_add(left_, out, out, less_identity ? 2 : 0, out);
      algebra_.combine(
          out, [=](Vec squared, Vec same) { return scale <= min_scale ? squared : same; }, left_,
          out);
    }
    return less_identity;
  }

  Algebra algebra_;
  bool can_shrink_;
  Real degree4_reach_;
  Real degree8_reach_;
  Real limit_;
  Matrix a2_;
  Matrix left_;
  Matrix right_;
};

}  // namespace kinema::kernels
