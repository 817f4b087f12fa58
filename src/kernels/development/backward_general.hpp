#pragma once

#include <cmath>

#include "kernels/development/dual.hpp"
#include "kernels/development/forward.hpp"
#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// The steps between checkpoints. A stretch that fits in the cache costs nothing, and spares a
/// short path the second walk.
KINEMA_PORTABLE inline Index replay_stretch(Index steps, Index matrices_in_cache) {
  const auto root = static_cast<Index>(std::sqrt(static_cast<double>(steps))) + 1;
  return std::max(root, std::min(steps, matrices_in_cache));
}

/// Gives the state before each step, last step first. Inverting steps would amplify errors without
/// bound, so it keeps a checkpoint every √steps and replays one stretch at a time.
template <typename Algebra, typename Bundle>
class Replay {
 public:
  using Real = typename Algebra::Real;
  using Vec = typename Algebra::Vec;

  KINEMA_PORTABLE Replay(const Algebra& algebra, const Channel<Real>& channel, Bundle& bundle)
      : algebra_(algebra),
        bundle_(bundle),
        walker_(algebra, channel),
        stretch_(replay_stretch(bundle.steps(), algebra.matrices_in_cache())),
        checkpoints_(algebra.vectors((bundle.steps() / stretch_ + 1) * algebra.stored_vectors())),
        states_(algebra.vectors(stretch_ * algebra.stored_vectors())) {
    bundle.load_start(walker_.state());
    for (Index first = 0; first < bundle.steps(); first += stretch_) {
      for (Index step = std::max<Index>(first - stretch_, 0); step < first; ++step) {
        walker_.step(bundle.increment(step));
      }
      algebra.copy(matrix(checkpoints_, first / stretch_), walker_.state());
    }
  }

  KINEMA_PORTABLE const Vec* state_before(Index step) {
    if (step < first_) {
      first_ = step - step % stretch_;
      walker_.restart_from(matrix(checkpoints_, first_ / stretch_));
      algebra_.copy(states_, walker_.state());
      for (Index replayed = first_; replayed < step; ++replayed) {
        walker_.step(bundle_.increment(replayed));
        algebra_.copy(matrix(states_, replayed + 1 - first_), walker_.state());
      }
    }
    return matrix(states_, step - first_);
  }

 private:
  KINEMA_PORTABLE Vec* matrix(Vec* matrices, Index index) const {
    return matrices + index * algebra_.stored_vectors();
  }

  Algebra algebra_;
  Bundle& bundle_;
  Walker<Algebra> walker_;
  Index stretch_;
  Vec* checkpoints_;
  Vec* states_;
  Index first_ = std::numeric_limits<Index>::max();
};

/// The backward pass for any group. With Hₙ = (∂L/∂zₙ)ᵀ, for the step zₙ₊₁ = zₙ exp(A),
///
///     exp(A + ε·Hₙ₊₁zₙ) = E + ε(∂L/∂A)ᵀ,      Hₙ = E·Hₙ₊₁.
template <typename Algebra, typename Real, typename Bundle>
KINEMA_PORTABLE void backward_general(const Algebra& algebra, const Channel<Real>& channel,
                                      Bundle& bundle, auto& sums) {
  using Vec = typename Algebra::Vec;
  const DualAlgebra dual(algebra);
  Exponential exponential(dual, channel);
  auto argument = dual.matrix();
  auto result = dual.matrix();
  auto h = algebra.matrix();
  auto spare = algebra.matrix();
  Replay replay(algebra, channel, bundle);

  bundle.load(spare, [](const auto& segment) { return segment.backward.end_cotangent; });
  algebra.transpose(h, spare);
  for (Index step = bundle.steps() - 1; step >= 0; --step) {
    if (bundle.any().cotangents != nullptr) {
      bundle.load(spare, [](const auto& segment) { return segment.cotangents; }, step);
      algebra.transpose(result.value, spare);
      algebra.combine(h, [](Vec old, Vec added) { return old + added; }, h, result.value);
    }
    algebra.multiply(argument.tangent, h, replay.state_before(step));
    algebra.template generate<Symmetry::none>(argument.value, bundle.increment(step));
    const auto form = exponential(result, argument);

    algebra.transpose(spare, result.tangent);
    sums.add(step, Algebra::S::splat(1), spare);
    algebra.multiply_add(spare, result.value, h, form.less_identity ? 1 : 0, h);
    std::swap(h, spare);
  }
}

}  // namespace kinema::kernels
