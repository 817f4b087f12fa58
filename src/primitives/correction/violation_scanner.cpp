#include "primitives/correction/violation_scanner.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "primitives/promp/constraints.hpp"

namespace kinema::internal {
namespace {

constexpr Index cells_per_basis_function = 12;
// The error of an extreme value is quadratic in the bracket's width.
constexpr int golden_section_iterations = 22;

// Uniform steps between the breakpoints, each halved until it spans at most 1.5 cells of phase.
Vector make_scan_times(const LinearMotion& motion) {
  const ProMP::Parameters& model = motion.parameters();
  const Phase phase = model.phase.with_cyclic(false);
  const auto cell_count = static_cast<double>(cells_per_basis_function * model.basis.size());
  const std::vector<double> edges = motion.list_breakpoints();
  // Knots as dense as the cells describe a smooth curve, and need less subdivision.
  const Index min_step_count = static_cast<double>(edges.size()) > cell_count ? 4 : 8;
  std::vector<double> times{0};
  for (Index edge = 1; edge < std::ssize(edges); ++edge) {
    const double width = edges[edge] - edges[edge - 1];
    const Index step_count = std::max<Index>(min_step_count, std::lround(width * cell_count));
    for (Index step = step_count - 1; step >= 0; --step) {
      const double end = phase.duration() * (edges[edge] - width * static_cast<double>(step) /
                                                               static_cast<double>(step_count));
      if (phase.shape() == Phase::Shape::linear) {
        times.push_back(end);
      }
      while (times.back() < end) {
        const double start = phase.state_at(times.back()).value;
        double next = end;
        while ((phase.state_at(next).value - start) * cell_count > 1.5) {
          next = (times.back() + next) / 2;
        }
        times.push_back(next);
      }
    }
  }
  const Index count = std::ssize(times) - 1;
  return Vector::NullaryExpr(motion.cycle_count() * count + 1, [&](Index index) {
    return index <= count ? times[index] : phase.duration() + times[index - count];
  });
}

// The times just before and just after each breakpoint, within the motion.
Vector make_one_sided_times(const LinearMotion& motion) {
  constexpr double offset = 1e-13;
  const std::vector<double> edges = motion.list_breakpoints();
  const Index count = 2 * (std::ssize(edges) - 1);
  return Vector::NullaryExpr(motion.cycle_count() * count, [&](Index index) {
    const Index cycle = index / count;
    const double edge = edges[(index % count + 1) / 2] + static_cast<double>(cycle);
    return (index % 2 == 0 ? edge + offset : edge - offset) * motion.parameters().phase.duration();
  });
}

// Whether `index` is a local maximum of the grid that could exceed `bound` between grid points.
bool may_exceed_bound(const Vector& values, Index index, double bound) {
  const Index last = values.size() - 1;
  const double value = values[index];
  if ((index > 0 && values[index - 1] >= value) || (index < last && values[index + 1] > value)) {
    return false;
  }
  const Index first = std::max<Index>(index - 2, 0);
  const double prominence =
      value - values.segment(first, std::min(index + 2, last) - first + 1).minCoeff();
  return value + prominence > bound;
}

// An interval of time that contains an extremum, and the best point so far.
struct Bracket {
  ConstraintViolation best;
  double begin;
  double end;
};

// The searches, all in one derivative, run in lockstep, which vectorises the basis evaluation.
void refine_brackets(const LinearMotion& motion, std::span<Bracket* const> brackets,
                     const Matrix& weights) {
  Vector times(brackets.size());
  for (int iteration = 0; iteration < golden_section_iterations && !brackets.empty(); ++iteration) {
    std::ranges::transform(brackets, times.begin(), [](const Bracket* bracket) {
      const auto& [best, begin, end] = *bracket;
      const double further_end = best.time - begin > end - best.time ? begin : end;
      return best.time + (2 - std::numbers::phi) * (further_end - best.time);
    });
    const MotionSampler sampler(motion, times);
    for (Index index = 0; index < times.size(); ++index) {
      auto& [best, begin, end] = *brackets[index];
      const double value = sampler.evaluate(weights, best.box, index);
      const bool is_later = times[index] > best.time;
      if (best.sign * (value - best.value) > 0) {
        (is_later ? begin : end) = std::exchange(best.time, times[index]);
        best.value = value;
      } else {
        (is_later ? end : begin) = times[index];
      }
      if (iteration == golden_section_iterations - 1) {
        best.tolerance =
            exact_tolerance * best.box.scale +
            estimate_rounding_error(sampler.get_features(best.box.order()).row(index).transpose(),
                                    weights.row(best.box.coordinate).transpose());
      }
    }
  }
}

// `values` are those of the box at `times`.
void append_brackets(const BoxConstraint& box, const Vector& times, const Vector& values,
                     std::vector<Bracket>& brackets) {
  for (const auto& [sign, bound] : {std::pair(1.0, box.upper), std::pair(-1.0, -box.lower)}) {
    const Vector signed_values = sign * values;
    // `may_exceed_bound` is false below this.
    const double threshold = (bound + signed_values.minCoeff()) / 2;
    for (Index index = 0; index < values.size(); ++index) {
      if (signed_values[index] >= threshold && may_exceed_bound(signed_values, index, bound)) {
        brackets.push_back({{box, sign, times[index], values[index], 0},
                            times[std::max<Index>(index - 1, 0)],
                            times[std::min(index + 1, times.size() - 1)]});
      }
    }
  }
}

// Brackets of zero width, for the `values` that are outside the box.
void append_points(const BoxConstraint& box, const Vector& times, const Vector& values,
                   std::vector<Bracket>& brackets) {
  for (Index index = 0; index < values.size(); ++index) {
    if (std::abs(values[index]) > box.upper) {
      const double time = times[index];
      brackets.push_back(
          {{box, std::copysign(1.0, values[index]), time, values[index], 0}, time, time});
    }
  }
}

// The factor on the duration that brings a derivative of magnitude `peak` to its bound.
double compute_time_scale(const BoxConstraint& box, double peak) {
  return std::pow(peak / box.upper, 1 / static_cast<double>(box.order()));
}

}  // namespace

double find_present_time(const ProMP::Parameters& model) {
  double time = 0;
  for (const Constraint& constraint : model.constraints) {
    if (constraint.derivative == Derivative::acceleration &&
        constraint.time < model.phase.duration() && !model.phase.is_cyclic()) {
      time = std::max(time, constraint.time);
    }
  }
  return time;
}

ViolationScanner::ViolationScanner(const LinearMotion& motion)
    : motion_(motion),
      grid_(motion, make_scan_times(motion)),
      breakpoints_(motion, make_one_sided_times(motion)) {}

std::vector<ConstraintViolation> ViolationScanner::find_violations(
    const Matrix& weights, std::span<const BoxConstraint> boxes) const {
  std::vector<Bracket> brackets;
  for (const BoxConstraint& box : boxes) {
    append_brackets(box, grid_.times(), grid_.evaluate(weights, box), brackets);
    if (box.derivative == Derivative::jerk) {
      append_points(box, breakpoints_.times(), breakpoints_.evaluate(weights, box), brackets);
    }
  }
  std::array<std::vector<Bracket*>, derivative_names.size()> batches;
  for (Bracket& bracket : brackets) {
    batches[bracket.best.box.order()].push_back(&bracket);
  }
  for (const std::vector<Bracket*>& batch : batches) {
    refine_brackets(motion_, batch, weights);
  }
  const double present_time = find_present_time(motion_.parameters());
  std::vector<ConstraintViolation> violations;
  for (const Bracket& bracket : brackets) {
    if (bracket.best.excess() > 0 && bracket.best.time >= present_time) {
      violations.push_back(bracket.best);
    }
  }
  return violations;
}

double ViolationScanner::find_min_time_scale(const Matrix& weights,
                                             std::vector<BoxConstraint> boxes) const {
  // The grid gives an underestimate. The violations at that scale then give the exact one.
  double estimate = 0;
  std::erase_if(boxes, [&](const BoxConstraint& box) {
    if (box.derivative == Derivative::position) {
      return true;
    }
    const double peak = grid_.evaluate(weights, box).lpNorm<Eigen::Infinity>();
    const double rounding_error = 1e-15 * weights.row(box.coordinate).lpNorm<Eigen::Infinity>() *
                                  std::pow(100 * motion_.parameters().phase.rate(), box.order());
    const bool is_still = peak <= exact_tolerance * box.scale + 10 * rounding_error;
    estimate = std::max(estimate, is_still ? 0 : 0.9999 * compute_time_scale(box, peak));
    return is_still;
  });
  double factor = 0;
  for (const ConstraintViolation& violation :
       find_violations(weights, scale_time(std::move(boxes), estimate))) {
    if (const double peak = std::abs(violation.value); peak > violation.tolerance) {
      factor = std::max(factor, compute_time_scale(violation.box, peak + violation.tolerance));
    }
  }
  return estimate * factor;
}

std::vector<BoxConstraint> scale_time(std::vector<BoxConstraint> boxes, double factor) {
  for (BoxConstraint& box : boxes) {
    box.lower *= std::pow(factor, box.order());
    box.upper *= std::pow(factor, box.order());
  }
  return boxes;
}

}  // namespace kinema::internal
