#pragma once

#include <Eigen/Core>

#include "paths/scalars.hpp"

namespace kinema {

/// m × m entries, row-major, as an Eigen matrix.
template <typename Scalar>
auto map_square(Scalar* entries, Index m) {
  using Square = Eigen::Matrix<std::remove_const_t<Scalar>, -1, -1, Eigen::RowMajor>;
  return Square::Map(entries, m, m);
}

/// out = a·b, for the few small products outside the kernels.
template <typename Scalar>
void multiply_squares(Scalar* out, const Scalar* a, const Scalar* b, Index m) {
  map_square(out, m) = map_square(a, m).lazyProduct(map_square(b, m));
}

}  // namespace kinema
