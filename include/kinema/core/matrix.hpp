#pragma once

#include <Eigen/Core>

#include "kinema/core/index.hpp"

namespace kinema {

// Unaligned types are allocated alike whatever instruction set a program is built for, so they can
// cross the library's boundary. Row-major order matches NumPy: a row is one instant.
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic,
                             static_cast<int>(Eigen::RowMajor) | Eigen::DontAlign>;
using Vector = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::DontAlign>;

/// Read-only arguments, which take contiguous data without a copy.
using MatrixView = Eigen::Ref<const Matrix>;
using VectorView = Eigen::Ref<const Vector>;

}  // namespace kinema
