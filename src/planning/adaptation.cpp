#include "kinema/primitives/adaptation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/statistics.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/format.hpp"
#include "planning/adaptation.hpp"
#include "planning/overshoot.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/deformation.hpp"

namespace kinema {
namespace internal {
namespace {

// In standard deviations: how far the learned covariance is extrapolated, and where warnings start.
constexpr double max_extrapolated_deviations = 3;
constexpr double warning_deviations = 5;
constexpr double warning_speed_ratio = 2;
// In units of phase: the extent of a new start's deformation, for a small shift and at least.
constexpr double default_start_window = 1.0 / 3;
constexpr double min_start_window = 0.15;
// The largest extent, as a fraction of the phase of the first event.
constexpr double max_approach_fraction = 2.0 / 3;
// As a fraction of the basis's resolution: a via-point this near an end or an event is meant for
// it, as when its time is rounded.
constexpr double coincidence_fraction = 0.05;

// The variance of each constrained value under the model, without noise.
Vector compute_marginal_variances(const ProMP::Parameters& model,
                                  std::span<const Constraint> constraints, const Matrix& rows) {
  // One row at a time: the loadings of all rows would take memory quadratic in the coordinates.
  return Vector::NullaryExpr(rows.rows(), [&](Index row) {
    return model.weight_covariance.compute_loadings(constraints[row].coordinate, rows.row(row))
        .squaredNorm();
  });
}

// If most requests are beyond reach, the command as a whole is unlike the demonstrations, and the
// remaining ones are no evidence either. The reach then decreases with the median distance.
double choose_reach(const ProMP::Parameters& model, std::span<const Constraint> requests,
                    std::span<const Constraint> anchors) {
  // Next to an anchor the variance is nearly zero, so a small shift would imply a large change.
  if (std::ranges::any_of(anchors, [&](const Constraint& anchor) {
        return find_near_request(model, requests, anchor) != nullptr;
      })) {
    return 0;
  }
  const Matrix rows = compute_features(model, requests);
  const Vector means = evaluate_mean(model, requests, rows);
  const Vector variances = compute_marginal_variances(model, requests, rows);
  std::vector<double> squared_distances;
  for (Index row = 0; row < rows.rows(); ++row) {
    if (const Constraint& request = requests[row]; request.derivative == Derivative::position) {
      const double variance =
          variances[row] + request.variance + model.position_noise[request.coordinate];
      squared_distances.push_back(std::pow(request.target - means[row], 2) / variance);
    }
  }
  const double median = squared_distances.empty() ? 0 : compute_quantile(squared_distances, 0.5);
  return max_extrapolated_deviations /
         std::max(1.0, median / std::pow(max_extrapolated_deviations, 2));
}

// The phase at which the first stroke ends: where the mean's speed falls below a third of its
// maximum so far. A grasp or a turn may follow, even in a model without events.
double find_first_stroke_end(const ProMP::Parameters& model) {
  const Vector phases = Vector::LinSpaced(2 * model.basis.size(), 0, 1);
  const Vector speeds =
      kernels::product_transposed(model.basis.evaluate(phases, Derivative::velocity),
                                  model.ranges.cwiseInverse().asDiagonal() * model.weight_mean)
          .rowwise()
          .norm();
  const double min_stroke_speed = speeds.maxCoeff() / 4;
  double peak = 0;
  for (Index index = 0; index < phases.size(); ++index) {
    peak = std::max(peak, speeds[index]);
    if (peak >= min_stroke_speed && speeds[index] < peak / 3) {
      return phases[index];
    }
  }
  return 1;
}

// The phase up to which the deformation by `shifts` at the start extends. It grows with the shift.
double choose_start_window(const ProMP::Parameters& model, std::span<const Constraint> shifts) {
  double distance = 0;
  for (const Constraint& shift : shifts) {
    if (shift.derivative == Derivative::position) {
      distance = std::max(distance, std::abs(shift.target));
    }
  }
  double window = std::min(default_start_window + distance / model.ranges.maxCoeff(),
                           find_first_stroke_end(model));
  if (!model.events.empty()) {  // The final approach to a grasp is part of the task.
    window =
        std::min(window, max_approach_fraction * model.phase.state_at(model.events[0].time).value);
  }
  // The position, velocity and acceleration at the start each need a basis function.
  const Vector centres = model.basis.centres();
  return std::max({window, min_start_window, 3.5 * (centres[1] - centres[0])});
}

// The part of each shift in `starts` that its coordinate's next position in `others` has too. It is
// a translation of the motion between them, which must not decay.
std::vector<Constraint> extract_translations(std::vector<Constraint> starts,
                                             std::span<const Constraint> others, Index count) {
  std::vector<const Constraint*> successors(count);
  for (const Constraint& other : others) {
    const Constraint*& next = successors[other.coordinate];
    if (other.derivative == Derivative::position && (next == nullptr || other.time < next->time)) {
      next = &other;
    }
  }
  for (Constraint& start : starts) {
    const Constraint* next = successors[start.coordinate];
    const double bound =
        next != nullptr && start.derivative == Derivative::position ? next->target : 0;
    start.target = std::clamp(start.target, std::min(bound, 0.0), std::max(bound, 0.0));
  }
  return starts;
}

// The constraints, with the difference between each target and the mean as the target.
std::vector<Constraint> compute_shifts(const ProMP::Parameters& model,
                                       std::vector<Constraint> constraints) {
  const Vector means = evaluate_mean(model, constraints, compute_features(model, constraints));
  for (Index row = 0; row < means.size(); ++row) {
    constraints[row].target -= means[row];
  }
  return constraints;
}

void append_distance_warning(const ProMP& model, std::span<const ViaPoint> via_points,
                             std::vector<std::string>& warnings) {
  const ProMP::Parameters& parameters = model.parameters();
  const std::vector<Constraint> constraints = to_constraints(model, via_points);
  const Matrix rows = compute_features(parameters, constraints);
  const Vector means = evaluate_mean(parameters, constraints, rows);
  const Vector variances = compute_marginal_variances(parameters, constraints, rows);
  const Constraint* furthest = nullptr;
  double max_distance = warning_deviations;
  for (Index row = 0; row < means.size(); ++row) {
    const Constraint& constraint = constraints[row];
    const double variance =
        variances[row] + parameters.position_noise[constraint.coordinate] + constraint.variance;
    const double distance = std::abs(constraint.target - means[row]) / std::sqrt(variance);
    if (constraint.derivative == Derivative::position && distance > max_distance) {
      max_distance = distance;
      furthest = &constraint;
    }
  }
  if (furthest != nullptr) {
    warnings.push_back(format_text(
        "the via-point at {:.6g} s is {:.3g} standard deviations from the demonstrations in {}, so "
        "the path is an extrapolation: check it, and add via-points, limits or nearer "
        "demonstrations",
        furthest->time, max_distance, format_coordinate(parameters, furthest->coordinate)));
  }
}

void append_speed_warning(const ProMP& model, const ProMP& adapted,
                          std::vector<std::string>& warnings) {
  const ProMP reference = model.in_coordinates().with_duration(adapted.duration());
  const Vector times =
      Vector::LinSpaced(4 * model.parameters().basis.size() + 1, 0, adapted.duration());
  const auto compute_peaks = [](const Matrix& velocities) -> Vector {
    return velocities.cwiseAbs().colwise().maxCoeff();
  };
  // The mean can be constant in a coordinate in which every demonstration moves.
  const Vector reference_peaks =
      compute_peaks(reference.mean(times, Derivative::velocity))
          .cwiseMax(compute_peaks(reference.std(times, Derivative::velocity)));
  const Vector peaks = compute_peaks(adapted.in_coordinates().mean(times, Derivative::velocity));
  Index coordinate = 0;
  const double ratio = peaks.cwiseQuotient(reference_peaks).maxCoeff(&coordinate);
  if (ratio > warning_speed_ratio) {
    warnings.push_back(format_text(
        "the via-points raise the peak speed of {} to {:.3g} per second, {:.3g} times the "
        "demonstrated one: if that is too fast, set a longer duration or a velocity limit",
        format_coordinate(model.parameters(), coordinate), peaks[coordinate], ratio));
  }
}

}  // namespace

Matrix compute_adapted_weights(ProMP::Parameters model, std::span<const Constraint> requests) {
  // The robot's state at the start is no evidence about the rest of the motion.
  std::vector<Constraint> starts;
  std::vector<Constraint> others;
  for (const Constraint& request : requests) {
    const bool is_start = !model.phase.is_cyclic() && request.variance == 0 &&
                          is_same_time(model.phase, request.time, 0);
    (is_start ? starts : others).push_back(request);
  }
  const double release_distance = coincidence_fraction * compute_resolution(model.basis);
  const std::vector<Constraint> anchors =
      list_anchors(model, requests, model.events, release_distance);
  if (!others.empty()) {
    const Matrix prior_weights = model.weight_mean;
    const std::vector<Constraint> requested_shifts =
        compute_shifts(model, {requests.begin(), requests.end()});
    std::vector<Constraint> observations =
        list_anchors(model, others, model.events, release_distance);
    observations.append_range(others);
    const Vector excesses =
        observe_constraints(model, observations, compute_features(model, observations),
                            choose_reach(model, others, anchors));
    for (Index row = 0; row < std::ssize(others); ++row) {
      others[row].target = excesses.tail(std::ssize(others))[row];
    }
    std::vector<Constraint> shifts =
        extract_translations(compute_shifts(model, starts), others, model.ranges.size());
    shifts.append_range(others);
    const Matrix inferred_weights = model.weight_mean;
    deform_mean(model, shifts, anchors);
    reject_anchor_overshoot(model, requested_shifts, anchors, model.weight_mean - inferred_weights);
    remove_stroke_overshoot(model, prior_weights, others, anchors);
  }
  if (!starts.empty()) {
    std::vector<Constraint> shifts = compute_shifts(model, starts);
    const double window = choose_start_window(model, shifts);
    for (Constraint other : others) {
      other.target = 0;
      shifts.push_back(other);
    }
    deform_mean(model, shifts, anchors, window);
  }
  return std::move(model.weight_mean);
}

}  // namespace internal

ProMP adapt(const ProMP& model, std::span<const ViaPoint> via_points) {
  using namespace internal;
  ProMP::Parameters result = model.parameters();
  select_start_branch(result, via_points);
  const std::vector<Constraint> requests = to_constraints(ProMP(result), via_points);
  const Matrix rows = compute_features(result, requests);
  const Matrix prior_weights = result.weight_mean;
  // The anchors apply to the mean only and are not recorded, so samples still vary there.
  Matrix weights = compute_adapted_weights(result, requests);
  observe_constraints(result, requests, rows, 0);
  result.weight_mean = std::move(weights);
  commit_constraints(result, prior_weights, requests, rows);
  return restore_requirements(ProMP(std::move(result)));
}

std::vector<std::string> adaptation_warnings(const ProMP& model,
                                             std::span<const ViaPoint> via_points,
                                             const ProMP& adapted) {
  std::vector<std::string> warnings;
  if (!via_points.empty()) {
    internal::append_distance_warning(model, via_points, warnings);
    internal::append_speed_warning(model, adapted, warnings);
  }
  return warnings;
}

}  // namespace kinema
