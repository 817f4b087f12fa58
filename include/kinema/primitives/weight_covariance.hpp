#pragma once

#include <span>

#include "kinema/core/matrix.hpp"

namespace kinema {

/// The covariance Σw = RᵀR of K weights in each of D coordinates, ordered coordinate by coordinate.
/// The weights are w = μ + Rᵀξ for standard normal latent variables ξ, and
///
///     R = [block diagonal of `own`; `shared`] − `pinned_latents`ᵀ `pinned_weights`
///
/// A pin is one row of both pinned matrices: the rank-one update that conditions on one scalar.
/// Storing a root keeps Σw positive semidefinite under rounding, and storing its structure makes
/// memory and conditioning linear in D.
struct WeightCovariance {
  Matrix own;               ///< (D·K, K): a square root of each coordinate's independent part.
  Matrix shared;            ///< (rank, D·K): the factors that couple the coordinates.
  Matrix pinned_latents{};  ///< (pin, latent)
  Matrix pinned_weights{};  ///< (pin, D·K)

  [[nodiscard]] Index n_basis() const { return own.cols(); }
  [[nodiscard]] Index n_weights() const { return own.rows(); }
  [[nodiscard]] Index n_coordinates() const { return n_weights() / n_basis(); }
  [[nodiscard]] Index n_latents() const { return own.rows() + shared.rows(); }
  [[nodiscard]] Index n_pins() const { return pinned_latents.rows(); }

  /// Throws `InvalidInput` unless the matrices are finite and have the shapes above.
  void validate(Index coordinate_count, Index basis_size) const;

  /// (row, D·K): w − μ = ξᵀR for each row ξᵀ of `latents`.
  [[nodiscard]] Matrix compute_deviations(const MatrixView& latents) const;
  /// (row, latent): ∂(φᵀw)/∂ξ in one coordinate, for each row φᵀ of `features`.
  [[nodiscard]] Matrix compute_loadings(Index coordinate, const MatrixView& features) const;
  /// The same, with a coordinate for each row.
  [[nodiscard]] Matrix compute_loadings(std::span<const Index> coordinates,
                                        const MatrixView& features) const;
  /// R ← R − `latents`ᵀ `weights`
  void append_pins(const MatrixView& latents, const MatrixView& weights);

  /// The same covariance with all of R in `shared`, and no pins.
  [[nodiscard]] WeightCovariance to_dense_root() const;
  /// Σw
  [[nodiscard]] Matrix dense() const;
};

}  // namespace kinema
