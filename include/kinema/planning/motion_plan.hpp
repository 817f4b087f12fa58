#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kinema/primitives/limits.hpp"
#include "kinema/primitives/obstacle.hpp"
#include "kinema/primitives/promp_mixture.hpp"

namespace kinema {

/// As a duration: the shortest that the limits allow.
struct ShortestDuration {};

/// What to change in a learned motion. The defaults change nothing.
struct MotionRequest {
  std::optional<Vector> context{};
  /// The model's own, a number of seconds, or the shortest.
  std::variant<std::monostate, double, ShortestDuration> duration{};
  std::optional<Phase> phase{};  ///< Only its shape is used.
  /// Their times are within `duration`. With `ShortestDuration` they are within the model's own
  /// duration and are scaled with it, and their velocities must be zero.
  std::vector<ViaPoint> via_points{};
  bool free_ends = false;  ///< Use `ProMP::condition` instead of `adapt`.
  Limits limits{};
  bool reshape = false;    ///< Find the shortest duration with `Retiming::reshape`.
  bool vary_pace = false;  ///< Or with `Retiming::vary_pace`.
  ObjectFrames frames{};   ///< For `ProMP::with_frames`.
  std::vector<Obstacle> obstacles{};
};

struct MotionPlan {
  ProMP model;  ///< Its mean is the planned motion.
  /// The limit violations that the plan removed by changing the path.
  std::vector<LimitViolation> corrected_violations{};
  std::vector<std::string> warnings{};  ///< From `adaptation_warnings`.
  Index component_index = 0;            ///< Of the component that was planned, for a mixture.
};

/// Applies the context or frames, the duration, the phase, the via-points, the obstacles, the
/// shortest duration and the limits. The model's stored obstacles and limits are part of the
/// request. Throws `InvalidInput` for a request that is invalid or infeasible.
MotionPlan plan_motion(ProMP model, const MotionRequest& request);
/// The plan of the component that is the most probable given the request.
MotionPlan plan_motion(const ProMPMixture& model, const MotionRequest& request);

}  // namespace kinema
