#include "recognition/gram.hpp"

#include <algorithm>

#include "kernels/algebra.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/float_gram.hpp"
#include "recognition/parallel_blocks.hpp"

namespace kinema::recognition {
namespace {

// Calls `panel(first, count)`, in parallel, for panels of rows that cover a lower triangle. The
// widest comes first, to balance the load.
template <typename Panel>
void for_each_panel(Index size, Index depth, Panel panel) {
  const double seconds = 1e-11 * static_cast<double>(size * size) * static_cast<double>(depth);
  parallel_for_blocks(size, size > 1000 ? 192 : 96, seconds,
                      [&](Index offset, Index count) { panel(size - offset - count, count); });
}

}  // namespace

Matrix compute_row_gram(const Matrix& features) {
  Matrix gram = Matrix::Zero(features.rows(), features.rows());
  for_each_panel(gram.rows(), features.cols(), [&](Index first, Index rows) {
    gram.block(first, 0, rows, first + rows) = kernels::product_transposed(
        features.middleRows(first, rows), features.topRows(first + rows));
  });
  return gram;
}

void add_column_gram(Matrix& gram, const Matrix& features) {
  for_each_panel(gram.rows(), features.rows(), [&](Index first, Index rows) {
    kernels::add_transposed_product(gram.block(first, 0, rows, first + rows), 1,
                                    features.middleCols(first, rows),
                                    features.leftCols(first + rows));
  });
}

void add_float_row_gram(Matrix& gram, const FloatMatrix& features) {
  for_each_panel(gram.rows(), features.cols() / 2, [&](Index first, Index rows) {
    kernels::active<kernels::FloatGramKernels>().add_row_gram(
        kernels::make_block(gram), kernels::make_block(features), first, first + rows);
  });
}

Matrix compute_float_row_gram(const Matrix& features) {
  // Short sums keep the rounding error near that of the inputs, and the operands in the cache.
  constexpr Index block_columns = 576;
  Matrix gram = Matrix::Zero(features.rows(), features.rows());
  FloatMatrix block;
  for (Index first = 0; first < features.cols(); first += block_columns) {
    block =
        features.middleCols(first, std::min(block_columns, features.cols() - first)).cast<float>();
    add_float_row_gram(gram, block);
  }
  return gram;
}

}  // namespace kinema::recognition
