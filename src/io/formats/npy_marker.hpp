#pragma once

#include <cstdint>
#include <string>

#include "kinema/core/matrix.hpp"

namespace kinema::internal {

/// What the writer of a `.npy` file states about its columns. NumPy rejects additional header keys,
/// so the value is stored as the number of spaces after the header's opening brace.
enum class NpyMarker : std::uint8_t { none, time_first, untimed };

std::string format_npy(const Matrix& values, NpyMarker marker);

}  // namespace kinema::internal
