#include "planning/interpolation_grid.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "kinema/core/interrupt.hpp"

namespace kinema::internal {
namespace {

// Relative to the peak of a column's derivative.
constexpr double interpolation_tolerance = 1e-3;
// In seconds. On a shorter interval, rounding errors dominate the interpolant's jerk.
constexpr double min_point_spacing = 5e-5;
constexpr Index peak_sample_count = 256;
// A denser grid is first checked in about this many groups of intervals. If the interpolant matches
// across a group, it matches on the shorter intervals within it.
constexpr Index interval_group_count = 128;
constexpr Index interval_batch_size = 256;
// An interval's two ends, and between them where the interpolant is compared with the motion.
constexpr std::array probe_fractions{0.0, 0.01, 0.25, 0.5, 0.75, 0.99, 1.0};
constexpr Index probe_count = probe_fractions.size();

// From the position to the jerk, each (time, column).
using DerivativeTable = std::array<Matrix, 4>;

DerivativeTable evaluate_derivatives(const MotionFunction& evaluate, const Vector& times) {
  DerivativeTable table;
  for (std::size_t order = 0; order < table.size(); ++order) {
    table[order] = evaluate(times, static_cast<Derivative>(order));
  }
  return table;
}

double round_to_nanoseconds(double time) {
  return std::round(1e9 * time) / 1e9;
}

// Whether one column's interpolant matches on the interval whose probes start at row `first`.
bool is_interval_resolved(const DerivativeTable& table, Index first, Index column, double duration,
                          const Matrix& peaks) {
  const std::array powers{1.0, duration, duration * duration, duration * duration * duration};
  // A derivative with respect to the fraction of the interval.
  const auto get_value = [&](int order, Index probe) {
    return table[order](first + probe, column) * powers[order];
  };
  constexpr Index last = probe_count - 1;
  // The residuals at the end of the Taylor polynomial of degree 2 at the start.
  const double position =
      get_value(0, last) - get_value(0, 0) - get_value(1, 0) - get_value(2, 0) / 2;
  const double velocity = get_value(1, last) - get_value(1, 0) - get_value(2, 0);
  const double acceleration = get_value(2, last) - get_value(2, 0);
  std::array coefficients{0.0,
                          get_value(1, 0),
                          get_value(2, 0) / 2,
                          10 * position - 4 * velocity + acceleration / 2,
                          -15 * position + 7 * velocity - acceleration,
                          6 * position - 3 * velocity + acceleration / 2};
  const double rounding_error = 1e3 * std::numeric_limits<double>::epsilon() * peaks(0, column);
  for (int order = 1; order <= 3; ++order) {
    for (int power = 0; power < 6; ++power) {  // Differentiates the polynomial.
      coefficients[power] = power < 5 ? (power + 1) * coefficients[power + 1] : 0;
    }
    const double tolerance =
        interpolation_tolerance * peaks(order, column) * powers[order] + rounding_error;
    for (Index probe = 1; probe < last; ++probe) {
      const double value = std::ranges::fold_right(coefficients, 0.0, [&](double term, double sum) {
        return term + probe_fractions[probe] * sum;
      });
      if (std::abs(value - get_value(order, probe)) > tolerance) {
        return false;
      }
    }
  }
  return true;
}

// The median of the knots inside the interval, or its middle; none if the interval is too short.
std::optional<double> choose_split_time(double start, double end, const Vector& knots) {
  if (end - start < 2 * min_point_spacing) {
    return std::nullopt;
  }
  const auto first = std::lower_bound(knots.begin(), knots.end(), start + min_point_spacing);
  const auto count = std::upper_bound(first, knots.end(), end - min_point_spacing) - first;
  return round_to_nanoseconds(count > 0 ? *(first + count / 2) : (start + end) / 2);
}

}  // namespace

Vector refine_interpolation_grid(const Vector& times, const Phase& phase,
                                 const MotionFunction& evaluate) {
  const Matrix phase_knots = phase.knots();
  const Vector knots =
      phase_knots.rows() > 0 ? Vector(phase.duration() * phase_knots.col(0)) : Vector();
  const double end_time = times[times.size() - 1];
  const DerivativeTable samples =
      evaluate_derivatives(evaluate, Vector::LinSpaced(peak_sample_count, 0, end_time));
  Matrix peaks(samples.size(), samples[0].cols());
  for (Index order = 0; order < peaks.rows(); ++order) {
    peaks.row(order) = samples[order].cwiseAbs().colwise().maxCoeff();
  }

  std::vector<double> result(times.begin(), times.end());
  const Index last = times.size() - 1;
  for (Index index = 0; index < last; ++index) {
    result[index] = std::min(round_to_nanoseconds(result[index]), end_time);
  }
  const Vector grid = Vector::Map(result.data(), times.size());
  const Index stride = knots.size() > 0 ? 1 : std::max<Index>(1, last / interval_group_count);
  std::vector<std::pair<double, double>> pending;
  for (Index index = 0; index < last; index += stride) {
    pending.emplace_back(grid[index], grid[std::min(index + stride, last)]);
  }
  while (!pending.empty()) {
    check_interrupt();
    const Index count = std::min(std::ssize(pending), interval_batch_size);
    const Vector probes = Vector::NullaryExpr(count * probe_count, [&](Index row) {
      const auto [start, end] = *(pending.end() - count + row / probe_count);
      return std::lerp(start, end, probe_fractions[row % probe_count]);
    });
    pending.resize(pending.size() - count);
    const DerivativeTable table = evaluate_derivatives(evaluate, probes);
    for (Index first = 0; first < probes.size(); first += probe_count) {
      const double start = probes[first];
      const double end = probes[first + probe_count - 1];
      bool is_resolved = true;
      for (Index column = 0; column < peaks.cols() && is_resolved; ++column) {
        // A discrete column has no velocity, and no grid resolves its steps.
        is_resolved =
            peaks(1, column) == 0 || is_interval_resolved(table, first, column, end - start, peaks);
      }
      if (const auto time = is_resolved
                                ? std::nullopt
                                : choose_split_time(start, end, stride > 1 ? grid : knots)) {
        result.push_back(*time);
        pending.emplace_back(start, *time);
        pending.emplace_back(*time, end);
      }
    }
  }
  std::ranges::sort(result);
  result.erase(std::ranges::unique(result).begin(), result.end());
  return Vector::Map(result.data(), std::ssize(result));
}

}  // namespace kinema::internal
