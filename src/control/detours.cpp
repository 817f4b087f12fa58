#include "control/detours.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace kinema::internal {

void Detours::keep_active(double time) noexcept {
  for (Index index = size_; index-- > 0;) {
    if (time <= intervals_[index].start_time || time >= intervals_[index].end_time) {
      intervals_[index] = intervals_[--size_];
      peaks_.row(index) = peaks_.row(size_);
    }
  }
}

bool Detours::add(const Interval& interval, const Vector& peak) noexcept {
  if (size_ == capacity) {
    return false;
  }
  intervals_[size_] = interval;
  peaks_.row(size_++) = peak;
  return true;
}

void Detours::add_to(Matrix& state, double time) const noexcept {
  for (Index index = 0; index < size_; ++index) {
    const auto [start_time, peak_time, end_time] = intervals_[index];
    if (time < start_time || time >= end_time) {
      continue;
    }
    const double origin = time < peak_time ? start_time : end_time;
    const double rate = 1 / (peak_time - origin);
    const double phase = (time - origin) * rate;
    const double product = phase * (1 - phase);
    const std::array factors{
        phase * phase * phase * (10 + phase * (6 * phase - 15)), 30 * product * product * rate,
        60 * product * (1 - 2 * phase) * rate * rate, 60 * (1 - 6 * product) * rate * rate * rate};
    for (Index row = 0; row < state.rows(); ++row) {
      state.row(row) += factors[row] * peaks_.row(index);
    }
  }
}

SegmentExtent Detours::find_segment(double time) const noexcept {
  SegmentExtent extent;
  for (const auto& [start_time, peak_time, end_time] : std::span(intervals_).first(size_)) {
    if (time < start_time) {
      extent.end_time = std::min(extent.end_time, start_time);
    } else if (time < end_time) {
      const double edge = time < peak_time ? start_time : end_time;
      extent.length = std::min(extent.length, std::abs(peak_time - edge));
      extent.end_time = std::min(extent.end_time, std::max(peak_time, edge));
    }
  }
  return extent;
}

double Detours::compute_end_time() const noexcept {
  double end_time = -std::numeric_limits<double>::infinity();
  for (const Interval& interval : std::span(intervals_).first(size_)) {
    end_time = std::max(end_time, interval.end_time);
  }
  return end_time;
}

}  // namespace kinema::internal
