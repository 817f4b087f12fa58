#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <span>
#include <utility>

#include "control/model_path.hpp"
#include "kinema/planning/limit_enforcement.hpp"

// What a player derives from a ProMP or a DMP before it starts.
namespace kinema::internal {

/// A coordinate clearly moves if its range is this many standard deviations of its noise.
inline constexpr double min_signal_to_noise = 100;

/// The model on the branch of each angle that is nearest to `initial_position`, unless the position
/// limits exclude more of the path there.
template <typename Model>
Model select_branches(const Model& model, const Vector& initial_position, double start_time,
                      const MotionBounds& bounds) {
  if (model.chart().angles().empty() || initial_position.size() != model.dimension()) {
    return model;
  }
  const ModelPath path(model);
  const MotionBounds extent = path.compute_extent();
  Matrix start(3, path.weights().rows());
  path.interpolate(start, start_time);
  typename Model::Parameters parameters = model.parameters();
  for (const auto& [column, turn] : model.chart().angles()) {
    const Index index = model.chart().get_coordinate(column);
    const auto compute_excess = [&](double shift) {
      return std::max({0.0, bounds.min_position[index] - extent.min_position[index] - shift,
                       extent.max_position[index] + shift - bounds.max_position[index]});
    };
    const double shift = turn * std::round((initial_position[column] - start(0, index)) / turn);
    if (!std::isfinite(shift) || compute_excess(shift) > compute_excess(0) ||
        std::abs(shift) > 2 * turn) {
      continue;
    }
    if constexpr (std::same_as<Model, ProMP>) {
      parameters.weight_mean.row(index).array() += shift;
    } else {
      parameters.goal[index] += shift;
      if (parameters.start.size() > 0) {
        parameters.start[index] += shift;
      }
    }
  }
  return Model(std::move(parameters));
}

inline Limits select_position_limits(const Limits& limits) {
  Limits positions{.min_position = limits.min_position, .max_position = limits.max_position};
  positions.joints = limits.joints;
  for (JointLimits& joint : positions.joints) {
    std::ranges::fill(std::span(joint.bounds).subspan(2), JointLimits::unspecified);
  }
  return positions;
}

/// The model within the position limits. Time scaling takes care of the others.
template <typename Model>
ModelPath make_model_path(const Model& model, const Limits& limits, const MotionBounds& bounds) {
  ModelPath path(model);
  const MotionBounds extent = path.compute_extent();
  // The extent can miss a peak between the table's knots.
  const Vector margins = 0.05 * (extent.max_position - extent.min_position);
  if (limits.empty() ||
      (((extent.min_position - margins).array() >= bounds.min_position.array()).all() &&
       ((extent.max_position + margins).array() <= bounds.max_position.array()).all())) {
    return path;
  }
  ModelPath corrected(enforce_limits(model, select_position_limits(limits)));
  // A goal far outside the limits is another task, and the player refuses the uncorrected path.
  const bool keeps_goal =
      ((corrected.goal() - path.goal()).array().abs() <= margins.maxCoeff()).all();
  return keeps_goal || path.is_cyclic() ? std::move(corrected) : std::move(path);
}

/// Where `limits` has no bound, that which a ProMP was planned within applies.
template <typename Model>
MotionBounds resolve_player_limits(const Model& model, const Limits& limits) {
  const auto resolve = [&](const Limits& given) {
    return resolve_limits(given, model.chart(), model.dimension(), model.names(),
                          model.parameters().discrete_columns, model.events());
  };
  CoordinateLimits result = resolve(limits);
  if constexpr (std::same_as<Model, ProMP>) {
    if (!model.parameters().limits.empty()) {
      const CoordinateLimits stored = resolve(model.parameters().limits);
      const auto fill_missing = [](auto&& bounds, const auto& defaults) {
        bounds = bounds.array().isFinite().select(bounds, defaults);
      };
      fill_missing(result.min_position, stored.min_position);
      fill_missing(result.max_position, stored.max_position);
      fill_missing(result.max_derivatives, stored.max_derivatives);
      fill_missing(Vector::Map(result.max_angular.data(), 3),
                   Vector::Map(stored.max_angular.data(), 3));
    }
  }
  return to_motion_bounds(result, model.chart());
}

template <typename Model>
Vector get_demonstrated_ranges(const Model& model) {
  if constexpr (std::same_as<Model, ProMP>) {
    const ProMP::Parameters& parameters = model.parameters();
    Vector ranges =
        (parameters.ranges.array() > min_signal_to_noise * parameters.position_noise.array().sqrt())
            .select(parameters.ranges, 0);
    for (const DiscreteColumn& discrete : model.parameters().discrete_columns) {
      ranges[model.chart().get_coordinate(discrete.column)] = 0;
    }
    return ranges;
  }
  return {};
}

}  // namespace kinema::internal
