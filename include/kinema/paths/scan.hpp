#pragma once

#include <span>

#include "kinema/paths/path_batch.hpp"

// The development acting on a vector: for each channel of each sequence, with m × m matrices Aₜ,
//
//     hₜ = exp(Aₜ) hₜ₋₁ + bₜ
//
// Arrays are row-major, and `Real` is float or double.

namespace kinema {

struct ScanShape {
  Index batch;
  Index length;
  Index channels;
  Index block_size;  ///< m

  [[nodiscard]] Index get_hidden_size() const { return channels * block_size; }
  /// Throws `InvalidInput` unless there is a channel, and `block_size` is from 1 to the limit.
  void validate() const;
};

template <typename Real>
struct ScanArguments {
  ScanShape shape;
  std::span<const Real> elements;       ///< A: (batch, length, channels, m, m)
  std::span<const Real> inputs;         ///< b: (batch, length, channels, m)
  std::span<const Real> initial_state;  ///< (batch, channels, m)
  /// The steps of each sequence, or empty for `shape.length`. The padding is never read.
  std::span<const Index> lengths{};
};

/// Each has the shape of its argument, and is zero in the padding.
template <typename Real>
struct ScanGradients {
  std::span<Real> elements;
  std::span<Real> inputs;
  std::span<Real> initial_state;
};

/// Writes the state after each step, (batch, length, channels, m). The padding repeats the last
/// one.
///
/// A NaN or an infinity gives NaN from its step on, in its own channel. A finite step whose result
/// leaves the range of `Real` throws `Overflow`.
template <typename Real>
void scan_exponentials(const ScanArguments<Real>& arguments, SpanOf<Real> states);

/// The exact gradients of a loss, given the result of `scan_exponentials` and the loss's gradient
/// with respect to it, `cotangents`. Steps after a sequence's last nonzero cotangent have a
/// gradient of zero, even if they are not finite.
template <typename Real>
void scan_exponentials_backward(const ScanArguments<Real>& arguments, SpanOf<const Real> states,
                                SpanOf<const Real> cotangents,
                                const ScanGradients<Real>& gradients);

}  // namespace kinema
