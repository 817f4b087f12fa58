#include "kernels/float_gram.hpp"

#include <algorithm>
#include <array>

#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

// Dot products vectorised along the rows, so that the matrix needs no packing.

namespace kinema::kernels {
namespace {

constexpr int gram_tile_rows = vector_registers == 32 ? 4 : 3;
constexpr int gram_tile_columns = 4;

// A tile that extends past the matrix repeats its last row, whose extra results are discarded.
void add_gram_tile(Block<double> gram, Block<const float> matrix, Index first_row, Index end_row,
                   Index first_column) {
  using Floats = Simd<float>;
  const auto load = [&](Index row, Index offset) {
    return Floats::held(Floats::load(
        matrix.data + std::min(row, matrix.rows - 1) * matrix.stride + offset, Floats::width));
  };
  std::array<std::array<FloatVec, gram_tile_columns>, gram_tile_rows> sums{};
  for (Index offset = 0; offset < matrix.columns; offset += Floats::width) {
    std::array<FloatVec, gram_tile_rows> left;
#pragma GCC unroll 4
    for (int row = 0; row < gram_tile_rows; ++row) {
      left[row] = load(first_row + row, offset);
    }
#pragma GCC unroll 4
    for (int column = 0; column < gram_tile_columns; ++column) {
      const FloatVec right = load(first_column + column, offset);
#pragma GCC unroll 4
      for (int row = 0; row < gram_tile_rows; ++row) {
        sums[row][column] += left[row] * right;
      }
    }
  }
#pragma GCC unroll 16
  for (int index = 0; index < gram_tile_rows * gram_tile_columns; ++index) {
    const Index row = first_row + index / gram_tile_columns;
    const Index column = first_column + index % gram_tile_columns;
    if (row < end_row && column <= row) {
      gram.data[row * gram.stride + column] +=
          Floats::sum(sums[index / gram_tile_columns][index % gram_tile_columns])[0];
    }
  }
}

// The rows of the panel stay in the L2 cache, and those of a tile's columns in the L1 cache.
void add_float_row_gram(Block<double> gram, Block<const float> matrix, Index first_row,
                        Index end_row) {
  for (Index column = 0; column < end_row; column += gram_tile_columns) {
    for (Index row = std::max(first_row, column); row < end_row; row += gram_tile_rows) {
      add_gram_tile(gram, matrix, row, end_row, column);
    }
  }
}

}  // namespace

template <>
const FloatGramKernels& kernel_table<FloatGramKernels, compiled_for>() {
  static constexpr FloatGramKernels table{add_float_row_gram};
  return table;
}

}  // namespace kinema::kernels
