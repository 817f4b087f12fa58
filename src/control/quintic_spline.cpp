#include "control/quintic_spline.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace kinema::internal {

QuinticSpline::QuinticSpline(Index coordinate_count, Index capacity)
    : times_(capacity),
      coefficients_(Matrix::Zero(coefficient_count * capacity, coordinate_count)) {}

void QuinticSpline::reset(double time, const MatrixView& state) noexcept {
  size_ = 1;
  times_[0] = time;
  coefficients_.topRows(3) = state;
}

void QuinticSpline::append(double time, const MatrixView& state) noexcept {
  assert(time > end_time() && size_ < capacity());
  const double length = time - end_time();
  const double rate = 1 / length;
  auto segment = coefficients_.middleRows(coefficient_count * (size_ - 1), coefficient_count);
  for (Index index = 0; index < state.cols(); ++index) {
    auto column = segment.col(index);
    // The end state minus its quadratic extrapolation, each in the unit of a jerk.
    const double position =
        ((state(0, index) - column[0]) * rate - column[1] - length / 2 * column[2]) * rate * rate;
    const double velocity = ((state(1, index) - column[1]) * rate - column[2]) * rate;
    const double acceleration = (state(2, index) - column[2]) * rate;
    column[3] = 60 * position - 24 * velocity + 3 * acceleration;
    column[4] = (168 * velocity - 360 * position - 24 * acceleration) * rate;
    column[5] = (720 * position - 360 * velocity + 60 * acceleration) * rate * rate;
  }
  times_[size_] = time;
  coefficients_.middleRows(coefficient_count * size_++, 3) = state;
}

void QuinticSpline::add_constant(const Vector& shift) noexcept {
  for (Index knot = 0; knot < size_; ++knot) {
    coefficients_.row(coefficient_count * knot) += shift;
  }
}

Index QuinticSpline::count_knots(double time) const noexcept {
  return std::upper_bound(times_.begin(), times_.begin() + size_, time) - times_.begin();
}

void QuinticSpline::add_to(Matrix& state, double time) const noexcept {
  const Index count = count_knots(time);
  const Index width = state.cols();
  const double* rows = &coefficients_(coefficient_count * std::max<Index>(count - 1, 0), 0);
  double* __restrict result = state.data();
  if (count == 0 || count == size_) {
    state.row(0) += Vector::Map(rows, width);
    return;
  }
  // The Taylor series about the knot: termₙ = offsetⁿ / n!
  const double term1 = time - times_[count - 1];
  const double term2 = term1 * term1 / 2;
  const double term3 = term2 * term1 * (1.0 / 3);
  const double term4 = term3 * term1 / 4;
  const double term5 = term4 * term1 * 0.2;
  for (Index index = 0; index < width; ++index) {
    const auto get = [&](Index order) { return rows[order * width + index]; };
    result[index] += get(0) + (term1 * get(1) + term2 * get(2) + term3 * get(3) + term4 * get(4) +
                               term5 * get(5));
    result[width + index] +=
        get(1) + term1 * get(2) + term2 * get(3) + term3 * get(4) + term4 * get(5);
    result[2 * width + index] += get(2) + term1 * get(3) + term2 * get(4) + term3 * get(5);
  }
  for (Index index = 0; state.rows() > 3 && index < width; ++index) {
    result[3 * width + index] +=
        rows[3 * width + index] + term1 * rows[4 * width + index] + term2 * rows[5 * width + index];
  }
}

// A segment and its derivatives lie in the convex hulls of their Bézier control points.
void QuinticSpline::add_hull_to(Matrix& hull) const noexcept {
  for (Index index = 0; index < hull.cols(); ++index) {
    double min_position = coefficients_(0, index);
    double max_position = min_position;
    Eigen::Vector3d peaks = Eigen::Vector3d::Zero();
    for (Index knot = 1; knot < size_; ++knot) {
      const double length = times_[knot] - times_[knot - 1];
      const auto start = get_state(knot - 1).col(index);
      const auto end = get_state(knot).col(index);
      const double half = length / 2;
      const double early_jerk = coefficients_(coefficient_count * (knot - 1) + 3, index);
      const double snap = coefficients_(coefficient_count * (knot - 1) + 4, index);
      const double crackle = coefficients_(coefficient_count * (knot - 1) + 5, index);
      const double late_jerk = early_jerk + length * (snap + half * crackle);
      const double jerk =
          std::max({std::abs(early_jerk), std::abs(early_jerk + half * snap), std::abs(late_jerk)});
      const double early = start[2] + length * (1.0 / 3) * early_jerk;
      const double late = end[2] - length * (1.0 / 3) * late_jerk;
      const double first = start[1] + length / 4 * start[2];
      const double last = end[1] - length / 4 * end[2];
      const double middle = first + length / 4 * early;
      peaks = peaks.cwiseMax(Eigen::Vector3d{
          std::max({std::abs(start[1]), std::abs(first), std::abs(middle), std::abs(last),
                    std::abs(end[1])}),
          std::max({std::abs(start[2]), std::abs(early), std::abs(late), std::abs(end[2])}), jerk});
      for (const double position :
           {start[0] + 0.2 * length * start[1], start[0] + 0.2 * length * (start[1] + first),
            end[0] - 0.2 * length * (end[1] + last), end[0] - 0.2 * length * end[1], end[0]}) {
        min_position = std::min(min_position, position);
        max_position = std::max(max_position, position);
      }
    }
    hull(0, index) += min_position;
    hull(1, index) += max_position;
    hull.col(index).tail<3>() += peaks;
  }
}

SegmentExtent QuinticSpline::find_segment(double time) const noexcept {
  const Index count = count_knots(time);
  if (count == size_) {
    return {};
  }
  if (count == 0) {
    return {.end_time = times_[0]};
  }
  return {times_[count] - times_[count - 1], times_[count]};
}

}  // namespace kinema::internal
