#pragma once

#include <cstdint>
#include <limits>

#include "kernels/cuda/device_algebra.hpp"
#include "kernels/development/dual.hpp"
#include "kernels/development/exponential.hpp"

// hₜ = exp(Aₜ) hₜ₋₁ + bₜ. The exponentials and their derivatives are independent, so a thread group
// takes each. Only the matrix-vector products run in the order of time.

namespace kinema::kernels::cuda {

/// A "matrix index" numbers (sequence, step, channel).
template <typename Real>
struct ScanJob {
  Channel<Real> blocks;
  Tiling tiling;
  Index batch;
  Index length;
  Index channels;

  const Real* elements;
  const Real* inputs;
  const Real* initial_state;
  const std::int64_t* lengths;  ///< Or null.
  Real* states;                 ///< Only read in the backward pass.
  const Real* cotangents;
  Real* element_gradient;
  Real* input_gradient;
  Real* initial_state_gradient;

  // exp(Aₜ) = transition + identity weight · I, which keeps the digits of a small step.
  Real* transitions;
  Real* identity_weights;

  [[nodiscard]] KINEMA_PORTABLE Index count_matrices() const { return batch * length * channels; }
  [[nodiscard]] KINEMA_PORTABLE Index count_steps(Index sequence) const {
    return lengths != nullptr ? lengths[sequence] : length;
  }
};

/// Writes each step's exponential or, with `gradient`, the gradient of its element.
template <typename Algebra, bool gradient>
struct ExponentiateSteps {
  using Real = typename Algebra::Real;

  ScanJob<Real> job;

  KINEMA_PORTABLE KINEMA_INLINE void operator()() const {
    const Index group = get_global_thread_index() / job.tiling.group_threads();
    const Index index = std::min(group, job.count_matrices() - 1);
    const Index step = index / job.channels % job.length;
    const bool is_live = step < job.count_steps(index / job.channels / job.length);
    const Index m = job.blocks.size;
    Real* scratch = nullptr;
    const Algebra algebra(job.blocks, scratch, group != index);
    const Real* element = is_live ? job.elements + index * m * m : nullptr;
    if constexpr (gradient) {
      differentiate(algebra, element, index, step);
    } else {
      auto argument = algebra.matrix();
      auto result = algebra.matrix();
      algebra.fill(argument, [&](int i, int j) { return read_entry(element, i, j); });
      const auto form = Exponential(algebra, job.blocks)(result, argument);
      algebra.store(result, job.transitions + index * m * m);
      if (group == index && algebra.threads().rank() == 0) {
        job.identity_weights[index] = form.less_identity ? 1 : 0;
      }
    }
  }

 private:
  /// A null `element` is zero.
  [[nodiscard]] KINEMA_PORTABLE Real read_entry(const Real* element, int row, int column) const {
    const Real entry = element != nullptr ? element[row * job.blocks.size + column] : Real{0};
    return row == column ? clamp_decay_rate<Real>(entry) : entry;
  }

  /// exp(Aᵀ + ε λₜhₜ₋₁ᵀ) = exp(A)ᵀ + ε ∂L/∂A. A zero λ hides values that are not finite.
  KINEMA_PORTABLE KINEMA_INLINE void differentiate(const Algebra& algebra, const Real* element,
                                                   Index index, Index step) const {
    const Index m = job.blocks.size;
    const Index recurrence =
        index / job.channels / job.length * job.channels + index % job.channels;
    const Real* adjoint = job.input_gradient + index * m;
    const Real* previous =
        step > 0 ? job.states + (index - job.channels) * m : job.initial_state + recurrence * m;
    const DualAlgebra dual(algebra);
    auto argument = dual.matrix();
    auto result = dual.matrix();
    algebra.fill(argument.tangent, [&](int i, int j) {
      return adjoint[i] != 0 ? adjoint[i] * previous[j] : Real{0};
    });
    const bool is_used = algebra.sum_of(argument.tangent, Algebra::S::abs) != 0;
    algebra.fill(argument.value,
                 [&](int i, int j) { return is_used ? read_entry(element, j, i) : Real{0}; });
    Exponential(dual, job.blocks)(result, argument);
    algebra.store(result.tangent, job.element_gradient + index * m * m);
  }
};

/// The sequential part: the states or, with `backward`, the adjoints λₜ. A thread takes one row of
/// one recurrence, and the rows exchange their values through shared memory.
template <typename Real, bool backward>
struct RunRecurrences {
  static constexpr int threads = Tiling::largest;
  static constexpr Index shared_bytes = 2 * threads * sizeof(Real);

  ScanJob<Real> job;

  KINEMA_PORTABLE void operator()() const {
    const auto m = static_cast<int>(job.blocks.size);
    const int row = thread_index() % m;
    const Index recurrence = block_index() * (threads / m) + thread_index() / m;
    const bool is_active =
        thread_index() / m < threads / m && recurrence < job.batch * job.channels;
    const Index sequence = recurrence / job.channels;
    const Index step_count = is_active ? job.count_steps(sequence) : 0;
    Real value = is_active && !backward ? job.initial_state[recurrence * m + row] : 0;
    // A length cannot be checked without waiting for the device, so one out of range gives NaN.
    if (step_count < 0 || step_count > job.length) {
      value = std::numeric_limits<Real>::quiet_NaN();
    }
    for (Index done = 0; done < job.length; ++done) {
      const Index step = backward ? job.length - 1 - done : done;
      const Index index = (sequence * job.length + step) * job.channels + recurrence % job.channels;
      if (backward && is_active) {
        value += job.cotangents[index * m + row];
        job.input_gradient[index * m + row] = step < step_count ? value : 0;
      }
      // With two buffers, one barrier for each step suffices.
      Real* shared = shared_at<Real>(0) + done % 2 * threads + thread_index();
      *shared = value;
      Block::sync();
      if (step < step_count) {
        value = apply_transition(index, row, shared - row);
      }
      if (!backward && is_active) {
        job.states[index * m + row] = value;
      }
    }
    if (backward && is_active) {
      job.initial_state_gradient[recurrence * m + row] = value;
    }
  }

 private:
  /// One row of exp(A)·vector + b, or of exp(A)ᵀ·vector.
  [[nodiscard]] KINEMA_PORTABLE Real apply_transition(Index index, int row,
                                                      const Real* vector) const {
    const auto m = static_cast<int>(job.blocks.size);
    const Real* matrix = job.transitions + index * m * m;
    const Real identity_weight = job.identity_weights[index];
    Real sum = backward ? 0 : job.inputs[index * m + row];
    KINEMA_DEVICE_UNROLL(4)
    for (int k = 0; k < m; ++k) {
      const Real entry = matrix[backward ? k * m + row : row * m + k];
      sum += backward && vector[k] == 0 ? 0 : entry * vector[k];
    }
    return sum + identity_weight * vector[row];
  }
};

}  // namespace kinema::kernels::cuda
