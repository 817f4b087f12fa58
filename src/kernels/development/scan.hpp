#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/development/dual.hpp"
#include "kernels/development/exponential.hpp"
#include "kernels/development/layouts.hpp"
#include "kernels/development/scan_table.hpp"

namespace kinema::kernels {

/// The recurrences that share a SIMD vector: one channel of one sequence in each lane. Past its
/// last step a lane reads zeros, so its state stays constant, and stores nothing.
template <typename Algebra>
class ScanLanes {
 public:
  using Real = typename Algebra::Real;
  using S = typename Algebra::S;
  using Vec = typename S::Vec;
  static constexpr int lanes = Algebra::lanes;

  template <typename Number>
  struct Pointers {
    std::array<Number*, lanes> first_step;
    Index step_stride;
  };

  /// Recurrences are numbered by sequence, then channel.
  ScanLanes(const ScanTile<Real>& tile, Index first_recurrence) {
    Index sequence = first_recurrence / tile.channel_count;
    Index channel = first_recurrence % tile.channel_count;
    for (int lane = 0; lane < lanes && sequence < std::ssize(tile.step_counts); ++lane) {
      sequences_[lane] = sequence;
      channels_[lane] = channel;
      step_counts_[lane] = tile.step_counts[sequence];
      if (++channel == tile.channel_count) {
        channel = 0;
        ++sequence;
      }
    }
    common_step_count_ = std::ranges::min(step_counts_);
  }

  [[nodiscard]] Index count_steps() const { return std::ranges::max(step_counts_); }

  template <typename Number>
  [[nodiscard]] Pointers<Number> bind(const ScanView<Number>& view) const {
    Pointers<Number> pointers{{}, view.step_stride};
    for (int lane = 0; lane < lanes; ++lane) {
      pointers.first_step[lane] = view.at(sequences_[lane], 0, channels_[lane]);
    }
    return pointers;
  }

  void load(Vec* out, Index count, const Pointers<const Real>& source, Index step) const {
    const Index step_offset = step * source.step_stride;
    if (can_copy_scalars(count, step)) {
      for (Index index = 0; index < count; ++index) {
        Vec values{};
        Tile<1, lanes>::each([&](int /*row*/, int lane) KINEMA_INLINE {
          values[lane] = source.first_step[lane][step_offset + index];
        });
        out[index] = values;
      }
      return;
    }
    Algebra::gather(out, count, [&](int lane, Index offset) KINEMA_INLINE {
      return step < step_counts_[lane]
                 ? S::load(source.first_step[lane] + step_offset + offset, count - offset)
                 : Vec{};
    });
  }

  void store(const Vec* values, Index count, const Pointers<Real>& target, Index step) const {
    const Index step_offset = step * target.step_stride;
    if (can_copy_scalars(count, step)) {
      for (Index index = 0; index < count; ++index) {
        Tile<1, lanes>::each([&](int /*row*/, int lane) KINEMA_INLINE {
          target.first_step[lane][step_offset + index] = values[index][lane];
        });
      }
      return;
    }
    Algebra::scatter(values, count, [&](int lane, Index offset, Vec row) KINEMA_INLINE {
      if (step < step_counts_[lane]) {
        S::store(target.first_step[lane] + step_offset + offset, count - offset, row);
      }
    });
  }

 private:
  /// For less than a vector of values in each lane, that is faster than a transposition.
  [[nodiscard]] bool can_copy_scalars(Index count, Index step) const {
    return count < lanes && step < common_step_count_;
  }

  Index common_step_count_;
  std::array<Index, lanes> sequences_{};
  std::array<Index, lanes> channels_{};
  std::array<Index, lanes> step_counts_{};
};

/// Operations between a matrix of `Algebra` and arrays that hold one `Vec` for each number.
template <typename Algebra>
class BlockOperations {
 public:
  using Vec = typename Algebra::Vec;

  BlockOperations(const Algebra& algebra, bool skew) : algebra_(algebra), skew_(skew) {}

  /// The numbers that a `ScanTile` stores for one element.
  [[nodiscard]] Index count_coordinates() const {
    const Index m = algebra_.size();
    return skew_ ? m * (m - 1) / 2 : m * m;
  }

  /// Sets `out` to the element with these coordinates, or to its transpose.
  template <bool transposed>
  KINEMA_INLINE void unpack(Vec* out, const Vec* coordinates) const {
    if (!skew_) {
      for_each_entry([&](Index i, Index j) KINEMA_INLINE {
        const Vec value = *coordinates++;
        set(out, transposed ? j : i, transposed ? i : j,
            i == j ? clamp_decay_rate<typename Algebra::Real>(value) : value);
      });
      return;
    }
    for_each_entry([&](Index i, Index j) KINEMA_INLINE {
      if (i < j) {
        const Vec value = transposed ? -*coordinates++ : *coordinates++;
        set(out, i, j, value);
        set(out, j, i, -value);
      } else if (i == j) {
        set(out, i, i, Vec{});
      }
    });
  }

  /// The adjoint of `unpack<false>`.
  KINEMA_INLINE void pack_gradient(Vec* coordinates, const Vec* gradient) const {
    for_each_entry([&](Index i, Index j) KINEMA_INLINE {
      if (!skew_) {
        *coordinates++ = algebra_.factor(gradient, i, j);
      } else if (i < j) {
        *coordinates++ = algebra_.factor(gradient, i, j) - algebra_.factor(gradient, j, i);
      }
    });
  }

  /// out = left · rightᵀ
  KINEMA_INLINE void set_outer_product(Vec* out, const Vec* left, const Vec* right) const {
    for_each_entry([&](Index i, Index j) KINEMA_INLINE { set(out, i, j, left[i] * right[j]); });
  }

  /// sum += E · vector, where `matrix` is E, or E − I if `less_identity`.
  KINEMA_INLINE void add_action(Vec* sum, const Vec* matrix, bool less_identity,
                                const Vec* vector) const {
    for_each_index([&](Index i) KINEMA_INLINE {
      Vec value = sum[i];
      for_each_index([&](Index k)
                         KINEMA_INLINE { value += algebra_.factor(matrix, i, k) * vector[k]; });
      sum[i] = less_identity ? value + vector[i] : value;
    });
  }

 private:
  template <typename Visit>
  KINEMA_INLINE void for_each_index(Visit visit) const {
    const Index size = algebra_.size();
    if constexpr (Algebra::unrolled) {
#pragma GCC unroll 8
      for (Index index = 0; index < size; ++index) {
        visit(index);
      }
    } else {
      for (Index index = 0; index < size; ++index) {
        visit(index);
      }
    }
  }

  template <typename Visit>
  KINEMA_INLINE void for_each_entry(Visit visit) const {
    for_each_index([&](Index i) KINEMA_INLINE {
      for_each_index([&](Index j) KINEMA_INLINE { visit(i, j); });
    });
  }

  KINEMA_INLINE void set(Vec* matrix, Index i, Index j, Vec value) const {
    if constexpr (Algebra::lanes == 1) {
      algebra_.entry(matrix, i, j) = value[0];
    } else {
      algebra_.entry(matrix, i, j) = value;
    }
  }

  Algebra algebra_;
  bool skew_;
};

template <typename Algebra, typename Real>
void scan_forward(const Algebra& algebra, const ScanTile<Real>& tile, ScanView<const Real> inputs,
                  ScanView<Real> states) {
  const Index m = algebra.size();
  const BlockOperations blocks(algebra, tile.blocks.skew());
  Exponential exponential(algebra, tile.blocks);
  auto element = algebra.matrix();
  auto transition = algebra.matrix();
  auto* coordinates = algebra.vectors(m * m);
  auto* state = algebra.vectors(m);
  auto* next_state = algebra.vectors(m);

  const Index recurrence_count = std::ssize(tile.step_counts) * tile.channel_count;
  for (Index first = 0; first < recurrence_count; first += Algebra::lanes) {
    const ScanLanes<Algebra> lanes(tile, first);
    const auto element_source = lanes.bind(tile.elements);
    const auto input_source = lanes.bind(inputs);
    const auto state_target = lanes.bind(states);
    lanes.load(state, m, lanes.bind(tile.start), 0);
    for (Index step = 0, end = lanes.count_steps(); step < end; ++step) {
      lanes.load(coordinates, blocks.count_coordinates(), element_source, step);
      lanes.load(next_state, m, input_source, step);
      blocks.template unpack<false>(element, coordinates);
      const auto form = exponential(transition, element);
      blocks.add_action(next_state, transition, form.less_identity, state);
      std::swap(state, next_state);
      lanes.store(state, m, state_target, step);
    }
  }
}

/// With λₜ = ∂L/∂hₜ through all later steps, and E = exp(Aₜ),
///
///     exp(Aₜᵀ + ε λₜhₜ₋₁ᵀ) = Eᵀ + ε ∂L/∂Aₜ,     ∂L/∂bₜ = λₜ,     λₜ₋₁ = Eᵀλₜ + cotangentₜ₋₁.
template <typename Algebra, typename Real>
void scan_backward(const Algebra& algebra, const ScanTile<Real>& tile, ScanView<const Real> states,
                   const ScanTileGradients<Real>& gradients) {
  using Vec = typename Algebra::Vec;
  const Index m = algebra.size();
  const BlockOperations blocks(algebra, tile.blocks.skew());
  const DualAlgebra dual(algebra);
  Exponential exponential(dual, tile.blocks);
  auto argument = dual.matrix();
  auto result = dual.matrix();
  Vec* coordinates = algebra.vectors(m * m);
  Vec* previous_state = algebra.vectors(m);
  Vec* adjoint = algebra.vectors(m);
  Vec* carry = algebra.vectors(m);

  const Index recurrence_count = std::ssize(tile.step_counts) * tile.channel_count;
  for (Index first = 0; first < recurrence_count; first += Algebra::lanes) {
    const ScanLanes<Algebra> lanes(tile, first);
    const auto element_source = lanes.bind(tile.elements);
    const auto cotangent_source = lanes.bind(gradients.cotangents);
    const auto state_source = lanes.bind(states);
    const auto element_target = lanes.bind(gradients.elements);
    const auto input_target = lanes.bind(gradients.inputs);
    lanes.load(carry, m, lanes.bind(gradients.adjoint.as_const()), 0);
    for (Index step = lanes.count_steps() - 1; step >= 0; --step) {
      lanes.load(coordinates, blocks.count_coordinates(), element_source, step);
      lanes.load(adjoint, m, cotangent_source, step);
      if (step > 0) {
        lanes.load(previous_state, m, state_source, step - 1);
      } else {
        lanes.load(previous_state, m, lanes.bind(tile.start), 0);
      }
      for (Index i = 0; i < m; ++i) {
        adjoint[i] += std::exchange(carry[i], Vec{});
      }
      blocks.template unpack<true>(argument.value, coordinates);
      blocks.set_outer_product(argument.tangent, adjoint, previous_state);
      const auto form = exponential(result, argument);
      blocks.add_action(carry, result.value, form.less_identity, adjoint);
      blocks.pack_gradient(coordinates, result.tangent);
      lanes.store(coordinates, blocks.count_coordinates(), element_target, step);
      lanes.store(adjoint, m, input_target, step);
    }
    lanes.store(carry, m, lanes.bind(gradients.adjoint), 0);
  }
}

// Each instruction set has its own copy of this.
namespace {

template <typename Real>
constexpr ScanKernels<Real> scan_kernels{
    .lanes = Simd<Real>::width,
    .forward =
        [](const ScanTile<Real>& tile, ScanView<const Real> inputs, ScanView<Real> states,
           std::pmr::memory_resource& scratch) {
          with_algebra(tile.blocks, scratch,
                       [&](const auto& algebra) { scan_forward(algebra, tile, inputs, states); });
        },
    .backward =
        [](const ScanTile<Real>& tile, ScanView<const Real> states,
           const ScanTileGradients<Real>& gradients, std::pmr::memory_resource& scratch) {
          with_algebra(tile.blocks, scratch, [&](const auto& algebra) {
            scan_backward(algebra, tile, states, gradients);
          });
        },
};

}  // namespace
}  // namespace kinema::kernels
