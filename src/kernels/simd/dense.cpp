#include "kernels/dense.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

namespace kinema::kernels {
namespace {

// row ← scale · (row − Σₖ factorₖ · otherₖ), for `count` other rows of the system.
struct RowElimination {
  double* row;
  const double* others;
  const double* factors;
  Index count;
  Index row_stride;
  Index factor_stride;
  double scale = 1;

  template <int vectors>
  KINEMA_INLINE void apply_to_strip(Index column, Index lane_count) const {
    using Packs = Simd<double>;
    std::array<DoubleVec, vectors> sums{};
    for (Index other = 0; other < count; ++other) {
      const double* source = others + other * row_stride + column;
#pragma GCC unroll 8
      for (int vector = 0; vector < vectors; ++vector) {
        sums[vector] += factors[other * factor_stride] *
                        Packs::load(source + vector * Packs::width, lane_count);
      }
    }
#pragma GCC unroll 8
    for (int vector = 0; vector < vectors; ++vector) {
      double* target = row + column + vector * Packs::width;
      Packs::store(target, lane_count, scale * (Packs::load(target, lane_count) - sums[vector]));
    }
  }

  void apply(Index column, Index end) const {
    constexpr Index width = Simd<double>::width;
    for (; column + 6 * width <= end; column += 6 * width) {
      apply_to_strip<6>(column, width);
    }
    for (; column + 2 * width <= end; column += 2 * width) {
      apply_to_strip<2>(column, width);
    }
    for (; column < end; column += width) {
      apply_to_strip<1>(column, end - column);
    }
  }
};

// Subtracts from one row of `right` the rows above it, weighted by that column of `upper`.
RowElimination make_forward_elimination(Block<const double> upper, Block<double> right, Index row) {
  return {right.data + row * right.stride,
          right.data,
          upper.data + row,
          row,
          right.stride,
          upper.stride};
}

void factorize_system(Block<double> system) noexcept {
  for (Index row = 0; row < system.rows; ++row) {
    RowElimination step = make_forward_elimination(system.as_const(), system, row);
    double pivot = step.row[row];
    for (Index above = 0; above < row; ++above) {
      pivot -= step.factors[above * system.stride] * step.factors[above * system.stride];
    }
    step.row[row] = std::sqrt(pivot);
    step.scale = 1 / step.row[row];
    step.apply(row + 1, system.columns);
  }
}

// The solves take this many columns at a time, which stay in the L1 cache.
constexpr Index solve_tile_columns = 96;

void substitute_forward(Block<const double> upper, Block<double> right) noexcept {
  for (Index column = 0; column < right.columns; column += solve_tile_columns) {
    for (Index row = 0; row < right.rows; ++row) {
      RowElimination step = make_forward_elimination(upper, right, row);
      step.scale = 1 / upper.data[row * upper.stride + row];
      step.apply(column, std::min(column + solve_tile_columns, right.columns));
    }
  }
}

void substitute_back(Block<const double> upper, Block<double> right) noexcept {
  for (Index column = 0; column < right.columns; column += solve_tile_columns) {
    for (Index row = right.rows - 1; row >= 0; --row) {
      const double* diagonal = upper.data + row * upper.stride + row;
      double* target = right.data + row * right.stride;
      const Index rows_below = right.rows - 1 - row;
      const double* next = rows_below > 0 ? target + right.stride : target;
      const RowElimination step{target,       next, diagonal + 1, rows_below,
                                right.stride, 1,    1 / *diagonal};
      step.apply(column, std::min(column + solve_tile_columns, right.columns));
    }
  }
}

}  // namespace

template <>
const DenseKernels& kernel_table<DenseKernels, compiled_for>() {
  static constexpr DenseKernels table{factorize_system, substitute_forward, substitute_back};
  return table;
}

}  // namespace kinema::kernels
