#include "planning/combining/requirements.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/require.hpp"
#include "primitives/correction/correction_problem.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema::internal {
namespace {

// Whether `weights` give the model's mean to 1% of each range, which is the tolerance of its fit.
bool is_same_path(const ProMP::Parameters& model, const Matrix& weights) {
  const Matrix change =
      evaluate_weights(model.basis.evaluate(Vector::LinSpaced(2 * model.basis.size(), 0, 1)),
                       weights - model.weight_mean);
  return (change.cwiseAbs().colwise().maxCoeff().transpose().array() <= 0.01 * model.ranges.array())
      .all();
}

}  // namespace

void merge_requirements(const ProMP& model, std::span<const Index> columns,
                        std::span<const Index> coordinates, OperandSet& operands) {
  for (const auto& [centre, radius] : model.parameters().obstacles) {
    Vector permuted = Vector::NullaryExpr(std::ssize(coordinates), [&](Index axis) {
      return coordinates[axis] < centre.size() ? centre[coordinates[axis]] : NAN;
    });
    while (std::isnan(permuted[permuted.size() - 1])) {
      permuted.conservativeResize(permuted.size() - 1);
    }
    add_obstacle(operands.obstacles, {std::move(permuted), radius});
  }
  if (model.parameters().limits.empty()) {
    return;
  }
  const Limits limits = keep_finite_bounds(merge_limits(model, {}));
  if (operands.limits.joints.empty()) {
    operands.limits.joints = limits.joints;
  }
  for (const auto bound : column_bounds) {
    Vector& merged = operands.limits.*bound;
    if (merged.size() == 0 && (limits.*bound).size() > 0) {
      merged.setConstant(std::ssize(columns), JointLimits::unspecified);
    }
    for (Index column = 0; column < (limits.*bound).size(); ++column) {
      const double value = (limits.*bound)[columns[column]];
      merged[column] = bound == &Limits::min_position ? std::fmax(merged[column], value)
                                                      : std::fmin(merged[column], value);
    }
  }
  for (const auto bound : angular_bounds) {
    operands.limits.*bound = std::min(operands.limits.*bound, limits.*bound);
  }
}

ProMP restore_requirements_or_slow_down(ProMP model) {
  const ProMP::Parameters& stored = model.parameters();
  if (!has_requirements(stored)) {
    return model;
  }
  try {
    const CorrectionProblem problem(model, stored.limits);
    ProMP::Parameters result = replace_mean(stored, problem.solve_path(), stored.limits);
    const auto weights = problem.try_solve(result.weight_mean);
    if (weights && is_same_path(result, *weights)) {
      result.weight_mean = *weights;
    } else {
      set_duration(result, problem.find_uniform_duration(result.weight_mean));
      result.phase = result.phase.with_timed(stored.phase.is_timed());
    }
    return ProMP(std::move(result));
  } catch (const InvalidInput& error) {
    fail("{}{}", error, describe_requirements(stored));
  }
}

}  // namespace kinema::internal
