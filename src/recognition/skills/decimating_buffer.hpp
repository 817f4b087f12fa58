#pragma once

#include <optional>

#include "recognition/skills/space.hpp"

namespace kinema::recognition {

/// A fixed-capacity buffer of a motion's samples. When full, it evicts the sample with the smallest
/// interpolation error. Missing values are interpolated linearly once the next value arrives.
class DecimatingBuffer {
 public:
  /// `space` must outlive the buffer.
  DecimatingBuffer(const SkillSpace& space, Index dimension);
  DecimatingBuffer(const SkillSpace& space, const Trajectory& motion);

  void push(const VectorView& sample, std::optional<double> time);

  /// Whether every column has had a value.
  [[nodiscard]] bool is_ready() const { return last_valid_times_.allFinite(); }
  /// Projects the samples into the space. Throws `InvalidInput` unless `is_ready()`.
  [[nodiscard]] TimedPath make_path() const;
  /// The retained samples, in their original columns.
  [[nodiscard]] Trajectory samples() const { return {times_.head(size_), values_.topRows(size_)}; }
  /// The mean sample period, including evicted samples.
  [[nodiscard]] double compute_mean_period() const;

 private:
  void append_coordinate(Index column, double time, double value);
  [[nodiscard]] double compute_eviction_cost(Index row) const;
  void evict_sample();

  const SkillSpace* space_;
  Index size_ = 0;
  Index push_count_ = 0;
  double first_time_ = 0;
  double last_time_ = -1;
  Vector times_;
  Matrix values_;
  Matrix embedded_;          ///< Centred, without missing values.
  Vector costs_;             ///< The eviction cost of each interior sample.
  Index first_stale_ = 1;    ///< `costs_` is out of date from this index on.
  Vector point_;             ///< Scratch space for a new sample's embedding.
  Vector gains_;             ///< The weight of each embedded coordinate.
  Vector last_valid_times_;  ///< When each embedded coordinate last had a value; −∞ if never.
};

}  // namespace kinema::recognition
