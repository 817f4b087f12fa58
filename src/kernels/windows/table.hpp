#pragma once

#include <span>

#include "kernels/signature/logarithm.hpp"

namespace kinema::kernels {

/// Windows over a sequence of factors that all reach one index, the pivot. Window k is the product
/// of the factors from k·`begin_stride` up to `pivot` + k·`end_stride`.
struct WindowRun {
  Index pivot;
  Index begin_stride;
  Index end_stride;
  Index window_count;           ///< The maximum over the lanes.
  Index factor_row_stride = 0;  ///< The offset from one factor to the next, in real numbers.
  Index output_row_stride = 0;

  [[nodiscard]] Index get_end(Index window) const { return pivot + window * end_stride; }
};

/// The arrays of one run. A forward pass sets `outputs`, and a backward pass the two after it.
template <typename Real, typename Work>
struct WindowLane {
  const Work* factors;
  Index window_count;
  Real* outputs = nullptr;
  const Real* cotangents = nullptr;
  Work* factor_gradients = nullptr;  ///< Added to.
};

/// Factors and outputs are row-major matrices, with real and imaginary parts interleaved.
struct MatrixProducts {
  Index matrix_size;
  bool is_complex;
};

struct SignatureProducts {
  Levels levels;
  bool factors_are_increments;  ///< An increment z stands for the signature exp(z).
  const LyndonTables* basis;    ///< If not null, outputs are log-signatures, and `Work` is double.
};

/// `Products` is one of the two above. The arithmetic is in `Work`.
template <typename Products, typename Real, typename Work = Real>
struct WindowKernels {
  void (*multiply)(const Products&, const WindowRun&, std::span<const WindowLane<Real, Work>>);
};

}  // namespace kinema::kernels
