#pragma once

#include "kernels/cuda/device_algebra.hpp"

namespace kinema::kernels::cuda {

/// The interface of the CPU's `Bundle`, for one segment. Steps past the path's end have zero
/// increments, which is how a sequence's padding repeats the last state.
template <typename Algebra>
class DeviceSegment {
 public:
  using Real = typename Algebra::Real;

  struct Increment {
    const Real* samples;  ///< Null past the path's end.
    Index dimension;
    bool is_increment;  ///< Whether `samples` already holds the difference.
    Real filler;

    KINEMA_PORTABLE Real operator[](Index k) const {
      if (samples == nullptr) {
        return filler;
      }
      return is_increment ? samples[k] : samples[dimension + k] - samples[k];
    }
  };

  /// Increments from `live_steps` on are `filler`. The groups of a block all take `steps`, which
  /// can be more than the segment has.
  KINEMA_PORTABLE DeviceSegment(const Algebra& algebra, const Channel<Real>& channel,
                                const Segment<Real>& segment, Index steps, Index live_steps,
                                Real filler)
      : algebra_(algebra),
        channel_(channel),
        segment_(segment),
        steps_(steps),
        live_steps_(live_steps),
        filler_(filler) {}

  [[nodiscard]] KINEMA_PORTABLE Index steps() const { return steps_; }
  [[nodiscard]] KINEMA_PORTABLE bool is_live(Index step) const { return step < live_steps_; }
  [[nodiscard]] KINEMA_PORTABLE const Segment<Real>& any() const { return segment_; }

  [[nodiscard]] KINEMA_PORTABLE Increment increment(Index step) const {
    return {is_live(step) ? segment_.samples + step * channel_.dimension : nullptr,
            channel_.dimension, channel_.reads_increments, filler_};
  }

  template <typename Array>
  KINEMA_PORTABLE KINEMA_INLINE void load(Real* out, Array array) const {
    algebra_.load(out, array(segment_));
  }
  template <typename Array>
  KINEMA_PORTABLE KINEMA_INLINE void load(Real* out, Array array, Index step) const {
    algebra_.load(out,
                  step < segment_.steps ? array(segment_) + step * channel_.time_stride : nullptr);
  }
  template <typename Array>
  KINEMA_PORTABLE KINEMA_INLINE void store(const Real* a, Array array) const {
    algebra_.store(a, array(segment_));
  }
  template <typename Array>
  KINEMA_PORTABLE KINEMA_INLINE void store(const Real* a, Array array, Index step) const {
    if (step < segment_.steps) {
      algebra_.store(a, array(segment_) + step * channel_.time_stride);
    }
  }
  KINEMA_PORTABLE void load_start(Real* out) const {
    algebra_.load(out, segment_.start);
    algebra_.add_identity(out, segment_.start == nullptr ? 1 : 0);
  }

 private:
  const Algebra& algebra_;
  const Channel<Real>& channel_;
  const Segment<Real>& segment_;
  Index steps_;
  Index live_steps_;
  Real filler_;
};

/// The interface of the CPU's `GradientSums`.
template <typename Algebra>
struct DeviceSums {
  using Real = typename Algebra::Real;
  static constexpr int tile = Algebra::tile;

  const Algebra& algebra;
  const Channel<Real>& channel;
  const DeviceSegment<Algebra>& segment;
  /// This thread's first of (d, tile, the block's threads), zeroed; or null.
  Row<Real, tile>* generator_sums;
  /// (steps, d) from the segment's first step, or null. Other channels may add to it too.
  Real* increment_gradient;

  KINEMA_PORTABLE KINEMA_INLINE void add(Index step, Real scale, const Real* gradient) const {
    const auto d = static_cast<int>(channel.dimension);
    const auto increment = segment.increment(step);
    for (int k = 0; k < d && generator_sums != nullptr; ++k) {
      const Real weight = scale * increment[k];
      Row<Real, tile> rows[tile];
      const auto offset = [&](int i) { return (k * tile + i) * block_threads(); };
      unrolled<tile>([&](int i) { rows[i] = generator_sums[offset(i)]; });
      Algebra::each([&](int at) { rows[at / tile].entries[at % tile] += weight * gradient[at]; });
      unrolled<tile>([&](int i) { generator_sums[offset(i)] = rows[i]; });
    }
    for (int k = 0; k < d && increment_gradient != nullptr; ++k) {
      const auto generator = algebra.generator(k);
      Real own = 0;
      Algebra::each([&](int at) { own += gradient[at] * generator.entries[at]; });
      // The real form holds each complex entry twice, which doubles the loss.
      const Real change = algebra.threads().sum(own) * (channel.complex ? scale / 2 : scale);
      if (algebra.threads().rank() == 0 && segment.is_live(step)) {
        atomic_add(increment_gradient + step * d + k, change);
      }
    }
  }
};

}  // namespace kinema::kernels::cuda
