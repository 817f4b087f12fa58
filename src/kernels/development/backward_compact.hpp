#pragma once

#include <limits>
#include <optional>
#include <utility>

#include "kernels/development/dual.hpp"
#include "kernels/development/exponential.hpp"
#include "kernels/development/rodrigues.hpp"
#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// The backward pass for orthogonal z, which needs neither the states nor their exponentials.
///
/// Let Wₙ be the skew part of zₙᵀ·∂L/∂zₙ: the gradient as seen from the moving frame. For the step
/// zₙ₊₁ = zₙ exp(A), with ad(X) = AX − XA,
///
///     ∂L/∂A = Φ = ∫₀¹ exp(sA) Wₙ₊₁ exp(−sA) ds = Σₖ adᵏ(Wₙ₊₁)/(k + 1)!,      Wₙ = Wₙ₊₁ + ad(Φ).
///
/// Each term costs one product, and the series stops as soon as its terms are negligible.
template <typename Algebra>
class CompactAdjoint {
 public:
  using Real = typename Algebra::Real;
  using S = typename Algebra::S;
  using Vec = typename S::Vec;
  using Matrix = typename Algebra::Matrix;

  KINEMA_PORTABLE CompactAdjoint(const Algebra& algebra, const Channel<Real>& channel)
      : algebra_(algebra),
        channel_(channel),
        w_(algebra.matrix()),
        phi_(algebra.matrix()),
        a_(algebra.matrix()),
        term_(algebra.matrix()),
        next_term_(algebra.matrix()) {}

  /// W and Φ are held divided by this, so that the series' test cannot underflow or overflow.
  [[nodiscard]] KINEMA_PORTABLE Vec scale() const { return scale_; }
  [[nodiscard]] KINEMA_PORTABLE const Vec* gradient() const { return phi_; }

  /// Adds to W the skew part of zᵀG. `load(z, g)` supplies the two.
  template <typename Load>
  KINEMA_PORTABLE void absorb(Load load) {
    load(a_, term_);
    absorb_loaded();
  }

  /// Takes Wₙ₊₁ to Wₙ, and leaves Φ in `gradient`.
  KINEMA_PORTABLE KINEMA_INLINE void step_back(const auto& increment) {
    algebra_.template generate<Symmetry::skew>(a_, increment);
    // ‖ad(X)‖ ≤ ‖A‖‖X‖ in the Frobenius norm, for skew matrices.
    const Vec squared_rate = algebra_.squared_norm(a_);
    if (Algebra::in_registers && !S::any(squared_rate > 2 * Rodrigues<Real, Vec>::reach)) {
      by_rodrigues(Rodrigues<Real, Vec>(squared_rate / 2));
    } else if (S::any(squared_rate > series_reach * series_reach)) [[unlikely]] {
      by_exponential();
    } else {
      by_series(squared_rate);
    }
  }

 private:
  /// Beyond this the terms grow so far before they shrink that they would cancel digits.
  static constexpr Real series_reach = 4;

  KINEMA_PORTABLE KINEMA_INLINE void by_series(Vec squared_rate) {
    // After adᵏ(W), what is left of Φ is about rate·‖adᵏ(W)‖/(k + 2)!, and of W, rate times that.
    // W's errors add up along the path and Φ's do not, so Φ may have four times the tolerance.
    const Vec growth = squared_rate * S::max(squared_rate, S::splat(1.0 / 16));
    // Every lane takes as many terms as the largest step needs. What the others leave unused of
    // their tolerance, they keep for when their own step is the largest.
    allowance_ = S::min(allowance_ + channel_.tolerance, S::splat(32 * channel_.tolerance));
    Vec* phi = phi_;
    Real k = 1;
    Real weight = 0.5;  // 1/(k + 1)!
    Vec squared_error;
    const auto add_term = [&](Vec* term, const Vec* previous, const Vec* sum) KINEMA_INLINE {
      const Vec size = algebra_.bracket(term, a_, previous, Summand{phi, sum, weight});
      weight /= ++k + 1;
      squared_error = size * (growth * weight) * weight;
      return S::any(squared_error > allowance_ * allowance_);
    };
    for (bool more = add_term(term_, w_, w_); more; std::swap(term_, next_term_)) {
      more = add_term(next_term_, term_, phi);
    }
    allowance_ -= S::sqrt(squared_error);
    algebra_.complete_skew(phi);
    const Vec* w = w_;
    algebra_.bracket(w_, a_, phi,
                     [w](Index at, Vec change) KINEMA_INLINE { return w[at] + change; });
  }

  KINEMA_PORTABLE KINEMA_INLINE void by_rodrigues(const Rodrigues<Real, Vec>& f) {
    if constexpr (Algebra::in_registers) {
      const auto unchanged = [](Index /*at*/, Vec entry) KINEMA_INLINE { return entry; };
      Matrix once{};
      Matrix twice{};
      algebra_.bracket(once, a_, w_, unchanged);
      algebra_.bracket(twice, a_, once, unchanged);
      const auto w_plus = [&](Vec* out, Vec first, Vec second) KINEMA_INLINE {
        algebra_.combine(
            out, [=](Vec w, Vec x, Vec y) { return w + (first * x + second * y); }, w_, once,
            twice);
        algebra_.complete_skew(out);
      };
      w_plus(phi_, f.f2, f.f3);
      w_plus(w_, f.f1, f.f2);
    }
  }

  /// Adds each entry of a term to the sum while it is still in a register.
  struct Summand {
    Vec* sum;
    const Vec* sum_so_far;
    Real weight;

    KINEMA_PORTABLE KINEMA_INLINE Vec operator()(Index at, Vec term) const {
      sum[at] = sum_so_far[at] + weight * term;
      return term;
    }
  };

  /// For large steps. With E = exp(A), exp(A + εW) = E + εΦE, and Wₙ = E Wₙ₊₁ Eᵀ.
  KINEMA_APART void by_exponential() {
    if (!large_) {
      large_.emplace(DualAlgebra(algebra_), channel_);
    }
    auto& [exponential, argument, result] = *large_;
    algebra_.copy(argument.value, a_);
    algebra_.copy(argument.tangent, w_);
    exponential(result, argument);
    algebra_.add_identity(result.value, S::splat(1));

    Matrix& inverse = a_;
    algebra_.transpose(inverse, result.value);
    algebra_.multiply(phi_, result.tangent, inverse);
    algebra_.multiply(next_term_, result.value, w_);
    algebra_.multiply(term_, next_term_, inverse);
    set_w(Vec{}, term_);
  }

  /// W = weight·W + the skew part of x.
  KINEMA_PORTABLE KINEMA_INLINE void set_w(Vec weight, const Matrix& x) {
    algebra_.transpose(a_, x);
    algebra_.combine(
        w_, [=](Vec w, Vec y, Vec transposed) { return weight * w + (y - transposed) / 2; }, w_, x,
        a_);
  }

  KINEMA_APART void absorb_loaded() {
    algebra_.transpose(phi_, a_);
    algebra_.multiply(next_term_, phi_, term_);
    set_w(scale_, next_term_);
    // The mean of |W| over a row's worth of entries is close below its Frobenius norm.
    scale_ = algebra_.sum_of(w_, [](Vec w) KINEMA_INLINE { return S::abs(w); }) /
                 static_cast<Real>(algebra_.size()) +
             std::numeric_limits<Real>::min();
    algebra_.combine(w_, [shrink = 1 / scale_](Vec w) { return shrink * w; }, w_);
  }

  struct LargeSteps {
    KINEMA_PORTABLE LargeSteps(const DualAlgebra<Algebra>& dual, const Channel<Real>& channel)
        : exponential(dual, channel), argument(dual.matrix()), result(dual.matrix()) {}

    Exponential<DualAlgebra<Algebra>> exponential;
    typename DualAlgebra<Algebra>::Matrix argument;
    typename DualAlgebra<Algebra>::Matrix result;
  };

  Algebra algebra_;
  const Channel<Real>& channel_;
  Vec scale_{};
  Vec allowance_{};
  Matrix w_;
  Matrix phi_;
  Matrix a_;
  Matrix term_;
  Matrix next_term_;
  std::optional<LargeSteps> large_;
};

template <typename Algebra, typename Real, typename Bundle>
KINEMA_PORTABLE void backward_compact(const Algebra& algebra, const Channel<Real>& channel,
                                      Bundle& bundle, auto& sums) {
  using Vec = typename Algebra::Vec;
  CompactAdjoint adjoint(algebra, channel);
  adjoint.absorb([&](Vec* z, Vec* cotangent) {
    bundle.load(z, [](const auto& segment) { return segment.backward.end; });
    bundle.load(cotangent, [](const auto& segment) { return segment.backward.end_cotangent; });
  });
  for (Index step = bundle.steps() - 1; step >= 0; --step) {
    if (bundle.any().cotangents != nullptr) {
      adjoint.absorb([&](Vec* z, Vec* cotangent) {
        bundle.load(z, [](const auto& segment) { return segment.backward.states; }, step);
        bundle.load(cotangent, [](const auto& segment) { return segment.cotangents; }, step);
      });
    }
    adjoint.step_back(bundle.increment(step));
    sums.add(step, adjoint.scale(), adjoint.gradient());
  }
}

}  // namespace kinema::kernels
