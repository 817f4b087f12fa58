#pragma once

#include <span>

#include "kernels/signature/levels.hpp"

namespace kinema::kernels {

/// Which terms of the top level are needed. The others may be left with any value.
enum class TopLevel {
  whole,
  lyndon,  ///< Those of the Lyndon words, for a logarithm.
};

struct SignatureShape {
  Index dimension;      ///< d
  Index depth;          ///< N
  Index prefix_length;  ///< p: a signature is shared out among dᵖ lanes by its words' beginnings.
  TopLevel top = TopLevel::whole;
};

/// The work of one vector lane: the words with one prefix, over consecutive steps of one path.
/// A word shorter than the prefix belongs to the first lane that continues it.
template <typename Real>
struct SignatureLane {
  const Real* samples = nullptr;  ///< (steps + 1, d)
  Index steps = 0;
  Index prefix = 0;  ///< Its letters are the digits of this number in base d.

  Real* signature = nullptr;  ///< The whole of it, of which `forward` writes the lane's words.

  const Real* cotangent = nullptr;     ///< ∂L/∂signature, for `backward`.
  Real* increment_gradient = nullptr;  ///< (steps, d), added to.
};

/// A call takes any number of lanes, `width` at a time.
template <typename Real>
struct SignatureKernels {
  using Lanes = std::span<const SignatureLane<Real>>;

  Index width;
  /// Returns whether the terms are finite.
  bool (*forward)(const SignatureShape&, Lanes);
  void (*backward)(const SignatureShape&, Lanes);
};

}  // namespace kinema::kernels
