#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/development/exponential.hpp"
#include "kernels/development/rodrigues.hpp"
#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// Takes z to z·exp(M(Δx)), step after step, without letting rounding carry it off the group.
template <typename Algebra>
class Walker {
 public:
  using Real = typename Algebra::Real;
  using Vec = typename Algebra::Vec;
  using Matrix = typename Algebra::Matrix;

  KINEMA_PORTABLE Walker(const Algebra& algebra, const Channel<Real>& channel,
                         Index steps_before = 0)
      : algebra_(algebra),
        exponential_(algebra, channel),
        rotation_size_(channel.rotation_size),
        drift_(steps_before % drift_allowed),
        z_(algebra.matrix()),
        lost_(channel.skew() ? Matrix{} : algebra.matrix()),
        a_(algebra.matrix()),
        factor_(algebra.matrix()) {}

  /// z, for reading and for setting the start.
  KINEMA_PORTABLE Vec* state() { return z_; }

  KINEMA_PORTABLE void restart_from(const Vec* z) {
    algebra_.copy(z_, z);
    algebra_.clear(lost_);
  }

  KINEMA_PORTABLE KINEMA_INLINE void step(const auto& increment) {
    const int squarings = step_by_rodrigues(increment) ? 0 : step_by_exponential(increment);
    // Each squaring doubles the step's rounding error.
    drift_ += Index{1} << std::min(squarings, 8);
    if (rotation_size_ > 0 && drift_ >= drift_allowed) {
      drift_ = 0;
      orthonormalise(squarings > std::numeric_limits<Real>::digits / 3 ? 4 : 1);
    }
  }

 private:
  static constexpr Index drift_allowed = 64;

  /// Returns whether the step was one for the closed form.
  KINEMA_PORTABLE KINEMA_INLINE bool step_by_rodrigues(const auto& increment) {
    if constexpr (Algebra::in_registers) {
      if (rotation_size_ != algebra_.size()) {
        return false;
      }
      Matrix a;
      algebra_.template generate<Symmetry::skew>(a, increment);
      const Vec squared_angle = algebra_.squared_norm(a) / 2;
      if (Algebra::S::any(squared_angle > Rodrigues<Real, Vec>::reach)) {
        return false;
      }
      const Rodrigues<Real, Vec> f(squared_angle);
      Matrix factor;
      algebra_.multiply(factor, a, a);
      algebra_.combine(factor, [f](Vec x, Vec xx) { return f.f1 * x + f.f2 * xx; }, a, factor);
      algebra_.multiply_add(a, z_, factor, 1, z_);
      algebra_.copy(z_, a);
    }
    return Algebra::in_registers;
  }

  /// Returns how many squarings it took.
  KINEMA_APART int step_by_exponential(const auto& increment) {
    const bool skew = rotation_size_ == algebra_.size();
    if (skew) {
      algebra_.template generate<Symmetry::skew>(a_, increment);
    } else {
      algebra_.template generate<Symmetry::none>(a_, increment);
    }
    const auto form = exponential_(factor_, a_);

    Matrix& product = a_;
    if (skew) {
      algebra_.multiply_add(product, z_, factor_, 1, z_);
      std::swap(z_, product);
    } else if (form.less_identity) {
      algebra_.multiply_add(product, z_, factor_, 1, lost_);
      add_compensated(product);
    } else {
      algebra_.multiply(product, z_, factor_);
      restart_from(product);
    }
    return form.squarings;
  }

  /// z += change by Kahan's summation, for groups that offer nothing to be pulled back to.
  KINEMA_PORTABLE KINEMA_INLINE void add_compensated(const Vec* change) {
    Vec* z = z_;
    Vec* lost = lost_;
    algebra_.each([=](Index at) KINEMA_INLINE {
      const Vec sum = z[at] + change[at];
      lost[at] = change[at] - (sum - z[at]);
      z[at] = sum;
    });
  }

  /// Newton–Schulz steps, R ← R − R(RᵀR − I)/2, on the rotation block.
  KINEMA_APART void orthonormalise(int iterations) {
    Matrix& defect = factor_;
    algebra_.complete_complex(z_);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      algebra_.transpose(a_, z_);
      algebra_.multiply(defect, a_, z_);
      algebra_.add_identity(defect, Algebra::S::splat(-1));
      algebra_.clear_outside(defect, rotation_size_);
      algebra_.multiply(a_, z_, defect);
      algebra_.combine(z_, [](Vec z, Vec correction) { return z - correction / 2; }, z_, a_);
    }
  }

  Algebra algebra_;
  Exponential<Algebra> exponential_;
  Index rotation_size_;
  Index drift_;
  Matrix z_;
  Matrix lost_;  ///< What rounding has taken from z.
  Matrix a_;
  Matrix factor_;
};

template <typename Algebra, typename Real, typename Bundle>
KINEMA_PORTABLE void forward(const Algebra& algebra, const Channel<Real>& channel, Bundle& bundle) {
  using Matrix = typename Algebra::Matrix;
  const Segment<Real>& wanted = bundle.any();
  const bool pull_back = wanted.forward.pulled_back != nullptr;
  const auto matrix_if_needed = [&] { return pull_back ? algebra.matrix() : Matrix{}; };
  Matrix cotangent = matrix_if_needed();
  Matrix transposed = matrix_if_needed();
  Matrix pulled_back = matrix_if_needed();

  Walker walker(algebra, channel, wanted.forward.steps_before);
  bundle.load_start(walker.state());
  for (Index step = 0; step < bundle.steps(); ++step) {
    walker.step(bundle.increment(step));
    if (wanted.forward.states != nullptr) {
      bundle.store(
          walker.state(), [](const auto& segment) { return segment.forward.states; }, step);
    }
    if (pull_back) {
      bundle.load(cotangent, [](const auto& segment) { return segment.cotangents; }, step);
      algebra.transpose(transposed, walker.state());
      algebra.multiply_add(pulled_back, cotangent, transposed, 1, pulled_back);
    }
  }
  if (wanted.forward.end != nullptr) {
    bundle.store(walker.state(), [](const auto& segment) { return segment.forward.end; });
  }
  if (pull_back) {
    bundle.store(pulled_back, [](const auto& segment) { return segment.forward.pulled_back; });
  }
}

}  // namespace kinema::kernels
