#pragma once

#include <string>
#include <string_view>

#include "kinema/core/matrix.hpp"

namespace kinema {

/// The bytes of a `.npy` file, version 1.0, that holds the matrix as float64.
std::string to_npy(const Matrix& values);

/// Whether a file that starts with `prefix` was written by `to_npy`, and not by NumPy.
bool is_kinema_npy(std::string_view prefix);

}  // namespace kinema
