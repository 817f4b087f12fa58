#pragma once

#include <algorithm>

#include "kernels/cuda/grid.hpp"

namespace kinema::kernels::cuda {

/// How matrices of one size are shared out: each thread of a group keeps one tile in its registers.
struct Tiling {
  static constexpr Index largest = 64;

  int tile;    ///< The size of a thread's tile.
  int across;  ///< The tiles in a row.

  KINEMA_PORTABLE static constexpr Tiling of(Index size) {
    Tiling tiling{size <= 3 ? 3 : 4, 1};
    while (tiling.padded() < size) {
      tiling.across *= 2;
    }
    return tiling;
  }

  /// The size that matrices are padded to with zeros.
  [[nodiscard]] KINEMA_PORTABLE constexpr int padded() const { return tile * across; }
  [[nodiscard]] KINEMA_PORTABLE constexpr int group_threads() const { return across * across; }
  [[nodiscard]] KINEMA_PORTABLE constexpr int groups_per_block() const {
    return group_threads() < warp_threads ? warp_threads / group_threads() : 1;
  }
  [[nodiscard]] KINEMA_PORTABLE constexpr int block_threads() const {
    return groups_per_block() * group_threads();
  }
};

/// A thread's rank in its group interleaves the bits of its tile's row and column. Neighbours then
/// cover a square, and so read few different tiles in a product.
namespace interleaved {
constexpr int column_bits = 0x55;
constexpr int row_bits = 0xAA;

KINEMA_PORTABLE constexpr int column(int rank) {
  return (rank & 1) | (rank >> 1 & 2) | (rank >> 2 & 4) | (rank >> 3 & 8);
}
KINEMA_PORTABLE constexpr int row(int rank) {
  return column(rank >> 1);
}
KINEMA_PORTABLE constexpr int rank(int row, int column) {
  const auto spread = [](int x) { return (x & 1) | (x & 2) << 1 | (x & 4) << 2 | (x & 8) << 3; };
  return spread(row) << 1 | spread(column);
}
KINEMA_PORTABLE constexpr int next_column(int rank) {
  return (rank - column_bits) & column_bits;
}
}  // namespace interleaved

/// A row of a tile. One of four entries is moved whole.
template <typename Real, int size>
struct alignas(size == 4 ? 16 : sizeof(Real)) Row {
  Real entries[size];
};

template <typename Real, int size>
struct alignas(Row<Real, size>) Tile {
  Real entries[size * size];

  KINEMA_PORTABLE operator Real*() { return entries; }
  KINEMA_PORTABLE operator const Real*() const { return entries; }
};

/// The threads that hold one matrix. They pass tiles through shared memory. All the groups of a
/// block must make the same calls.
template <typename Real>
class ThreadGroup {
 public:
  using Piece = Tile<Real, 4>;

  /// The gap puts neighbours' tiles in different banks.
  struct SharedTiles {
    Piece left;
    Piece right;
    char gap[16];
  };

  KINEMA_PORTABLE static constexpr Index shared_bytes(Tiling tiling) {
    const Index tile_pairs = tiling.across > 1 ? tiling.block_threads() : 0;
    return Block::reserved_bytes + tile_pairs * static_cast<Index>(sizeof(SharedTiles));
  }

  KINEMA_PORTABLE explicit ThreadGroup(Index size)
      : threads_(Tiling::of(size).group_threads()),
        tiles_in_use_(static_cast<int>(size + 3) / 4),
        rank_(thread_index() % threads_),
        shared_tiles_(shared_at<SharedTiles>(Block::reserved_bytes) + (thread_index() - rank_)) {}

  [[nodiscard]] KINEMA_PORTABLE int rank() const { return rank_; }
  [[nodiscard]] KINEMA_PORTABLE static bool any(bool holds) { return warp_any(holds); }
  [[nodiscard]] KINEMA_PORTABLE Real sum(Real own) const { return Block::sum(own, threads_); }

  /// Calls `visit` with each pair of tiles whose product adds to this thread's tile of a·b.
  template <typename Visit>
  KINEMA_PORTABLE KINEMA_INLINE void pair_up(const Piece& a, const Piece& b, Visit visit) const {
    shared_tiles_[rank_].left = a;
    shared_tiles_[rank_].right = b;
    Block::sync();
    const SharedTiles* in_row = shared_tiles_ + (rank_ & interleaved::row_bits);
    const SharedTiles* in_column = shared_tiles_ + (rank_ & interleaved::column_bits);
    KINEMA_DEVICE_UNROLL(2)
    for (int done = 0, k = 0; done < tiles_in_use_; ++done, k = interleaved::next_column(k)) {
      visit(Piece(in_row[k].left), Piece(in_column[k << 1].right));
    }
    Block::sync();
  }

  /// The tile on the other side of the diagonal.
  [[nodiscard]] KINEMA_PORTABLE KINEMA_INLINE Piece mirror(const Piece& own) const {
    shared_tiles_[rank_].left = own;
    Block::sync();
    const int opposite = (rank_ & interleaved::row_bits) >> 1 | (rank_ & interleaved::column_bits)
                                                                    << 1;
    const Piece other = shared_tiles_[opposite].left;
    Block::sync();
    return other;
  }

 private:
  int threads_;
  int tiles_in_use_;
  int rank_;
  SharedTiles* shared_tiles_;
};

/// `ThreadGroup`'s interface for a thread that holds a whole matrix.
template <typename Real, int size>
struct SingleThreadGroup {
  using Piece = Tile<Real, size>;

  KINEMA_PORTABLE explicit SingleThreadGroup(Index /*size*/) {}

  KINEMA_PORTABLE static int rank() { return 0; }
  KINEMA_PORTABLE static bool any(bool holds) { return holds; }
  KINEMA_PORTABLE static Real sum(Real own) { return own; }
  template <typename Visit>
  KINEMA_PORTABLE KINEMA_INLINE static void pair_up(const Piece& a, const Piece& b, Visit visit) {
    visit(a, b);
  }
  KINEMA_PORTABLE static Piece mirror(const Piece& own) { return own; }
};

}  // namespace kinema::kernels::cuda
