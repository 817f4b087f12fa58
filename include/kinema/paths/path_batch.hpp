#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "kinema/core/index.hpp"

namespace kinema {

/// A span whose element type follows from the other arguments, so that vectors convert to it.
template <typename Element>
using SpanOf = std::type_identity_t<std::span<Element>>;

/// What the rows of a path hold.
enum class PathEncoding {
  samples,     ///< xₙ. A path has at least one.
  increments,  ///< xₙ₊₁ − xₙ. Lengths count these rows, and may be 0.
};

/// A view of sampled paths of one dimension and any lengths. It does not own the samples.
/// `Real` is float or double.
template <typename Real, PathEncoding encoding = PathEncoding::samples>
class PathBatch {
 public:
  static constexpr Index min_length = encoding == PathEncoding::samples ? 1 : 0;

  /// A row-major array (count, length, dimension). Path i has `lengths[i]` samples, where those are
  /// given, and the padding after them is never read.
  PathBatch(std::span<const Real> values, Index count, Index length, Index dimension,
            std::span<const Index> lengths = {});

  /// Row-major arrays (time, dimension) that lie anywhere, and may overlap. Results are padded to
  /// the longest of them, or to `padded_length` if that is more.
  PathBatch(std::vector<std::span<const Real>> paths, Index dimension, Index padded_length = 0);

  [[nodiscard]] Index count() const { return std::ssize(paths_); }
  [[nodiscard]] Index dimension() const { return dimension_; }
  /// The size of the time axis in results: the padded length, or that of the longest path.
  [[nodiscard]] Index padded_length() const { return padded_length_; }
  [[nodiscard]] Index length(Index path) const { return std::ssize(paths_[path]) / dimension_; }
  [[nodiscard]] std::span<const Real> operator[](Index path) const { return paths_[path]; }
  [[nodiscard]] std::span<const std::span<const Real>> all() const { return paths_; }
  /// Each path's number of increments.
  [[nodiscard]] std::vector<Index> steps() const;

 private:
  std::vector<std::span<const Real>> paths_;
  Index dimension_;
  Index padded_length_;
};

/// Paths given by their increments, which `develop` reads with no running sum.
template <typename Real>
using IncrementBatch = PathBatch<Real, PathEncoding::increments>;

}  // namespace kinema
