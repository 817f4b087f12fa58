#include "kernels/thin.hpp"

#include <algorithm>
#include <span>

#include "kernels/dispatch.hpp"
#include "kernels/simd.hpp"

namespace kinema::kernels {
namespace {

using Doubles = Simd<double>;
constexpr Index double_lanes = Doubles::width;

// A tile that extends past the matrix repeats its last row, whose extra results are discarded.
template <int count>
KINEMA_INLINE inline std::array<const double*, count> get_row_pointers(Block<const double> matrix,
                                                                       Index first) {
  std::array<const double*, count> rows{};
  for (int row = 0; row < count; ++row) {
    rows[row] = matrix.data + std::min(first + row, matrix.rows - 1) * matrix.stride;
  }
  return rows;
}

// The columns of the product from `column` on: `vectors` vectors, each with `lane_count` lanes.
template <int tile_rows, int vectors>
KINEMA_INLINE inline void multiply_strip(Block<double> result, bool accumulate, double scale,
                                         Block<const double> left, Block<const double> right,
                                         Index column, Index lane_count) {
  for (Index first = 0; first < result.rows; first += tile_rows) {
    const auto rows = get_row_pointers<tile_rows>(left, first);
    std::array<std::array<DoubleVec, vectors>, tile_rows> sums{};
    for (Index inner = 0; inner < left.columns; ++inner) {
      const double* source = right.data + inner * right.stride + column;
#pragma GCC unroll 4
      for (int vector = 0; vector < vectors; ++vector) {
        const DoubleVec factor = Doubles::load(source + vector * double_lanes, lane_count);
#pragma GCC unroll 8
        for (int row = 0; row < tile_rows; ++row) {
          sums[row][vector] += rows[row][inner] * factor;
        }
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < tile_rows; ++row) {
      if (first + row < result.rows) {
#pragma GCC unroll 4
        for (int vector = 0; vector < vectors; ++vector) {
          double* target =
              result.data + (first + row) * result.stride + column + vector * double_lanes;
          const DoubleVec previous = accumulate ? Doubles::load(target, lane_count) : DoubleVec{};
          Doubles::store(target, lane_count, previous + scale * sums[row][vector]);
        }
      }
    }
  }
}

void multiply_thin(Block<double> result, bool accumulate, double scale, Block<const double> left,
                   Block<const double> right) {
  constexpr int wide = vector_registers / 8;
  Index column = 0;
  for (; column + wide * double_lanes <= result.columns; column += wide * double_lanes) {
    multiply_strip<4, wide>(result, accumulate, scale, left, right, column, double_lanes);
  }
  for (; column + double_lanes <= result.columns; column += double_lanes) {
    multiply_strip<8, 1>(result, accumulate, scale, left, right, column, double_lanes);
  }
  if (const Index remainder = result.columns % double_lanes; remainder > 0) {
    multiply_strip<8, 1>(result, accumulate, scale, left, right, column, remainder);
  }
}

void multiply_thin_transposed(Block<double> result, Block<const double> left,
                              Block<const double> right) {
  for (Index column = 0; column < result.columns; column += double_lanes) {
    const auto right_rows = get_row_pointers<double_lanes>(right, column);
    for (Index row = 0; row < result.rows; ++row) {
      Doubles::Square sums{};
      const auto add_terms = [&](Index inner, Index lane_count) KINEMA_INLINE {
        const DoubleVec factor = Doubles::load(left.data + row * left.stride + inner, lane_count);
#pragma GCC unroll 8
        for (int lane = 0; lane < double_lanes; ++lane) {
          sums[lane] += factor * Doubles::load(right_rows[lane] + inner, lane_count);
        }
      };
      Index inner = 0;
      for (; inner + double_lanes <= left.columns; inner += double_lanes) {
        add_terms(inner, double_lanes);
      }
      add_terms(inner, left.columns % double_lanes);
      Doubles::transpose(sums);
      DoubleVec total{};
#pragma GCC unroll 8
      for (const DoubleVec& sum : sums) {
        total += sum;
      }
      Doubles::store(result.data + row * result.stride + column, result.columns - column, total);
    }
  }
}

// The smallest half-open range of columns that contains all nonzero entries of `rows`.
std::pair<Index, Index> find_nonzero_columns(std::span<const double* const> rows, Index end) {
  const auto is_zero = [&](Index column) {
    return std::ranges::all_of(rows, [&](const double* row) { return row[column] == 0; });
  };
  Index begin = 0;
  while (begin < end && is_zero(begin)) {
    ++begin;
  }
  while (begin < end && is_zero(end - 1)) {
    --end;
  }
  return {begin, end};
}

void evaluate_quadratic_forms(Block<double> result, Block<const double> points,
                              const double* forms) {
  constexpr int tile_rows = 8;
  for (Index first = 0; first < points.rows; first += tile_rows) {
    const auto rows = get_row_pointers<tile_rows>(points, first);
    const auto [begin, end] = find_nonzero_columns(rows, points.columns);
    for (Index form = 0; form < result.columns; form += double_lanes) {
      std::array<DoubleVec, tile_rows> half_forms{};
      for (Index outer = begin; outer < end; ++outer) {
        const double* entries = forms + outer * points.columns * quadratic_form_batch_size + form;
        std::array<DoubleVec, tile_rows> sums{};
        const auto add_term = [&](Index inner, double coefficient) KINEMA_INLINE {
          const DoubleVec entry =
              coefficient *
              Doubles::load(entries + inner * quadratic_form_batch_size, double_lanes);
#pragma GCC unroll 8
          for (int row = 0; row < tile_rows; ++row) {
            sums[row] += rows[row][inner] * entry;
          }
        };
        add_term(outer, 0.5);
        for (Index inner = outer + 1; inner < end; ++inner) {
          add_term(inner, 1);
        }
#pragma GCC unroll 8
        for (int row = 0; row < tile_rows; ++row) {
          half_forms[row] += rows[row][outer] * sums[row];
        }
      }
      for (Index row = 0; row < std::min<Index>(tile_rows, points.rows - first); ++row) {
        Doubles::store(result.data + (first + row) * result.stride + form, result.columns - form,
                       2 * half_forms[row]);
      }
    }
  }
}

}  // namespace

template <>
const ThinKernels& kernel_table<ThinKernels, compiled_for>() {
  static constexpr ThinKernels table{multiply_thin, multiply_thin_transposed,
                                     evaluate_quadratic_forms};
  return table;
}

}  // namespace kinema::kernels
