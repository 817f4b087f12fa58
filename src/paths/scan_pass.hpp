#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/development/scan_table.hpp"
#include "kinema/paths/scan.hpp"

namespace kinema::internal {

/// Consecutive steps of consecutive sequences.
struct ScanTileRange {
  Index shard;  ///< Tiles of one shard never run concurrently.
  Index first_sequence;
  Index first_step;
  std::span<const Index> step_counts;  ///< For each sequence; 0 for one that has ended.
};

/// Aₜ and bₜ, or their gradients.
template <typename Number>
struct ScanCoefficients {
  kernels::ScanView<Number> elements;
  kernels::ScanView<Number> inputs;
};

/// The schedule of a scan: it partitions the batch into tiles that fit in the cache, and carries
/// the state or its adjoint from tile to tile. The caller supplies each tile's Aₜ and bₜ.
template <typename Real>
class ScanPass {
 public:
  /// Returns views whose origin is the tile's.
  template <typename Number>
  using GetCoefficients = std::function<ScanCoefficients<Number>(const ScanTileRange&)>;
  using IsStepFinite = std::function<bool(Index sequence, Index step)>;

  /// `lengths` may be empty. `skew` selects the storage of elements, as in `kernels::ScanTile`.
  /// `extra_operations` is the caller's cost for each step of a channel, in multiplications.
  ScanPass(const ScanShape& shape, std::span<const Index> lengths,
           std::span<const Real> initial_state, bool skew, Index extra_operations);

  [[nodiscard]] Index get_shard_count() const { return shard_count_; }

  /// A view of an array (batch, length, channels, entry_count).
  template <typename Number>
  [[nodiscard]] kernels::ScanView<Number> make_view(Number* data, Index entry_count) const {
    const Index step_stride = shape_.channels * entry_count;
    return {data, shape_.length * step_stride, step_stride, entry_count};
  }

  /// Throws `Overflow` at the first state that is not finite, if `is_step_finite` holds there.
  void run_forward(std::span<Real> states, const GetCoefficients<const Real>& get_coefficients,
                   const IsStepFinite& is_step_finite) const;

  /// Writes the gradients of each tile's steps to `get_targets(tile)`, then calls `finish(tile)`.
  /// Returns the steps of each sequence that were visited: later ones have a gradient of zero.
  std::vector<Index> run_backward(std::span<const Real> states, std::span<const Real> cotangents,
                                  std::span<Real> initial_state_gradient,
                                  const GetCoefficients<const Real>& get_coefficients,
                                  const GetCoefficients<Real>& get_targets,
                                  const std::function<void(const ScanTileRange&)>& finish) const;

 private:
  /// Calls `visit(tile, scratch)`, in the order of time for each sequence, or in `reverse`.
  void for_each_tile(std::span<const Index> lengths, bool reverse, auto visit) const;
  kernels::ScanTile<Real> make_tile(const ScanTileRange& range, const Real* states,
                                    kernels::ScanView<const Real> elements) const;
  void check_overflow(Index sequence, std::span<const Real> states,
                      const IsStepFinite& is_step_finite) const;

  ScanShape shape_;
  std::vector<Index> lengths_;
  std::span<const Real> initial_state_;
  const kernels::ScanKernels<Real>* table_;
  kernels::Channel<Real> blocks_;
  double seconds_;
  Index tile_sequences_;
  Index tile_steps_;
  Index shard_count_;
};

}  // namespace kinema::internal
