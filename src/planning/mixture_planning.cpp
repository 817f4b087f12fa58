// The overloads that apply a planning step to all components of a mixture.

#include <ranges>

#include "kinema/planning/limit_enforcement.hpp"
#include "kinema/planning/motion_plan.hpp"
#include "kinema/planning/obstacle_avoidance.hpp"
#include "kinema/primitives/adaptation.hpp"
#include "kinema/primitives/promp_mixture.hpp"

namespace kinema {
namespace {

// Unlike `ProMPMixture::apply`, it keeps the weights exactly.
ProMPMixture transform_components(const ProMPMixture& model, ProMP (*operation)(const ProMP&)) {
  return {{std::from_range, model.components() | std::views::transform(operation)},
          model.weights(),
          model.assignments()};
}

}  // namespace

ProMPMixture adapt(const ProMPMixture& model, std::span<const ViaPoint> via_points) {
  return model.apply([&](const ProMP& component) { return adapt(component, via_points); },
                     via_points);
}

ProMPMixture avoid_obstacles(const ProMPMixture& model, std::span<const Obstacle> obstacles) {
  return model.apply([&](const ProMP& component) { return avoid_obstacles(component, obstacles); });
}

ProMPMixture enforce_limits(const ProMPMixture& model, const Limits& limits) {
  return model.apply([&](const ProMP& component) { return enforce_limits(component, limits); });
}

ProMPMixture without_limits(const ProMPMixture& model) {
  return transform_components(model, without_limits);
}

ProMPMixture without_obstacles(const ProMPMixture& model) {
  return transform_components(model, without_obstacles);
}

ProMPMixture retime(const ProMPMixture& model, const Limits& limits, Retiming retiming) {
  return model.apply([&](const ProMP& component) { return retime(component, limits, retiming); });
}

void for_each_limited_sample(const ProMPMixture& model, const Limits& limits, Index count,
                             std::uint64_t seed,
                             const std::function<void(const ProMP&)>& callback) {
  const Index index = enforce_limits(model, limits).most_probable_index();
  for_each_limited_sample(model.components()[index], limits, count, seed, callback);
}

ProMPMixture ProMPMixture::within(const Limits& limits) const {
  return enforce_limits(*this, limits);
}

MotionPlan plan_motion(const ProMPMixture& model, const MotionRequest& request) {
  // The via-points' times refer to the new duration and phase.
  const double* seconds = std::get_if<double>(&request.duration);
  ProMPMixture timed = without_limits(model);
  if (seconds != nullptr) {
    timed = timed.with_duration(*seconds);
  }
  if (request.phase) {
    timed = timed.with_phase(*request.phase);
  }
  const auto plan_component = [&](const ProMP& component) {
    return plan_motion(component, request).model;
  };
  const ProMPMixture reweighted(model.components(), timed.reweight(request.via_points).weights());
  const Index index = reweighted.apply(plan_component).most_probable_index();
  MotionPlan plan = plan_motion(model.components()[index], request);
  plan.component_index = index;
  return plan;
}

}  // namespace kinema
