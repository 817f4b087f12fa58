#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "kernels/lanes.hpp"
#include "kernels/windows/table.hpp"
#include "kinema/core/interrupt.hpp"

// Each window of a run is a suffix product, which ends at the pivot, times a prefix product, which
// begins there. That is three products a window whatever its width, and nothing is inverted.
//
// A `Monoid` has
//
//     factor_size, element_size, output_size
//     state_size          the leading part of an element that the products compute
//     factors_are_elements
//     set_identity(state)
//     multiply(out, a, b), append(out, a, factor), prepend(out, factor, b)
//     multiply_backward(a, b, cotangent, a_gradient, b_gradient), and the other two alike
//     compute_output(element), compute_output_backward(state, cotangent)
//     is_output_linear    whether `compute_output_backward` ignores the state
//
// Results never overlap the operands, and gradients are overwritten.

namespace kinema::kernels {
// Each instruction set has its own copy of these.
namespace {

template <typename Real, typename Layout, typename Monoid>
class WindowProducts {
 public:
  using Work = typename Layout::Work;
  using Value = typename Layout::Value;
  using Lane = WindowLane<Real, Work>;

  WindowProducts(Monoid& monoid, const WindowRun& run) : monoid_(monoid), run_(run) {
    monoid.set_identity(identity_.get());
  }

  void process(std::span<const Lane> lanes) {
    const bool is_backward = lanes.front().cotangents != nullptr;
    const Index last_end = run_.get_end(run_.window_count - 1);
    states_ = Layout::allocate((is_backward ? last_end + 1 : suffix_count_) * monoid_.state_size);
    if (is_backward) {
      suffix_gradients_ = Layout::allocate(suffix_count_ * monoid_.element_size);
    }
    for (; !lanes.empty(); lanes = lanes.subspan(std::min(lanes.size(), lanes_.size()))) {
      window_count_ = 0;
      for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
        lanes_[lane] = lane < lanes.size() ? lanes[lane] : Lane{nullptr, 0};
        const Index count = lanes_[lane].window_count;
        factor_counts_[lane] = count == 0 ? 0 : run_.get_end(count - 1);
        window_counts_[lane] = count;
        window_count_ = std::max(window_count_, count);
      }
      is_backward ? backward() : forward();
    }
  }

 private:
  using Buffer = typename Layout::Buffer;
  using Counts = std::array<Index, Layout::count>;

  /// State k is the suffix product of window k.
  void write_suffixes() {
    const Value* suffix = identity_.get();
    Index factor = run_.pivot;
    for (Index window = std::min(window_count_, suffix_count_) - 1; window >= 0; --window) {
      for (const Index begin = window * run_.begin_stride; factor > begin;) {
        Value* product = --factor == begin ? get_state(window) : get_temporary();
        if (suffix == identity_.get() && monoid_.factors_are_elements) {
          load_factor(factor, product);
        } else {
          monoid_.prepend(product, load_factor(factor), suffix);
        }
        suffix = product;
      }
    }
  }

  void forward() {
    write_suffixes();
    const Value* prefix = identity_.get();
    Index factor = run_.pivot;
    for (Index window = 0; window < window_count_; ++window) {
      for (; factor < run_.get_end(window); ++factor) {
        Value* product = get_temporary();
        if (prefix == identity_.get() && monoid_.factors_are_elements) {
          load_factor(factor, product);
        } else {
          monoid_.append(product, prefix, load_factor(factor));
        }
        prefix = product;
      }
      const Value* element = window < suffix_count_ ? join(get_state(window), prefix) : prefix;
      Layout::store(monoid_.compute_output(element), monoid_.output_size,
                    get_output_rows(&Lane::outputs, window, unused_outputs_));
    }
  }

  /// State i is the product of the factors between index i and the pivot.
  void backward() {
    const Index last_end = run_.get_end(window_count_ - 1);
    monoid_.set_identity(get_state(run_.pivot));
    for (Index factor = run_.pivot - 1; factor >= 0; --factor) {
      monoid_.prepend(get_state(factor), load_factor(factor), get_state(factor + 1));
    }
    for (Index factor = run_.pivot; factor < last_end; ++factor) {
      monoid_.append(get_state(factor + 1), get_state(factor), load_factor(factor));
    }
    backpropagate_prefixes(last_end);
    backpropagate_suffixes();
  }

  void backpropagate_prefixes(Index end) {
    Value* gradient = get_temporary();
    std::fill_n(gradient, monoid_.element_size, Value{});
    for (Index window = window_count_ - 1; window >= 0; --window) {
      add_element(gradient, backpropagate_output(window));
      for (; end > run_.get_end(std::max<Index>(window - 1, 0)); --end) {
        Value* previous = get_temporary();
        monoid_.append_backward(get_state(end - 1), load_factor(end - 1), gradient, previous,
                                factor_gradient_.get());
        add_factor_gradient(end - 1);
        gradient = previous;
      }
    }
  }

  /// Returns the gradient of the window's prefix, and stores that of its suffix.
  const Value* backpropagate_output(Index window) {
    Layout::load(get_output_rows(&Lane::cotangents, window, zero_cotangents_), monoid_.output_size,
                 cotangent_.get());
    const Value* prefix = get_state(run_.get_end(window));
    if (window >= suffix_count_) {
      return monoid_.compute_output_backward(prefix, cotangent_.get());
    }
    const Value* suffix = get_state(window * run_.begin_stride);
    const Value* state = monoid_.is_output_linear ? nullptr : join(suffix, prefix);
    monoid_.multiply_backward(suffix, prefix,
                              monoid_.compute_output_backward(state, cotangent_.get()),
                              get_suffix_gradient(window), product_.get());
    return product_.get();
  }

  void backpropagate_suffixes() {
    Value* gradient = get_temporary();
    std::fill_n(gradient, monoid_.element_size, Value{});
    for (Index factor = 0, window = 0; factor < run_.pivot; ++factor) {
      if (window < window_count_ && factor == window * run_.begin_stride) {
        add_element(gradient, get_suffix_gradient(window++));
      }
      Value* next = get_temporary();
      monoid_.prepend_backward(load_factor(factor), get_state(factor + 1), gradient,
                               factor_gradient_.get(), next);
      add_factor_gradient(factor);
      gradient = next;
    }
  }

  const Value* join(const Value* suffix, const Value* prefix) {
    if (prefix == identity_.get()) {
      return suffix;
    }
    monoid_.multiply(product_.get(), suffix, prefix);
    return product_.get();
  }

  void add_element(Value* sum, const Value* term) const {
    std::transform(sum, sum + monoid_.element_size, term, sum, std::plus{});
  }

  /// Row `index` of each lane's `array`, or `fallback` for a lane that has no such row.
  template <typename Stored>
  auto get_rows(Stored* Lane::* array, Index index, Index stride, const Counts& counts,
                std::type_identity_t<Stored>* fallback) const {
    typename Layout::template Rows<Stored> rows;
    KINEMA_UNROLL
    for (int lane = 0; lane < Layout::count; ++lane) {
      rows[lane] = index < counts[lane] ? lanes_[lane].*array + index * stride : fallback;
    }
    return rows;
  }

  template <typename Stored>
  auto get_output_rows(Stored* Lane::* array, Index window, std::vector<Real>& fallback) const {
    return get_rows(array, window, run_.output_row_stride, window_counts_, fallback.data());
  }

  const Value* load_factor(Index factor) {
    load_factor(factor, factor_.get());
    return factor_.get();
  }

  void load_factor(Index factor, Value* values) {
    constexpr Index values_between_interrupt_checks = Index{1} << 18;
    unchecked_values_ += monoid_.element_size;
    if (unchecked_values_ > values_between_interrupt_checks) {
      unchecked_values_ = 0;
      check_interrupt();
    }
    Layout::load(get_rows(&Lane::factors, factor, run_.factor_row_stride, factor_counts_,
                          zero_factors_.data()),
                 monoid_.factor_size, values);
  }

  void add_factor_gradient(Index factor) {
    Layout::template store<true>(factor_gradient_.get(), monoid_.factor_size,
                                 get_rows(&Lane::factor_gradients, factor, run_.factor_row_stride,
                                          factor_counts_, unused_gradients_.data()));
  }

  Value* get_state(Index index) { return states_.get() + index * monoid_.state_size; }
  Value* get_suffix_gradient(Index window) {
    return suffix_gradients_.get() + window * monoid_.element_size;
  }
  /// Alternates between two elements, so the previous result stays valid.
  Value* get_temporary() {
    std::swap(temporary_, other_temporary_);
    return temporary_.get();
  }

  Monoid& monoid_;
  WindowRun run_;
  /// The number of windows that begin before the pivot.
  Index suffix_count_ =
      run_.pivot == 0 ? 0 : std::min(run_.window_count, (run_.pivot - 1) / run_.begin_stride + 1);
  std::array<Lane, Layout::count> lanes_{};
  Counts factor_counts_{};
  Counts window_counts_{};
  Index window_count_ = 0;  ///< The maximum over `lanes_`.
  Index unchecked_values_ = 0;
  Buffer states_;
  Buffer suffix_gradients_;
  Buffer identity_ = Layout::allocate(monoid_.element_size);
  Buffer temporary_ = Layout::allocate(monoid_.element_size);
  Buffer other_temporary_ = Layout::allocate(monoid_.element_size);
  Buffer product_ = Layout::allocate(monoid_.element_size);
  Buffer cotangent_ = Layout::allocate(monoid_.output_size);
  Buffer factor_ = Layout::allocate(monoid_.factor_size);
  Buffer factor_gradient_ = Layout::allocate(monoid_.factor_size);
  std::vector<Work> zero_factors_ = std::vector<Work>(monoid_.factor_size);
  std::vector<Work> unused_gradients_ = zero_factors_;
  std::vector<Real> zero_cotangents_ = std::vector<Real>(monoid_.output_size);
  std::vector<Real> unused_outputs_ = zero_cotangents_;
};

}  // namespace
}  // namespace kinema::kernels
