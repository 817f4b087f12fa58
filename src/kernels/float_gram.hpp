#pragma once

#include "kernels/dense.hpp"

namespace kinema::kernels {

struct FloatGramKernels {
  /// gram += X Xᵀ on and below the diagonal, for the rows from `first_row` to `end_row`. The
  /// products are in single precision, and X's column count must be a multiple of 16.
  void (*add_row_gram)(Block<double> gram, Block<const float> matrix, Index first_row,
                       Index end_row);
};

}  // namespace kinema::kernels
