#pragma once

#include <limits>

#include "kernels/development/table.hpp"

namespace kinema::kernels {

/// A view of an array (sequence, step, channel, entry) whose last axis is contiguous.
template <typename Number>
struct ScanView {
  Number* data = nullptr;
  Index sequence_stride = 0;
  Index step_stride = 0;
  Index channel_stride = 0;

  [[nodiscard]] Number* at(Index sequence, Index step, Index channel = 0) const {
    return data + sequence * sequence_stride + step * step_stride + channel * channel_stride;
  }
  /// The view whose origin is at these indices.
  [[nodiscard]] ScanView slice(Index sequence, Index step) const {
    return {at(sequence, step), sequence_stride, step_stride, channel_stride};
  }
  [[nodiscard]] ScanView<const Number> as_const() const {
    return {data, sequence_stride, step_stride, channel_stride};
  }
};

/// The matrices of a scan. The tolerance does not depend on the length, so that a sequence gives
/// the same states whole and in parts.
template <typename Real>
constexpr Channel<Real> describe_blocks(Layout layout, Index size, bool skew) {
  return {.layout = layout,
          .size = size,
          .dimension = 0,
          .rotation_size = skew ? size : 0,
          .complex = false,
          .generators = nullptr,
          .tolerance = std::numeric_limits<Real>::epsilon() / 4,
          .time_stride = 0};
}

/// Consecutive steps of hₜ = exp(Aₜ) hₜ₋₁ + bₜ, for every channel of some sequences. If `blocks` is
/// skew, an element and its gradient hold only the entries above the diagonal, row by row.
template <typename Real>
struct ScanTile {
  Channel<Real> blocks;
  Index channel_count;
  std::span<const Index> step_counts;  ///< For each sequence. Later steps are not accessed.
  ScanView<const Real> elements;
  ScanView<const Real> start;  ///< The state before the first step.
};

template <typename Real>
struct ScanTileGradients {
  ScanView<const Real> cotangents;
  /// In: the gradient that reaches the last state from later steps. Out: the gradient of `start`.
  ScanView<Real> adjoint;
  ScanView<Real> elements;
  ScanView<Real> inputs;
};

template <typename Real>
struct ScanKernels {
  Index lanes;
  void (*forward)(const ScanTile<Real>&, ScanView<const Real> inputs, ScanView<Real> states,
                  std::pmr::memory_resource& scratch);
  void (*backward)(const ScanTile<Real>&, ScanView<const Real> states,
                   const ScanTileGradients<Real>&, std::pmr::memory_resource& scratch);
};

}  // namespace kinema::kernels
