#include "recognition/skills/space.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kinema::recognition {

TimedPath::TimedPath(Vector times, Matrix points)
    : times_(std::move(times)), points_(std::move(points)) {
  if (times_.size() == 1) {
    times_ = times_.replicate(2, 1).eval();
    points_ = points_.replicate(2, 1).eval();
  }
  const Index count = times_.size() - 1;
  const Eigen::ArrayXd lengths =
      (points_.bottomRows(count) - points_.topRows(count)).rowwise().norm();
  inverse_speeds_ = (times_.tail(count) - times_.head(count)).array() / lengths;
  mean_log_inverse_speeds_.resize(count);
  // Weighting by length makes the mean speed independent of the duration of pauses.
  double length = 0;
  double weighted_sum = 0;
  for (Index segment = 0; segment < count; ++segment) {
    if (std::isnormal(inverse_speeds_[segment])) {
      length += lengths[segment];
      weighted_sum += lengths[segment] * std::log(inverse_speeds_[segment]);
    } else {
      inverse_speeds_[segment] = std::numeric_limits<double>::infinity();
    }
    mean_log_inverse_speeds_[segment] = length > 0 ? weighted_sum / length : 0;
  }
}

// Unlike `find_interval`, this assigns a knot to the preceding segment, so that a prefix's mean
// speed does not depend on later samples.
TimedPath::SegmentPosition TimedPath::find_prefix_end(double fraction) const {
  const double time = std::lerp(times_[0], times_[times_.size() - 1], fraction);
  const Index next = std::lower_bound(times_.begin() + 1, times_.end() - 1, time) - times_.begin();
  const double width = times_[next] - times_[next - 1];
  return {next - 1, width > 0 ? std::min(1.0, (time - times_[next - 1]) / width) : 1};
}

double TimedPath::interpolate_time(SegmentPosition position) const {
  return std::lerp(times_[position.segment], times_[position.segment + 1], position.fraction);
}

TimedPath TimedPath::extract_prefix(double fraction) const {
  const auto [last, weight] = find_prefix_end(fraction);
  Vector times = times_.head(last + 2);
  Matrix points = points_.topRows(last + 2);
  times[last + 1] = interpolate_time({last, weight});
  points.row(last + 1) = (1 - weight) * points_.row(last) + weight * points_.row(last + 1);
  return {std::move(times), std::move(points)};
}

Eigen::ArrayXd TimedPath::compute_active_steps(SegmentPosition end) const {
  // Active time advances at half the real rate at a quarter of the geometric mean speed.
  const double half_rate_speed = 0.25 * std::exp(-mean_log_inverse_speeds_[end.segment]);
  const Index count = end.segment + 1;
  Eigen::ArrayXd steps = (times_.segment(1, count) - times_.head(count)).array() /
                         (1 + (half_rate_speed * inverse_speeds_.head(count)).square());
  steps[end.segment] *= end.fraction;
  return steps;
}

double TimedPath::compute_active_time(double fraction) const {
  return compute_active_steps(find_prefix_end(fraction)).sum();
}

template <typename Visit>
void TimedPath::for_each_keypoint(Index count, double fraction, const Visit& visit) const {
  const SegmentPosition end = find_prefix_end(fraction);
  const Eigen::ArrayXd steps = compute_active_steps(end);
  const double spacing = steps.sum() / static_cast<double>(count - 1);
  visit(0, SegmentPosition{0, 0});
  Index segment = 0;
  double elapsed = 0;  // The active time at the start of `segment`.
  for (Index index = 1; index + 1 < count; ++index) {
    const double target = spacing * static_cast<double>(index);
    while (segment < end.segment && elapsed + steps[segment] < target) {
      elapsed += steps[segment++];
    }
    const double weight =
        steps[segment] > 0 ? std::min(1.0, (target - elapsed) / steps[segment]) : 1;
    visit(index, SegmentPosition{segment, segment == end.segment ? weight * end.fraction : weight});
  }
  visit(count - 1, end);
}

Vector TimedPath::compute_keypoint_times(Index count, double fraction) const {
  Vector times(count);
  for_each_keypoint(count, fraction, [&](Index index, SegmentPosition position) {
    times[index] = interpolate_time(position);
  });
  return times;
}

Matrix TimedPath::compute_keypoints(Index count, double fraction) const {
  const Index axis_count = points_.cols();
  Matrix keypoints(count, axis_count);
  for_each_keypoint(count, fraction, [&](Index index, SegmentPosition position) {
    const auto [row, weight] = position;
    for (Index axis = 0; axis < axis_count; ++axis) {
      keypoints(index, axis) = (1 - weight) * points_(row, axis) + weight * points_(row + 1, axis);
    }
  });
  return keypoints;
}

bool TimedPath::is_moving_at_end() const {
  const SegmentPosition end = find_prefix_end(1);
  const Index last = end.segment;
  return compute_active_steps(end)[last] > (times_[last + 1] - times_[last]) / 2;
}

double TimedPath::compute_final_idle_time(double interval) const {
  const Eigen::ArrayXd steps = compute_active_steps(find_prefix_end(1));
  const double start = times_[times_.size() - 1] - interval;
  double idle_time = 0;
  for (Index segment = steps.size() - 1; segment >= 0 && times_[segment + 1] > start; --segment) {
    if (const double width = times_[segment + 1] - times_[segment]; width > 0) {
      idle_time += (1 - steps[segment] / width) * std::min(width, times_[segment + 1] - start);
    }
  }
  return idle_time;
}

double TimedPath::compute_time_near_end(const TimedPath& other, double relative_radius) const {
  const Index last = times_.size() - 1;
  const Vector distances =
      (points_.rowwise() - other.points_.row(other.points_.rows() - 1)).rowwise().norm();
  const double radius = relative_radius * distances.maxCoeff();
  if (radius == 0 || distances[last] >= radius) {
    return 0;
  }
  Index row = last - 1;
  while (distances[row] < radius) {
    --row;
  }
  const double fraction = (distances[row] - radius) / (distances[row] - distances[row + 1]);
  return times_[last] - interpolate_time({row, fraction});
}

double compute_arc_length(const Matrix& points) {
  const Index count = points.rows() - 1;
  return (points.bottomRows(count) - points.topRows(count)).rowwise().norm().sum();
}

}  // namespace kinema::recognition
