#pragma once

#include <memory>
#include <vector>

#include "kinema/paths/signature.hpp"

namespace kinema {

namespace kernels {
struct LyndonTables;
}

/// The basis of the free Lie algebra that has the standard bracketing of each Lyndon word: [u, v]
/// for the word uv, where v is its longest proper suffix that is a Lyndon word. Building it can
/// take longer than using it, so keep it.
class LyndonBasis {
 public:
  struct ProjectionEntry {
    Index coordinate;
    Index term;
    double weight;
  };

  /// Throws `InvalidInput`, with the size, if its tables might not fit in memory.
  LyndonBasis(Index dimension, Index depth);

  [[nodiscard]] Index dimension() const { return dimension_; }
  [[nodiscard]] Index depth() const { return depth_; }
  [[nodiscard]] Index size() const;
  /// The sparse matrix (coordinate, term) that maps a Lie element, laid out as a signature, to its
  /// coordinates in this basis.
  [[nodiscard]] std::vector<ProjectionEntry> compute_projection() const;
  /// The sparse matrix (coordinate, term) whose rows are the brackets, multiplied out.
  [[nodiscard]] std::vector<ProjectionEntry> compute_expansion() const;
  /// For the library's own use.
  [[nodiscard]] const kernels::LyndonTables& tables() const { return *tables_; }

 private:
  Index dimension_;
  Index depth_;
  std::shared_ptr<const kernels::LyndonTables> tables_;
};

/// Writes the logarithms of the paths' signatures, (batch, basis size). NaN and overflow are
/// treated as by `signature`. The work is done in double precision, because the logarithm and the
/// change of basis cancel many digits, the more so the straighter a path is.
template <typename Real>
void log_signature(const PathBatch<Real>& paths, const LyndonBasis& basis,
                   SpanOf<Real> log_signatures);

/// As `signature_backward`.
template <typename Real>
void log_signature_backward(const PathBatch<Real>& paths, const LyndonBasis& basis,
                            SpanOf<const Real> cotangents, SpanOf<Real> path_gradients);

/// The inverse of the logarithm: writes the signatures (batch, terms) of `log_signatures` (batch,
/// basis size). NaN and overflow are treated as by `signature`.
template <typename Real>
void exponentiate_log_signature(std::span<const Real> log_signatures, const LyndonBasis& basis,
                                SpanOf<Real> signatures);

/// Writes `gradients` (batch, basis size), from `cotangents` (batch, terms).
template <typename Real>
void exponentiate_log_signature_backward(std::span<const Real> log_signatures,
                                         const LyndonBasis& basis, SpanOf<const Real> cotangents,
                                         SpanOf<Real> gradients);

}  // namespace kinema
