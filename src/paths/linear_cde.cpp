#include "kinema/paths/linear_cde.hpp"

#include <algorithm>
#include <functional>

#include "kernels/dense.hpp"
#include "kernels/dispatch.hpp"
#include "paths/batch.hpp"
#include "paths/projection.hpp"
#include "paths/scan_pass.hpp"

namespace kinema {

using internal::ScanCoefficients;
using internal::ScanPass;
using internal::ScanTileRange;

/// One shard's matrices, with a row for each step of each sequence of a tile.
template <typename Real>
class LinearCDE<Real>::TileBuffers {
 public:
  TileBuffers(const LinearCDE& layer, const IncrementBatch<Real>& inputs)
      : layer_(&layer),
        inputs_(&inputs),
        dimension_(layer.shape_.dimension),
        width_(std::ssize(layer.weights_) / dimension_) {}

  ScanCoefficients<const Real> compute_coefficients(const ScanTileRange& tile) {
    const Index input_size = inputs_->dimension();
    step_count_ = std::ranges::max(tile.step_counts);
    row_count_ = std::ssize(tile.step_counts) * step_count_;
    increments_.assign(row_count_ * dimension_, 0);
    for_each_row(tile, [&](Index row, Index sequence, Index step) {
      increments_[(row + 1) * dimension_ - 1] = 1;  // Overwritten unless there is a bias.
      std::copy_n(&(*inputs_)[sequence][step * input_size], input_size,
                  &increments_[row * dimension_]);
    });
    coefficients_.assign(row_count_ * width_, 0);
    add_product(get_rows(coefficients_, width_), get_rows(increments_, dimension_).as_const(),
                get_weights(dimension_), kernels::Transposed::neither);
    return split<const Real>(coefficients_.data());
  }

  ScanCoefficients<Real> clear_coefficient_gradient() {
    coefficient_gradient_.assign(coefficients_.size(), 0);
    return split<Real>(coefficient_gradient_.data());
  }

  /// Adds to `weight_gradient`, and writes the tile's rows of `input_gradient` unless it is empty.
  void backpropagate(const ScanTileRange& tile, std::span<Real> input_gradient) {
    const auto gradient = get_rows(coefficient_gradient_, width_).as_const();
    weight_gradient.resize(layer_->weights_.size());
    add_product({weight_gradient.data(), dimension_, width_, width_},
                get_rows(increments_, dimension_).as_const(), gradient, kernels::Transposed::left);
    if (input_gradient.empty()) {
      return;
    }
    const Index input_size = inputs_->dimension();
    std::vector<Real>& rows = increments_;
    rows.assign(row_count_ * input_size, 0);
    add_product(get_rows(rows, input_size), gradient, get_weights(input_size),
                kernels::Transposed::right);
    for_each_row(tile, [&](Index row, Index sequence, Index step) {
      std::copy_n(&rows[row * input_size], input_size,
                  &input_gradient[(sequence * inputs_->padded_length() + step) * input_size]);
    });
  }

  std::vector<Real> weight_gradient;  ///< Empty until the shard has run a tile.

 private:
  static void add_product(kernels::Block<Real> result, kernels::Block<const Real> left,
                          kernels::Block<const Real> right, kernels::Transposed transposed) {
    kernels::active<kernels::ProductKernels<Real>>().add_product(result, 1, left, right,
                                                                 transposed);
  }

  void for_each_row(const ScanTileRange& tile, auto visit) const {
    for (Index sequence = 0; sequence < std::ssize(tile.step_counts); ++sequence) {
      for (Index step = 0; step < tile.step_counts[sequence]; ++step) {
        visit(sequence * step_count_ + step, tile.first_sequence + sequence,
              tile.first_step + step);
      }
    }
  }

  kernels::Block<Real> get_rows(std::vector<Real>& values, Index column_count) const {
    return {values.data(), row_count_, column_count, column_count};
  }
  [[nodiscard]] kernels::Block<const Real> get_weights(Index row_count) const {
    return {layer_->weights_.data(), row_count, width_, width_};
  }

  template <typename Number>
  ScanCoefficients<Number> split(Number* rows) const {
    const Index channel_stride = width_ / layer_->shape_.channels;
    const auto make_view = [&](Index offset) {
      return kernels::ScanView<Number>{rows + offset, step_count_ * width_, width_, channel_stride};
    };
    return {make_view(0), make_view(std::ssize(layer_->free_entries_))};
  }

  const LinearCDE* layer_;
  const IncrementBatch<Real>* inputs_;
  Index dimension_;
  Index width_;
  Index step_count_ = 0;
  Index row_count_ = 0;
  std::vector<Real> increments_;
  std::vector<Real> coefficients_;
  std::vector<Real> coefficient_gradient_;
};

template <typename Real>
LinearCDE<Real>::LinearCDE(const Generators<Real>& generators, std::span<const Real> input_weights,
                           bool bias)
    : group_(generators.group()), shape_(generators.shape()), bias_(bias) {
  const auto [channels, d, m] = shape_;
  require(get_input_size() > 0, "with a bias, a channel needs at least 2 generators, got {}", d);
  require_rows(input_weights.size(), channels, d * m, "input weights");
  require(all_finite(input_weights), "input_weights has an entry that is not finite");
  for (Index entry = 0; entry < m * m; ++entry) {
    if (group_ != Group::so || entry / m < entry % m) {
      free_entries_.push_back(entry);
    }
  }
  weights_.resize(d * channels * (free_entries_.size() + m));
  Real* target = weights_.data();
  for (Index coordinate = 0; coordinate < d; ++coordinate) {
    for (Index matrix = coordinate; matrix < channels * d; matrix += d) {
      for (const Index entry : free_entries_) {
        *target++ = generators.values()[matrix * m * m + entry];
      }
      target = std::copy_n(&input_weights[matrix * m], m, target);
    }
  }
}

template <typename Real>
ScanShape LinearCDE<Real>::get_scan_shape(const IncrementBatch<Real>& inputs) const {
  require(inputs.dimension() == get_input_size(),
          "the inputs have {} dimensions, but the layer's input size is {}", inputs.dimension(),
          get_input_size());
  return {inputs.count(), inputs.padded_length(), shape_.channels, shape_.matrix_size};
}

template <typename Real>
void LinearCDE<Real>::solve(const IncrementBatch<Real>& inputs, std::span<const Real> initial_state,
                            std::span<Real> states) const {
  const ScanPass<Real> pass(get_scan_shape(inputs), inputs.steps(), initial_state,
                            group_ == Group::so, std::ssize(weights_) / shape_.channels);
  std::vector buffers(pass.get_shard_count(), TileBuffers(*this, inputs));
  pass.run_forward(
      states,
      [&](const ScanTileRange& tile) { return buffers[tile.shard].compute_coefficients(tile); },
      [&](Index sequence, Index step) {
        return all_finite(&inputs[sequence][step * inputs.dimension()], inputs.dimension());
      });
}

template <typename Real>
void LinearCDE<Real>::step(std::span<const Real> input, std::span<Real> state) const {
  std::vector<Real> next_state(state.size());
  solve({input, 1, 1, std::ssize(input)}, state, next_state);
  std::ranges::copy(next_state, state.begin());
}

template <typename Real>
void LinearCDE<Real>::solve_backward(const IncrementBatch<Real>& inputs,
                                     std::span<const Real> initial_state,
                                     std::span<const Real> states, std::span<const Real> cotangents,
                                     const LinearCDEGradients<Real>& gradients) const {
  const auto [channels, d, m] = shape_;
  const ScanPass<Real> pass(get_scan_shape(inputs), inputs.steps(), initial_state,
                            group_ == Group::so, 3 * std::ssize(weights_) / channels);
  require_rows(gradients.generators.size(), channels, d * m * m, "generators' gradient");
  require_rows(gradients.input_weights.size(), channels, d * m, "input weights' gradient");
  if (!gradients.inputs.empty()) {
    require_rows(gradients.inputs.size(), inputs.count(),
                 inputs.padded_length() * inputs.dimension(), "inputs' gradients");
  }
  std::ranges::fill(gradients.inputs, Real{0});
  // Each shard has its own sum, so the result does not depend on which thread ran first.
  std::vector buffers(pass.get_shard_count(), TileBuffers(*this, inputs));
  pass.run_backward(
      states, cotangents, gradients.initial_state,
      [&](const ScanTileRange& tile) { return buffers[tile.shard].compute_coefficients(tile); },
      [&](const ScanTileRange& tile) { return buffers[tile.shard].clear_coefficient_gradient(); },
      [&](const ScanTileRange& tile) {
        buffers[tile.shard].backpropagate(tile, gradients.inputs);
      });

  std::vector<Real> sum = std::move(buffers.front().weight_gradient);
  sum.resize(weights_.size());
  for (const TileBuffers& shard : std::span(buffers).subspan(1)) {
    std::ranges::transform(shard.weight_gradient, sum, sum.begin(), std::plus{});
  }
  unpack_gradient(sum, gradients);
}

template <typename Real>
void LinearCDE<Real>::unpack_gradient(std::span<const Real> weight_gradient,
                                      const LinearCDEGradients<Real>& gradients) const {
  const auto [channels, d, m] = shape_;
  std::ranges::fill(gradients.generators, Real{0});
  const Real* source = weight_gradient.data();
  for (Index coordinate = 0; coordinate < d; ++coordinate) {
    for (Index matrix = coordinate; matrix < channels * d; matrix += d) {
      for (const Index entry : free_entries_) {
        gradients.generators[matrix * m * m + entry] = *source++;
      }
      std::copy_n(source, m, &gradients.input_weights[matrix * m]);
      source += m;
    }
  }
  project_onto_algebra(group_, m, gradients.generators);
}

template class LinearCDE<float>;
template class LinearCDE<double>;

}  // namespace kinema
