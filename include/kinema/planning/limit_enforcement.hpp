#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kinema/primitives/dmp.hpp"
#include "kinema/primitives/limits.hpp"
#include "kinema/primitives/promp_mixture.hpp"

// A robot's limits, applied in continuous time to a ProMP's mean or a DMP's rollout. A ProMP stores
// the limits that it is brought within, and its samples and later operations keep them. Limits that
// are given for it replace the stored bounds that they state, and leave the others.
namespace kinema {

/// The largest violation of each bound that the motion exceeds.
std::vector<LimitViolation> find_limit_violations(const ProMP& model, const Limits& limits);
std::vector<LimitViolation> find_limit_violations(const DMP& model, const Limits& limits);

/// The same model with a smooth, local correction to each column that violates a limit. It keeps
/// the ends, rest at the ends, the exact constraints and the positions at the events; an end that
/// is outside a position limit and is no via-point moves inside.
/// Throws `InvalidInput` if there is no such motion or it overshoots by more than its own range.
/// The message has a dimension, a time and any duration that would be sufficient.
ProMP enforce_limits(const ProMP& model, const Limits& limits);
ProMPMixture enforce_limits(const ProMPMixture& model, const Limits& limits);
DMP enforce_limits(const DMP& model, const Limits& limits);

/// The same mean and covariance, with no stored limits.
ProMP without_limits(const ProMP& model);
ProMPMixture without_limits(const ProMPMixture& model);

/// The model within the limits, in the shortest duration that `retiming` allows. Except with
/// `Retiming::reshape`, its path is the one that the position limits and obstacles give.
/// `Retiming::vary_pace` needs a ProMP that is not cyclic.
ProMP retime(const ProMP& model, const Limits& limits, Retiming retiming = Retiming::keep_path);
ProMPMixture retime(const ProMPMixture& model, const Limits& limits,
                    Retiming retiming = Retiming::keep_path);
DMP retime(const DMP& model, const Limits& limits, Retiming retiming = Retiming::keep_path);

/// The duration of `retime`'s result. With `Retiming::reshape` it is found to 0.1%.
double find_shortest_duration(const ProMP& model, const Limits& limits,
                              Retiming retiming = Retiming::keep_path);
double find_shortest_duration(const DMP& model, const Limits& limits,
                              Retiming retiming = Retiming::keep_path);

/// The shortest duration at which the columns that the obstacles use are within the limits in
/// `model.rollout` with them; 0 if none is limited. Throws `InvalidInput` if one leaves its
/// position limits or has a jerk limit, because the avoidance term is not corrected and not
/// differentiable.
double find_min_rollout_duration(const DMP& model, const Limits& limits,
                                 std::span<const Obstacle> obstacles);

/// The retiming that a front end's two flags select. Throws `InvalidInput` if both are set.
Retiming select_retiming(bool reshape, bool vary_pace);

/// Passes `callback` a model for each motion of `model.sample` with this `seed`, whose mean is that
/// motion after `enforce_limits`. A sample that cannot be corrected is first moved towards the
/// mean, and at worst replaced by it.
void for_each_limited_sample(const ProMP& model, const Limits& limits, Index count,
                             std::uint64_t seed, const std::function<void(const ProMP&)>& callback);
/// The samples come from the component that `enforce_limits` makes the most probable.
void for_each_limited_sample(const ProMPMixture& model, const Limits& limits, Index count,
                             std::uint64_t seed, const std::function<void(const ProMP&)>& callback);

/// The columns outside quaternions that no joint of `limits` matches; none if it has no joints.
std::vector<Index> list_unmatched_columns(const Limits& limits, const Chart& chart,
                                          std::span<const std::string> names);

}  // namespace kinema
