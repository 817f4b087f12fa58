#include "kinema/core/interpolation.hpp"

#include <algorithm>
#include <cmath>

#include "kinema/core/interrupt.hpp"
#include "kinema/core/require.hpp"

namespace kinema {
namespace {

// `upper` is the index of the first knot above `point`, or the knot count.
KnotInterval make_interval(const VectorView& knots, Index upper, double point) {
  const Index index = std::max<Index>(upper - 1, 0);
  if (upper == 0 || upper == knots.size()) {
    return {index, index, 0};
  }
  return {index, upper, (point - knots[index]) / (knots[upper] - knots[index])};
}

}  // namespace

KnotInterval find_interval(const VectorView& knots, double point) {
  return make_interval(knots, std::upper_bound(knots.begin(), knots.end(), point) - knots.begin(),
                       point);
}

double interpolate(const VectorView& knots, const VectorView& values, double point) {
  const auto [index, next, fraction] = find_interval(knots, point);
  return std::lerp(values[index], values[next], fraction);
}

void bridge_gaps(const VectorView& times, Matrix& values, Index column) {
  require(times.size() == values.rows(), "the path has {} samples but {} times", values.rows(),
          times.size());
  auto value = values.col(column);
  Index last_valid = -1;
  for (Index row = 0; row < values.rows(); ++row) {
    if (std::isnan(value[row])) {
      continue;
    }
    const Index start = last_valid < 0 ? row : last_valid;
    const double duration = times[row] - times[start];
    for (Index gap = last_valid + 1; gap < row; ++gap) {
      const double fraction = duration > 0 ? (times[gap] - times[start]) / duration : 0.0;
      value[gap] = std::lerp(value[start], value[row], fraction);
    }
    last_valid = row;
  }
  value.tail(values.rows() - last_valid - 1).setConstant(last_valid < 0 ? 0.0 : value[last_valid]);
}

Matrix resample_uniformly(const VectorView& normalized_times, Matrix values, Index length) {
  check_interrupt();
  const bool has_gaps = std::isnan(values.sum());
  for (Index column = 0; has_gaps && column < values.cols(); ++column) {
    bridge_gaps(normalized_times, values, column);
  }
  Matrix result(length, values.cols());
  Index upper = 0;
  for (Index row = 0; row < length; ++row) {
    const double time = static_cast<double>(row) / static_cast<double>(length - 1);
    while (upper < normalized_times.size() && normalized_times[upper] <= time) {
      ++upper;
    }
    const auto [index, next, fraction] = make_interval(normalized_times, upper, time);
    result.row(row) = values.row(index) + fraction * (values.row(next) - values.row(index));
  }
  return result;
}

}  // namespace kinema
