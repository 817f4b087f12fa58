#include "kinema/planning/limit_enforcement.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/require.hpp"
#include "planning/limits/phase_optimizer.hpp"
#include "primitives/correction/correction_problem.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/constraints.hpp"

namespace kinema {
namespace {

using internal::BoxConstraint;
using internal::ConstraintViolation;
using internal::CorrectionProblem;
using internal::LinearMotion;

// The default acceleration bound of `vary_pace` is the larger of two: the peak at the shortest
// uniform duration, and the one that reaches the peak speed in a fraction of that duration.
constexpr double default_ramp_fraction = 1.0 / 3;

Index count_columns(const ProMP::Parameters& model) {
  return model.weight_mean.rows() + std::ssize(model.chart.quaternions());
}

std::vector<LimitViolation> list_violations(const LinearMotion& motion, const Limits& limits) {
  const ProMP::Parameters& model = motion.parameters();
  std::vector<LimitViolation> result;
  const std::vector<BoxConstraint> boxes = internal::list_box_constraints(
      model, internal::resolve_limits(limits, model.chart, count_columns(model), model.names,
                                      model.discrete_columns, model.events, &result));
  std::vector<ConstraintViolation> violations =
      internal::ViolationScanner(motion).find_violations(model.weight_mean, boxes);
  std::erase_if(violations, [](const auto& violation) { return !violation.is_significant(); });
  for (const ConstraintViolation& violation : violations) {
    const BoxConstraint& box = violation.box;
    const Index column = box.is_angular ? std::ranges::min(get_quaternion(model.chart, box).columns)
                                        : internal::get_column(model.chart, box.coordinate);
    const LimitViolation entry{column, box.derivative, violation.time, violation.value,
                               violation.limit()};
    // A box's violations are adjacent, and it has two bounds.
    const auto same = std::find_if(result.end() - std::min<Index>(std::ssize(result), 2),
                                   result.end(), [&](const LimitViolation& other) {
                                     return other.dimension == column &&
                                            other.derivative == entry.derivative &&
                                            other.limit == entry.limit;
                                   });
    if (same == result.end()) {
      result.push_back(entry);
    } else if (violation.sign * (entry.value - same->value) > 0) {
      *same = entry;
    }
  }
  return result;
}

// Adds an acceleration bound for each moving coordinate that has no acceleration or jerk bound.
// Without one, the time-optimal velocity is discontinuous. `path` takes one second.
std::vector<BoxConstraint> add_default_acceleration_bounds(const LinearMotion& path,
                                                           std::span<const BoxConstraint> boxes,
                                                           double uniform_duration) {
  const ProMP::Parameters& model = path.parameters();
  Eigen::ArrayX<bool> is_bounded = Eigen::ArrayX<bool>::Constant(model.weight_mean.rows(), false);
  for (const BoxConstraint& box : boxes) {
    if (box.order() > 1) {
      is_bounded.segment(box.coordinate, box.is_angular ? 3 : 1).setConstant(true);
    }
  }
  const internal::MotionSampler sampler(path, Vector::LinSpaced(4 * model.basis.size(), 0, 1));
  std::vector<BoxConstraint> result;
  for (Index coordinate = 0; coordinate < is_bounded.size(); ++coordinate) {
    if (is_bounded[coordinate] || !internal::is_moving(model, coordinate)) {
      continue;
    }
    const auto compute_peak = [&](Derivative derivative) {
      const BoxConstraint box{coordinate, derivative, 0, 0, 0};
      return sampler.evaluate(model.weight_mean, box).lpNorm<Eigen::Infinity>() /
             std::pow(uniform_duration, box.order());
    };
    const double bound =
        std::max(compute_peak(Derivative::acceleration),
                 compute_peak(Derivative::velocity) / (default_ramp_fraction * uniform_duration));
    result.push_back({coordinate, Derivative::acceleration, -bound, bound, bound});
  }
  result.append_range(boxes);  // The angular boxes stay last.
  return result;
}

ProMP vary_pace(const ProMP& model, const Limits& limits) {
  require(!model.is_cyclic(), "{} runs from rest to rest, so it needs a model that is not cyclic",
          OptionReference{"vary_pace"});
  const CorrectionProblem problem(model, limits);
  const Matrix weights = problem.solve_path();
  const double uniform_duration = problem.find_uniform_duration(weights);
  ProMP::Parameters result = internal::replace_mean(model.parameters(), weights, limits);
  ProMP::Parameters unit_model = result;
  internal::set_phase_shape(unit_model, Phase());
  internal::set_duration(unit_model, 1);
  const LinearMotion unit_path{ProMP(std::move(unit_model))};
  const std::vector<BoxConstraint> boxes =
      add_default_acceleration_bounds(unit_path, problem.boxes(), uniform_duration);
  const Phase phase =
      internal::optimize_phase(unit_path, boxes, internal::find_event_dwells(ProMP(result)));
  internal::set_phase_shape(result, phase);
  // Scaling up to the stated limits must not exceed the default bounds.
  const double min_duration = boxes.size() > problem.boxes().size() ? phase.duration() : 0;
  const ProMP paced(result);
  // The jerk changes so fast at a knot that rounding the scaled times could exceed its limit.
  const double duration =
      (1 + 1e-9) * CorrectionProblem(paced, limits).find_uniform_duration(weights);
  internal::set_duration(result, std::max(min_duration, duration));
  return ProMP(std::move(result));
}

}  // namespace

std::vector<LimitViolation> find_limit_violations(const ProMP& model, const Limits& limits) {
  return list_violations(LinearMotion(model), limits);
}

std::vector<LimitViolation> find_limit_violations(const DMP& model, const Limits& limits) {
  return list_violations(LinearMotion(model), limits);
}

ProMP enforce_limits(const ProMP& model, const Limits& limits) {
  return internal::correct_mean(model, internal::merge_limits(model, limits));
}

ProMP without_limits(const ProMP& model) {
  ProMP::Parameters result = model.parameters();
  result.limits = {};
  return ProMP(std::move(result));
}

DMP enforce_limits(const DMP& model, const Limits& limits) {
  const DMP linear =
      absorb_end_offsets(model, CorrectionProblem(model, limits).list_violated_boxes());
  DMP::Parameters result = linear.parameters();
  result.weights = CorrectionProblem(linear, limits).solve();
  return DMP(std::move(result));
}

ProMP retime(const ProMP& model, const Limits& limits, Retiming retiming) {
  const Limits merged = internal::merge_limits(model, limits);
  if (retiming == Retiming::vary_pace) {
    return vary_pace(model, merged);
  }
  const CorrectionProblem problem(model, merged);
  if (retiming == Retiming::reshape) {
    ProMP::Parameters scaled = model.parameters();
    internal::set_duration(scaled, problem.find_duration(retiming));
    return internal::correct_mean(ProMP(std::move(scaled)), merged);
  }
  ProMP::Parameters result =
      internal::replace_mean(model.parameters(), problem.solve_path(), merged);
  internal::set_duration(result, problem.find_uniform_duration(result.weight_mean));
  return ProMP(std::move(result));
}

DMP retime(const DMP& model, const Limits& limits, Retiming retiming) {
  return enforce_limits(model.with_duration(find_shortest_duration(model, limits, retiming)),
                        limits);
}

double find_shortest_duration(const ProMP& model, const Limits& limits, Retiming retiming) {
  const Limits merged = internal::merge_limits(model, limits);
  return retiming == Retiming::vary_pace ? vary_pace(model, merged).duration()
                                         : CorrectionProblem(model, merged).find_duration(retiming);
}

double find_shortest_duration(const DMP& model, const Limits& limits, Retiming retiming) {
  require(retiming != Retiming::vary_pace,
          "{} needs a ProMP, because a DMP's path depends on its phase",
          OptionReference{"vary_pace"});
  const CorrectionProblem problem(model, limits);
  std::vector<BoxConstraint> corrected_boxes = problem.boxes();
  if (retiming == Retiming::keep_path) {
    corrected_boxes = problem.list_violated_boxes();
    std::erase_if(corrected_boxes, [](const BoxConstraint& box) { return box.order() > 0; });
  }
  return CorrectionProblem(absorb_end_offsets(model, corrected_boxes), limits)
      .find_duration(retiming);
}

Retiming select_retiming(bool reshape, bool vary_pace) {
  require(!(reshape && vary_pace), "{} keeps the path, so it cannot go with {}",
          OptionReference{"vary_pace"}, OptionReference{"reshape"});
  if (reshape) {
    return Retiming::reshape;
  }
  return vary_pace ? Retiming::vary_pace : Retiming::keep_path;
}

void for_each_limited_sample(const ProMP& model, const Limits& limits, Index count,
                             std::uint64_t seed,
                             const std::function<void(const ProMP&)>& callback) {
  const Limits merged = internal::merge_limits(model, limits);
  internal::draw_corrected_weights(model, merged, count, seed, [&](const MatrixView& weights) {
    callback(ProMP(internal::replace_mean(model.parameters(), weights, merged)));
  });
}

std::vector<Index> list_unmatched_columns(const Limits& limits, const Chart& chart,
                                          std::span<const std::string> names) {
  return internal::list_columns_without_joint(limits, chart, names);
}

ProMP ProMP::within(const Limits& limits) const {
  return enforce_limits(*this, limits);
}

double ProMP::shortest_duration(const Limits& limits, Retiming retiming) const {
  return find_shortest_duration(*this, limits, retiming);
}

std::vector<LimitViolation> ProMP::violations(const Limits& limits) const {
  return find_limit_violations(*this, limits);
}

}  // namespace kinema
