#pragma once

#include "kernels/dense.hpp"

namespace kinema::kernels {

/// The number of quadratic forms in one call: a multiple of the vector width on every CPU.
constexpr Index quadratic_form_batch_size = 8;

/// Products with one extent of a few dozen or less, where Eigen's packing of the operands would
/// take longer than the arithmetic. Other layers use them through "kernels/algebra.hpp".
struct ThinKernels {
  /// result = scale · left · right, plus its previous value if `accumulate`.
  void (*multiply)(Block<double> result, bool accumulate, double scale, Block<const double> left,
                   Block<const double> right);
  /// result = left · rightᵀ
  void (*multiply_transposed)(Block<double> result, Block<const double> left,
                              Block<const double> right);
  /// result(t, f) = xᵀ A_f x for each row x of `points`. The A_f are symmetric, and `forms` holds
  /// them as (row, column, `quadratic_form_batch_size`). Leading and trailing zeros of x are
  /// skipped.
  void (*evaluate_quadratic_forms)(Block<double> result, Block<const double> points,
                                   const double* forms);
};

}  // namespace kinema::kernels
