#include "control/plan_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "control/model_preparation.hpp"
#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema::internal {
namespace {

constexpr Index samples_per_basis_function = 3;
// The fit's largest error, as a fraction of the coordinate's range plus one of the largest offset.
constexpr double max_range_error = 0.02;
constexpr double max_offset_error = 0.3;
constexpr double relative_ridge = 1e-13;

// The path minus the model's. At the end of a stroke, the offsets have their final values.
Matrix evaluate_offset(const ReferencePath& path, double time) {
  const ModelPath& model = *path.model;
  const bool is_end = !model.is_cyclic() && time >= model.duration();
  Matrix state(3, path.gains.size());
  model.evaluate(state, time, path.basis_workspace);
  state.array().rowwise() *= path.gains.array().transpose() - 1;
  const Vector position = state.row(0);
  path.local_offset.spline().add_to(state, time);
  path.detours.add_to(state, time);
  if (is_end) {
    state.row(0) = position;
  }
  path.goal_offset.add_to(state, is_end ? path.compute_end_time() : time);
  return state;
}

// The offset before `now` is not recorded. This one starts at rest and joins it smoothly.
QuinticSpline make_past_offset(const ReferencePath& path, double now) {
  const Matrix state = evaluate_offset(path, now);
  Matrix start = Matrix::Zero(3, state.cols());
  start.row(0) = state.row(0) - now / 2 * state.row(1);
  QuinticSpline offset(state.cols(), 2);
  offset.reset(0, start);
  if (now > 0) {
    offset.append(now, state);
  }
  return offset;
}

// (basis function, coordinate): the least-squares weights of the offsets that are exact at
// `points`, whose coordinates do not matter.
Matrix fit_offsets(const ProMP::Parameters& model, const ReferencePath& path, double now,
                   std::span<const Constraint> points) {
  const double first_time = model.phase.is_cyclic() ? now : 0;
  const Vector times = Vector::LinSpaced(samples_per_basis_function * model.basis.size(),
                                         first_time, first_time + model.phase.duration());
  const Matrix samples = features(model.basis, model.phase, times, Derivative::position);
  Matrix values(times.size(), path.gains.size());
  const QuinticSpline past_offset = make_past_offset(path, now);
  Matrix state(3, values.cols());
  for (Index row = 0; row < times.size(); ++row) {
    if (times[row] < now) {
      past_offset.evaluate(state, times[row]);
    } else {
      state = evaluate_offset(path, times[row]);
    }
    values.row(row) = state.row(0);
  }
  const kernels::Cholesky gram = kernels::compute_regularized_cholesky(
      kernels::transposed_product(samples, samples), relative_ridge);
  Matrix weights = gram.solve(kernels::transposed_product(samples, values));

  Matrix rows = compute_features(model, points);
  Matrix targets(rows.rows(), values.cols());
  for (Index row = 0; row < rows.rows(); ++row) {
    const double scale = 1 / std::max(rows.row(row).norm(), 1e-100);
    rows.row(row) *= scale;
    targets.row(row) =
        scale *
        evaluate_offset(path, points[row].time).row(std::to_underlying(points[row].derivative));
  }
  const Matrix directions = gram.solve(rows.transpose());
  const kernels::Cholesky schur =
      kernels::compute_regularized_cholesky(kernels::product(rows, directions), relative_ridge);
  // The second pass removes most of the ridge's bias.
  for (int pass = 0; pass < 2; ++pass) {
    weights += kernels::product(directions, schur.solve(targets - kernels::product(rows, weights)));
  }
  const Vector errors =
      (kernels::product(samples, weights) - values).cwiseAbs().colwise().maxCoeff();
  const Vector magnitudes = values.cwiseAbs().colwise().maxCoeff();
  // A cycle cannot represent a request that applies once, and takes the nearest periodic offset.
  require(
      model.phase.is_cyclic() ||
          (errors.array() <=
           (max_range_error * model.ranges + max_offset_error * magnitudes).array())
              .all(),
      "the basis cannot represent the plan at {} s: a goal or via-point was requested too close to "
      "the end or to that time",
      now);
  return weights;
}

// The player meets a rate limit by slowing its clock, so the plan itself may exceed one. Storing
// that limit would make every later operation on the plan fail.
ProMP keep_satisfied_limits(ProMP::Parameters parameters) {
  const Limits stored = std::exchange(parameters.limits, {});
  if (!stored.empty()) {
    const ProMP plan(parameters);
    for (const Limits& limits : {stored, select_position_limits(stored)}) {
      if (find_limit_violations(plan, limits).empty()) {
        parameters.limits = limits;
        break;
      }
    }
  }
  return ProMP(std::move(parameters));
}

}  // namespace

ProMP make_plan_model(const ProMP& model, const ReferencePath& path, double now) {
  ProMP::Parameters result = model.parameters();
  const bool is_cyclic = model.is_cyclic();
  std::erase_if(result.constraints,
                [&](const Constraint& constraint) { return !is_cyclic && constraint.time <= now; });
  result.rest.start = result.rest.start && now == 0;
  std::vector<Constraint> added;
  for (Index coordinate = 0; coordinate < path.gains.size(); ++coordinate) {
    for (const Derivative derivative : each_derivative) {
      added.push_back({now, derivative, coordinate});
    }
    for (const Waypoint& request : path.local_offset.requests()) {
      for (Index order = 0; order < 2 && request.time > now; ++order) {
        if (!std::isnan(request.offset(order, coordinate))) {
          added.push_back({request.time, each_derivative[order], coordinate});
        }
      }
    }
    if (!is_cyclic && path.goal_offset.size() > 1) {
      added.push_back({model.duration(), Derivative::position, coordinate});
    }
  }

  std::vector<Constraint> points = list_exact_constraints(result);
  points.append_range(added);
  for (const Event& event : model.events()) {
    points.push_back({event.time, Derivative::position});
  }
  if (!is_cyclic) {
    std::erase_if(points, [&](const Constraint& point) { return point.time < now; });
    points.push_back({model.duration(), Derivative::position});
    points.push_back({model.duration(), Derivative::velocity});
  }
  const auto get_key = [](const Constraint& point) {
    return std::pair(point.time, point.derivative);
  };
  std::ranges::sort(points, {}, get_key);
  points.erase(std::ranges::unique(points, {}, get_key).begin(), points.end());
  result.weight_mean = path.model->weights() + fit_offsets(result, path, now, points).transpose();

  set_targets_to_mean(result, result.constraints);
  set_targets_to_mean(result, added);
  observe_constraints(result, added);
  append_constraints(result, added);
  result.context = {};
  result.obstacles = path.model->obstacles().to_vector();
  return keep_satisfied_limits(std::move(result));
}

}  // namespace kinema::internal
