#pragma once

#include "report/html.hpp"
#include "report/overlay.hpp"

// What a planned motion must satisfy: its via-points, limits and obstacles.
namespace kinema::report {

/// A dot for each time at which the model has a position constraint.
Scene make_via_point_marks(const PrimitiveView& model, std::span<const Constraint> constraints);

/// Adds each obstacle's outline for the views of `select_plot_columns`.
void add_obstacles(Scene& scene, const PrimitiveView& model, std::span<const Obstacle> obstacles);

/// Adds the position limits to the scene, and to the page `violations` and a table of each
/// column's extrema beside its limits.
void add_limits(Page& page, Scene& scene, const PrimitiveView& model, const Limits& limits,
                std::span<const LimitViolation> violations);

/// Such as "the velocity of x is 2 at 0.5 s, past its limit of 1".
std::string describe_violation(const LimitViolation& violation, std::span<const std::string> names);

}  // namespace kinema::report
