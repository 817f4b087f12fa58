#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/signature/table.hpp"
#include "kinema/paths/log_signature.hpp"

// The checks, the cost model and the unchecked passes that the signature functions have in common.
namespace kinema {

using kernels::Levels;

/// Throws `InvalidInput` unless one signature of this dimension and depth fits in memory.
Levels make_levels(Index dimension, Index depth);

/// Throws `InvalidInput`, which mentions `name`, if `bytes` exceeds the physical memory.
void require_memory(double bytes, std::string_view name, Index dimension, Index depth);

/// The levels of the basis's signatures. Throws `InvalidInput` unless it has this `dimension`.
Levels make_levels(Index dimension, const LyndonBasis& basis);

/// Fills `result` with NaN if its path is not finite. Otherwise throws `Overflow`, unless `result`
/// is finite too.
template <typename Real>
void propagate_non_finite(std::span<const Real> path, Index path_index, std::span<Real> result);

/// The estimated cost of one Chen product.
double estimate_chen_seconds(const Levels& levels);

/// The estimated cost of `ShortPathKernels` for `paths` with `steps` in total.
double estimate_short_path_seconds(const Levels& levels, Index paths, Index steps, Index width);

struct SignaturePiece {
  Index path;
  Index first_step;
  Index steps;
  Index slot;  ///< Its index among the pieces of split paths. It is negative for a whole path.
};

struct SplitPath {
  Index path;
  Index first_slot;
  Index pieces;
};

/// The assignment of signatures to vector lanes. Many paths fill the lanes by themselves. Few are
/// split into pieces for Chen's product, or by their words' prefixes, which also keeps each lane's
/// part of a large signature in the cache.
struct SignaturePlan {
  /// `steps` has an entry for each path, and `width` is the lanes of a vector.
  SignaturePlan(const Levels& levels, std::span<const Index> steps, Index width);

  kernels::SignatureShape shape;
  Index prefixes = 1;                  ///< The lanes of each piece.
  std::vector<SignaturePiece> pieces;  ///< Longest first, so that a vector's lanes end together.
  std::vector<SplitPath> split_paths;
  Index slots = 0;
  double seconds = 0;  ///< The estimated cost of the forward pass on one thread.

 private:
  void split(std::span<const Index> steps, Index piece_steps);
};

/// Writes (batch, terms). Returns false if a path or its signature may not be finite.
template <typename Real>
bool write_signatures(const PathBatch<Real>& paths, const Levels& levels, kernels::TopLevel top,
                      std::span<Real> signatures);

/// Writes (batch, time, d), from cotangents (batch, terms).
template <typename Real>
void write_signature_gradients(const PathBatch<Real>& paths, const Levels& levels,
                               std::span<const Real> cotangents, std::span<Real> gradients);

}  // namespace kinema
