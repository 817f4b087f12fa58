#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/geometry/chart.hpp"
#include "kinema/primitives/event.hpp"
#include "kinema/primitives/limits.hpp"
#include "kinema/primitives/promp.hpp"

namespace kinema::internal {

/// The fields of `Limits`, in the order of `bound_names` and of `angular_bound_names`.
inline constexpr std::array column_bounds{&Limits::min_position, &Limits::max_position,
                                          &Limits::max_velocity, &Limits::max_acceleration,
                                          &Limits::max_jerk};
inline constexpr std::array angular_bounds{
    &Limits::max_angular_velocity, &Limits::max_angular_acceleration, &Limits::max_angular_jerk};
inline constexpr std::array angular_bound_names{"max_angular_velocity", "max_angular_acceleration",
                                                "max_angular_jerk"};

/// `limits`, with the model's stored limit wherever they state none. Each vector is empty or has a
/// value for each column, including those of the joints.
Limits merge_limits(const ProMP& model, const Limits& limits);

/// The form in which a model stores merged limits: with NaN for no bound. Its joints have only
/// their units, and are omitted if those are radians.
Limits keep_finite_bounds(const Limits& limits);

/// Validated limits in a chart's coordinates. A bound is infinite where there is none, which
/// includes the coordinates of quaternions and of discrete columns.
struct CoordinateLimits {
  Vector min_position;
  Vector max_position;
  Matrix max_derivatives;             ///< (3, coordinate): velocity, acceleration and jerk.
  std::array<double, 3> max_angular;  ///< The same three, for the norm in each quaternion.
};

/// Validates `limits`, broadcasts them and matches their joints to `names`, which has one for each
/// column or is empty. Throws `InvalidInput`, also if a level of one of `discrete_columns` is
/// outside its position limits; unless `level_violations` is given, which then receives those.
CoordinateLimits resolve_limits(const Limits& limits, const Chart& chart, Index column_count,
                                std::span<const std::string> names,
                                std::span<const DiscreteColumn> discrete_columns = {},
                                std::span<const Event> events = {},
                                std::vector<LimitViolation>* level_violations = nullptr);

/// The joint of the column named `column_name`, or null. The names are equal, or equal once a
/// qualifier is removed from the column's: `elbow` matches `elbow.position` and `position/elbow`,
/// but not `elbow.velocity`.
const JointLimits* find_joint(std::span<const JointLimits> joints, std::string_view column_name);

/// The columns outside quaternions that match none of `limits.joints`; none if there are no joints.
std::vector<Index> list_columns_without_joint(const Limits& limits, const Chart& chart,
                                              std::span<const std::string> names);

/// The columns that match none of `limits.joints`, and for which `limits` states no velocity,
/// acceleration or jerk bound, not even infinity. None if there are no joints.
std::vector<Index> list_columns_without_rate_limits(
    const Limits& limits, const Chart& chart, std::span<const std::string> names,
    std::span<const DiscreteColumn> discrete_columns);

}  // namespace kinema::internal
