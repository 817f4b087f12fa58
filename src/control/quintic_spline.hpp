#pragma once

#include <limits>
#include <vector>

#include "kinema/core/matrix.hpp"

namespace kinema::internal {

/// The segment of a piecewise function that contains a time.
struct SegmentExtent {
  double length = std::numeric_limits<double>::infinity();
  double end_time = std::numeric_limits<double>::infinity();
};

/// A C² quintic Hermite spline of fixed capacity, which is constant outside its knots. A state is
/// (derivative, coordinate): position, velocity and acceleration. Only the constructor allocates.
class QuinticSpline {
 public:
  /// The zero function.
  QuinticSpline(Index coordinate_count, Index capacity);

  /// Replaces all knots by one.
  void reset(double time, const MatrixView& state) noexcept;
  /// Requires `time > end_time()` and `size() < capacity()`.
  void append(double time, const MatrixView& state) noexcept;
  void add_constant(const Vector& shift) noexcept;

  /// Adds the state at `time`, and the jerk if `state` has a fourth row.
  void add_to(Matrix& state, double time) const noexcept;
  void evaluate(Matrix& state, double time) const noexcept {
    state.setZero();
    add_to(state, time);
  }
  [[nodiscard]] SegmentExtent find_segment(double time) const noexcept;
  /// Adds bounds on the spline to `hull`, whose rows are the least and the greatest position, and
  /// the magnitudes of the velocity, acceleration and jerk.
  void add_hull_to(Matrix& hull) const noexcept;

  [[nodiscard]] Index size() const noexcept { return size_; }
  [[nodiscard]] Index capacity() const noexcept { return std::ssize(times_); }
  [[nodiscard]] double get_time(Index knot) const noexcept { return times_[knot]; }
  [[nodiscard]] double end_time() const noexcept { return times_[size_ - 1]; }
  [[nodiscard]] auto get_state(Index knot) const noexcept {
    return coefficients_.middleRows(coefficient_count * knot, 3);
  }

 private:
  static constexpr Index coefficient_count = 6;

  /// The number of knots at or before `time`.
  [[nodiscard]] Index count_knots(double time) const noexcept;

  std::vector<double> times_;
  Matrix coefficients_;  // For each knot, a row for each of the derivatives 0 to 5 to its right.
  Index size_ = 1;
};

}  // namespace kinema::internal
