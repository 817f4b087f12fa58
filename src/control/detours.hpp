#pragma once

#include <array>

#include "control/quintic_spline.hpp"

namespace kinema::internal {

/// The sum of the offsets that take a path around obstacles. Each rises from zero to its peak and
/// returns, by two minimum-jerk strokes. Only the constructor allocates.
class Detours {
 public:
  struct Interval {
    double start_time;
    double peak_time;
    double end_time;
  };

  explicit Detours(Index coordinate_count) : peaks_(Matrix::Zero(capacity, coordinate_count)) {}

  void clear() noexcept { size_ = 0; }
  /// Removes those that are zero at `time`: they have ended, or have not begun.
  void keep_active(double time) noexcept;
  /// Returns false if the capacity is exceeded.
  bool add(const Interval& interval, const Vector& peak) noexcept;

  /// Adds the state at `time`, and the jerk if `state` has a fourth row.
  void add_to(Matrix& state, double time) const noexcept;
  /// The shortest stroke at `time`, and the next time at which any starts or ends.
  [[nodiscard]] SegmentExtent find_segment(double time) const noexcept;
  [[nodiscard]] double compute_end_time() const noexcept;
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

 private:
  static constexpr Index capacity = 16;

  std::array<Interval, capacity> intervals_{};
  Matrix peaks_;  // (detour, coordinate)
  Index size_ = 0;
};

}  // namespace kinema::internal
