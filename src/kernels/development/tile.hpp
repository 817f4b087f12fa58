#pragma once

#include <array>
#include <memory>
#include <memory_resource>

#include "kernels/simd.hpp"

namespace kinema::kernels {

/// A block of a matrix, `rows` × `columns` vectors, small enough to stay in registers. A triangle
/// lies on the diagonal and leaves out what is below it.
template <int row_count, int column_count, bool is_triangle = false>
struct Tile {
  static constexpr int rows = row_count;
  static constexpr int columns = column_count;
  static constexpr bool triangle = is_triangle;
  template <typename Vec>
  using Values = std::array<std::array<Vec, columns>, rows>;

  Index row;
  Index column;

  /// Calls `visit(r, c)`, unrolled, with positions within the tile.
  template <typename Visit>
  KINEMA_INLINE static void each(Visit visit) {
#pragma GCC unroll 16
    for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 16
      for (int c = 0; c < columns; ++c) {
        if (!triangle || c >= r) {
          visit(r, c);
        }
      }
    }
  }
};

/// Zeroed memory that lasts as long as `scratch` does.
template <typename Item>
Item* allocate(std::pmr::memory_resource& scratch, Index count) {
  auto* items = static_cast<Item*>(scratch.allocate(count * sizeof(Item), vector_bytes));
  std::uninitialized_value_construct_n(items, count);
  return items;
}

}  // namespace kinema::kernels
