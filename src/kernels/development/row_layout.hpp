#pragma once

#include <algorithm>

#include "kernels/development/table.hpp"
#include "kernels/development/tile.hpp"

namespace kinema::kernels {

/// One matrix, each row in whole vectors, padded with zeros to a square. It has `LaneLayout`'s
/// interface; a number that belongs to the matrix fills every lane of its vector.
template <typename Real_>
class RowLayout {
 public:
  using Real = Real_;
  using S = Simd<Real>;
  using Vec = typename S::Vec;
  using Matrix = Vec*;
  static constexpr int lanes = 1;
  static constexpr bool halves_symmetric_results = false;
  static constexpr bool unrolled = false;
  static constexpr bool in_registers = false;

  RowLayout(const Channel<Real>& channel, std::pmr::memory_resource& scratch)
      : size_(channel.size),
        row_vectors_((size_ + width - 1) / width),
        generators_(allocate<Vec>(scratch, channel.dimension * stored_vectors())) {
    for (Index k = 0; k < channel.dimension; ++k) {
      const Real* source = channel.generators + k * size_ * size_;
      load(generators_ + k * stored_vectors(), size_, 1, &source);
    }
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index row_vectors() const { return row_vectors_; }
  [[nodiscard]] Index stored_vectors() const { return row_vectors_ * row_vectors_ * width; }

  KINEMA_INLINE Vec factor(const Vec* a, Index i, Index j) const {
    return S::splat(summed_entry(a, i, j));
  }
  KINEMA_INLINE Real& entry(Vec* a, Index i, Index j) const {
    return reinterpret_cast<Real*>(a + i * row_vectors_)[j];
  }
  KINEMA_INLINE Vec generator(Index k, Index at) const {
    return generators_[k * stored_vectors() + at];
  }
  KINEMA_INLINE static Vec total(Vec sum) { return S::sum(sum); }
  KINEMA_INLINE Real summed_entry(const Vec* a, Index i, Index j) const {
    return reinterpret_cast<const Real*>(a + i * row_vectors_)[j];
  }

  void add_identity(Vec* a, Vec scale) const {
    // Whole vectors are written, since a load that follows a narrower store has to wait for it.
    Vec lane_numbers;
    Tile<1, width>::each([&](int /*r*/, int c) { lane_numbers[c] = static_cast<Real>(c); });
    for (Index i = 0; i < size_; ++i) {
      a[i * row_vectors_ + i / width] +=
          lane_numbers == static_cast<Real>(i % width) ? scale : Vec{};
    }
  }

  /// Calls `visit(at, vector)` with each vector of aᵀ.
  template <typename Visit>
  KINEMA_INLINE void transposed(const Vec* a, Visit visit) const {
    const Index stride = row_vectors_;
    for (Index i = 0; i < stride; ++i) {
      for (Index j = 0; j < stride; ++j) {
        typename S::Square square;
        Tile<width, 1>::each([&](int r, int /*c*/)
                                 KINEMA_INLINE { square[r] = a[(j * width + r) * stride + i]; });
        S::transpose(square);
        Tile<width, 1>::each([&](int r, int /*c*/)
                                 KINEMA_INLINE { visit((i * width + r) * stride + j, square[r]); });
      }
    }
  }

  void transpose(Vec* out, const Vec* a) const {
    transposed(a, [out](Index at, Vec values) KINEMA_INLINE { out[at] = values; });
  }

  template <bool upper_half, typename Visit>
  KINEMA_INLINE void tiles(Visit visit) const {
    static_assert(!upper_half);
    // The last tile may reach into the padding, so its height divides the vector width.
    constexpr int tall = vector_registers / 4;
    constexpr int low = std::min(tall / 2, width);
    Index i = 0;
    for (; i + tall - low < size_; i += tall) {
      tile_row<tall>(i, visit);
    }
    for (; i < size_; i += low) {
      tile_row<low>(i, visit);
    }
  }

  template <typename Fetch>
  static void gather(Vec* out, Index count, Fetch fetch) {
    for (Index offset = 0; offset < count; offset += width) {
      const Vec values = fetch(0, offset);
      for (Index lane = 0; lane < std::min<Index>(width, count - offset); ++lane) {
        out[offset + lane] = S::splat(values[lane]);
      }
    }
  }

  template <typename Put>
  static void scatter(const Vec* in, Index count, Put put) {
    for (Index offset = 0; offset < count; offset += width) {
      Vec values{};
      for (Index lane = 0; lane < std::min<Index>(width, count - offset); ++lane) {
        values[lane] = in[offset + lane][0];
      }
      put(0, offset, values);
    }
  }

  static void load(Vec* out, Index n, Index row_step, const Real* const* sources) {
    packed_vectors(n, row_step, [&](Index at, Index offset, Index count) {
      out[at] = *sources ? S::load(*sources + offset, count) : Vec{};
    });
  }

  static void store(const Vec* a, Index n, Index row_step, Real* const* targets) {
    if (*targets) {
      packed_vectors(n, row_step, [&](Index at, Index offset, Index count) {
        S::store(*targets + offset, count, a[at]);
      });
    }
  }

 private:
  static constexpr int width = S::width;

  template <int rows, typename Visit>
  KINEMA_INLINE void tile_row(Index i, Visit& visit) const {
    if (row_vectors_ == 1) {
      visit(Tile<rows, 1>{i, 0});
      return;
    }
    const Index border = row_vectors_ - 2 * ((3 - row_vectors_ % 3) % 3);
    Index j = 0;
    for (; j < border; j += 3) {
      visit(Tile<rows, 3>{i, j});
    }
    for (; j < row_vectors_; j += 2) {
      visit(Tile<rows, 2>{i, j});
    }
  }

  /// Pairs each vector of every `row_step`th row with its place and count in a packed array.
  template <typename Visit>
  static void packed_vectors(Index n, Index row_step, Visit visit) {
    const Index stride = (n + width - 1) / width;
    for (Index row = 0; row * row_step < n; ++row) {
      for (Index j = 0; j < stride; ++j) {
        visit(row * row_step * stride + j, row * n + j * width, n - j * width);
      }
    }
  }

  Index size_;
  Index row_vectors_;
  Vec* generators_;
};

}  // namespace kinema::kernels
