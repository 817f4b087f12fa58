#include "kinema/planning/motion_plan.hpp"

#include <utility>

#include "kinema/core/require.hpp"
#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "kinema/primitives/adaptation.hpp"
#include "primitives/correction/coordinate_limits.hpp"
#include "primitives/correction/requirements.hpp"

namespace kinema {
namespace {

// `model` has no requirements.
MotionPlan apply_request(ProMP model, const MotionRequest& request) {
  constexpr OptionReference shortest_option{"duration", "shortest"};
  const bool is_shortest = std::holds_alternative<ShortestDuration>(request.duration);
  const Retiming retiming = select_retiming(request.reshape, request.vary_pace);
  require(is_shortest || retiming == Retiming::keep_path, "{} requires {}",
          OptionReference{request.reshape ? "reshape" : "vary_pace", "true"}, shortest_option);
  for (const ViaPoint& via : request.via_points) {
    require(
        !is_shortest || !(via.velocity.array().abs() > 0).any(),
        "{} would scale the velocity of the via-point at {:.6g} s, so that must be zero; or give "
        "{} in seconds",
        shortest_option, via.time, OptionReference{"duration"});
  }
  if (request.context) {
    model = model.with_context(*request.context);
  }
  if (!request.frames.empty()) {
    model = model.with_frames(request.frames);
  }
  if (const double* seconds = std::get_if<double>(&request.duration)) {
    model = model.with_duration(*seconds);
  }
  if (request.phase) {
    model = model.with_phase(*request.phase);
  }
  MotionPlan plan{request.free_ends ? model.condition(request.via_points)
                                    : adapt(model, request.via_points)};
  if (!request.obstacles.empty()) {
    plan.model = avoid_obstacles(plan.model, request.obstacles);
  }
  if (is_shortest || !request.limits.empty()) {
    ProMP limited = is_shortest ? retime(plan.model, request.limits, retiming)
                                : enforce_limits(plan.model, request.limits);
    if (limited.parameters().weight_mean != plan.model.parameters().weight_mean) {
      const ProMP uncorrected =
          is_shortest
              ? plan.model.with_duration(limited.duration()).with_phase(limited.parameters().phase)
              : plan.model;
      plan.corrected_violations = find_limit_violations(uncorrected, request.limits);
    }
    plan.model = std::move(limited);
  }
  plan.warnings = adaptation_warnings(model, request.via_points, plan.model);
  return plan;
}

}  // namespace

MotionPlan plan_motion(ProMP model, const MotionRequest& request) {
  const ProMP::Parameters& stored = model.parameters();
  if (!internal::has_requirements(stored)) {
    return apply_request(std::move(model), request);
  }
  // The stored requirements become part of the request, since an earlier step may need a later one.
  MotionRequest merged = request;
  merged.limits = internal::merge_limits(model, request.limits);
  merged.obstacles.insert_range(merged.obstacles.begin(), stored.obstacles);
  try {
    return apply_request(without_obstacles(without_limits(model)), merged);
  } catch (const InvalidInput& error) {
    fail("{}{}", error, internal::describe_requirements(stored));
  }
}

}  // namespace kinema
