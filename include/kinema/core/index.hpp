#pragma once

#include <cstddef>

namespace kinema {

/// Sizes and positions in arrays. Signed, and the same type as Eigen's.
using Index = std::ptrdiff_t;

}  // namespace kinema
