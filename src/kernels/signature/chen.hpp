#pragma once

#include "kernels/signature/levels.hpp"

namespace kinema::kernels {

/// Chen's product (1 + a) ⊗ (1 + b) − 1 of `count` pairs of signatures, each array (count, terms).
template <typename Real>
struct ChenKernels {
  /// The pairs are taken in order, so a factor may be an earlier pair's product. Returns false if
  /// a product may not be finite.
  bool (*multiply)(const Levels&, Index count, const Real* a, const Real* b, Real* products);
  void (*backward)(const Levels&, Index count, const Real* a, const Real* b, const Real* cotangents,
                   Real* a_gradients, Real* b_gradients);
};

}  // namespace kinema::kernels
