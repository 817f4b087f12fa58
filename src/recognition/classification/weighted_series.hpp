#pragma once

#include <span>
#include <vector>

#include "kinema/recognition/training.hpp"

namespace kinema::recognition {

/// The training series that have a positive weight.
class WeightedSeries {
 public:
  /// `series` must outlive this object. `weights` is the result of `validate_sample_weights`.
  WeightedSeries(std::span<const Trajectory> series, const Vector& weights);

  [[nodiscard]] std::span<const Trajectory> series() const {
    return selection_.empty() ? all_series_ : selection_;
  }
  /// The index of each in the constructor's argument.
  [[nodiscard]] const std::vector<Index>& indices() const { return indices_; }
  /// Scaled to a mean of 1.
  [[nodiscard]] const Vector& weights() const { return weights_; }

 private:
  std::span<const Trajectory> all_series_;
  std::vector<Trajectory> selection_;  ///< Empty if all weights are equal.
  std::vector<Index> indices_;
  Vector weights_;
};

/// The weights scaled to a maximum of 1, or ones if there are none. Throws `InvalidInput` unless
/// there are `series_count`, all finite and non-negative, and not all zero.
Vector validate_sample_weights(const Vector& sample_weight, Index series_count);

/// The product of each series' sample weight and class weight. `labels` are unified.
Vector compute_training_weights(std::span<const std::string> labels,
                                const TrainingOptions& options);

}  // namespace kinema::recognition
