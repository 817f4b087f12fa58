#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernels/development/table.hpp"
#include "kernels/simd.hpp"
#include "kinema/core/interrupt.hpp"

namespace kinema::kernels {

/// The segments of one call, one a lane, and the moves between their arrays and the layout.
/// A lane whose segment has ended sees zero increments, which leave its state as it is.
template <typename Algebra>
class Bundle {
 public:
  using Real = typename Algebra::Real;
  using S = Simd<Real>;
  using Vec = typename S::Vec;
  using Segment = kernels::Segment<Real>;

  /// Increments move between memory and lanes this many steps at a time.
  static constexpr Index block_steps = 16;

  Bundle(const Algebra& algebra, const Channel<Real>& channel, std::span<const Segment> segments)
      : algebra_(algebra),
        segments_(segments),
        dimension_(channel.dimension),
        time_stride_(channel.time_stride),
        reads_increments_(channel.reads_increments),
        steps_(std::ranges::max(segments, {}, &Segment::steps).steps),
        common_steps_(std::ssize(segments) < Algebra::lanes
                          ? 0
                          : std::ranges::min(segments, {}, &Segment::steps).steps),
        increments_(block_buffer()) {}

  [[nodiscard]] Index steps() const { return steps_; }
  [[nodiscard]] std::span<const Segment> segments() const { return segments_; }
  /// Which of the optional arrays are present is the same for every segment.
  [[nodiscard]] const Segment& any() const { return segments_.front(); }
  /// Room for d numbers for each step of a block.
  [[nodiscard]] Vec* block_buffer() const {
    return algebra_.vectors(std::min(steps_, block_steps) * dimension_);
  }
  [[nodiscard]] Index place_in_block(Index step) const { return step % block_steps * dimension_; }

  /// The d coordinates of x[step + 1] − x[step].
  KINEMA_INLINE const Vec* increment(Index step) {
    if (--steps_to_interrupt_check_ < 0) [[unlikely]] {
      steps_to_interrupt_check_ = steps_between_interrupt_checks();
      check_interrupt();
    }
    if (step / block_steps != loaded_block_) {
      load_increments(step / block_steps);
    }
    return increments_ + place_in_block(step);
  }

  /// Adds a `block_buffer` to the increment gradients of the block that begins at `step`.
  [[gnu::noinline]] void add_increment_gradients(const Vec* block, Index step) const {
    const Index first = step * dimension_;
    Algebra::scatter(block, block_values(step), [&](int lane, Index offset, Vec values) {
      if (const Index count = values_from(lane, first + offset, step); count > 0) {
        Real* target = segments_[lane].backward.increment_gradient + first + offset;
        S::store(target, count, S::load(target, count) + values);
      }
    });
  }

  /// Reads the matrix `array(segment)`, or zero where that is null.
  template <typename Array>
  void load(Vec* out, Array array) const {
    load_from(out, pointers<const Real*>(array).data());
  }
  /// Reads matrix `step` of the sequence `array(segment)`, or zero where the segment has ended.
  template <typename Array>
  void load(Vec* out, Array array, Index step) const {
    load(out, at_step(array, step));
  }

  template <typename Array>
  void store(const Vec* a, Array array) const {
    store_to(a, pointers<Real*>(array).data());
  }
  template <typename Array>
  void store(const Vec* a, Array array, Index step) const {
    store(a, at_step(array, step));
  }

  void load_start(Vec* out) const {
    Vec identity = S::splat(1);
    bool any_given = false;
    for (Index lane = 0; lane < std::ssize(segments_); ++lane) {
      if (segments_[lane].start != nullptr) {
        identity[lane] = 0;
        any_given = true;
      }
    }
    if (any_given) {
      load(out, [](const Segment& segment) { return segment.start; });
    } else {
      algebra_.clear(out);
    }
    algebra_.add_identity(out, Algebra::lanes == 1 ? S::splat(identity[0]) : identity);
  }

 private:
  /// Some milliseconds' worth.
  [[nodiscard]] Index steps_between_interrupt_checks() const {
    const Index n = algebra_.size();
    return (Index{1} << 22) / (n * n * (n + dimension_));
  }

  template <typename Pointer, typename Array>
  [[nodiscard]] auto pointers(Array array) const {
    std::array<Pointer, Algebra::lanes> result{};
    std::ranges::transform(segments_, result.begin(), array);
    return result;
  }

  template <typename Array>
  [[nodiscard]] auto at_step(Array array, Index step) const {
    return [array, step, stride = time_stride_](const Segment& segment) {
      return step < segment.steps ? array(segment) + step * stride : nullptr;
    };
  }

  [[gnu::noinline]] void load_from(Vec* out, const Real* const* sources) const {
    Algebra::load(out, algebra_.size(), algebra_.row_step(), sources);
    algebra_.complete_complex(out);
  }
  [[gnu::noinline]] void store_to(const Vec* a, Real* const* targets) const {
    Algebra::store(a, algebra_.size(), algebra_.row_step(), targets);
  }

  [[nodiscard]] Index block_values(Index first_step) const {
    return std::min(block_steps, steps_ - first_step) * dimension_;
  }

  /// How many of a lane's increment values lie between `position` and the block's end.
  [[nodiscard]] Index values_from(int lane, Index position, Index first_step) const {
    if (lane >= std::ssize(segments_)) {
      return 0;
    }
    return std::min(segments_[lane].steps, first_step + block_steps) * dimension_ - position;
  }

  [[gnu::noinline]] void load_increments(Index block) {
    const Index direction = block > loaded_block_ ? 1 : -1;
    loaded_block_ = block;
    const Index step = block * block_steps;
    const Index first = step * dimension_;
    if constexpr (Algebra::lanes > 1) {
      if (step + block_steps <= common_steps_) {
        return load_whole_block(first, direction);
      }
    }
    Algebra::gather(increments_, block_values(step), [&](int lane, Index offset) {
      const Index count = values_from(lane, first + offset, step);
      if (count <= 0) {
        return Vec{};
      }
      const Real* samples = segments_[lane].samples + first + offset;
      const Vec values = S::load(samples, count);
      return reads_increments_ ? values : S::load(samples + dimension_, count) - values;
    });
  }

  /// Where no lane ends within the block. The processor does not foresee so many streams itself.
  KINEMA_INLINE void load_whole_block(Index first, Index direction) {
    const Index d = dimension_;
    const Index ahead = std::clamp(2 * direction * block_steps * d, -first,
                                   (common_steps_ - block_steps) * d - first);
    const Segment* segments = segments_.data();
    const bool reads_increments = reads_increments_;
    Algebra::gather(increments_, block_steps * d, [=](int lane, Index offset) KINEMA_INLINE {
      const Real* samples = segments[lane].samples + first + offset;
      __builtin_prefetch(samples + ahead);
      const Vec values = S::load(samples, S::width);
      return reads_increments ? values : S::load(samples + d, S::width) - values;
    });
  }

  Algebra algebra_;
  std::span<const Segment> segments_;
  Index dimension_;
  Index time_stride_;
  bool reads_increments_;
  Index steps_;
  Index common_steps_;  ///< Those that every lane has.
  Vec* increments_;
  Index loaded_block_ = -1;
  Index steps_to_interrupt_check_ = steps_between_interrupt_checks();
};

}  // namespace kinema::kernels
