#pragma once

#include <span>
#include <vector>

#include "kinema/paths/path_batch.hpp"
#include "kinema/paths/words.hpp"

// The signature of a sampled path x, truncated at a depth N:
//
//     S = exp(x₁ − x₀) ⊗ exp(x₂ − x₁) ⊗ ...
//
// It has a term for each word of 1 to N letters, in the order of "words.hpp". The constant 1 is
// left out.

namespace kinema {

/// d + d² + ... + dᴺ. Throws `InvalidInput`, with the size, if `count` signatures of `term_bytes` a
/// term would not fit in the machine's memory.
Index signature_size(Index dimension, Index depth, Index count = 0, Index term_bytes = 8);

/// Writes (batch, terms) to `signatures`.
///
/// A path with a NaN or an infinity gives NaN, and leaves the other paths' results alone. A finite
/// path whose signature leaves the range of `Real` throws `Overflow`.
template <typename Real>
void signature(const PathBatch<Real>& paths, Index depth, SpanOf<Real> signatures);

template <typename Real>
std::vector<Real> signature(const PathBatch<Real>& paths, Index depth) {
  std::vector<Real> signatures(
      paths.count() * signature_size(paths.dimension(), depth, paths.count(), sizeof(Real)));
  signature(paths, depth, signatures);
  return signatures;
}

/// The exact gradient of a loss L, given its gradient with respect to the signatures.
/// `path_gradients` is (batch, time, d), and zero in the padding.
template <typename Real>
void signature_backward(const PathBatch<Real>& paths, Index depth, SpanOf<const Real> cotangents,
                        SpanOf<Real> path_gradients);

/// Signatures (batch, terms) of paths, and of the paths that follow them.
template <typename Real>
struct SignaturePairs {
  std::span<const Real> first;
  std::span<const Real> second;
  Index dimension;
  Index depth;
};

/// Chen's product first ⊗ second: the signatures of the joined paths. `products` must not overlap
/// the factors.
template <typename Real>
void chen_product(const SignaturePairs<Real>& factors, SpanOf<Real> products);

template <typename Real>
void chen_product_backward(const SignaturePairs<Real>& factors, SpanOf<const Real> cotangents,
                           SpanOf<Real> first_gradients, SpanOf<Real> second_gradients);

}  // namespace kinema
