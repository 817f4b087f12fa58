#pragma once

#include <algorithm>

#include "kernels/development/table.hpp"
#include "kernels/development/tile.hpp"

namespace kinema::kernels {

/// One matrix in each SIMD lane, so that vector i·n + j holds entry (i, j) of them all. No lane is
/// wasted on padding and a transpose is free, but a set of large matrices outgrows the cache.
/// A `fixed_size` unrolls every loop, and lets the compiler keep the smallest matrices in
/// registers.
template <typename Real_, int fixed_size = 0>
class LaneLayout {
 public:
  using Real = Real_;
  using S = Simd<Real>;
  using Vec = typename S::Vec;
  static constexpr int lanes = S::width;
  static constexpr bool halves_symmetric_results = true;
  static constexpr bool unrolled = fixed_size > 0;
  static constexpr bool in_registers = fixed_size > 0 && fixed_size <= 3;

  struct LocalMatrix {
    std::array<Vec, fixed_size * fixed_size> entries;
    // It stands in for the pointer that other sizes use.
    operator Vec*() { return entries.data(); }
    operator const Vec*() const { return entries.data(); }
  };
  using Matrix = std::conditional_t<in_registers, LocalMatrix, Vec*>;

  LaneLayout(const Channel<Real>& channel, std::pmr::memory_resource& /*scratch*/)
      : size_(channel.size), generators_(channel.generators) {}

  [[nodiscard]] Index size() const { return fixed_size > 0 ? fixed_size : size_; }
  [[nodiscard]] Index row_vectors() const { return size(); }
  [[nodiscard]] Index stored_vectors() const { return size() * size(); }

  /// Entry (i, j) as a factor for vectors.
  KINEMA_INLINE Vec factor(const Vec* a, Index i, Index j) const { return a[i * size() + j]; }
  KINEMA_INLINE Vec& entry(Vec* a, Index i, Index j) const { return a[i * size() + j]; }
  /// Vector `at` of generator k.
  KINEMA_INLINE Vec generator(Index k, Index at) const {
    return S::splat(generators_[k * stored_vectors() + at]);
  }
  /// Finishes a sum over a matrix's vectors, giving one number for each matrix.
  KINEMA_INLINE static Vec total(Vec sum) { return sum; }
  /// Entry (i, j) summed over the matrices.
  Real summed_entry(const Vec* a, Index i, Index j) const { return S::sum(factor(a, i, j))[0]; }

  KINEMA_INLINE void add_identity(Vec* a, Vec scale) const {
    for (Index i = 0; i < size(); ++i) {
      entry(a, i, i) += scale;
    }
  }

  KINEMA_INLINE void transpose(Vec* out, const Vec* a) const {
    for (Index i = 0; i < size(); ++i) {
      for (Index j = 0; j < size(); ++j) {
        entry(out, j, i) = factor(a, i, j);
      }
    }
  }

  /// Covers the matrix, or its upper half, with tiles.
  template <bool upper_half, typename Visit>
  KINEMA_INLINE void tiles(Visit visit) const {
    if constexpr (unrolled && fixed_size <= 5) {
      visit(Tile<fixed_size, fixed_size, upper_half>{0, 0});
    } else {
      // Any size from 6 up is a sum of these two, the small blocks last.
      constexpr int large = vector_registers == 32 ? 4 : 3;
      constexpr int small = large - 1;
      const Index n = size();
      const Index border = n - small * ((large - n % large) % large);
      for_each_start<large>(0, border, [&](Index i) KINEMA_INLINE {
        tile_row<large, large, small, upper_half>(i, border, visit);
      });
      for_each_start<small>(border, n, [&](Index i) KINEMA_INLINE {
        tile_row<small, large, small, upper_half>(i, border, visit);
      });
    }
  }

  /// Sets lane l of `out[0..count)` from `fetch(l, offset)`, a vector of l's values from `offset`.
  template <typename Fetch>
  static void gather(Vec* out, Index count, Fetch fetch) {
    for (Index offset = 0; offset < count; offset += lanes) {
      typename S::Square square;
      for (int lane = 0; lane < lanes; ++lane) {
        square[lane] = fetch(lane, offset);
      }
      S::transpose(square);
      Tile<1, lanes>::each([&](int /*r*/, int c) KINEMA_INLINE {
        if (offset + c < count) {
          out[offset + c] = square[c];
        }
      });
    }
  }

  /// The inverse of `gather`: calls `put(lane, offset, vector)`.
  template <typename Put>
  static void scatter(const Vec* in, Index count, Put put) {
    for (Index offset = 0; offset < count; offset += lanes) {
      typename S::Square square;
      Tile<1, lanes>::each([&](int /*r*/, int c)
                               KINEMA_INLINE { square[c] = in[std::min(offset + c, count - 1)]; });
      S::transpose(square);
      for (int lane = 0; lane < lanes; ++lane) {
        put(lane, offset, square[lane]);
      }
    }
  }

  /// Reads every `row_step`th row from packed arrays, one a lane. A null array reads as zero.
  static void load(Vec* out, Index n, Index row_step, const Real* const* sources) {
    const Index run = row_step == 1 ? n * n : n;
    for (Index first = 0; first * row_step < n * n; first += run) {
      gather(out + first * row_step, run, [&](int lane, Index offset) KINEMA_INLINE {
        return sources[lane] ? S::load(sources[lane] + first + offset, run - offset) : Vec{};
      });
    }
  }

  static void store(const Vec* a, Index n, Index row_step, Real* const* targets) {
    const Index run = row_step == 1 ? n * n : n;
    for (Index first = 0; first * row_step < n * n; first += run) {
      scatter(a + first * row_step, run, [&](int lane, Index offset, Vec values) KINEMA_INLINE {
        if (targets[lane]) {
          S::store(targets[lane] + first + offset, run - offset, values);
        }
      });
    }
  }

 private:
  template <int stride, typename Visit>
  KINEMA_INLINE static void for_each_start(Index first, Index end, Visit visit) {
    if constexpr (unrolled) {
#pragma GCC unroll 4
      for (Index start = first; start < end; start += stride) {
        visit(start);
      }
    } else {
      for (Index start = first; start < end; start += stride) {
        visit(start);
      }
    }
  }

  template <int rows, int large, int small, bool upper_half, typename Visit>
  KINEMA_INLINE void tile_row(Index i, Index border, Visit& visit) const {
    if constexpr (upper_half) {
      visit(Tile<rows, rows, true>{i, i});
    }
    const Index first = upper_half ? i + rows : 0;
    if constexpr (!upper_half || rows == large) {
      for_each_start<large>(first, border,
                            [&](Index j) KINEMA_INLINE { visit(Tile<rows, large>{i, j}); });
    }
    for_each_start<small>(std::max(first, border), size(),
                          [&](Index j) KINEMA_INLINE { visit(Tile<rows, small>{i, j}); });
  }

  Index size_;
  const Real* generators_;
};

}  // namespace kinema::kernels
