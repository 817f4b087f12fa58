#pragma once

#include "kinema/paths/development.hpp"
#include "kinema/paths/log_signature.hpp"

// Developments, signatures and log-signatures of many windows of each path, in one pass. The cost
// does not grow with the windows' width or overlap, and nothing is inverted, so a window's error
// does not depend on the rest of its path.
//
// A NaN or an infinity gives NaN in the windows that contain it. A finite window whose result
// leaves the range of floating point throws `Overflow`. Each backward function takes the loss's
// gradient with respect to the result, `cotangents`, and is otherwise as that of the whole path.

namespace kinema {

/// A rule that selects ranges of a path's samples.
class Windows {
 public:
  enum class Kind { sliding, dyadic, prefixes };

  /// From sample `first` to sample `last`, both included.
  struct Window {
    Index first;
    Index last;
  };

  /// `width` samples each, starting every `stride` samples for as long as they fit the padded
  /// length.
  static Windows sliding(Index width, Index stride = 1);
  /// The whole path, its halves, its quarters and so on: 2^depth − 1 windows.
  static Windows dyadic(Index depth);
  /// From the first sample to each sample of the padded length, as in `Output::sequence`.
  static Windows prefixes() { return {Kind::prefixes, 1, 1, 0}; }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Index stride() const { return stride_; }

  [[nodiscard]] Index count(Index padded_length) const;
  /// A window of a path with `length` samples. It is truncated at the path's end.
  [[nodiscard]] Window at(Index index, Index length) const;

 private:
  Windows(Kind kind, Index width, Index stride, Index depth)
      : kind_(kind), width_(width), stride_(stride), depth_(depth) {}

  Kind kind_;
  Index width_;
  Index stride_;
  Index depth_;
};

/// Writes (batch, window, channels, m, m).
template <typename Scalar>
void develop_windows(const PathBatch<RealOf<Scalar>>& paths, const Generators<Scalar>& generators,
                     const Windows& windows, SpanOf<Scalar> developments);

/// `gradients.group_count` must be 1.
template <typename Scalar>
void develop_windows_backward(const PathBatch<RealOf<Scalar>>& paths,
                              const Generators<Scalar>& generators, const Windows& windows,
                              SpanOf<const Scalar> cotangents,
                              DevelopmentGradients<Scalar> gradients);

/// Writes (batch, window, terms).
template <typename Real>
void signature_windows(const PathBatch<Real>& paths, Index depth, const Windows& windows,
                       SpanOf<Real> signatures);

template <typename Real>
void signature_windows_backward(const PathBatch<Real>& paths, Index depth, const Windows& windows,
                                SpanOf<const Real> cotangents, SpanOf<Real> path_gradients);

/// Writes (batch, window, basis size). The work is done in double precision.
template <typename Real>
void log_signature_windows(const PathBatch<Real>& paths, const LyndonBasis& basis,
                           const Windows& windows, SpanOf<Real> log_signatures);

template <typename Real>
void log_signature_windows_backward(const PathBatch<Real>& paths, const LyndonBasis& basis,
                                    const Windows& windows, SpanOf<const Real> cotangents,
                                    SpanOf<Real> path_gradients);

}  // namespace kinema
