#pragma once

#include <span>

#include "kernels/signature/levels.hpp"

namespace kinema::kernels {

/// Signatures of a few steps, one at a time, with neighbouring words in a vector. For those, moving
/// the terms out of the lanes of `SignatureKernels` would take longer than finding them.
template <typename Real>
struct ShortPathKernels {
  /// Writes (paths, terms). Returns false if a term may not be finite.
  bool (*forward)(const Levels&, std::span<const std::span<const Real>> paths, Real* signatures);
};

}  // namespace kinema::kernels
