#pragma once

#include <vector>

#include "kinema/core/trajectory.hpp"
#include "primitives/training_data.hpp"

// Routes are groups of demonstrations whose paths are far apart, relative both to the variation
// within a group and to the size of the motion. Timing does not matter.
namespace kinema::internal {

/// The index of each demonstration's route. Routes are numbered in descending order of size.
std::vector<Index> find_routes(const TrainingData& data);

/// Throws `InvalidInput` if the demonstrations take several routes between common ends, and their
/// mean is far from all of them. It accepts routes that are apart at an object, or that the context
/// or frames predict. It does nothing with the options `average_routes` or `cyclic`.
void validate_single_route(const TrainingData& data);

}  // namespace kinema::internal
