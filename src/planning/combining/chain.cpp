#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/require.hpp"
#include "kinema/primitives/combine.hpp"
#include "planning/combining/events.hpp"
#include "planning/combining/projection.hpp"
#include "planning/combining/requirements.hpp"

namespace kinema {
namespace {

using internal::BasisProjector;
using internal::CovarianceRoots;
using internal::Operand;

// The minimum duration of a transition, as a fraction of the shorter operand's.
constexpr double min_chain_transition = 0.1;
// Gaps, as fractions of the range, that need no travel: between ends at rest, and between others.
constexpr double max_resting_gap = 0.002;
constexpr double max_moving_gap = 0.05;

// For each coordinate, the distance from the end of `previous` to the start of `next`.
Eigen::ArrayXd compute_gap(const Operand& previous, const Operand& next) {
  const Matrix gap = next.evaluate_mean(Vector::Constant(1, next.start_time)) -
                     previous.evaluate_mean(Vector::Constant(1, previous.end_time()));
  return gap.row(0).cwiseAbs();
}

double compute_min_transition(const Operand& previous, const Operand& next) {
  return min_chain_transition * std::min(previous.phase.duration(), next.phase.duration());
}

// The time of a minimum-jerk motion over the gap, at the operands' peak speed and acceleration.
double choose_pause(const Operand& previous, const Operand& next) {
  const Eigen::ArrayXd gap =
      (compute_gap(previous, next) - 3 * (previous.noise + next.noise).array().sqrt()).max(0);
  const double max_gap = previous.rest.end && next.rest.start ? max_resting_gap : max_moving_gap;
  if ((gap <= max_gap * next.ranges.cwiseMax(previous.ranges).array()).all()) {
    return 0;
  }
  const auto compute_peaks = [&](Derivative derivative) {
    Eigen::ArrayXd peaks = Eigen::ArrayXd::Constant(gap.size(), 1e-300);
    for (const Operand* operand : {&previous, &next}) {
      const Vector times =
          Vector::LinSpaced(2 * operand->basis.size(), operand->start_time, operand->end_time());
      const Matrix values = operand->evaluate_mean(times, derivative).cwiseAbs();
      peaks = peaks.max(values.colwise().maxCoeff().transpose().array());
    }
    return peaks;
  };
  // The factors are the peak speed and acceleration of a minimum-jerk motion of unit size.
  const double seconds =
      std::max((1.875 * gap / compute_peaks(Derivative::velocity)).maxCoeff(),
               std::sqrt((5.774 * gap / compute_peaks(Derivative::acceleration)).maxCoeff()));
  return std::clamp(seconds, compute_min_transition(previous, next),
                    std::max(previous.phase.duration(), next.phase.duration()));
}

double choose_handover_duration(const Operand& previous, const Operand& next, double pause) {
  if (pause > 0) {
    return compute_min_transition(previous, next);
  }
  const double distance =
      (compute_gap(previous, next) / next.ranges.cwiseMax(previous.ranges).array()).maxCoeff();
  return std::min(0.2 + distance / 2, 0.5) * next.phase.duration();
}

// The start and end time of the hand-over to operand `index`. It starts at the previous one's end,
// or earlier if it would otherwise overlap an exact constraint of this one.
std::pair<double, double> plan_handover(std::span<const Operand> operands, Index index,
                                        std::span<const std::vector<Constraint>> constraints,
                                        const ChainOptions& options) {
  const Operand& previous = operands[index - 1];
  const Operand& next = operands[index];
  const double pause = next.start_time - previous.end_time();
  const double max_duration = pause + next.phase.duration() / 2;
  const double requested =
      options.handover ? *options.handover : choose_handover_duration(previous, next, pause);
  require(requested <= max_duration * (1 + 1e-9),
          "{} must be <= {} s (the pause plus half the duration of primitive {}), got {}",
          OptionReference{"handover"}, max_duration, index + 1, requested);
  const double duration = std::max(requested, pause);
  const double previous_middle = previous.end_time() - previous.phase.duration() / 2;
  double end_time = previous.end_time() + duration;
  for (const Constraint& constraint : constraints[index]) {
    end_time = std::min(end_time, constraint.time);
  }
  double start_time = std::max(previous_middle, end_time - duration);
  for (const Constraint& constraint : constraints[index - 1]) {
    start_time = std::max(start_time, constraint.time);
  }
  if (end_time - start_time >= std::min(duration, previous.phase.duration()) / 3) {
    return {start_time, end_time};
  }
  // The interval between the constraints is too short, so the hand-over is centred on the join.
  return {std::max(previous_middle, previous.end_time() - duration / 2),
          std::min(next.start_time + duration / 2, previous.end_time() + max_duration)};
}

// Appends the covariance roots of one operand, which has `weights` in the chain at `times`.
void append_roots(const Operand& operand, const Vector& weights, const Vector& times,
                  const BasisProjector& projector, CovarianceRoots& roots) {
  const auto project = [&](Index column_count, const auto& evaluate) {
    return projector.project_batches(column_count, [&](Index first, Index count) {
      const auto batch = weights.segment(first, count);
      return batch.isZero(0) ? Matrix()
                             : Matrix(batch.asDiagonal() * evaluate(times.segment(first, count)));
    });
  };
  // Maps the operand's basis to the chain's. Rotations also change chart, so it excludes them.
  const Matrix basis_change = project(operand.basis.size(), [&](const VectorView& batch_times) {
    return operand.evaluate_features(batch_times, Derivative::position);
  });
  roots.independent.push_back(kernels::thin_product(basis_change, operand.independent_root));
  roots.shared.push_back(
      operand.frames.empty()
          ? kernels::thin_product(basis_change, operand.shared_root)
          : project(operand.shared_root.cols(), [&](const VectorView& batch_times) {
              return operand.evaluate_loadings(batch_times);
            }));
}

// The chain before its correction. With `adds_travel_time`, a pause lasts at least the travel time.
ProMP concatenate_primitives(std::span<const ProMP> primitives, const ChainOptions& options,
                             bool adds_travel_time) {
  internal::OperandSet operands = make_operand_set(primitives, internal::Combination::chain);
  std::vector<Operand>& items = operands.items;
  const Index count = std::ssize(items);
  for (Index index = 1; index < count; ++index) {
    const Operand& previous = items[index - 1];
    items[index].start_time =
        previous.end_time() + std::max(options.pause.value_or(0),
                                       adds_travel_time ? choose_pause(previous, items[index]) : 0);
  }
  internal::SampledMotion motion =
      make_sampled_motion(operands, Phase(items.back().end_time()).with_timed(operands.is_timed));
  motion.rest = {items.front().rest.start, items.back().rest.end};
  motion.events = chain_events(operands);
  const Vector& times = motion.times;

  // Column i is the total weight of operand i and all later ones.
  Matrix cumulative = Matrix::Zero(times.size(), count + 1);
  cumulative.col(0).setOnes();
  for (Index index = 0; index < count; ++index) {
    motion.constraints.push_back(items[index].transfer_constraints(items[index].end_time()));
    if (index > 0) {
      const auto [start, end] = plan_handover(items, index, motion.constraints, options);
      const Eigen::ArrayXd u = ((times.array() - start) / (end - start)).max(0).min(1);
      cumulative.col(index) = u * u * u * (10 + u * (6 * u - 15));  // Minimum jerk.
    }
  }
  const Matrix weights = cumulative.leftCols(count) - cumulative.rightCols(count);
  for (Index index = 0; index < count; ++index) {
    Operand& operand = items[index];
    operand.extrapolation_time = operand.phase.duration() / 5;
    motion.mean += weights.col(index).asDiagonal() * operand.evaluate_mean(times);
    motion.noise += weights.col(index).cwiseAbs2().mean() * operand.noise;
  }
  return project_to_promp(motion, [&](const BasisProjector& projector) {
    CovarianceRoots roots;
    for (Index index = 0; index < count; ++index) {
      append_roots(items[index], weights.col(index), times, projector, roots);
    }
    return roots;
  });
}

}  // namespace

ProMP chain(std::span<const ProMP> primitives, const ChainOptions& options) {
  require(!primitives.empty(), "a chain needs at least one primitive");
  const double pause = options.pause.value_or(0);
  require(std::isfinite(pause) && pause >= 0, "{} must be finite and >= 0, got {}",
          OptionReference{"pause"}, pause);
  require(options.handover.value_or(1) > 0, "{} must be > 0, got {}", OptionReference{"handover"},
          options.handover.value_or(1));
  const bool is_default = !options.pause && !options.handover;
  ProMP requested = concatenate_primitives(primitives, options, is_default);
  const double requested_duration = requested.duration();
  ProMP result = internal::restore_requirements_or_slow_down(std::move(requested));
  if (is_default || result.duration() <= requested_duration) {
    return result;
  }
  // A transition that is too short for the limits slows all parts, which a longer pause avoids.
  ProMP relaxed = internal::restore_requirements_or_slow_down(
      concatenate_primitives(primitives, {.pause = options.pause}, /*adds_travel_time=*/true));
  return relaxed.duration() < result.duration() ? std::move(relaxed) : std::move(result);
}

}  // namespace kinema
