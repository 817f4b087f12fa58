#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kinema/preprocessing/pipeline.hpp"
#include "preprocessing/demonstrations.hpp"

namespace kinema::internal {

/// The declared and detected rotations among the first `dimension` columns. The quaternions' frames
/// are the identity until `fit_chart` sets them. `discrete_columns` are not detected as angles or
/// rotation vectors.
Chart detect_rotations(std::span<const Trajectory> demonstrations, Index dimension,
                       std::span<const std::string> names, const RotationOptions& options,
                       std::span<const Index> discrete_columns = {});

/// Adds to `data.chart` the angles that never wrap in the demonstrations, but whose names show an
/// orientation and not a joint, so that a via-point may be on any branch. Their unit must be clear.
void add_pose_angles(PreprocessedData& data, const RotationOptions& options);

/// Throws `InvalidInput` if nine adjacent columns hold a rotation matrix whose entrywise mean over
/// the demonstrations is not a rotation, unless `options` declares one of them plain.
void reject_rotation_matrices(std::span<const Trajectory> demonstrations, Index dimension,
                              std::span<const std::string> names, const RotationOptions& options);

/// A score if the three columns from `first` are a rotation vector that can change its branch. Of
/// overlapping candidates, the one with the lowest score is the best.
std::optional<double> score_rotation_vector(std::span<const Trajectory> demonstrations, Index first,
                                            std::span<const std::string> names);

/// The period at which a column wraps, if it does: 2π, 360 or a counter's modulus. `name` may be
/// empty. `minimum` and `maximum` are the bounds of the column's values.
std::optional<double> detect_angle_period(std::span<const Trajectory> demonstrations, Index column,
                                          std::string_view name, double minimum, double maximum);

}  // namespace kinema::internal
