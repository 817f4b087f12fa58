#include "primitives/correction/correction_problem.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema::internal {
namespace {

// The relative precision of a duration found by bisection, and the lower end of that search.
constexpr double duration_precision = 1e-3;
constexpr double max_reshaping_speedup = 100;

// A motion that is outside a joint's position limits by more than their width is in other units.
// Two turns stand in for the limits of a joint that has none.
void check_joint_units(const LinearMotion& motion, const Limits& limits,
                       const CoordinateLimits& resolved) {
  const ProMP::Parameters& model = motion.parameters();
  const MotionSampler sampler(motion, Vector::LinSpaced(33, 0, model.phase.duration()));
  for (Index column = 0; column < std::ssize(model.names); ++column) {
    const JointLimits* joint = find_joint(limits.joints, model.names[column]);
    if (joint == nullptr ||
        std::ranges::all_of(joint->bounds, [](double bound) { return std::isnan(bound); }) ||
        std::ranges::contains(model.discrete_columns, column, &DiscreteColumn::column)) {
      continue;
    }
    const Index coordinate = model.chart.get_coordinate(column);
    const double lower = resolved.min_position[coordinate];
    const double upper = resolved.max_position[coordinate];
    const bool is_bounded = std::isfinite(upper - lower);
    const Vector positions =
        sampler.evaluate(model.weight_mean, {coordinate, Derivative::position, lower, upper, 0});
    const double centre = is_bounded ? std::midpoint(lower, upper) : 0;
    Index row = 0;
    const double distance = (positions.array() - centre).abs().maxCoeff(&row);
    require(distance <= 1.5 * (is_bounded ? upper - lower : 4 * std::numbers::pi * joint->scale),
            "{} reaches {:.4g}, which suggests other units than those of the limits of joint {}: "
            "read them with {} set to degrees, lerobot (-100 to 100) or lerobot-degrees, or give "
            "{} and {} for it",
            format_dimension(column, model.names), positions[row], joint->name,
            OptionReference{"joint_units"}, OptionReference{"min_position"},
            OptionReference{"max_position"});
  }
}

}  // namespace

bool is_moving(const ProMP::Parameters& model, Index coordinate) {
  const auto weights = model.weight_mean.row(coordinate);
  return weights.maxCoeff() - weights.minCoeff() > max_exact_deviation * model.ranges[coordinate];
}

CorrectionProblem::CorrectionProblem(const ProMP& model, const Limits& limits)
    : motion_(model), solver_(motion_) {
  set_limits(limits, model.dimension());
  if (!model.parameters().obstacles.empty()) {
    detour_solver_.emplace(model.parameters(), motion_, solver_);
  }
}

CorrectionProblem::CorrectionProblem(const DMP& model, const Limits& limits)
    : motion_(model), solver_(motion_) {
  set_limits(limits, model.dimension());
}

void CorrectionProblem::set_limits(const Limits& limits, Index column_count) {
  const ProMP::Parameters& model = motion_.parameters();
  const CoordinateLimits resolved = resolve_limits(limits, model.chart, column_count, model.names,
                                                   model.discrete_columns, model.events);
  if (!limits.joints.empty()) {
    check_joint_units(motion_, limits, resolved);
    unlimited_columns_ =
        list_columns_without_rate_limits(limits, model.chart, model.names, model.discrete_columns);
  }
  position_boxes_ = boxes_ = list_box_constraints(model, resolved);
  std::erase_if(position_boxes_, [](const BoxConstraint& box) { return box.order() > 0; });
}

std::vector<BoxConstraint> CorrectionProblem::list_violated_boxes() const {
  std::vector<BoxConstraint> boxes;
  for (const auto& violation : solver_.scanner().find_violations(get_weights(), boxes_)) {
    if (violation.is_significant()) {
      boxes.push_back(violation.box);
    }
  }
  return boxes;
}

std::expected<Matrix, std::string> CorrectionProblem::try_solve(const Matrix& weights,
                                                                double factor) const {
  const std::vector<BoxConstraint> boxes = scale_time(boxes_, factor);
  if (!detour_solver_) {
    return solver_.solve(weights, boxes);
  }
  // The path comes first, so that it is the result at any duration that is sufficient for it.
  auto path = try_solve_path(weights);
  return path && boxes.size() > position_boxes_.size() ? detour_solver_->solve(*path, boxes) : path;
}

Matrix CorrectionProblem::solve() const {
  auto result = try_solve(get_weights());
  if (!result) {
    const double factor = solver_.scanner().find_min_time_scale(solve_path(), boxes_);
    // 1.001 keeps the printed number from being rounded down.
    fail("{}: allow a duration of {:.4g} s, move the via-points or widen the limits",
         result.error(), 1.001 * factor * motion_.parameters().phase.duration());
  }
  return std::move(*result);
}

std::expected<Matrix, std::string> CorrectionProblem::try_solve_path(const Matrix& weights) const {
  return detour_solver_ ? detour_solver_->solve(weights, position_boxes_)
                        : solver_.solve(weights, position_boxes_);
}

Matrix CorrectionProblem::solve_path() const {
  auto result = try_solve_path(get_weights());
  if (!result) {
    fail("{}{}", result.error(),
         position_boxes_.empty() ? "" : ": move the via-points or widen the limits");
  }
  return std::move(*result);
}

double CorrectionProblem::find_uniform_duration(const Matrix& weights) const {
  require(std::ranges::any_of(boxes_, &BoxConstraint::order),
          "a shortest duration needs a velocity, acceleration or jerk limit");
  const ProMP::Parameters& model = motion_.parameters();
  for (const Index column : unlimited_columns_) {
    require(std::ranges::contains(model.discrete_columns, column, &DiscreteColumn::column) ||
                !is_moving(model, model.chart.get_coordinate(column)),
            "the limits have no joint for {}, so a shortest duration would speed it up without "
            "bound: give {} for it",
            format_dimension(column, model.names), OptionReference{"max_velocity"});
  }
  const double factor = solver_.scanner().find_min_time_scale(weights, boxes_);
  require(factor > 0,
          "no dimension with a velocity, acceleration or jerk limit moves, so there is no "
          "shortest duration");
  return factor * motion_.parameters().phase.duration();
}

double CorrectionProblem::find_duration(Retiming retiming) const {
  double feasible = find_uniform_duration(solve_path());
  if (retiming != Retiming::reshape) {
    return feasible;
  }
  const auto is_feasible = [&](double seconds) {
    return try_solve(get_weights(), seconds * motion_.parameters().phase.rate()).has_value();
  };
  const double min_duration = feasible / max_reshaping_speedup;
  double infeasible = feasible / 2;
  for (; is_feasible(infeasible); infeasible /= 2) {
    require(infeasible > min_duration,
            "reshaping has no shortest duration, because the path can shrink to a point: give it "
            "exact via-points");
    feasible = infeasible;
  }
  while (feasible > infeasible * (1 + duration_precision)) {
    const double middle = std::sqrt(feasible * infeasible);
    (is_feasible(middle) ? feasible : infeasible) = middle;
  }
  return feasible;
}

}  // namespace kinema::internal
