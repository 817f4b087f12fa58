#pragma once

#include <span>
#include <vector>

#include "kinema/paths/generators.hpp"
#include "kinema/paths/path_batch.hpp"

// The development of a sampled path x under generators θ (Lou, Li and Ni, arXiv 2204.00740):
//
//     z₀ = I,   zₙ₊₁ = zₙ exp(Σⱼ (xₙ₊₁ − xₙ)ⱼ θⱼ)

namespace kinema {

enum class Output {
  last,      ///< (batch, channels, m, m)
  sequence,  ///< (batch, time, channels, m, m), from the identity on. Padding repeats the last z.
};

/// Writes the developments, row-major, to `developments`. An `IncrementBatch` gives the result of
/// its running sum from 0, so the sequence of n increments has n + 1 states.
///
/// A path with a NaN or an infinity gives NaN, and leaves the other paths' results alone. A finite
/// path whose development leaves the range of `Scalar` throws `Overflow`.
template <typename Scalar, PathEncoding encoding = PathEncoding::samples>
void develop(const PathBatch<RealOf<Scalar>, encoding>& paths, const Generators<Scalar>& generators,
             Output output, SpanOf<Scalar> developments);

template <typename Scalar, PathEncoding encoding = PathEncoding::samples>
std::vector<Scalar> develop(const PathBatch<RealOf<Scalar>, encoding>& paths,
                            const Generators<Scalar>& generators, Output output = Output::last);

/// Where `develop_backward` writes. A gradient whose span is empty is not computed.
template <typename Scalar>
struct DevelopmentGradients {
  std::span<Scalar> generators{};     ///< (channels, d, m, m), in the algebra.
  std::span<RealOf<Scalar>> paths{};  ///< (batch, time, d), zero in the padding.
  /// Splits the batch into this many equal ranges of paths, each with its own gradient of the
  /// generators: (group_count, channels, d, m, m). The batch size gives per-sample gradients.
  Index group_count = 1;
};

/// The exact gradients of a real loss L, given the result of `develop` and L's gradient with
/// respect to it, `cotangents`. A complex gradient is ∂L/∂Re + i ∂L/∂Im, as in PyTorch.
///
/// States that are not finite add nothing to either gradient if their cotangents are zero.
template <typename Scalar, PathEncoding encoding = PathEncoding::samples>
void develop_backward(const PathBatch<RealOf<Scalar>, encoding>& paths,
                      const Generators<Scalar>& generators, Output output,
                      SpanOf<const Scalar> developments, SpanOf<const Scalar> cotangents,
                      DevelopmentGradients<Scalar> gradients);

}  // namespace kinema
