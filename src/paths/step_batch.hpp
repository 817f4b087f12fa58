#pragma once

#include <span>
#include <vector>

#include "kinema/paths/path_batch.hpp"

namespace kinema {

/// A view of a `PathBatch` of either encoding as the steps of each path. Lengths count samples, so
/// n increments have the length n + 1.
template <typename Real>
class StepBatch {
 public:
  template <PathEncoding encoding>
  StepBatch(const PathBatch<Real, encoding>& paths)
      : rows_(paths.all()),
        steps_(paths.steps()),
        dimension_(paths.dimension()),
        holds_increments_(encoding == PathEncoding::increments),
        padded_length_(paths.padded_length() + (holds_increments_ ? 1 : 0)) {}

  [[nodiscard]] bool holds_increments() const { return holds_increments_; }
  [[nodiscard]] Index count() const { return std::ssize(steps_); }
  [[nodiscard]] Index dimension() const { return dimension_; }
  [[nodiscard]] Index padded_length() const { return padded_length_; }
  [[nodiscard]] Index length(Index path) const { return steps_[path] + 1; }
  [[nodiscard]] const std::vector<Index>& steps() const { return steps_; }
  /// The path's samples or increments.
  [[nodiscard]] std::span<const Real> operator[](Index path) const { return rows_[path]; }

  /// A batch of only the first `step_count` steps of `path`.
  [[nodiscard]] StepBatch select_prefix(Index path, Index step_count) const {
    StepBatch prefix = *this;
    prefix.rows_ = rows_.subspan(path, 1);
    prefix.steps_ = {step_count};
    prefix.padded_length_ = step_count + 1;
    return prefix;
  }

  void truncate_path(Index path, Index step_count) { steps_[path] = step_count; }

 private:
  std::span<const std::span<const Real>> rows_;
  std::vector<Index> steps_;
  Index dimension_;
  bool holds_increments_;
  Index padded_length_;
};

}  // namespace kinema
