#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/cuda/thread_group.hpp"
#include "kernels/development/table.hpp"

namespace kinema::kernels::cuda {

/// `Simd`'s interface for one number. Groups that share a warp branch together, as lanes do.
template <typename Real, typename Threads>
struct OneLane {
  using Vec = Real;
  KINEMA_PORTABLE static Real splat(Real value) { return value; }
  KINEMA_PORTABLE static Real max(Real a, Real b) { return a > b ? a : b; }
  KINEMA_PORTABLE static Real min(Real a, Real b) { return a < b ? a : b; }
  KINEMA_PORTABLE static Real abs(Real a) { return max(a, -a); }
  KINEMA_PORTABLE static Real sqrt(Real a) { return std::sqrt(a); }
  KINEMA_PORTABLE static bool any(bool holds) { return Threads::any(holds); }
};

/// The count is a constant so that the loop unrolls, and its indices name registers.
template <int count, typename Visit>
KINEMA_PORTABLE KINEMA_INLINE inline void unrolled(Visit visit) {
  KINEMA_DEVICE_UNROLL(count)
  for (int index = 0; index < count; ++index) {
    visit(index);
  }
}

/// The interface of the CPU's `Algebra`, for one thread's tile of one matrix. The channel's
/// generators are padded as `Tiling` says.
template <typename Real_, int tile_, bool alone>
class DeviceAlgebra {
 public:
  using Real = Real_;
  static constexpr int tile = tile_;
  using Threads = std::conditional_t<alone, SingleThreadGroup<Real, tile>, ThreadGroup<Real>>;
  using S = OneLane<Real, Threads>;
  using Vec = Real;
  using Matrix = Tile<Real, tile>;
  static constexpr bool in_registers = tile == 3;

  /// An `idle` group only keeps its block company: it loads zeros and stores nothing.
  KINEMA_PORTABLE DeviceAlgebra(const Channel<Real>& channel, Real*& scratch, bool idle)
      : threads_(channel.size),
        size_(static_cast<int>(channel.size)),
        padded_(alone ? tile : Tiling::of(channel.size).padded()),
        dimension_(static_cast<int>(channel.dimension)),
        top_(interleaved::row(threads_.rank()) * tile),
        left_(interleaved::column(threads_.rank()) * tile),
        complex_(channel.complex),
        idle_(idle),
        generators_(channel.generators),
        scratch_(&scratch) {}

  [[nodiscard]] KINEMA_PORTABLE const Threads& threads() const { return threads_; }
  [[nodiscard]] KINEMA_PORTABLE Index size() const { return size_; }
  [[nodiscard]] KINEMA_PORTABLE static Index stored_vectors() { return entries; }
  [[nodiscard]] KINEMA_PORTABLE static Index matrices_in_cache() { return 0; }
  [[nodiscard]] KINEMA_PORTABLE static Matrix matrix() { return {}; }
  /// In global memory, and not zeroed.
  [[nodiscard]] KINEMA_PORTABLE Real* vectors(Index count) const {
    *scratch_ += count;
    return *scratch_ - count;
  }

  template <typename Visit>
  KINEMA_PORTABLE KINEMA_INLINE static void each(Visit visit) {
    unrolled<entries>(visit);
  }

  template <typename Formula, typename... Inputs>
  KINEMA_PORTABLE KINEMA_INLINE static void combine(Real* out, Formula formula,
                                                    const Inputs&... inputs) {
    each([&](int at) { out[at] = formula(static_cast<const Real*>(inputs)[at]...); });
  }
  KINEMA_PORTABLE static void copy(Real* out, const Real* a) {
    each([&](int at) { out[at] = a[at]; });
  }
  KINEMA_PORTABLE static void clear(Real* out) {
    each([&](int at) { out[at] = 0; });
  }
  KINEMA_PORTABLE void clear_outside(Real* a, Index block_size) const {
    each([&](int at) { a[at] = is_within(at, static_cast<int>(block_size)) ? a[at] : 0; });
  }
  KINEMA_PORTABLE void add_identity(Real* a, Real scale) const {
    unrolled<tile>(
        [&](int i) { a[i * (tile + 1)] += top_ == left_ && top_ + i < size_ ? scale : 0; });
  }
  KINEMA_PORTABLE KINEMA_INLINE void transpose(Real* out, const Real* a) const {
    const Matrix other = threads_.mirror(tile_of(a));
    each([&](int at) { out[at] = other.entries[at % tile * tile + at / tile]; });
  }

  template <typename Measure>
  KINEMA_PORTABLE KINEMA_INLINE Real sum_of(const Real* a, Measure measure) const {
    Real sum = 0;
    each([&](int at) { sum += measure(a[at]); });
    return threads_.sum(sum);
  }
  KINEMA_PORTABLE KINEMA_INLINE Real squared_norm(const Real* a) const {
    return sum_of(a, [](Real x) { return x * x; });
  }

  KINEMA_PORTABLE KINEMA_INLINE void multiply_add(Real* out, const Real* a, const Real* b,
                                                  Real weight, const Real* addend) const {
    Matrix sum{};
    threads_.pair_up(tile_of(a), tile_of(b), [&](const Matrix& x, const Matrix& y) {
      unrolled<tile>([&](int k) {
        each([&](int at) {
          sum.entries[at] += x.entries[at / tile * tile + k] * y.entries[k * tile + at % tile];
        });
      });
    });
    each([&](int at) {
      out[at] = addend != nullptr ? sum.entries[at] + weight * addend[at] : sum.entries[at];
    });
  }
  KINEMA_PORTABLE KINEMA_INLINE void multiply(Real* out, const Real* a, const Real* b) const {
    multiply_add(out, a, b, 0, nullptr);
  }
  KINEMA_PORTABLE KINEMA_INLINE void square(Real* out, const Real* a) const { multiply(out, a, a); }

  template <typename Finish>
  KINEMA_PORTABLE KINEMA_INLINE Real bracket(Real* out, const Real* a, const Real* b,
                                             Finish finish) const {
    Matrix ab;
    Matrix ba;
    multiply(ab, a, b);
    transpose(ba, ab);
    each([&](int at) { out[at] = finish(at, ab.entries[at] - ba.entries[at]); });
    return squared_norm(out);
  }
  KINEMA_PORTABLE static void complete_skew(Real* /*whole already*/) {}

  [[nodiscard]] KINEMA_PORTABLE KINEMA_INLINE Matrix generator(int k) const {
    const Real* first = generators_ + (static_cast<Index>(k) * padded_ + top_) * padded_ + left_;
    Matrix result;
    unrolled<tile>([&](int i) {
      const int above = i * padded_;
      const auto row = *reinterpret_cast<const Row<Real, tile>*>(first + above);
      unrolled<tile>([&](int j) { result.entries[i * tile + j] = row.entries[j]; });
    });
    return result;
  }

  template <Symmetry, typename Weights>
  KINEMA_PORTABLE KINEMA_INLINE void generate(Real* out, const Weights& weights) const {
    clear(out);
    KINEMA_DEVICE_UNROLL(2)
    for (int k = 0; k < dimension_; ++k) {
      combine(
          out, [weight = weights[k]](Real sum, Real x) { return sum + weight * x; }, out,
          generator(k));
    }
  }

  KINEMA_PORTABLE void complete_complex(Real* a) const {
    each([&](int at) {
      const int i = at / tile;
      const int j = at % tile;
      if (complex_ && i % 2 == 1 && (j ^ 1) < tile) {
        a[at] = (j % 2 == 0 ? -1 : 1) * a[(i - 1) * tile + (j ^ 1)];
      }
    });
  }

  /// Sets each entry (i, j) of a real matrix to `get_entry(i, j)`.
  template <typename GetEntry>
  KINEMA_PORTABLE KINEMA_INLINE void fill(Real* out, GetEntry get_entry) const {
    each([&](int at) {
      out[at] = is_within(at, size_) ? get_entry(top_ + at / tile, left_ + at % tile) : Real{0};
    });
  }

  /// From and to a matrix as a `Segment` holds it. A null source reads as zero.
  KINEMA_PORTABLE KINEMA_INLINE void load(Real* out, const Real* source) const {
    clear(out);
    if (source != nullptr) {
      packed_entries([&](int at, int offset) { out[at] = source[offset]; });
      complete_complex(out);
    }
  }
  KINEMA_PORTABLE KINEMA_INLINE void store(const Real* a, Real* target) const {
    packed_entries([&](int at, int offset) { target[offset] = a[at]; });
  }

 private:
  static constexpr int entries = tile * tile;

  KINEMA_PORTABLE static Matrix tile_of(const Real* a) {
    Matrix result;
    copy(result, a);
    return result;
  }

  [[nodiscard]] KINEMA_PORTABLE bool is_within(int at, int size) const {
    return top_ + at / tile < size && left_ + at % tile < size;
  }

  template <typename Visit>
  KINEMA_PORTABLE KINEMA_INLINE void packed_entries(Visit visit) const {
    each([&](int at) {
      const int i = top_ + at / tile;
      if (!idle_ && is_within(at, size_) && (!complex_ || at / tile % 2 == 0)) {
        visit(at, (complex_ ? i / 2 : i) * size_ + left_ + at % tile);
      }
    });
  }

  Threads threads_;
  int size_;
  int padded_;
  int dimension_;
  int top_;
  int left_;
  bool complex_;
  bool idle_;
  const Real* generators_;
  Real** scratch_;
};

/// Calls `visit.operator()<Algebra>()` with the `DeviceAlgebra` for the tiling.
template <typename Real, typename Visit>
void with_device_algebra(Tiling tiling, Visit visit) {
  if (tiling.tile == 3) {
    visit.template operator()<DeviceAlgebra<Real, 3, true>>();
  } else if (tiling.across == 1) {
    visit.template operator()<DeviceAlgebra<Real, 4, true>>();
  } else {
    visit.template operator()<DeviceAlgebra<Real, 4, false>>();
  }
}

}  // namespace kinema::kernels::cuda
