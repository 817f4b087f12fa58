#include "kinema/paths/path_batch.hpp"

#include <algorithm>
#include <utility>

#include "kinema/core/require.hpp"

namespace kinema {

template <typename Real, PathEncoding encoding>
PathBatch<Real, encoding>::PathBatch(std::span<const Real> values, Index count, Index length,
                                     Index dimension, std::span<const Index> lengths)
    : dimension_(dimension), padded_length_(length) {
  require(count >= 0 && length >= min_length && dimension > 0,
          "a path needs at least one sample and one dimension, and the shape is ({}, {}, {})",
          count, length, dimension);
  require(std::ssize(values) == count * length * dimension,
          "paths of shape ({}, {}, {}) cannot be made of {} values", count, length, dimension,
          values.size());
  require(lengths.empty() || std::ssize(lengths) == count, "there are {} paths but {} lengths",
          count, lengths.size());
  paths_.resize(count);
  for (Index path = 0; path < count; ++path) {
    const Index samples = lengths.empty() ? length : lengths[path];
    require(samples >= min_length && samples <= length,
            "the length of path {} must be from {} to {}, and is {}", path, min_length, length,
            samples);
    paths_[path] = values.subspan(path * length * dimension, samples * dimension);
  }
}

template <typename Real, PathEncoding encoding>
PathBatch<Real, encoding>::PathBatch(std::vector<std::span<const Real>> paths, Index dimension,
                                     Index padded_length)
    : paths_(std::move(paths)), dimension_(dimension), padded_length_(padded_length) {
  require(dimension > 0, "a path needs at least one dimension");
  for (Index path = 0; path < count(); ++path) {
    require(std::ssize(paths_[path]) >= min_length, "path {} is empty", path);
    require(std::ssize(paths_[path]) % dimension == 0,
            "path {} has {} values, which do not make samples of dimension {}", path,
            paths_[path].size(), dimension);
    padded_length_ = std::max(padded_length_, length(path));
  }
}

template <typename Real, PathEncoding encoding>
std::vector<Index> PathBatch<Real, encoding>::steps() const {
  std::vector<Index> steps(count());
  for (Index path = 0; path < count(); ++path) {
    const bool full = std::ssize(paths_[path]) == padded_length_ * dimension_;  // Saves a division.
    steps[path] = (full ? padded_length_ : length(path)) - min_length;
  }
  return steps;
}

template class PathBatch<float>;
template class PathBatch<double>;
template class PathBatch<float, PathEncoding::increments>;
template class PathBatch<double, PathEncoding::increments>;

}  // namespace kinema
