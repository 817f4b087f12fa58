#pragma once

#include "kinema/preprocessing/pipeline.hpp"

namespace kinema::internal {

/// Throws `InvalidInput` if a coordinate advances from cycle to cycle, which a periodic basis would
/// average away. The demonstrations of `data` are cycles, in coordinates.
void validate_closed_cycles(const PreprocessedData& data, bool has_velocities);

}  // namespace kinema::internal
