#include "paths/scan_pass.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>

#include "kernels/dispatch.hpp"
#include "kinema/paths/generators.hpp"
#include "paths/batch.hpp"
#include "paths/scalars.hpp"

namespace kinema {

void ScanShape::validate() const {
  require(batch >= 0 && length >= 0 && channels > 0 && block_size > 0,
          "a scan needs at least one channel and one row, got shape ({}, {}, {}, {})", batch,
          length, channels, block_size);
  require(block_size <= GeneratorShape::max_matrix_size,
          "the block size {} exceeds the limit of {}", block_size, GeneratorShape::max_matrix_size);
}

namespace internal {
namespace {

// Enough rows (sequences × steps) in a tile for an efficient matrix product.
constexpr Index scan_tile_rows = 128;

// A vector of large matrices outgrows the cache, and a few recurrences leave its lanes empty.
kernels::Layout select_scan_layout(const ScanShape& shape, Index lanes) {
  constexpr Index max_lane_block_size = 16;
  const bool has_empty_lanes = 2 * shape.batch * shape.channels < lanes;
  return shape.block_size > max_lane_block_size || (has_empty_lanes && shape.block_size >= lanes)
             ? kernels::Layout::rows
             : kernels::Layout::lanes;
}

}  // namespace

template <typename Real>
ScanPass<Real>::ScanPass(const ScanShape& shape, std::span<const Index> lengths,
                         std::span<const Real> initial_state, bool skew, Index extra_operations)
    : shape_(shape),
      lengths_(lengths.begin(), lengths.end()),
      initial_state_(initial_state),
      table_(&kernels::active<kernels::ScanKernels<Real>>()) {
  shape.validate();
  require_rows(initial_state.size(), shape.batch, shape.get_hidden_size(), "initial states");
  require(lengths.empty() || std::ssize(lengths) == shape.batch,
          "there are {} sequences but {} lengths", shape.batch, lengths.size());
  lengths_.resize(shape.batch, shape.length);
  for (Index sequence = 0; sequence < shape.batch; ++sequence) {
    require(lengths_[sequence] >= 0 && lengths_[sequence] <= shape.length,
            "the length of sequence {} must be from 0 to {}, got {}", sequence, shape.length,
            lengths_[sequence]);
  }
  const Index m = shape.block_size;
  blocks_ = kernels::describe_blocks<Real>(select_scan_layout(shape, table_->lanes), m, skew);
  constexpr double seconds_per_operation = 5e-11;
  seconds_ = seconds_per_operation * static_cast<double>(shape.batch * shape.length) *
             static_cast<double>(shape.channels * (6 * m * m * m + 64 + extra_operations));

  // A tile's recurrences fill whole vectors, unless that would leave threads without a tile.
  const Index threads = choose_thread_count(seconds_);
  const Index lanes = blocks_.layout == kernels::Layout::lanes ? table_->lanes : 1;
  const Index filling = lanes / std::gcd(lanes, shape.channels);
  const Index filling_rows = filling * std::max<Index>(shape.length, 1);
  tile_sequences_ = std::min(divide_rounding_up(scan_tile_rows, filling_rows) * filling,
                             std::max<Index>(divide_rounding_up(shape.batch, threads), 1));
  tile_steps_ = divide_rounding_up(scan_tile_rows, tile_sequences_);
  shard_count_ = std::clamp<Index>(divide_rounding_up(shape.batch, tile_sequences_), 1, threads);
}

template <typename Real>
void ScanPass<Real>::for_each_tile(std::span<const Index> lengths, bool reverse, auto visit) const {
  parallel_for(shard_count_, seconds_, [&](Index shard) {
    std::vector<Index> step_counts;
    for (Index first = shard * tile_sequences_; first < shape_.batch;
         first += shard_count_ * tile_sequences_) {
      const auto own = lengths.subspan(first, std::min(tile_sequences_, shape_.batch - first));
      const Index tile_count = divide_rounding_up(std::ranges::max(own), tile_steps_);
      step_counts.resize(own.size());
      for (Index tile = 0; tile < tile_count; ++tile) {
        const Index first_step = (reverse ? tile_count - 1 - tile : tile) * tile_steps_;
        std::ranges::transform(own, step_counts.begin(), [&](Index length) {
          return std::clamp<Index>(length - first_step, 0, tile_steps_);
        });
        std::array<std::byte, 32768> stack;  // Enough to keep small matrices off the heap.
        std::pmr::monotonic_buffer_resource scratch(stack.data(), stack.size());
        visit(ScanTileRange{shard, first, first_step, step_counts}, scratch);
      }
    }
  });
}

template <typename Real>
kernels::ScanTile<Real> ScanPass<Real>::make_tile(const ScanTileRange& range, const Real* states,
                                                  kernels::ScanView<const Real> elements) const {
  const Index m = shape_.block_size;
  const kernels::ScanView<const Real> initial{initial_state_.data(), shape_.get_hidden_size(), 0,
                                              m};
  return {blocks_, shape_.channels, range.step_counts, elements,
          range.first_step == 0
              ? initial.slice(range.first_sequence, 0)
              : make_view(states, m).slice(range.first_sequence, range.first_step - 1)};
}

template <typename Real>
void ScanPass<Real>::run_forward(std::span<Real> states,
                                 const GetCoefficients<const Real>& get_coefficients,
                                 const IsStepFinite& is_step_finite) const {
  const Index hidden_size = shape_.get_hidden_size();
  require_rows(states.size(), shape_.batch, shape_.length * hidden_size, "states");
  const auto view = make_view(states.data(), shape_.block_size);
  for_each_tile(lengths_, false, [&](const ScanTileRange& range, auto& scratch) {
    const auto [elements, inputs] = get_coefficients(range);
    table_->forward(make_tile(range, states.data(), elements), inputs,
                    view.slice(range.first_sequence, range.first_step), scratch);
  });
  for (Index sequence = 0; sequence < shape_.batch; ++sequence) {
    const Index length = lengths_[sequence];
    const Real* last =
        length > 0 ? view.at(sequence, length - 1) : &initial_state_[sequence * hidden_size];
    for (Index step = length; step < shape_.length; ++step) {
      std::copy_n(last, hidden_size, view.at(sequence, step));
    }
    // A non-finite value propagates through every later step, so the last state suffices.
    if (length > 0 && !all_finite(last, hidden_size)) {
      check_overflow(sequence, states, is_step_finite);
    }
  }
}

template <typename Real>
void ScanPass<Real>::check_overflow(Index sequence, std::span<const Real> states,
                                    const IsStepFinite& is_step_finite) const {
  const Index hidden_size = shape_.get_hidden_size();
  const auto view = make_view(states.data(), shape_.block_size);
  Index step = 0;
  while (all_finite(view.at(sequence, step), hidden_size)) {
    ++step;
  }
  if (all_finite(&initial_state_[sequence * hidden_size], hidden_size) &&
      is_step_finite(sequence, step)) {
    fail<Overflow>(
        "the state of sequence {} overflows {} at step {}: scale the inputs or the matrices down",
        sequence, precision_name<Real>, step);
  }
}

template <typename Real>
std::vector<Index> ScanPass<Real>::run_backward(
    std::span<const Real> states, std::span<const Real> cotangents,
    std::span<Real> initial_state_gradient, const GetCoefficients<const Real>& get_coefficients,
    const GetCoefficients<Real>& get_targets,
    const std::function<void(const ScanTileRange&)>& finish) const {
  const Index m = shape_.block_size;
  const Index hidden_size = shape_.get_hidden_size();
  require_rows(states.size(), shape_.batch, shape_.length * hidden_size, "states");
  require_rows(cotangents.size(), shape_.batch, shape_.length * hidden_size, "cotangents");
  require_rows(initial_state_gradient.size(), shape_.batch, hidden_size,
               "initial states' gradients");
  const auto cotangent_view = make_view(cotangents.data(), m);
  const kernels::ScanView<Real> adjoint{initial_state_gradient.data(), hidden_size, 0, m};
  const auto is_zero = [&](const Real* row) {
    return std::all_of(row, row + hidden_size, [](Real value) { return value == 0; });
  };

  std::ranges::fill(initial_state_gradient, Real{0});
  std::vector<Index> lengths = lengths_;
  for (Index sequence = 0; sequence < shape_.batch; ++sequence) {
    // The padding repeats the last state, so its cotangents are added to that one's.
    Real* sum = adjoint.at(sequence, 0);
    Index& length = lengths[sequence];
    for (Index step = length; step < shape_.length; ++step) {
      std::transform(sum, sum + hidden_size, cotangent_view.at(sequence, step), sum, std::plus{});
    }
    // Skipping the steps that the loss does not use keeps their NaN out of the gradients.
    if (is_zero(sum)) {
      while (length > 0 && is_zero(cotangent_view.at(sequence, length - 1))) {
        --length;
      }
    }
  }
  for_each_tile(lengths, true, [&](const ScanTileRange& range, auto& scratch) {
    const auto tile = make_tile(range, states.data(), get_coefficients(range).elements);
    const auto [elements, inputs] = get_targets(range);
    table_->backward(tile,
                     make_view(states.data(), m).slice(range.first_sequence, range.first_step),
                     {cotangent_view.slice(range.first_sequence, range.first_step),
                      adjoint.slice(range.first_sequence, 0), elements, inputs},
                     scratch);
    finish(range);
  });
  return lengths;
}

template class ScanPass<float>;
template class ScanPass<double>;

}  // namespace internal
}  // namespace kinema
