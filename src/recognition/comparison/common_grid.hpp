#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kinema/core/trajectory.hpp"

// Series are compared on one grid of normalised times, so that the sample rate is not a feature.
namespace kinema::recognition {

/// The series, with their columns in the order of `names`. Throws `InvalidInput` for one that is
/// invalid or has an empty column. `reference_name` is the origin of `dimension`, for messages.
std::vector<Trajectory> match_set_columns(std::span<const Trajectory> series,
                                          std::string_view set_name, Index dimension,
                                          std::span<const std::string> names,
                                          std::string_view reference_name);

/// The 10% quantile of the lengths, halved if they differ, and clamped to [3, `max_length`].
Index choose_grid_length(std::span<const Trajectory> series, Index max_length);

}  // namespace kinema::recognition
