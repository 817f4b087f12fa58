#pragma once

#include "kinema/primitives/basis.hpp"

namespace kinema {

/// The basis of a probabilistic dynamic movement primitive (ProDMP; Li et al. 2023). In normalised
/// time s = t / duration, and with k = alpha / 2, each dimension obeys
///
///     y″ + 2k y′ + k²y = k² (g + Σᵢ wᵢ fᵢ(s)),   fᵢ = exp(−3 (s − cᵢ)) ψᵢ(s) / Σⱼ ψⱼ(s)
///
/// The Gaussians ψⱼ have centres cⱼ = j / size for j = 0, ..., size, and are constant for s > 1.
/// The last has no weight, which would be nearly collinear with the goal g. So wᵢ displaces the
/// attractor near cᵢ, in the unit of y, and the motion converges to g. The solution is linear in
/// the weights (w, g) and in the initial state. Times are seconds.
class ProDMPBasis {
 public:
  struct InitialState {
    Vector position;
    Vector velocity{};  ///< Empty for zero.
    double time = 0;
  };

  static constexpr Index max_size = 200;
  static constexpr double default_alpha = 25;

  /// `size` counts the forcing functions. Throws `InvalidInput` unless it is in [1, `max_size`] and
  /// `alpha` is in [10, 200].
  ProDMPBasis(Index size, double duration, double alpha = default_alpha);

  [[nodiscard]] Index size() const { return nodes_.cols(); }
  [[nodiscard]] double duration() const { return duration_; }

  /// (time, size): fᵢ, for finite `times` >= 0.
  [[nodiscard]] Matrix compute_forcing(const VectorView& times) const;
  /// (time, size + 1): the response to each weight from y = ẏ = 0 at time 0, or its derivative up
  /// to the acceleration. The last column is the goal's.
  [[nodiscard]] Matrix compute_basis_matrix(const VectorView& times,
                                            Derivative derivative = Derivative::position) const;
  /// (time, dimension), for `weights` as (dimension, size + 1). Times before `initial.time` are
  /// clamped to it.
  [[nodiscard]] Matrix compute_motion(const MatrixView& weights, const VectorView& times,
                                      const InitialState& initial,
                                      Derivative derivative = Derivative::position) const;

 private:
  [[nodiscard]] double normalize_time(double time) const;
  /// fᵢ(s)
  [[nodiscard]] Vector evaluate_forcing(double phase) const;
  /// (2, size): the forcing functions' responses and their derivatives in s, at s = `phase`.
  [[nodiscard]] Matrix evaluate_response(double phase) const;
  /// Integrates such a `response` from s = `start` over one short `step`, within [0, 1].
  void integrate_step(Matrix& response, double start, double step) const;

  double duration_;
  double frequency_;  ///< k
  Matrix nodes_;      ///< (2 · node, size): the responses at evenly spaced s from 0 to 1.
};

}  // namespace kinema
