#pragma once

#include <algorithm>

#include "kernels/development/bundle.hpp"
#include "kernels/development/tile.hpp"

namespace kinema::kernels {

/// Turns each step's ∂L/∂A into gradients of the generators and of the path's increments, by the
/// chain rule through A = Σₖ Δxₖθₖ. Steps come last to first.
template <typename Algebra, Symmetry symmetry>
class GradientSums {
 public:
  using Vec = typename Algebra::Vec;

  GradientSums(const Algebra& algebra, Index dimension, Bundle<Algebra>& bundle)
      : algebra_(algebra),
        dimension_(dimension),
        bundle_(bundle),
        generator_sums_(bundle.any().backward.generator_gradient != nullptr
                            ? algebra.vectors(dimension * algebra.stored_vectors())
                            : nullptr),
        increment_block_(bundle.any().backward.increment_gradient != nullptr ? bundle.block_buffer()
                                                                             : nullptr) {}

  /// ∂L/∂A at this step is scale·gradient.
  KINEMA_INLINE void add(Index step, Vec scale, const Vec* gradient) {
    if (generator_sums_ != nullptr) {
      algebra_.template add_multiples<symmetry>(generator_sums_, bundle_.increment(step), scale,
                                                gradient);
      if (step % steps_in_working_precision == 0) {
        move_sums_to_double();
      }
    }
    if (increment_block_ != nullptr) {
      const Index place = bundle_.place_in_block(step);
      algebra_.template project<symmetry>(increment_block_ + place, scale, gradient);
      if (place == 0) {
        bundle_.add_increment_gradients(increment_block_, step);
      }
    }
  }

 private:
  static constexpr Index steps_in_working_precision = 1024;

  [[gnu::noinline]] void move_sums_to_double() {
    const Index n = algebra_.size();
    const auto segments = bundle_.segments();
    double* const first_target = bundle_.any().backward.generator_gradient;
    const bool is_shared = std::ranges::all_of(segments, [&](const auto& segment) {
      return segment.backward.generator_gradient == first_target;
    });
    for (Index k = 0; k < dimension_; ++k) {
      Vec* sums = generator_sums_ + k * algebra_.stored_vectors();
      if (symmetry == Symmetry::skew) {
        algebra_.complete_skew(sums);
      }
      if (is_shared) {
        add_entries(first_target + k * n * n,
                    [&](Index i, Index j) { return algebra_.summed_entry(sums, i, j); });
      } else {
        for (Index lane = 0; lane < std::ssize(segments); ++lane) {
          add_entries(segments[lane].backward.generator_gradient + k * n * n,
                      [&](Index i, Index j) { return algebra_.factor(sums, i, j)[lane]; });
        }
      }
      algebra_.clear(sums);
    }
  }

  void add_entries(double* target, auto get_entry) const {
    const Index n = algebra_.size();
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j) {
        target[i * n + j] += get_entry(i, j);
      }
    }
  }

  Algebra algebra_;
  Index dimension_;
  Bundle<Algebra>& bundle_;
  Vec* generator_sums_;
  Vec* increment_block_;
};

}  // namespace kinema::kernels
