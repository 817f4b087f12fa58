#pragma once

#include <span>
#include <vector>

#include "kinema/paths/generators.hpp"
#include "kinema/paths/scan.hpp"

namespace kinema {

/// Where `LinearCDE::solve_backward` writes. Each has the shape of its argument.
template <typename Real>
struct LinearCDEGradients {
  std::span<Real> inputs;      ///< (batch, time, d), zero in the padding. Skipped if empty.
  std::span<Real> generators;  ///< In the algebra.
  std::span<Real> input_weights;
  std::span<Real> initial_state;
};

/// A block-diagonal linear controlled differential equation (Walker et al. 2025, SLiCEs): the
/// recurrence of `scan_exponentials`, driven by increments xₜ,
///
///     hₜ = exp(Σⱼ xₜⱼ θⱼ) hₜ₋₁ + Σⱼ xₜⱼ vⱼ
///
/// The matrices are formed for a few steps at a time, so memory does not grow with the block size.
/// `Real` is float or double.
template <typename Real>
class LinearCDE {
 public:
  /// `generators` is θ, (channels, d, m, m), and `input_weights` is v, (channels, d, m). With
  /// `bias`, the inputs have d − 1 coordinates, and the last θ and v are driven by the constant 1.
  LinearCDE(const Generators<Real>& generators, std::span<const Real> input_weights, bool bias);

  [[nodiscard]] Index get_input_size() const { return shape_.dimension - (bias_ ? 1 : 0); }
  [[nodiscard]] Index get_hidden_size() const { return shape_.channels * shape_.matrix_size; }

  /// Writes the state after each row of `inputs`, (batch, time, hidden), from `initial_state`,
  /// (batch, hidden). Padding, NaN and overflow are treated as by `scan_exponentials`.
  void solve(const IncrementBatch<Real>& inputs, std::span<const Real> initial_state,
             std::span<Real> states) const;

  /// Advances `state`, (hidden,), by one `input`.
  void step(std::span<const Real> input, std::span<Real> state) const;

  /// As `scan_exponentials_backward`.
  void solve_backward(const IncrementBatch<Real>& inputs, std::span<const Real> initial_state,
                      std::span<const Real> states, std::span<const Real> cotangents,
                      const LinearCDEGradients<Real>& gradients) const;

 private:
  class TileBuffers;

  [[nodiscard]] ScanShape get_scan_shape(const IncrementBatch<Real>& inputs) const;
  void unpack_gradient(std::span<const Real> weight_gradient,
                       const LinearCDEGradients<Real>& gradients) const;

  Group group_;
  GeneratorShape shape_;
  bool bias_;
  /// The offsets in a generator of its free entries: those above the diagonal in so, otherwise all.
  std::vector<Index> free_entries_;
  /// (d, channels, free entries + m): one product gives each step's Aₜ and bₜ.
  std::vector<Real> weights_;
};

}  // namespace kinema
