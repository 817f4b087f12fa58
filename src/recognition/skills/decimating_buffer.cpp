#include "recognition/skills/decimating_buffer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"
#include "recognition/rotation_embedding.hpp"

namespace kinema::recognition {

constexpr Index buffer_capacity = 96;

DecimatingBuffer::DecimatingBuffer(const SkillSpace& space, Index dimension)
    : space_(&space),
      times_(buffer_capacity + 1),
      values_(buffer_capacity + 1, dimension),
      embedded_(Matrix::Zero(buffer_capacity + 1, space.centre.size())),
      costs_(buffer_capacity),
      point_(space.centre.size()),
      gains_(space.axes.rowwise().norm()),
      last_valid_times_(
          Vector::Constant(space.centre.size(), -std::numeric_limits<double>::infinity())) {}

DecimatingBuffer::DecimatingBuffer(const SkillSpace& space, const Trajectory& motion)
    : DecimatingBuffer(space, motion.dimension()) {
  for (Index row = 0; row < motion.length(); ++row) {
    if (row % 1024 == 0) {
      check_interrupt();
    }
    push(motion.values.row(row).transpose(), motion.times[row]);
  }
}

void DecimatingBuffer::push(const VectorView& sample, std::optional<double> time) {
  const double sample_time = time.value_or(last_time_ + 1);
  require(sample.size() == values_.cols(),
          "the sample has {} values, but the library has {} dimensions", sample.size(),
          values_.cols());
  require(std::isfinite(sample_time), "the time of sample {} must be finite, got {}", push_count_,
          sample_time);
  require(push_count_ == 0 || sample_time >= last_time_,
          "time runs backwards at sample {}, from {} to {}", push_count_, last_time_, sample_time);
  require(!sample.array().isInf().any(), "sample {} has an infinite value", push_count_);
  embed_sample(as_span(point_), space_->chart, as_span(sample));
  point_ -= space_->centre;
  // In standard deviations of the demonstrations. Much larger values would overflow when squared.
  constexpr double max_distance = 1e9;
  require(!(point_.cwiseProduct(gains_).array().abs() > max_distance).any(),
          "sample {} is more than {:g} standard deviations from the demonstrations", push_count_,
          max_distance);
  first_time_ = push_count_++ == 0 ? sample_time : first_time_;
  last_time_ = sample_time;
  if (point_.array().isNaN().all()) {
    return;
  }
  times_[size_] = sample_time;
  values_.row(size_) = sample;
  for (Index column = 0; column < point_.size(); ++column) {
    if (std::isnan(point_[column])) {
      embedded_(size_, column) = embedded_(std::max<Index>(0, size_ - 1), column);
    } else {
      append_coordinate(column, sample_time, point_[column]);
    }
  }
  if (++size_ > buffer_capacity) {
    evict_sample();
  }
}

// The rows of a gap hold the last valid value until this interpolates them towards `value`.
void DecimatingBuffer::append_coordinate(Index column, double time, double value) {
  const double gap_start = last_valid_times_[column];
  for (Index row = size_ - 1; row >= 0 && times_[row] > gap_start; --row) {
    const double fraction =
        std::isinf(gap_start) ? 1 : (times_[row] - gap_start) / (time - gap_start);
    embedded_(row, column) = std::lerp(embedded_(row, column), value, fraction);
    first_stale_ = std::clamp<Index>(row - 1, 1, first_stale_);
  }
  embedded_(size_, column) = value;
  last_valid_times_[column] = time;
}

double DecimatingBuffer::compute_eviction_cost(Index row) const {
  const double width = times_[row + 1] - times_[row - 1];
  const double fraction = width > 0 ? (times_[row] - times_[row - 1]) / width : 0;
  double cost = 0;
  for (Index column = 0; column < gains_.size(); ++column) {
    const double before = embedded_(row - 1, column);
    const double chord = gains_[column] * (embedded_(row + 1, column) - before);
    const double error = gains_[column] * (embedded_(row, column) - before) - fraction * chord;
    // The chord term keeps the samples evenly spaced along straight segments.
    cost += error * error + 0.1 * chord * chord;
  }
  return cost;
}

void DecimatingBuffer::evict_sample() {
  for (Index row = first_stale_; row < buffer_capacity; ++row) {
    costs_[row] = compute_eviction_cost(row);
  }
  // Take the first near-minimum, so that ties do not depend on rounding.
  const double threshold = costs_.tail(buffer_capacity - 1).minCoeff() * (1 + 1e-6);
  Index evicted = 1;
  while (costs_[evicted] > threshold) {
    ++evicted;
  }
  const auto erase_row = [&](auto& rows) {
    double* first = rows.data() + evicted * rows.cols();
    std::copy(first + rows.cols(), rows.data() + rows.size(), first);
  };
  erase_row(times_);
  erase_row(values_);
  erase_row(embedded_);
  erase_row(costs_);
  first_stale_ = --size_ - 1;
  for (Index row = std::max<Index>(1, evicted - 1); row <= evicted && row < first_stale_; ++row) {
    costs_[row] = compute_eviction_cost(row);
  }
}

TimedPath DecimatingBuffer::make_path() const {
  require(size_ > 0, "the motion has no values yet");
  require(is_ready(), "a column of the motion has only missing values");
  require(size_ == 1 || times_[size_ - 1] > times_[0],
          "the motion has several samples but zero duration");
  return {times_.head(size_), kernels::thin_product(embedded_.topRows(size_), space_->axes)};
}

double DecimatingBuffer::compute_mean_period() const {
  return (last_time_ - first_time_) / static_cast<double>(std::max<Index>(1, push_count_ - 1));
}

}  // namespace kinema::recognition
