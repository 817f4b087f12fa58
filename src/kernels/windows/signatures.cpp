#include <optional>

#include "kernels/dispatch.hpp"
#include "kernels/signature/logarithm_series.hpp"
#include "kernels/signature/tensor_algebra.hpp"
#include "kernels/windows/products.hpp"

namespace kinema::kernels {
namespace {

/// S ⊗ exp(z) or exp(z) ⊗ S by Horner's scheme. Level n of the first is Gₙ, where G₁ = S₁ + z/n and
/// Gₖ = Sₖ + Gₖ₋₁ ⊗ z/(n − k + 1). The second has the outer products' factors swapped.
template <typename Layout>
class IncrementProduct {
 public:
  using Value = typename Layout::Value;

  explicit IncrementProduct(const Levels& levels) : levels_(levels) {}

  template <bool appends>
  void multiply(Index depth, Value* out, const Value* signature, const Value* z) {
    scale_increment(z);
    for (Index level = 1; level <= depth; ++level) {
      for (Index k = 1; k <= level; ++k) {
        write_partial_sum<appends>(k < level ? sums_.get() : out, signature, level, k);
      }
    }
  }

  /// Reads only the levels of `signature` below the top.
  template <bool appends>
  void backward(const Value* signature, const Value* z, const Value* cotangent,
                Value* signature_gradient, Value* z_gradient) {
    scale_increment(z);
    std::fill_n(scaled_gradients_.get(), levels_.depth() * d_, Value{});
    std::copy_n(cotangent, levels_.size(), signature_gradient);
    for (Index level = 1; level <= levels_.depth(); ++level) {
      for (Index k = 1; k < level; ++k) {
        write_partial_sum<appends>(sums_.get(), signature, level, k);
      }
      Value* gradients = sum_gradients_.get();
      std::fill_n(gradients, levels_.start(level), Value{});
      const Value* sum_cotangent = cotangent + levels_.start(level);
      for (Index k = level; k > 1; --k) {
        const auto sum = get_level<Value>(levels_, k - 1, sums_.get(), gradients);
        const auto step = get_scaled(level - k + 1);
        add_outer_gradients(sum_cotangent, appends ? sum : step, appends ? step : sum);
        sum_cotangent = sum.gradient;
      }
      add_values(get_scaled(level).gradient, sum_cotangent, d_);
      add_values(signature_gradient, gradients, levels_.start(level));
    }
    std::fill_n(z_gradient, d_, Value{});
    for (Index divisor = 1; divisor <= levels_.depth(); ++divisor) {
      for (Index letter = 0; letter < d_; ++letter) {
        z_gradient[letter] += get_scaled(divisor).gradient[letter] * get_reciprocal(divisor);
      }
    }
  }

 private:
  using Work = typename Layout::Work;

  static Work get_reciprocal(Index divisor) { return 1 / static_cast<Work>(divisor); }
  static void add_values(Value* sum, const Value* term, Index count) {
    std::transform(sum, sum + count, term, sum, std::plus{});
  }

  /// z/divisor
  OuterFactor<Value> get_scaled(Index divisor) const {
    return {&scaled_[(divisor - 1) * d_], d_, &scaled_gradients_[(divisor - 1) * d_]};
  }

  void scale_increment(const Value* z) {
    for (Index divisor = 1; divisor <= levels_.depth(); ++divisor) {
      const Work scale = get_reciprocal(divisor);
      for (Index letter = 0; letter < d_; ++letter) {
        scaled_[(divisor - 1) * d_ + letter] = z[letter] * scale;
      }
    }
  }

  /// Writes Gₖ of `level` to level k of `out`.
  template <bool appends>
  KINEMA_INLINE void write_partial_sum(Value* out, const Value* signature, Index level, Index k) {
    const auto step = get_scaled(level - k + 1);
    if (k == 1) {
      std::transform(signature, signature + d_, step.values, out, std::plus{});
      return;
    }
    const auto sum = get_level<Value>(levels_, k - 1, sums_.get());
    add_outer_product(out + levels_.start(k), signature + levels_.start(k), appends ? sum : step,
                      appends ? step : sum);
  }

  const Levels& levels_;
  Index d_ = levels_.dimension();
  typename Layout::Buffer scaled_ = Layout::allocate(levels_.depth() * d_);
  typename Layout::Buffer scaled_gradients_ = Layout::allocate(levels_.depth() * d_);
  typename Layout::Buffer sums_ = Layout::allocate(levels_.start(levels_.depth()));
  typename Layout::Buffer sum_gradients_ = Layout::allocate(levels_.start(levels_.depth()));
};

/// Signatures under Chen's product, as `WindowProducts` takes them. No gradient depends on the top
/// level's values, so a backward pass leaves them out of its states.
template <typename Layout>
class SignatureMonoid {
 public:
  using Value = typename Layout::Value;

  SignatureMonoid(const SignatureProducts& products, bool is_backward)
      : levels_(products.levels),
        state_depth_(levels_.depth() - (is_backward ? 1 : 0)),
        factors_are_increments_(products.factors_are_increments),
        is_output_linear(products.basis == nullptr),
        output_size(is_output_linear ? element_size : std::ssize(products.basis->lyndon_stems)) {
    if (products.basis != nullptr) {
      logarithm_.emplace(*products.basis);
      logarithm_result_ = Layout::allocate(is_backward ? element_size : output_size);
    }
  }

  void set_identity(Value* state) const { std::fill_n(state, state_size, Value{}); }

  void multiply(Value* out, const Value* a, const Value* b) const {
    std::transform(a, a + state_size, b, out, std::plus{});
    add_tensor_product(levels_, state_depth_, out, a, b);
  }
  void append(Value* out, const Value* a, const Value* factor) {
    factors_are_increments_ ? increments_.template multiply<true>(state_depth_, out, a, factor)
                            : multiply(out, a, factor);
  }
  void prepend(Value* out, const Value* factor, const Value* b) {
    factors_are_increments_ ? increments_.template multiply<false>(state_depth_, out, b, factor)
                            : multiply(out, factor, b);
  }

  void multiply_backward(const Value* a, const Value* b, const Value* cotangent, Value* a_gradient,
                         Value* b_gradient) const {
    std::copy_n(cotangent, element_size, a_gradient);
    std::copy_n(cotangent, element_size, b_gradient);
    add_tensor_gradients(levels_, levels_.depth(), a, b, cotangent, a_gradient, b_gradient);
  }
  void append_backward(const Value* a, const Value* factor, const Value* cotangent,
                       Value* a_gradient, Value* factor_gradient) {
    factors_are_increments_
        ? increments_.template backward<true>(a, factor, cotangent, a_gradient, factor_gradient)
        : multiply_backward(a, factor, cotangent, a_gradient, factor_gradient);
  }
  void prepend_backward(const Value* factor, const Value* b, const Value* cotangent,
                        Value* factor_gradient, Value* b_gradient) {
    factors_are_increments_
        ? increments_.template backward<false>(b, factor, cotangent, b_gradient, factor_gradient)
        : multiply_backward(factor, b, cotangent, factor_gradient, b_gradient);
  }

  const Value* compute_output(const Value* signature) {
    if (is_output_linear) {
      return signature;
    }
    logarithm_->forward(signature, logarithm_result_.get());
    return logarithm_result_.get();
  }
  const Value* compute_output_backward(const Value* state, Value* cotangent) {
    if (is_output_linear) {
      return cotangent;
    }
    logarithm_->backward(state, cotangent, logarithm_result_.get());
    return logarithm_result_.get();
  }

 private:
  const Levels& levels_;
  Index state_depth_;
  bool factors_are_increments_;
  IncrementProduct<Layout> increments_{levels_};
  std::optional<Logarithm<typename Layout::Work, Value>> logarithm_;
  typename Layout::Buffer logarithm_result_;

 public:
  const bool factors_are_elements = !factors_are_increments_;
  const bool is_output_linear;
  const Index element_size = levels_.size();
  const Index factor_size = factors_are_increments_ ? levels_.dimension() : element_size;
  const Index state_size = levels_.start(state_depth_ + 1);
  const Index output_size;
};

template <typename Real, typename Work>
void multiply_signatures(const SignatureProducts& products, const WindowRun& run,
                         std::span<const WindowLane<Real, Work>> lanes) {
  dispatch_lanes<Work>(std::ssize(lanes), products.levels.size(), [&]<typename Layout>(Layout) {
    SignatureMonoid<Layout> monoid(products, lanes.front().cotangents != nullptr);
    WindowProducts<Real, Layout, SignatureMonoid<Layout>>(monoid, run).process(lanes);
  });
}

template <typename Real, typename Work>
using Table = WindowKernels<SignatureProducts, Real, Work>;

template <typename Real, typename Work>
constexpr Table<Real, Work> signature_window_kernels{multiply_signatures<Real, Work>};

}  // namespace

template <>
const Table<float, float>& kernel_table<Table<float, float>, compiled_for>() {
  return signature_window_kernels<float, float>;
}

template <>
const Table<float, double>& kernel_table<Table<float, double>, compiled_for>() {
  return signature_window_kernels<float, double>;
}

template <>
const Table<double, double>& kernel_table<Table<double, double>, compiled_for>() {
  return signature_window_kernels<double, double>;
}

}  // namespace kinema::kernels
